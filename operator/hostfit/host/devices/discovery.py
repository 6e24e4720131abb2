"""Finds the devices that one entry of a HostPathDevice matches. It blocks, so the agent calls it from a thread."""

import os
import posixpath
import stat
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from hostfit.api.globs import is_glob
from hostfit.api.hostpathdevice import MAX_MATCHES, DeviceEntry, UsbSelector
from hostfit.api.text import printable, some
from hostfit.host.devices import usb
from hostfit.host.devices.device import COMPANION, Device, Grant, Scan, device_id
from hostfit.host.devices.grants import grants_for, in_dev, is_device_node
from hostfit.host.devices.identify import Identifier
from hostfit.host.devices.matches import Match, find_matches
from hostfit.host.devices.usb_names import UsbNames
from hostfit.host.fs.globs import MatchLimitError, expand
from hostfit.host.fs.mounts import mount_points
from hostfit.host.fs.root import HostRoot
from hostfit.host.sysfs import Sysfs

_TYPES = {
    stat.S_IFCHR: "CharDevice",
    stat.S_IFBLK: "BlockDevice",
    stat.S_IFDIR: "Directory",
    stat.S_IFREG: "File",
    stat.S_IFSOCK: "Socket",
}
# Files appear here when a USB device is plugged in. They are watched because sysfs itself sends no events.
_USB_HOTPLUG_PATHS = ("/dev/bus/usb/*/*", "/dev/*", "/dev/input/*", "/dev/snd/*", f"{usb.BUS}/*")


class _Unit(NamedTuple):
    """One device, before its files are examined."""

    id: str
    parts: dict[str, Match]
    """The matches by slot. The first one represents the device."""
    hardware: usb.UsbDevice | None = None


def scan_entry(root: HostRoot, entry: DeviceEntry, names: UsbNames) -> Scan:
    try:
        return _EntryScan(root, entry, names).run()
    except MatchLimitError as error:
        return Scan(refused=str(error))
    except OSError as error:
        return Scan(unmatched=(f"{entry.selector} cannot be read: {error.strerror}",))


def _placed(container_path: str | None, path: str) -> str:
    if container_path is None:
        return path
    return container_path + posixpath.basename(path) if container_path.endswith("/") else container_path


class _EntryScan:
    def __init__(self, root: HostRoot, entry: DeviceEntry, names: UsbNames) -> None:
        self._root = root
        self._entry = entry
        self._names = names
        self._sysfs = Sysfs(root)
        self._identifier = Identifier(root, names)
        self._reasons: list[str] = []

    def run(self) -> Scan:
        entry = self._entry
        units = list(self._usb_units(entry.usb) if entry.usb else self._path_units(entry.path or "/"))
        companions = [find_matches(self._root, companion.path)[0] for companion in entry.companions or ()]
        devices = []
        for index, unit in enumerate(units):
            try:
                devices.append(self._device(unit, index, companions))
            except OSError as error:
                self._reasons.append(f"{next(iter(unit.parts.values())).path} cannot be read: {error.strerror}")
        return Scan(tuple(devices), tuple(map(printable, self._reasons)))

    @property
    def _attached(self) -> list[usb.UsbDevice]:
        return self._identifier.attached

    @cached_property
    def _mount_points(self) -> frozenset[str]:
        return mount_points()

    def _path_units(self, pattern: str) -> Iterator[_Unit]:
        matches, self._reasons = find_matches(self._root, pattern)
        for match in matches:
            hardware = self._usb_behind(match.real)
            name = device_id(posixpath.basename(match.path), match.path)
            # Somebody chose a literal path or a link, so it is stable. A kernel name such as ttyUSB0 may go to any USB
            # device.
            if hardware and is_glob(pattern) and match.path == match.real:
                slots = [node.slot for node in usb.nodes_of(self._sysfs, hardware) if node.path == match.real]
                name = self._usb_id(hardware, slots[0]) if slots else name
            yield _Unit(name, {"": match}, hardware)

    def _usb_behind(self, real: str) -> usb.UsbDevice | None:
        directory = self._sysfs_folder(real)
        return usb.device_above(self._sysfs, directory) if directory else None

    def _sysfs_folder(self, real: str) -> str | None:
        try:
            status = os.lstat(self._root.inside(real))
        except OSError:
            return None
        return self._sysfs.folder_of(status) if is_device_node(status.st_mode) else None

    def _usb_id(self, hardware: usb.UsbDevice, part: str) -> str:
        identity = f"{self._names.name(hardware, self._attached)} {part}"
        return device_id(f"usb{hardware.vendor}{hardware.product}", identity)

    def _usb_units(self, selector: UsbSelector) -> Iterator[_Unit]:
        for pattern in _USB_HOTPLUG_PATHS:
            self._watch(pattern)
        subsystem = selector.subsystem or "usb"
        selected = [hardware for hardware in self._attached if hardware.matches(selector)]
        if not selected:
            # Root hubs (vendor 1d6b) are on every machine, and would crowd out the rest.
            seen = some([str(other) for other in self._attached if other.vendor != "1d6b"], limit=8) or "no USB device"
            self._reasons.append(f"{self._entry.selector} matches nothing; seen: {seen}")
        for hardware in selected:
            nodes = usb.nodes_of(self._sysfs, hardware)
            parts = {
                node.slot: match
                for node in nodes
                if node.subsystem == subsystem
                for match in find_matches(self._root, node.path)[0]
            }
            if parts:
                yield _Unit(self._usb_id(hardware, subsystem), parts, hardware)
            else:
                others = ", ".join(sorted({node.subsystem for node in nodes} - {"usb", subsystem})) or "none"
                self._reasons.append(f"usb {hardware} has no {subsystem} node under /dev; its other kinds: {others}")

    def _watch(self, pattern: str) -> None:
        directories, name = posixpath.split(pattern)
        for directory in expand(self._root, directories):
            try:
                self._root.looking_in(self._root.resolve(directory), name)
            except OSError:
                continue  # Its parent is watched.

    def _device(self, unit: _Unit, index: int, companions: Sequence[Sequence[Match]]) -> Device:
        entry, first = self._entry, next(iter(unit.parts.values()))
        status = os.lstat(self._root.inside(first.real))
        if not in_dev(first.real):
            # lstat may answer from a cache. statvfs asks the filesystem itself, and so reveals one that is dead or
            # hung.
            os.statvfs(self._root.inside(first.real))
        own = [
            grant
            for slot, match in unit.parts.items()
            for grant in self._grants(slot, match, entry.container_path, entry.permissions, entry.read_only)
        ]
        if entry.usb and (usb_device := unit.hardware):
            own = [one._replace(hardware=self._identifier.on_usb(one.hardware, usb_device, one.slot)) for one in own]
        extra, lacking = self._companion_grants(index, companions)
        zone = self._zone(unit, own) if entry.numa_node is None else entry.numa_node
        strange_zone = zone is not None and not self._sysfs.has_zone(zone)
        problems = (
            self._type_problem(first.real, status.st_mode),
            None if own else "holds no device node",
            lacking and f"lacks its companion {lacking}",
            strange_zone and f"has numaNode {zone}, and the node has no such zone",
        )
        return Device(
            id=unit.id,
            path=first.path,
            shares=entry.shares,
            grants=(*own, *extra),
            problem=next((problem for problem in problems if isinstance(problem, str)), None),
            real_path=first.real,
            zone=None if strange_zone else zone,
            mode=stat.S_IMODE(status.st_mode),
            group=status.st_gid,
            usb=printable(str(unit.hardware)) if unit.hardware else None,
            usb_parent=unit.hardware.as_parent if unit.hardware else None,
            usb_subsystem=self._usb_subsystem(first.real) if unit.hardware else None,
        )

    def _usb_subsystem(self, real: str) -> str:
        if self._entry.usb:
            return self._entry.usb.subsystem or "usb"
        return usb.subsystem_of(self._sysfs, self._sysfs_folder(real) or "")

    def _grants(self, slot: str, match: Match, placement: str | None, permissions: str, read_only: bool) -> list[Grant]:
        container_path = _placed(placement, match.path)
        wanted = Grant(
            slot,
            match.real,
            container_path,
            is_device_node=False,
            permissions=permissions,
            read_only=read_only,
            container_owns=self._entry.owner == "Container",
            propagates=self._entry.mount_propagation == "HostToContainer",
        )
        grants = list(islice(grants_for(self._root, wanted, self._identifier.identify), MAX_MATCHES + 1))
        if len(grants) > MAX_MATCHES:
            raise MatchLimitError(f"{match.path} holds more than {MAX_MATCHES} files: name a smaller directory")
        return grants

    def _companion_grants(self, index: int, found: Sequence[Sequence[Match]]) -> tuple[list[Grant], str | None]:
        """Returns the companions' grants, and the first required companion that is missing."""
        entry, grants, lacking = self._entry, [], None
        for companion, matches in zip(entry.companions or (), found, strict=True):
            paired = companion.match == "Paired"
            chosen = matches[index : index + 1] if paired else matches
            if not chosen and not companion.optional:
                lacking = lacking or companion.path
            permissions = companion.permissions or entry.permissions
            read_only = entry.read_only if companion.read_only is None else companion.read_only
            for match in chosen:
                slot = COMPANION + (companion.path if paired else match.path)
                grants += self._grants(slot, match, companion.container_path, permissions, read_only)
        return grants, lacking

    def _zone(self, unit: _Unit, grants: Sequence[Grant]) -> int | None:
        """Only hardware has a NUMA zone.

        If a file took its disk's zone, every holder would be confined to that zone.
        """
        if unit.hardware:
            return self._sysfs.zone_of(unit.hardware.folder)
        directories = (self._sysfs_folder(grant.host_path) for grant in grants if grant.is_device_node)
        zones = {self._sysfs.zone_of(directory) for directory in directories if directory} - {None}
        return zones.pop() if len(zones) == 1 else None

    def _type_problem(self, real: str, mode: int) -> str | None:
        wanted = self._entry.type
        if wanted == "MountPoint":
            local = self._root.inside(real).rstrip("/") or "/"
            return None if local in self._mount_points else "is not a mount point"
        found = _TYPES.get(stat.S_IFMT(mode), "special file")
        return None if wanted in (None, found) else f"is a {found}, not a {wanted}"
