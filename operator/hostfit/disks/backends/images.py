"""The file that holds a File volume. Each `outer` is a descriptor of the directory that the file is in."""

import contextlib
import os
import posixpath
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager

from hostfit.api.disks import IMAGE
from hostfit.disks.copying import copy_blocks, flush, folder_of, idle_device, not_being_formatted
from hostfit.disks.observation import Source
from hostfit.errors import HostfitError
from hostfit.host.block.freezing import frozen
from hostfit.host.block.sysfs import BlockDevices
from hostfit.host.fs.extents import extend, fill_holes, reflink, write_in_place
from hostfit.host.fs.remove import opened

IMAGE_UNIT = 2**20
"""Sizes are rounded up to this, which suits every sector and block size."""
NO_REFLINKS = "its filesystem has no reflinks, which a snapshot needs: use XFS or Btrfs"


def open_image(dir_fd: int, name: str, mode: int = os.O_RDWR) -> AbstractContextManager[int]:
    return opened(f"{name}/{IMAGE}", mode | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd)


def image_status(dir_fd: int, name: str) -> os.stat_result | None:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        return os.lstat(f"{name}/{IMAGE}", dir_fd=dir_fd)
    return None


@contextlib.contextmanager
def _new_image(outer: int) -> Iterator[int]:
    with opened(IMAGE, os.O_RDWR | os.O_CREAT | os.O_EXCL, outer) as image:
        # Otherwise each write needs new space, whatever was allocated.
        write_in_place(image)
        yield image


def make_image(outer: int, size: int) -> None:
    with _new_image(outer) as image:
        extend(image, size)


def clone_image(blocks: BlockDevices, source: Source, outer: int, size: int, store: str | None) -> None:
    """`store` is that of the clone's disk."""
    with _new_image(outer) as image:
        if source.disk.store == store and _reflink(blocks, source, image):
            fill_holes(image)
            extend(image, size)
        else:
            with idle_device(blocks, source) as device:
                extend(image, size)
                copy_blocks(source, device, image, is_zeroed=True)


def snapshot_image(blocks: BlockDevices, source: Source, outer: int, size: int) -> int:
    """Returns the instant of the snapshot, in nanoseconds."""
    with _new_image(outer) as image, _open_source(blocks, source) as original:
        if not _has_reflinks(image):
            raise HostfitError(NO_REFLINKS)
        # What is flushed first need not be written while the pod waits.
        flush(blocks, source)
        with not_being_formatted(blocks, source), frozen(blocks, folder_of(blocks, source)):
            taken_at, is_shared = time.time_ns(), reflink(original, image)
        if not is_shared:
            raise HostfitError(NO_REFLINKS)
        fill_holes(image)
        extend(image, size)
    return taken_at


def _reflink(blocks: BlockDevices, source: Source, image: int) -> bool:
    """The source may be in use. The clone is then what a power cut at that instant would have left."""
    with _open_source(blocks, source) as original:
        if not _has_reflinks(image):
            return False
        flush(blocks, source)
        with not_being_formatted(blocks, source):
            return reflink(original, image)


def _has_reflinks(empty_file: int) -> bool:
    """It is known before the source's pod is made to wait for a flush."""
    return reflink(empty_file, empty_file)


def _open_source(blocks: BlockDevices, source: Source) -> AbstractContextManager[int]:
    return opened(blocks.root.local(posixpath.join(source.disk.path, source.volume.name, IMAGE)), os.O_RDONLY)
