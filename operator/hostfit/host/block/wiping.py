"""Opens block devices exclusively, and zeroes them."""

import contextlib
import errno
import fcntl
import os
import stat
import struct
import time
from collections.abc import Iterator

from hostfit.api.disks import IMAGE
from hostfit.errors import HostfitError
from hostfit.host.block.sysfs import BlockDevices
from hostfit.host.fs.remove import opened
from hostfit.host.programs import run_program

BLKRRPART, BLKZEROOUT = 0x125F, 0x127F
# No signal can interrupt a single request, so a device is zeroed in chunks.
CHUNK = 256 * 2**20
BUFFER = 2**20
BUSY_RETRY_DELAYS = (0.02, 0.05, 0.2)


class InUseError(HostfitError):
    """Something has the device mounted or open."""


@contextlib.contextmanager
def claimed(blocks: BlockDevices, node: str, identity: str, mode: int) -> Iterator[int]:
    """Opens the device exclusively. Its identity is checked afterwards, when no other device can take its number."""
    with open_exclusively(blocks.root.local(node), mode) as descriptor:
        status = os.fstat(descriptor)
        sysfs_dir = blocks.folder_of(status) if stat.S_ISBLK(status.st_mode) else None
        if not sysfs_dir or blocks.identity(sysfs_dir) != identity:
            raise HostfitError("another disk is there now")
        yield descriptor


@contextlib.contextmanager
def open_exclusively(path: str, mode: int) -> Iterator[int]:
    """Retries a busy device, because another program may be probing it for a moment."""
    with contextlib.ExitStack() as held:
        for delay in (*BUSY_RETRY_DELAYS, 0):
            try:
                descriptor = held.enter_context(opened(path, mode | os.O_EXCL))
                break
            except OSError as error:
                if error.errno != errno.EBUSY:
                    raise
            time.sleep(delay)
        else:
            raise InUseError("it is in use")
        yield descriptor


def signatures(path: str) -> list[str]:
    with open(path, "rb", buffering=0) as device:  # wipefs would report an unreadable device as blank.
        device.read(4096)
        device.seek(max(device.seek(0, os.SEEK_END) - 4096, 0))
        device.read(4096)
    return sorted(set(run_program("wipefs", "--no-act", "--noheadings", "--output", "TYPE", "--", path).split()))


def check_unused(blocks: BlockDevices, folder: str, volume: str) -> None:
    """Raises if the device has a user that an exclusive open would miss, such as a pod with the raw device."""
    devices = {folder, *blocks.partitions(folder)}
    for other in set(blocks.all()) - {folder}:
        # The kubelet keeps a loop device on each raw volume, through a path with the volume's name.
        backing = blocks.read(other, "loop/backing_file") or ""
        is_kubelets = f"/{volume}/" in backing and f"/{volume}/{IMAGE}" not in backing
        if is_kubelets or (backing.startswith("/dev/") and blocks.at(backing) in devices):
            raise InUseError(f"it is in use by {os.path.basename(other)}")
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        # Skip this process, whose scans open devices for a moment.
        if int(pid) != os.getpid() and any(blocks.folder_of(status) in devices for status in _open_devices(pid)):
            raise InUseError(f"it is in use by the process {pid}")


def _open_devices(pid: str) -> Iterator[os.stat_result]:
    with contextlib.suppress(OSError):
        for number in os.listdir(f"/proc/{pid}/fd"):
            link = f"/proc/{pid}/fd/{number}"
            with contextlib.suppress(OSError):
                # Any other file may be on a filesystem that hangs.
                if os.readlink(link).startswith("/dev/") and stat.S_ISBLK((status := os.stat(link)).st_mode):
                    yield status


def zero(descriptor: int, start: int = 0, length: int | None = None) -> None:
    """Zeroes up to the end of the device, unless a length is given. A negative start counts from the end."""
    size = os.lseek(descriptor, 0, os.SEEK_END)
    start = max(size + start, 0) if start < 0 else start
    end = size if length is None else min(start + length, size)
    for offset in range(start, end, CHUNK):
        stop = min(offset + CHUNK, end)
        try:
            fcntl.ioctl(descriptor, BLKZEROOUT, struct.pack("QQ", offset, stop - offset))
        except OSError:
            while offset < stop:
                offset += os.pwrite(descriptor, bytes(min(BUFFER, stop - offset)), offset)
            os.fdatasync(descriptor)  # Dirty pages count against the pod's memory.
    os.fsync(descriptor)


def forget_partitions(descriptor: int) -> None:
    with contextlib.suppress(OSError):  # This kind of device cannot have partitions.
        fcntl.ioctl(descriptor, BLKRRPART)
