"""Allocates, shares and counts the blocks of a file."""

import contextlib
import ctypes
import errno
import fcntl
import os
import struct

FICLONE, FS_IOC_FIEMAP = 0x40049409, 0xC020660B
FS_IOC_GETFLAGS, FS_IOC_SETFLAGS = 0x80086601, 0x40086602
FIEMAP_EXTENT_SHARED, FS_NOCOW_FL = 0x2000, 0x00800000
_HEADER, _EXTENT, _FLAGS = struct.Struct("QQIIII"), struct.Struct("QQQ16xI12x"), struct.Struct("I")
_BATCH = 512
# XFS wants as much free space as it is asked to allocate, even for blocks that the file has.
REFILL_CHUNK = 16 * 2**20
BUFFER = 2**20

# os.posix_fallocate falls back to writing into the file, which would race with the file's user.
_fallocate = ctypes.CDLL(None, use_errno=True).fallocate64
_fallocate.argtypes = (ctypes.c_int, ctypes.c_int, ctypes.c_int64, ctypes.c_int64)


def _allocate(file: int, start: int, length: int) -> bool:
    """Returns False if the filesystem cannot allocate without writing."""
    while _fallocate(file, 0, start, length):
        if (code := ctypes.get_errno()) == errno.EOPNOTSUPP:
            return False
        if code != errno.EINTR:
            raise OSError(code, os.strerror(code))
    return True


def write_in_place(empty_file: int, like: int | None = None) -> None:
    """Turns Btrfs's copy-on-write off, or sets it as the file `like` has it. Other filesystems have no such flag."""
    with contextlib.suppress(OSError):
        wanted = FS_NOCOW_FL if like is None else _flags(like) & FS_NOCOW_FL
        if (flags := _flags(empty_file)) & FS_NOCOW_FL != wanted:
            fcntl.ioctl(empty_file, FS_IOC_SETFLAGS, _FLAGS.pack(flags ^ FS_NOCOW_FL))


def _flags(file: int) -> int:
    return int(_FLAGS.unpack(fcntl.ioctl(file, FS_IOC_GETFLAGS, bytes(_FLAGS.size)))[0])


def extend(file: int, size: int) -> None:
    """Adds allocated zeroes up to `size`. If that fails, the file is as it was."""
    before = os.fstat(file).st_size
    try:
        if size > before and not _allocate(file, before, size - before):
            for offset in range(before, size, BUFFER):
                write_all(file, bytes(min(BUFFER, size - offset)), offset)
        os.fsync(file)
    except OSError:
        os.ftruncate(file, before)
        raise


def write_all(file: int, data: bytes, offset: int) -> None:
    rest = memoryview(data)
    while rest:
        written = os.pwrite(file, rest, offset)
        rest, offset = rest[written:], offset + written


def unallocated(status: os.stat_result) -> int:
    return max(status.st_size - status.st_blocks * 512, 0)


def fill_holes(file: int) -> None:
    """It changes no data, so the file may be in use."""
    status = os.fstat(file)
    for start in range(0, status.st_size if unallocated(status) else 0, REFILL_CHUNK):
        if not _allocate(file, start, min(REFILL_CHUNK, status.st_size - start)):
            return


def reflink(source: int, target: int) -> bool:
    """Gives `target` the blocks of `source`, atomically with respect to writes. Returns False where that cannot be."""
    write_in_place(target, like=source)  # Btrfs shares blocks only between files that agree in this.
    try:
        fcntl.ioctl(target, FICLONE, source)
    except OSError as error:
        if error.errno in (errno.EOPNOTSUPP, errno.EXDEV, errno.EINVAL, errno.ENOTTY):
            return False
        raise
    return True


def shared_bytes(file: int) -> int:
    """The bytes that the file has in common with others. Writing to them takes new space."""
    shared = start = 0
    with contextlib.suppress(OSError):  # A filesystem that lists no extents shares none.
        while True:
            request = bytearray(_HEADER.pack(start, 2**63 - start, 0, 0, _BATCH, 0) + bytes(_BATCH * _EXTENT.size))
            fcntl.ioctl(file, FS_IOC_FIEMAP, request)
            if not (count := _HEADER.unpack_from(request)[3]):
                break
            for logical, _, length, flags in _EXTENT.iter_unpack(request[_HEADER.size :][: count * _EXTENT.size]):
                shared += length if flags & FIEMAP_EXTENT_SHARED else 0
                start = logical + length
    return shared
