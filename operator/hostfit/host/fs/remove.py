"""Safely removes a directory whose contents are not trusted."""

import contextlib
import os
from collections.abc import Iterator

from hostfit.errors import HostfitError
from hostfit.host.fs.mounts import mount_id

_DIRECTORY_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_BATCH = 4096


@contextlib.contextmanager
def opened(path: str, flags: int, dir_fd: int | None = None) -> Iterator[int]:
    """Yields a descriptor. A file that this creates is for root alone."""
    descriptor = os.open(path, flags, 0o600, dir_fd=dir_fd)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def open_directory(path: str, dir_fd: int | None = None) -> contextlib.AbstractContextManager[int]:
    """Opens a directory, and refuses a symlink."""
    return opened(path, _DIRECTORY_FLAGS, dir_fd)


def remove_tree(parent: int, name: str) -> None:
    """Follows no symlink and enters no mount. It keeps one directory open and builds no paths, so depth is no limit."""
    mount = mount_id(parent)
    here = os.dup(parent)
    # Each ancestor of the open directory has its inode and remaining subdirectories here. The last of those leads down.
    above: list[tuple[int, list[str]]] = []
    left = [name]

    def step(to: str) -> None:
        nonlocal here
        previous, here = here, os.open(to, _DIRECTORY_FLAGS, dir_fd=here)
        os.close(previous)
        if mount_id(here) != mount:
            raise HostfitError(f"something is mounted at {to!r}: unmount it")

    try:
        while left or above:
            if left:
                above.append((os.fstat(here).st_ino, left))
                step(left[-1])
            else:
                inode, left = above.pop()
                step("..")
                if os.fstat(here).st_ino != inode:
                    raise HostfitError("a directory was moved while it was being removed")
                os.rmdir(left.pop(), dir_fd=here)
                if left or not above:
                    continue
            left = _remove_files(here)
    finally:
        os.close(here)


def _remove_files(directory: int) -> list[str]:
    """Unlinks the files and returns a batch of subdirectories. An empty list means that the directory is now empty."""
    directories = []
    with os.scandir(directory) as entries:
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                os.unlink(entry.name, dir_fd=directory)
                continue
            directories.append(entry.name)
            if len(directories) == _BATCH:
                break
    return directories
