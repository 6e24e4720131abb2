"""Warns of HostPathDevice fields that have no effect, and of hardware that is offered twice. It does no I/O."""

from collections.abc import Iterable, Iterator, Mapping

from hostfit.agent.devices.footprints import FootprintIndex, footprint_of
from hostfit.api.resourcereport import DEVICE_OVERLAP, FIELD_HAS_NO_EFFECT, MAX_LISTED_REASONS, ResourceWarning
from hostfit.api.text import printable
from hostfit.host.devices.device import Device


def no_effect(message: str) -> ResourceWarning:
    return ResourceWarning(reason=FIELD_HAS_NO_EFFECT, message=printable(message))


def shadow_warning(device: Device, offered: Device) -> ResourceWarning:
    message = (
        f"{device.path} is not offered, since it overlaps {offered.path} and one of them has a single share:"
        " name only one of them"
    )
    return ResourceWarning(reason=DEVICE_OVERLAP, message=printable(message))


def access_warnings(devices: Iterable[Device]) -> Iterator[ResourceWarning]:
    """Yields a warning for each way in which a holder can write what was meant to be read-only."""
    grants = [grant for device in devices for grant in device.grants]
    if node := next((g for g in grants if g.is_device_node and g.read_only and "w" in g.permissions), None):
        yield no_effect(
            f"readOnly has no effect on the device node {node.host_path}, which holders can write: write permissions: r"
        )
    if mount := next((g for g in grants if not (g.is_device_node or g.read_only or "w" in g.permissions)), None):
        yield no_effect(
            f"permissions has no effect on {mount.host_path}, which is not a device node, and which holders can write:"
            " write readOnly: true"
        )


def cdi_field_warnings(devices: Iterable[Device]) -> Iterator[ResourceWarning]:
    """Yields a warning for `owner`, and one for `mountPropagation`, if it applies to none of a device's files."""
    idle = [device for device in devices if device.grants and not any(grant.needs_cdi for grant in device.grants)]
    if device := next((one for one in idle if one.grants[0].container_owns), None):
        yield no_effect(f"owner has no effect on {device.path}, which is not a device node: it keeps its owner")
    if device := next((one for one in idle if one.grants[0].propagates), None):
        yield no_effect(f"mountPropagation has no effect on {device.path}, which is not mounted: remove it")


def overlap_warnings(offers: Mapping[str, Iterable[Device]]) -> dict[str, list[ResourceWarning]]:
    """The argument and the result are keyed by HostPathDevice name. An overlap of two shared devices is no fault."""
    index: FootprintIndex[tuple[str, Device]] = FootprintIndex()
    exclusive: FootprintIndex[tuple[str, Device]] = FootprintIndex()
    found: dict[str, dict[str, ResourceWarning]] = {}

    def note(name: str, device: Device, other_name: str, other: Device) -> None:
        own = found.setdefault(name, {})
        if other_name not in own and len(own) < MAX_LISTED_REASONS:
            alias = "" if other.path == device.path else f", as {other.path}"
            message = (
                f"{device.path} is also offered by the HostPathDevice {other_name}{alias}, so a pod of each can hold"
                " it at once: name it in only one of them"
            )
            own[other_name] = ResourceWarning(reason=DEVICE_OVERLAP, message=message)

    for name in sorted(offers):
        places = [(footprint_of(device), device) for device in offers[name]]
        for place, device in places:
            for other_name, other in (index if device.shares == 1 else exclusive).overlapping(place):
                note(name, device, other_name, other)
                note(other_name, other, name, device)
        for place, device in places:
            index.add(place, (name, device))
            if device.shares == 1:
                exclusive.add(place, (name, device))
    return {name: list(own.values()) for name, own in found.items()}
