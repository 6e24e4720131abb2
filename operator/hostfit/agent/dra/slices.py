"""Decides what a resource's ResourceSlices hold. It does no I/O.

Each share is a device of its own, because stock Kubernetes 1.34 cannot give one device to several claims.
"""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from hostfit.agent.devices.inventory import DeviceInventory
from hostfit.agent.dra.naming import device_name
from hostfit.api.base import Json
from hostfit.api.dra_names import (
    MAX_ATTRIBUTE_BYTES,
    RESOURCE_ATTRIBUTE,
    STANDARD_ZONE_ATTRIBUTE,
    ZONE_ATTRIBUTE,
    resource_attribute,
)
from hostfit.host.devices.device import Device

DEVICES_PER_SLICE = 128


class Published(NamedTuple):
    """What the agent keeps of a ResourceSlice in the API. Ten thousand devices would cost it megabytes."""

    uid: str
    pool: str
    generation: int
    slice_count: int
    fingerprint: bytes


def attributes_of(device: Device, resource_name: str) -> Json:
    texts = {RESOURCE_ATTRIBUTE: resource_attribute(resource_name), "path": device.path}
    if usb := device.usb_parent:
        vendor, _, product = usb.model.partition(":")
        texts |= {"vendor": vendor, "product": product, "serial": usb.serial, "port": usb.port}
        texts["subsystem"] = device.usb_subsystem or ""
    attributes: Json = {name: {"string": _cut(text)} for name, text in texts.items()}
    if device.zone is not None:
        attributes |= {name: {"int": device.zone} for name in (ZONE_ATTRIBUTE, STANDARD_ZONE_ATTRIBUTE)}
    return attributes


def _cut(text: str) -> str:
    return text.encode(errors="replace")[:MAX_ATTRIBUTE_BYTES].decode(errors="ignore")


def devices_of(inventory: DeviceInventory) -> list[list[Json]]:
    """Returns the devices of each slice. A resource without devices has one empty slice, which shows the driver."""
    devices = _in_turns(inventory)
    return list(iter(lambda: list(islice(devices, DEVICES_PER_SLICE)), [])) or [[]]


def _in_turns(inventory: DeviceInventory) -> Iterator[Json]:
    """kube-scheduler takes the first that is free. Each device's first share comes first, which spreads the holders."""
    offers = [
        (inventory.shares_of(device)[0], attributes_of(device, inventory.resource_name))
        for device in inventory.devices.values()
    ]
    turn = 0
    while offers := [offer for offer in offers if len(offer[0]) > turn]:
        yield from ({"name": device_name(shares[turn]), "attributes": attributes} for shares, attributes in offers)
        turn += 1


def fingerprint(devices: Sequence[Json]) -> bytes:
    # Other fields are left out, as a later API server may fill some in.
    known = [(device["name"], device.get("attributes")) for device in devices]
    return hashlib.sha256(msgspec.json.encode(known, order="sorted")).digest()


def parse_published(body: bytes) -> Published:
    item: dict[str, Any] = msgspec.json.decode(body)
    spec, pool = item["spec"], item["spec"]["pool"]
    content = fingerprint(spec.get("devices") or ())
    return Published(item["metadata"]["uid"], pool["name"], pool["generation"], pool["resourceSliceCount"], content)


def is_current(published: Sequence[Published | None], fingerprints: Sequence[bytes]) -> bool:
    """Whether these slices, in the order of their names' numbers, are a whole pool with this content."""
    generations = {one.generation for one in published if one}
    found = [(one.slice_count, one.fingerprint) if one else None for one in published]
    return len(generations) == 1 and found == [(len(fingerprints), wanted) for wanted in fingerprints]
