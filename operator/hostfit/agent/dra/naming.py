"""The names that a resource and its shares have in the API. Claims keep them, so they must never change."""

import re
from collections.abc import Iterable

from hostfit.api.dra_names import shortened
from hostfit.api.names import GROUP
from hostfit.host.devices.device import digest


def pool_name(node: str, resource_name: str) -> str:
    """It does not depend on the HostPathDevice, so one that takes over a resource name keeps its allocations."""
    return f"{shortened(node, 160)}/{_label(resource_name)}"


def slice_name(node: str, resource_name: str, number: int) -> str:
    return f"{shortened(node, 160)}.{_label(resource_name)}.{number}.{GROUP}"


def _label(resource_name: str) -> str:
    domain, _, name = resource_name.partition("/")
    if domain == GROUP and re.fullmatch("[a-z0-9]([-a-z0-9]*[a-z0-9])?", name):
        return name
    return f"{re.sub('[^a-z0-9]', '', name.lower())[:40]}-{digest(resource_name)}".lstrip("-")


def device_name(share: str) -> str:
    """Turns ttyUSB0.0123456789-0 into the DNS label ttyusb0-0123456789-0."""
    return share.lower().replace(".", "-").lstrip("-")


def share_of(name: str, device_ids: Iterable[str]) -> str | None:
    """The inverse of `device_name`, among the devices with these IDs."""
    device, _, number = name.rpartition("-")
    found = next((one for one in device_ids if device_name(one) == device), None)
    return f"{found}-{number}" if found and number.isdecimal() else None
