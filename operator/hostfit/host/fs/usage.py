"""Measures how much space directories take."""

import os

from hostfit.host.fs.remove import open_directory
from hostfit.host.programs import run_program

MAX_FILES = 256


def bytes_used(parent: int, name: str, enough: int) -> int | None:
    """Stops counting at `enough` bytes. Returns None if the directory has too many files, or changes meanwhile."""
    used, files = 0, 0

    def count(above: int, name: str) -> None:
        nonlocal used, files
        with open_directory(name, above) as directory, os.scandir(directory) as entries:
            for entry in entries:
                if used >= enough or files > MAX_FILES:
                    return
                used += entry.stat(follow_symlinks=False).st_blocks * 512
                files += 1
                if entry.is_dir(follow_symlinks=False):
                    count(directory, entry.name)

    try:
        count(parent, name)
    except OSError:
        return None
    return used if used >= enough or files <= MAX_FILES else None


def disk_usage(directory: str, names: list[str]) -> dict[str, int]:
    """Counts all files under each of the names, at the lowest priority. Files may come and go meanwhile."""
    if not names:
        return {}
    command = ("nice", "-n", "19", "du", "--summarize", "--one-file-system", "--block-size=1", "--null", "--")
    output = run_program(*command, *(f"{directory}/{name}" for name in names), name="du", accept=(0, 1))
    rows = (row.split("\t", 1) for row in output.split("\0") if row)
    return {os.path.basename(path): int(size) for size, path in rows}
