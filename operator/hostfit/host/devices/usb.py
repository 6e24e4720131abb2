"""Finds USB devices, and the device nodes that their drivers have created."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from hostfit.api.hostpathdevice import UsbSelector
from hostfit.host.devices.device import UsbParent
from hostfit.host.fs.globs import names_in, natural
from hostfit.host.sysfs import Sysfs, ancestors

BUS = "/sys/bus/usb/devices"
RAW = "raw"
# This is deep enough for interface/hid/input/inputN/eventN.
_MAX_DEPTH = 7


class UsbDevice(NamedTuple):
    folder: str
    vendor: str
    product: str
    serial: str

    @property
    def port(self) -> str:
        return posixpath.basename(self.folder)

    @property
    def as_parent(self) -> UsbParent:
        return UsbParent(self.port, f"{self.vendor}:{self.product}", self.serial)

    def __str__(self) -> str:
        serial = f" serial {self.serial[:64]!r}" if self.serial else ""
        return f"{self.vendor}:{self.product} port {self.port}{serial}"

    def matches(self, selector: UsbSelector) -> bool:
        return (
            (self.vendor, self.product) == (selector.vendor.lower(), selector.product.lower())
            and (selector.serial or self.serial) == self.serial
            and (selector.port or self.port) == self.port
        )


class UsbNode(NamedTuple):
    path: str
    subsystem: str
    slot: str
    """The device node's position in its USB device, which stays the same when the kernel renumbers the node."""


def _device_at(sysfs: Sysfs, directory: str) -> UsbDevice | None:
    vendor = sysfs.read(directory, "idVendor")
    product = vendor and sysfs.read(directory, "idProduct")
    if not vendor or not product:
        return None
    return UsbDevice(directory, vendor.lower(), product.lower(), sysfs.read(directory, "serial") or "")


def attached(sysfs: Sysfs) -> list[UsbDevice]:
    devices = []
    for name in names_in(sysfs.root, BUS):
        try:
            if ":" not in name and (device := _device_at(sysfs, sysfs.root.resolve(f"{BUS}/{name}"))):
                devices.append(device)
        except OSError:
            continue  # It has just been unplugged.
    return devices


def device_above(sysfs: Sysfs, folder: str) -> UsbDevice | None:
    return next(filter(None, (_device_at(sysfs, ancestor) for ancestor in ancestors(folder))), None)


def nodes_of(sysfs: Sysfs, device: UsbDevice) -> list[UsbNode]:
    """Returns the raw node (subsystem usb), and then the drivers' nodes, interface by interface."""
    nodes = []
    bus, number = sysfs.read(device.folder, "busnum"), sysfs.read(device.folder, "devnum")
    if bus and number:
        nodes.append(UsbNode(f"/dev/bus/usb/{bus.zfill(3)}/{number.zfill(3)}", "usb", RAW))
    ordinals: Counter[str] = Counter()
    # Read only the interfaces. A hub's other subdirectories are the devices that are plugged into it.
    for interface in names_in(sysfs.root, device.folder, "*:*"):
        found = _walk(sysfs, f"{device.folder}/{interface}", _MAX_DEPTH)
        for name, subsystem in sorted(found, key=lambda item: natural(item[0])):
            kind = f"{interface.partition(':')[2]}/{subsystem}/{re.sub('[0-9]', '', name)}"
            nodes.append(UsbNode(f"/dev/{name}", subsystem, f"{kind}/{ordinals[kind]}"))
            ordinals[kind] += 1
    return nodes


def node_path(sysfs: Sysfs, directory: str) -> str | None:
    """Returns the path that the kernel gives to the device's node."""
    name = re.search("^DEVNAME=(.+)$", sysfs.read(directory, "uevent") or "", re.MULTILINE)
    return f"/dev/{name[1]}" if name else None


def _walk(sysfs: Sysfs, directory: str, depth: int) -> Iterator[tuple[str, str]]:
    """Yields the name under /dev and the subsystem of each device node at or below a sysfs directory."""
    try:
        entries = list(os.scandir(sysfs.root.inside(directory)))
        if path := node_path(sysfs, directory):
            yield path.removeprefix("/dev/"), subsystem_of(sysfs, directory)
    except OSError:
        return
    for entry in entries:
        if depth and entry.name != "power" and entry.is_dir(follow_symlinks=False):
            yield from _walk(sysfs, f"{directory}/{entry.name}", depth - 1)


def subsystem_of(sysfs: Sysfs, directory: str) -> str:
    try:
        return posixpath.basename(os.readlink(sysfs.root.inside(f"{directory}/subsystem")))
    except OSError:
        # The kernel also groups devices in a directory named after their class: tty/ttyUSB0, input/input3/event3.
        return next((name for name in reversed(directory.split("/")) if name.isalpha() or name == "video4linux"), "")
