"""Names what a node could offer, and writes the HostPathDevice with the most stable selector for each."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import msgspec

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.globs import is_glob
from hostfit.api.names import GROUP
from hostfit.api.survey import DeviceFile, Survey, UsbIdentity

# What a pod most likely wants of a USB device comes first.
_SUFFIXES = {"tty": "tty", "video4linux": "video", "sound": "sound", "hidraw": "hidraw", "input": "input", "usb": "raw"}
# Any number of processes can open these without disturbing each other.
_SHARED = re.compile(r"/dev/(fuse|net/tun|kvm|vhost-\w+|uinput|ppp|tpmrm\d+|sev|sgx_enclave|kfd|dri/renderD\d+)")
_SHARES = 10
_MAX_NAME = 63


class Candidate(NamedTuple):
    """What one HostPathDevice would offer: one file, or a USB device's files of one subsystem."""

    node: str
    name: str
    files: tuple[DeviceFile, ...]
    entry: Json
    is_primary: bool = True
    """It is False for a USB device's less likely subsystems."""
    is_tied_to_node: bool = False
    """Whether the entry would match something else on another node."""

    @property
    def is_closed_to_others(self) -> bool:
        return any(file.mode & 0o006 != 0o006 for file in self.files)

    @property
    def description(self) -> str:
        if (usb := self.files[0].usb) is None:
            return ""
        return " ".join(filter(None, (usb.manufacturer, usb.name, f"({usb.vendor}:{usb.product}, port {usb.port})")))


def resources_of(*files: DeviceFile) -> list[str]:
    """Those that offer the files, or through which pods still hold them."""
    return sorted({offer.resource_name for file in files for offer in file.offers})


def candidates_of(node: str, survey: Survey) -> list[Candidate]:
    sticks: dict[UsbIdentity, list[DeviceFile]] = {}
    for file in survey.files:
        if file.usb:
            sticks.setdefault(file.usb, []).append(file)
    found = [one for usb, files in sticks.items() for one in _of_usb(node, usb, files, list(sticks))]
    found += (_of_path(node, file) for file in survey.files if not file.usb)
    # Without CDI, the field would keep the device from being offered.
    owner = {} if survey.why_no_cdi else {"owner": "Container"}
    found = [one._replace(entry=one.entry | owner) if one.is_closed_to_others else one for one in found]
    return _with_distinct_names(found)


def _slug(text: str, length: int = 40) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower())[:length].strip("-")


def _of_usb(
    node: str, usb: UsbIdentity, files: Sequence[DeviceFile], attached: Sequence[UsbIdentity]
) -> Iterator[Candidate]:
    alike = [other for other in attached if other != usb and (other.vendor, other.product) == (usb.vendor, usb.product)]
    selector, name = (
        {"vendor": usb.vendor, "product": usb.product},
        _slug(usb.name) or f"usb-{usb.vendor}-{usb.product}",
    )
    # A serial number follows the device to any port and node, but cheap devices have none, or all have the same.
    if usb.serial and usb.serial.isprintable() and all(other.serial != usb.serial for other in alike):
        selector["serial"] = usb.serial
    elif alike:
        selector["port"] = usb.port
    if alike:
        name += f"-{_slug(selector.get('serial', '')[-8:]) or _slug(usb.port, 12)}"
    present = [subsystem for subsystem in _SUFFIXES if any(file.subsystem == subsystem for file in files)]
    for subsystem in present:
        own = tuple(file for file in files if file.subsystem == subsystem)
        entry: Json = {"usb": selector if subsystem == "usb" else selector | {"subsystem": subsystem}}
        is_primary = subsystem == present[0]
        own_name = name if is_primary else f"{name}-{_SUFFIXES[subsystem]}"
        yield Candidate(node, own_name, own, entry, is_primary, "port" in selector)


def _of_path(node: str, file: DeviceFile) -> Candidate:
    link = next((one for one in file.links if not is_glob(one)), None)
    entry: Json = {"path": link, "containerPath": file.path} if link else {"path": file.path}
    if _SHARED.fullmatch(file.path):
        entry["shares"] = _SHARES
    name = _slug(posixpath.basename(file.path)) or "device"
    return Candidate(node, name, (file,), entry, is_tied_to_node="/by-path/" in (link or ""))


def _numbered(name: str) -> Iterator[str]:
    return (name if n == 1 else f"{name[: _MAX_NAME - 6].rstrip('-')}-{n}" for n in range(1, 100_000))


def _with_distinct_names(candidates: Sequence[Candidate]) -> list[Candidate]:
    taken: set[str] = set()
    renamed = []
    for one in candidates:
        renamed.append(one._replace(name=next(name for name in _numbered(one.name) if name not in taken)))
        taken.add(renamed[-1].name)
    return renamed


def named(candidates: Sequence[Candidate], text: str) -> list[Candidate]:
    """Those with exactly this name, path or link. Failing that, those of which the text is a part."""

    def names(one: Candidate) -> list[str]:
        return [one.name, *(path for file in one.files for path in (file.path, *file.links))]

    text = text.lower()
    exact = [one for one in candidates if any(text in (n.lower(), posixpath.basename(n.lower())) for n in names(one))]
    return exact or [one for one in candidates if any(text in n.lower() for n in (*names(one), one.description))]


def manifests_of(
    candidates: Sequence[Candidate], hostnames: Mapping[str, str], existing: Mapping[str, Json] | None = None
) -> list[tuple[Candidate, Json]]:
    """One HostPathDevice for each candidate, or for all the nodes that have the same. Each USB device is in one.

    `existing` has the specs of the cluster's HostPathDevices, by name. One that selects other hardware keeps its name.
    """
    sticks = Counter((one.node, one.files[0].usb) for one in candidates if one.is_primary)
    specs: dict[bytes, tuple[Candidate, Json]] = {}
    for one in candidates:
        if one.is_primary or not sticks[one.node, one.files[0].usb]:
            is_tied = one.is_tied_to_node or any(_overlaps(one, other) for other in candidates)
            selector = {"nodeSelector": {"matchLabels": {"kubernetes.io/hostname": hostnames[one.node]}}}
            spec = (selector if is_tied else {}) | {"devices": [one.entry]}
            # Nodes that differ only in whether they need or have `owner` share one manifest.
            if (selection := _selection(spec)) not in specs or resources_of(*one.files):
                specs[selection] = one, spec
    taken = {name: _selection(spec) for name, spec in (existing or {}).items()}
    manifests = []
    for selection, (one, spec) in specs.items():
        own = (name for name, other in taken.items() if other == selection)
        name = next(chain(own, (name for name in _numbered(one.name) if name not in taken)))
        taken[name] = selection
        one = _with_name(one, name)
        manifests.append((one, kinds.HOST_PATH_DEVICE.manifest({"name": name}, spec=spec | {"devices": [one.entry]})))
    return manifests


def would_offer_twice(candidate: Candidate, existing: Mapping[str, Json]) -> bool:
    """Whether a new HostPathDevice, as `manifests_of` has named it, would offer what an existing one does."""
    served = {spec.get("resourceName") or f"{GROUP}/{name}" for name, spec in existing.items()}
    return candidate.name not in existing and not served.isdisjoint(resources_of(*candidate.files))


def _overlaps(one: Candidate, other: Candidate) -> bool:
    """Whether the first's entry also matches the other's USB device, which has a narrower entry of its own."""
    return "usb" in one.entry and one.entry["usb"].items() < other.entry.get("usb", {}).items()


def _selection(spec: Json) -> bytes:
    """Equal for specs that select the same hardware on the same nodes."""
    entries = [[entry.get("usb"), entry.get("path")] for entry in spec.get("devices") or ()]
    return msgspec.json.encode([spec.get("nodeSelector") or None, entries], order="sorted")


def _with_name(one: Candidate, name: str) -> Candidate:
    """The kernel numbers some files in the order of plugging. A pod needs a path that stays, and differs by device."""
    subsystem = one.files[0].subsystem
    if "usb" in one.entry and subsystem in ("tty", "hidraw") and len(one.files) == 1:
        return one._replace(name=name, entry=one.entry | {"containerPath": f"/dev/{subsystem}-{name}"})
    return one._replace(name=name)
