"""Identifies the hardware behind a file on the node."""

import os
import stat
from collections import Counter
from functools import cached_property

from hostfit.host.block.sysfs import FROM_SERIAL, BlockDevices
from hostfit.host.devices import usb
from hostfit.host.devices.device import Hardware
from hostfit.host.devices.grants import in_dev, is_device_node
from hostfit.host.devices.usb_names import UsbNames
from hostfit.host.fs.birth_time import birth_of
from hostfit.host.fs.root import HostRoot

# These are null, zero, full, random, urandom, tty, ptmx, tun, fuse and kvm. Each process that opens one gets its own
# instance, so two device nodes with such a number share nothing.
STATELESS = frozenset({"1:3", "1:5", "1:7", "1:8", "1:9", "5:0", "5:2", "10:200", "10:229", "10:232"})


def _inode(local: str, status: os.stat_result) -> str:
    """Includes the birth time, because a filesystem gives a deleted file's inode number to the next new file."""
    birth = None if is_device_node(status.st_mode) else birth_of(local)
    return f"inode:{status.st_dev}:{status.st_ino}" + (f":{birth}" if birth else "")


def is_still_there(root: HostRoot, path: str, hardware: Hardware) -> bool:
    """Whether the path is still the same file. It is False outside /dev, because other filesystems can hang."""
    local = root.inside(path)
    try:
        return in_dev(path) and _inode(local, os.lstat(local)) == hardware.inode
    except OSError:
        return False


class Identifier:
    """Caches what it reads from sysfs, so each scan needs a new instance."""

    def __init__(self, root: HostRoot, names: UsbNames) -> None:
        self._blocks = BlockDevices(root)
        self._names = names
        self._usb_slots: dict[usb.UsbDevice, dict[str, str]] = {}

    @cached_property
    def attached(self) -> list[usb.UsbDevice]:
        return usb.attached(self._blocks)

    @cached_property
    def _disks_by_identity(self) -> Counter[str | None]:
        return Counter(map(self._blocks.identity, self._blocks.all()))

    def identify(self, real: str, status: os.stat_result) -> Hardware:
        inode = _inode(self._blocks.root.inside(real), status)
        number = f"{os.major(status.st_rdev)}:{os.minor(status.st_rdev)}"
        is_block = stat.S_ISBLK(status.st_mode)
        if not is_device_node(status.st_mode) or (not is_block and number in STATELESS and not self._is_usb(status)):
            return Hardware(inode)
        number = f"{'block' if is_block else 'char'}:{number}"
        if not (sysfs_dir := self._blocks.folder_of(status)):
            return Hardware(inode, number)
        usb_device = usb.device_above(self._blocks, sysfs_dir)
        if is_block:
            beneath = list(self._blocks.stack(sysfs_dir))[1:]
            names = [self._disk(lower) or f"block:{self._blocks.read(lower, 'dev')}" for lower in beneath]
            if usb_device:
                names.append(self._usb_name(usb_device))
            return Hardware(inode, number, identity=self._disk(sysfs_dir), within=tuple(names))
        if usb_device is None:
            return Hardware(inode, number)
        slot = usb.RAW if sysfs_dir == usb_device.folder else self._usb_slot(usb_device, sysfs_dir, real)
        return self.on_usb(Hardware(inode, number), usb_device, slot)

    def on_usb(self, hardware: Hardware, usb_device: usb.UsbDevice, slot: str | None) -> Hardware:
        """Adds a device node's position in its USB device. The raw node represents the whole USB device."""
        whole = self._usb_name(usb_device)
        hardware = hardware._replace(stick=usb_device.as_parent)
        if slot == usb.RAW:
            return hardware._replace(identity=whole)
        return hardware._replace(identity=slot and f"{whole} {slot}", within=(whole,))

    def _usb_name(self, usb_device: usb.UsbDevice) -> str:
        return f"usb:{self._names.name(usb_device, self.attached)}"

    def _is_usb(self, status: os.stat_result) -> bool:
        sysfs_dir = self.attached and self._blocks.folder_of(status)
        return bool(sysfs_dir and usb.device_above(self._blocks, sysfs_dir))

    def _disk(self, sysfs_dir: str) -> str | None:
        identity = self._blocks.identity(sysfs_dir)
        # Cheap enclosures share a serial number.
        if identity and identity.startswith(FROM_SERIAL) and self._disks_by_identity[identity] > 1:
            return None
        return identity

    def _usb_slot(self, usb_device: usb.UsbDevice, sysfs_dir: str, real: str) -> str | None:
        if usb_device not in self._usb_slots:
            self._usb_slots[usb_device] = {node.path: node.slot for node in usb.nodes_of(self._blocks, usb_device)}
        return self._usb_slots[usb_device].get(usb.node_path(self._blocks, sysfs_dir) or real)
