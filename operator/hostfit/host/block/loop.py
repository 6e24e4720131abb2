"""The kernel's interface to loop devices. Each `folder` is a device's sysfs directory."""

import contextlib
import errno
import fcntl
import itertools
import os
import posixpath
import re
import stat
import struct
import time
from collections.abc import Iterator
from typing import NamedTuple

from hostfit.api.disks import VOLUME_NAME
from hostfit.errors import HostfitError
from hostfit.host.block.hardware_names import LOOP_GET_STATUS64
from hostfit.host.block.sysfs import SECTOR, BlockDevices
from hostfit.host.fs.root import HostRoot

LOOP_SET_FD, LOOP_CLR_FD, LOOP_SET_CAPACITY, LOOP_SET_DIRECT_IO, LOOP_SET_BLOCK_SIZE = (
    0x4C00,
    0x4C01,
    0x4C07,
    0x4C08,
    0x4C09,
)
LOOP_CTL_ADD, LOOP_CTL_REMOVE = 0x4C80, 0x4C81
DEVICES = "/sys/devices/virtual/block"
# `losetup --find` takes the lowest free number, so other programs do not come to reuse one of these.
FIRST_NUMBER = 1024
REMOVE_RETRY_DELAYS = (0.01, 0.05, 0.2, 0)


class FileId(NamedTuple):
    filesystem: int
    inode: int

    @classmethod
    def of(cls, status: os.stat_result) -> "FileId":
        return cls(status.st_dev, status.st_ino)


def file_behind(device: int) -> FileId | None:
    """Returns the file that an open device shows from its start, or None if there is none."""
    try:
        filesystem, inode, _, offset = struct.unpack_from("QQQQ", fcntl.ioctl(device, LOOP_GET_STATUS64, bytes(232)))
    except OSError:
        return None
    return None if offset else FileId(filesystem, inode)


def bind(device: int, file: int) -> None:
    fcntl.ioctl(device, LOOP_SET_FD, file)


def skip_page_cache(device: int) -> None:
    """Otherwise the node would cache each page twice. Not every filesystem and disk allows it."""
    with contextlib.suppress(OSError):
        # A filesystem is made for its device's sector size, so that must be the same on every disk.
        fcntl.ioctl(device, LOOP_SET_BLOCK_SIZE, SECTOR)
        fcntl.ioctl(device, LOOP_SET_DIRECT_IO, 1)


def unbind(device: int) -> None:
    """It takes effect when the device's last user closes it."""
    fcntl.ioctl(device, LOOP_CLR_FD)


def follow_file_size(device: int) -> None:
    fcntl.ioctl(device, LOOP_SET_CAPACITY)


def is_in_a_volume(blocks: BlockDevices, folder: str) -> bool:
    """Whether this is the loop device of a File volume, or one that the kubelet keeps on a raw volume."""
    return re.search(f"/{VOLUME_NAME}/", blocks.read(folder, "loop/backing_file") or "") is not None


class LoopDevices:
    def __init__(self, root: HostRoot) -> None:
        self._root, self._blocks = root, BlockDevices(root)

    def _all(self) -> set[str]:
        return {f"{DEVICES}/{name}" for name in os.listdir(self._root.inside(DEVICES)) if name.startswith("loop")}

    def backed_by(self, ending: str) -> list[str]:
        """The start of a file's path depends on the mount namespace of whoever attached it."""
        return sorted(folder for folder in self._all() if self.backing_file(folder).endswith(ending))

    def backing_file(self, folder: str) -> str:
        return self._blocks.read(folder, "loop/backing_file") or ""

    def add(self) -> str:
        """Returns a new device. One that existed before might still have a name that somebody relies on."""
        with self._control() as control:
            present = self._all()
            for number in itertools.count(FIRST_NUMBER):
                if (folder := f"{DEVICES}/loop{number}") not in present:
                    with contextlib.suppress(FileExistsError):
                        fcntl.ioctl(control, LOOP_CTL_ADD, number)
                        break
        return folder

    def remove(self, folder: str) -> None:
        """The kernel refuses while the device has a file or is open, as it is while udev looks at it."""
        number = int(posixpath.basename(folder).removeprefix("loop"))
        with self._control() as control:
            for delay in REMOVE_RETRY_DELAYS if number >= FIRST_NUMBER else ():
                try:
                    fcntl.ioctl(control, LOOP_CTL_REMOVE, number)
                    return
                except OSError as error:
                    if error.errno != errno.EBUSY:
                        return
                time.sleep(delay)

    def make_node(self, folder: str, path: str) -> None:
        major, minor = map(int, (self._blocks.read(folder, "dev") or "0:0").split(":"))
        os.mknod(path, stat.S_IFBLK | 0o600, os.makedev(major, minor))

    def refuse_discards(self, folder: str) -> None:
        """A discard, as by mkfs or fstrim, would give the file's space back to its filesystem."""
        with open(self._root.inside(f"{folder}/queue/discard_max_bytes"), "w") as limit:
            limit.write("0")

    @contextlib.contextmanager
    def _control(self) -> Iterator[int]:
        try:
            control = os.open(self._root.inside("/dev/loop-control"), os.O_RDWR)
        except FileNotFoundError:
            raise HostfitError("the node has no /dev/loop-control: load the kernel module loop") from None
        try:
            yield control
        finally:
            os.close(control)
