"""The records of the volumes on a filesystem. They are in a directory beside the volumes, so they move with the disk.

A record's ending says which state its volume is in. It changes by a rename, which works even on a full filesystem.
"""

import contextlib
import os
from functools import lru_cache

from hostfit.disks.observation import VolumeRecord, describe, is_volume_name
from hostfit.errors import HostfitError
from hostfit.host.fs.remove import open_directory, opened, remove_tree
from hostfit.host.fs.write import write_atomically

RECORDS = ".hostfit"
READY, DELETING, CLONING = "json", "deleting", "cloning"
# A volume is built among the records and then renamed, so that it never appears half made.
DRAFT, COPY = "draft", "copy"


def exists(dir_fd: int, name: str) -> bool:
    try:
        os.lstat(name, dir_fd=dir_fd)
    except FileNotFoundError:
        return False
    return True


@lru_cache(maxsize=8192)
def _decoded(content: bytes, name: str, ending: str) -> VolumeRecord | None:
    """A disk is scanned around each order, and may have thousands of records."""
    record = VolumeRecord.decode(content, f"{RECORDS}/{name}.{ending}")
    state = {"deleting": ending == DELETING, "cloning": ending == CLONING}
    return record.model_copy(update=state) if record.name == name else None


def _read(records: int, name: str, ending: str) -> VolumeRecord | None:
    with opened(f"{name}.{ending}", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, records) as file:
        return _decoded(os.read(file, 8192), name, ending)


def read_records(dir_fd: int, names: list[str]) -> tuple[dict[str, VolumeRecord], str | None]:
    """Returns the records of the volumes among `names` and of all unfinished clones, and any record's error."""
    found, damage = {}, None
    wanted = set(filter(is_volume_name, names))
    try:
        with open_directory(RECORDS, dir_fd) as records:
            files = set(os.listdir(records))
            wanted |= {file.removesuffix(f".{CLONING}") for file in files if file.endswith(f".{CLONING}")}
            for name in sorted(wanted):
                try:
                    if record := _read_current(records, name, files):
                        found[name] = record
                except (OSError, HostfitError) as error:
                    damage = describe(error)
    except FileNotFoundError:
        pass
    except OSError as error:
        damage = describe(error) if wanted else None
    return found, damage


def _read_current(records: int, name: str, files: set[str]) -> VolumeRecord | None:
    """The record may have been renamed since `files` was listed."""
    for ending in sorted((DELETING, READY, CLONING), key=lambda ending: f"{name}.{ending}" not in files):
        with contextlib.suppress(FileNotFoundError):
            return _read(records, name, ending)
    return None


def find_record(dir_fd: int, name: str) -> VolumeRecord | None:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), open_directory(RECORDS, dir_fd) as records:
        return _read_current(records, name, set())
    return None


def own_record(dir_fd: int, name: str) -> VolumeRecord:
    if record := find_record(dir_fd, name):
        return record
    raise HostfitError(f"hostfit has no record of making {name}, and leaves it alone")


def write_record(dir_fd: int, record: VolumeRecord, ending: str = READY) -> None:
    with contextlib.suppress(FileExistsError):
        os.mkdir(RECORDS, 0o700, dir_fd=dir_fd)
    with open_directory(RECORDS, dir_fd) as records:
        write_atomically(f"{record.name}.{ending}", record.encode(), records)


def change_state(dir_fd: int, name: str, old: str, new: str) -> None:
    with open_directory(RECORDS, dir_fd) as records, contextlib.suppress(FileNotFoundError):
        os.rename(f"{name}.{old}", f"{name}.{new}", src_dir_fd=records, dst_dir_fd=records)
        os.fsync(records)


def discard_drafts(records: int, name: str) -> None:
    for ending in (DRAFT, COPY):
        if exists(records, f"{name}.{ending}"):
            remove_tree(records, f"{name}.{ending}")


def forget(dir_fd: int, name: str) -> None:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), open_directory(RECORDS, dir_fd) as records:
        discard_drafts(records, name)
        for ending in (f"{READY}.new", f"{CLONING}.new", READY, CLONING, DELETING):
            if exists(records, f"{name}.{ending}"):
                os.unlink(f"{name}.{ending}", dir_fd=records)
    with contextlib.suppress(OSError):  # The directory still has other records.
        os.rmdir(RECORDS, dir_fd=dir_fd)
