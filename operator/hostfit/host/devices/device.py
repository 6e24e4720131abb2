"""The data types that discovery returns, and the IDs of devices and shares."""

import hashlib
import os
import re
from dataclasses import dataclass
from typing import NamedTuple

COMPANION = "with "
_SHARE_ID = re.compile(r"[A-Za-z0-9]{0,12}\.[0-9a-f]{10}-[0-9]+")


class UsbParent(NamedTuple):
    """The USB device that a device node belongs to."""

    port: str
    model: str
    serial: str


class Hardware(NamedTuple):
    """Identifies what is behind a file, whichever name leads to it. Only `identity` survives a reboot."""

    inode: str | None = None
    number: str | None = None
    """The device number, such as block:8:0. It is None for an ordinary file, and for a stateless device."""
    identity: str | None = None
    """A disk's WWID or similar identifier, or a device node's position in its USB device."""
    within: tuple[str, ...] = ()
    """The names of the hardware that contains it."""
    stick: UsbParent | None = None

    @property
    def block_number(self) -> str | None:
        kind, _, number = (self.number or "").partition(":")
        return number if kind == "block" else None


class Grant(NamedTuple):
    """One device node or one mount that a holder gets."""

    slot: str
    """The file's role in the device, which stays the same when its path changes."""
    host_path: str
    """The path on the node, without symlinks."""
    container_path: str
    is_device_node: bool
    permissions: str
    read_only: bool
    hardware: Hardware = Hardware()
    group: int | None = None
    folder: "Grant | None" = None
    """The directory under /dev through which the file is granted, if there is one."""
    user: int = 0
    mode: int = 0o600
    container_owns: bool = False
    propagates: bool = False
    """This and `container_owns` are as the entry has them, even if they do not apply to this kind of file."""

    @property
    def needs_cdi(self) -> bool:
        return self.container_owns if self.is_device_node else self.propagates

    @property
    def is_companion(self) -> bool:
        return self.slot.startswith(COMPANION)


@dataclass(frozen=True, slots=True)
class Device:
    id: str
    path: str
    shares: int
    grants: tuple[Grant, ...] = ()
    problem: str | None = None
    real_path: str | None = None
    zone: int | None = None
    mode: int | None = None
    group: int | None = None
    usb: str | None = None
    usb_parent: UsbParent | None = None
    usb_subsystem: str | None = None

    @property
    def healthy(self) -> bool:
        return self.problem is None


class Scan(NamedTuple):
    """What one entry of a HostPathDevice matches."""

    devices: tuple[Device, ...] = ()
    unmatched: tuple[str, ...] = ()
    refused: str | None = None


def digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:10]


def device_id(label: str, identity: str) -> str:
    """The kubelet keeps IDs in its checkpoint, so this form must never change."""
    return f"{re.sub('[^A-Za-z0-9]', '', label)[:12]}.{digest(identity)}"


def device_of(share_id: str) -> str:
    """Returns the ID of the device that a share belongs to."""
    return share_id.rpartition("-")[0]


def is_ours(share_id: str) -> bool:
    """Returns False for an ID that another device plugin issued under the same resource name."""
    return _SHARE_ID.fullmatch(share_id) is not None
