"""Made-up USB hardware, written as the kernel would show it in sysfs and /dev."""

import os
import shutil
import stat
from pathlib import Path

from tests.lab.sysfs import put

CONTROLLER = "sys/devices/platform/pci0000:00/0000:00:14.0"
# Where each driver puts its nodes under an interface, and under /dev.
LAYOUTS = {
    "tty": ("{name}/tty/{name}", "{name}"),
    "video4linux": ("video4linux/{name}", "{name}"),
    "hidraw": ("0003:0000:0000.0001/hidraw/{name}", "{name}"),
    "input": ("0003:0000:0000.0001/input/input7/{name}", "input/{name}"),
    "sound": ("sound/card1/{name}", "snd/{name}"),
}


class UsbBus:
    def __init__(self, root, zone=-1):
        self.root = Path(root)
        self._made = {}
        self._addresses = 1
        put(self.root / CONTROLLER, numa_node=zone)
        self._add("usb1", self.root / CONTROLLER / "usb1", "1d6b", "0002", None)

    def plug(self, port, vendor="1a86", product="7523", serial=None, number=None, **nodes):
        """`nodes` are names by subsystem. With a (major, minor) `number` they are real device nodes, and else files."""
        folder = self.root / CONTROLLER / "usb1"
        for depth in range(port.count(".") + 1):
            folder /= ".".join(port.split(".")[: depth + 1])
        self._add(port, folder, vendor, product, serial)
        for index, (subsystem, names) in enumerate(nodes.items()):
            for name in names.split():
                in_sysfs, in_dev = (part.format(name=name) for part in LAYOUTS[subsystem])
                own = folder / f"{port}:1.{index}" / in_sysfs
                put(own, uevent=f"MAJOR=188\nMINOR=0\nDEVNAME={in_dev}")
                self._link(port, own / "subsystem", self.root / "sys/class" / subsystem)
                if number:
                    self._link(port, self.root / "sys/dev/char/{}:{}".format(*number), own)
                self._node(port, in_dev, number)

    def unplug(self, port):
        for path in reversed(self._made.pop(port)):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()

    def _add(self, port, folder, vendor, product, serial):
        self._made[port] = [folder]
        address, self._addresses = self._addresses, self._addresses + 1
        put(folder, idVendor=vendor, idProduct=product, busnum=1, devnum=address)
        if serial is not None:
            put(folder, serial=serial)
        self._link(port, self.root / "sys/bus/usb/devices" / port, folder)
        self._node(port, f"bus/usb/001/{address:03}", None)

    def _link(self, port, link, target):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(target, link.parent))
        self._made[port].append(link)

    def _node(self, port, name, number):
        path = self.root / "dev" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        os.mknod(path, stat.S_IFCHR | 0o600, os.makedev(*number)) if number else path.touch()
        self._made[port].append(path)
