"""Copies a volume's data into a clone. A copy counts only if its source did not change while it was made."""

import contextlib
import fcntl
import os
import stat
from collections.abc import Callable, Iterator
from typing import NamedTuple

from hostfit.api.quantity import format_bytes
from hostfit.disks.observation import Source
from hostfit.errors import HostfitError
from hostfit.host.block.filesystems import filesystem_of, mount_of_device, mounts_within
from hostfit.host.block.sysfs import BlockDevices
from hostfit.host.block.wiping import InUseError, check_unused, open_exclusively, zero
from hostfit.host.fs.extents import write_all
from hostfit.host.fs.remove import open_directory, opened
from hostfit.host.fs.root import HostRoot
from hostfit.host.programs import run_program, run_while

CHUNK = 2**20
# Cached pages count against the pod's memory.
FLUSH_BYTES = 64 * 2**20
COPY_TREE = (
    *("cp", "--recursive", "--no-dereference", "--no-target-directory", "--one-file-system", "--reflink=auto"),
    "--preserve=mode,ownership,timestamps,links,xattr",
)
_SECTORS_WRITTEN, _SECTORS_DISCARDED = 6, 13


class SourceInUseError(HostfitError):
    """No consistent copy can be made now."""


class _Tree(NamedTuple):
    fingerprint: int
    """It changes with any file's data, attributes or name."""
    size: int


def _survey(path: str) -> _Tree:
    fingerprint = size = 0
    try:
        device = os.lstat(path).st_dev
        for parent, directories, files, dir_fd in os.fwalk(path):
            for name in (".", *files, *directories):
                status = os.lstat(name, dir_fd=dir_fd)
                if stat.S_ISDIR(status.st_mode) and status.st_dev != device:
                    inner = os.path.relpath(os.path.join(parent, name), path)
                    raise HostfitError(f"its source has a mount or a subvolume at {inner!r}, which a copy would lack")
                fingerprint += hash((status.st_ino, status.st_ctime_ns, status.st_size))
                size += status.st_blocks * 512 // max(status.st_nlink, 1)
    except FileNotFoundError:
        raise SourceInUseError from None
    return _Tree(fingerprint, size)


def check_unmounted(root: HostRoot, source: Source) -> None:
    path = os.path.abspath(root.local(source.volume.path))
    with open_directory(path) as directory:
        if mounts_within(filesystem_of(root, directory), path):
            raise SourceInUseError


def copy_tree(root: HostRoot, source: Source, target: str, size: int) -> None:
    """Makes the directory `target`. Each file is a reflink where the filesystem has them."""
    path = root.local(source.volume.path)
    before = _survey(path)
    if before.size > size:
        raise HostfitError(f"its source holds {format_bytes(before.size)}, so the clone must ask for more")
    try:
        run_while(source.is_wanted, *COPY_TREE, "--", path, target)
    finally:
        # cp follows paths, so a pod that started meanwhile could also have led it out of the volume.
        if source.is_wanted() and _survey(path).fingerprint != before.fingerprint:
            raise SourceInUseError
    run_program("sync", "--file-system", "--", target)


def folder_of(blocks: BlockDevices, source: Source) -> str:
    if not (folder := blocks.at(source.volume.path)):
        raise HostfitError(f"its source has no device at {source.volume.path}")
    return folder


def flush(blocks: BlockDevices, source: Source) -> None:
    """Writes out what the node has cached of a block device, so that an instant copy has it."""
    if point := mount_of_device(blocks, folder_of(blocks, source)):
        run_program("sync", "--file-system", "--", point, accept=(0, 1))  # The pod may just have ended.
    with opened(blocks.root.local(source.volume.path), os.O_RDONLY) as device:
        os.fsync(device)


@contextlib.contextmanager
def not_being_formatted(blocks: BlockDevices, source: Source) -> Iterator[None]:
    """The CSI driver locks a device while it formats or resizes it unmounted, as udev's convention has it."""
    with opened(blocks.root.local(source.volume.path), os.O_RDONLY) as device:
        try:
            fcntl.flock(device, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SourceInUseError from None
        yield


@contextlib.contextmanager
def idle_device(blocks: BlockDevices, source: Source) -> Iterator[int]:
    """Opens the source, which nothing can mount meanwhile. A pod with the raw device shows only afterwards."""
    folder = folder_of(blocks, source)

    def changes() -> list[str]:
        counters = (blocks.read(folder, "stat") or "").split()
        return [counter for place, counter in enumerate(counters) if place in (_SECTORS_WRITTEN, _SECTORS_DISCARDED)]

    with contextlib.ExitStack() as held:
        with _use_means_waiting():
            check_unused(blocks, folder, source.volume.name)
            device = held.enter_context(open_exclusively(blocks.root.local(source.volume.path), os.O_RDONLY))
        os.fsync(device)
        os.posix_fadvise(device, 0, 0, os.POSIX_FADV_DONTNEED)
        before = changes()
        yield device
        with _use_means_waiting():
            check_unused(blocks, folder, source.volume.name)
        os.fsync(device)
        if changes() != before:
            raise SourceInUseError


@contextlib.contextmanager
def _use_means_waiting() -> Iterator[None]:
    try:
        yield
    except InUseError as error:
        raise SourceInUseError from error


def copy_blocks(
    source: Source, device: int, target: int, *, is_zeroed: bool, check_room: Callable[[], None] = lambda: None
) -> None:
    """Copies the open `device` to the start of `target`. With `is_zeroed`, runs of zeroes are skipped."""
    size, zeroes, written = os.lseek(device, 0, os.SEEK_END), bytes(CHUNK), 0
    if size > os.lseek(target, 0, os.SEEK_END):
        raise HostfitError(f"its source has grown to {format_bytes(size)}, so the clone must ask for more")
    for offset in range(0, size, CHUNK):
        if not source.is_wanted():
            raise HostfitError("the clone is no longer wanted")
        if written >= FLUSH_BYTES:
            os.fdatasync(target)
            os.posix_fadvise(target, 0, 0, os.POSIX_FADV_DONTNEED)
            check_room()
            written = 0
        if len(data := os.pread(device, CHUNK, offset)) != min(CHUNK, size - offset):
            raise HostfitError(f"its source cannot be read at {offset}")
        if data != zeroes:
            write_all(target, data, offset)
            written += CHUNK
        elif not is_zeroed:
            zero(target, offset, CHUNK)
        os.posix_fadvise(device, offset, CHUNK, os.POSIX_FADV_DONTNEED)
    os.fsync(target)
