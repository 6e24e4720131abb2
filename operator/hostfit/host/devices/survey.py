"""Finds the device files of a node that pods commonly want, without any HostPathDevice to say where to look."""

import contextlib
import os
from collections.abc import Iterable, Iterator

from hostfit.api.survey import DeviceFile, UsbIdentity
from hostfit.host.devices import usb
from hostfit.host.devices.grants import is_device_node
from hostfit.host.fs.globs import MatchLimitError, expand
from hostfit.host.fs.root import HostRoot
from hostfit.host.sysfs import Sysfs

_USUAL = (
    *("dri/renderD*", "kfd", "accel/accel*", "apex_*", "hailo*", "mali*", "rknpu", "video*", "snd/pcm*"),
    *("fuse", "net/tun", "kvm", "vhost-net", "vhost-vsock", "uinput", "ppp", "tpmrm*", "sev", "sgx_enclave"),
    *("ttyUSB*", "ttyACM*", "ttyAMA*", "ttyS*", "gpiochip*", "gpiomem*", "i2c-*", "spidev*", "infiniband/uverbs*"),
)
# udev's own links, and those that an administrator's rules make.
_LINKS = ("/dev/*/by-id/*", "/dev/*/by-path/*", "/dev/*")
_USB_SUBSYSTEMS = ("usb", "tty", "video4linux", "sound", "hidraw", "input")
_HUB_CLASS, _ROOT_HUB_VENDOR = "09", "1d6b"


def survey_files(root: HostRoot, more: Iterable[str] = ()) -> list[DeviceFile]:
    """`more` are further paths to describe."""
    sysfs, links = Sysfs(root), _links(root)
    found: dict[str, DeviceFile] = {}

    def describe(path: str, device: usb.UsbDevice | None = None, subsystem: str = "") -> None:
        real = root.resolve(path)
        status = os.lstat(root.inside(real))
        folder = device.folder if device else sysfs.folder_of(status) if is_device_node(status.st_mode) else None
        # The kernel makes a node for each serial port that a machine might have.
        if real not in found and not (folder and real.startswith("/dev/ttyS") and sysfs.read(folder, "type") == "0"):
            found[real] = DeviceFile(
                real,
                status.st_uid,
                status.st_gid,
                status.st_mode & 0o7777,
                subsystem,
                _identity(sysfs, device) if device else None,
                tuple(links.get(real, ())),
                sysfs.zone_of(folder) if folder else None,
            )

    for device in usb.attached(sysfs):
        if device.vendor != _ROOT_HUB_VENDOR and sysfs.read(device.folder, "bDeviceClass") != _HUB_CLASS:
            for node in usb.nodes_of(sysfs, device):
                with contextlib.suppress(OSError):
                    if node.subsystem in _USB_SUBSYSTEMS:
                        describe(node.path, device, node.subsystem)
    for path in (*_matches(root, (f"/dev/{pattern}" for pattern in _USUAL)), *more):
        with contextlib.suppress(OSError):
            describe(path)
    return list(found.values())


def _matches(root: HostRoot, patterns: Iterable[str]) -> Iterator[str]:
    for pattern in patterns:
        with contextlib.suppress(OSError, MatchLimitError):
            yield from filter(str.isprintable, expand(root, pattern))


def _links(root: HostRoot) -> dict[str, list[str]]:
    """The links to each file, the most stable first."""
    links: dict[str, list[str]] = {}
    for path in _matches(root, _LINKS):
        with contextlib.suppress(OSError):
            if (real := root.resolve(path)) != path:
                links.setdefault(real, []).append(path)
    return links


def _identity(sysfs: Sysfs, device: usb.UsbDevice) -> UsbIdentity:
    manufacturer, name = (sysfs.read(device.folder, file) or "" for file in ("manufacturer", "product"))
    return UsbIdentity(device.vendor, device.product, device.port, device.serial, manufacturer, name)
