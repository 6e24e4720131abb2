"""Keeps the CDI specs of one resource's holders pointing at their hardware, as the links do for other holders."""

import logging
from collections.abc import Callable, Iterable, Mapping

from hostfit.agent.cdi.node import NodeCdi
from hostfit.agent.cdi.specs import KIND, CdiDevice, spec_of
from hostfit.agent.devices.footprints import GrantedFile
from hostfit.agent.devices.inventory import DeviceInventory, Withheld
from hostfit.agent.state.links import Links
from hostfit.api.resourcereport import CDI_UNAVAILABLE
from hostfit.host.devices.device import Device, Grant, device_of, digest

log = logging.getLogger(__name__)

PartsFor = Callable[[str], Mapping[str, GrantedFile]]
"""Returns the files that a holder of a device gets at its next start, by link."""


def name_of(resource: str, shares: Iterable[str]) -> str:
    """It depends only on what PreStartContainer is told."""
    return f"{digest(resource)}-{digest(' '.join(sorted(shares)))}"


def name_of_request(resource: str, claim: str, request: str) -> str:
    """It does not depend on the shares. A claim may get others, and the kubelet keeps each name that it was told."""
    return f"{digest(resource)}-{digest(f'{claim} {request}')}"


def qualified(name: str) -> str:
    return f"{KIND}={name}"


class ResourceCdi:
    def __init__(self, inventory: DeviceInventory, links: Links, node: NodeCdi) -> None:
        self._inventory = inventory
        self._links = links
        self.node = node

    @property
    def is_needed(self) -> bool:
        assignment = self._inventory.assignment
        asks = (one.owner == "Container" or one.mount_propagation == "HostToContainer" for one in assignment.devices)
        return assignment.uses_dra or any(asks) or bool(self._own)

    def why_withheld(self, device: Device) -> Withheld | None:
        if self.node.problem and (self._inventory.assignment.uses_dra or any(one.needs_cdi for one in device.grants)):
            return Withheld(CDI_UNAVAILABLE, f"is withheld because {self.node.problem}")
        return None

    def add(self, name: str, device: CdiDevice) -> None:
        """Raises OSError."""
        self.node.put(name, device)
        self.write(name)

    def write(self, name: str) -> None:
        """Raises OSError."""
        self._write(name, self._inventory.parts_for, self._grants())

    def follow(self, parts_for: PartsFor) -> None:
        """Brings every spec up to date."""
        own = self._own
        grants = self._grants() if own else {}
        for name in own:
            try:
                self._restore_links(own[name], parts_for)
                self._write(name, parts_for, grants)
            except OSError as error:
                log.error("cannot update the CDI spec of %s: %s", self._inventory.resource_name, error)

    def _restore_links(self, device: CdiDevice, parts_for: PartsFor) -> None:
        """A spec mounts links. Under DRA, no call before a container's start would make those that were removed."""
        mounts = [one for one in device.placements if one.kind == "mount"]
        for name in {one.device for one in mounts}:
            targets = {link: part.path for link, part in parts_for(name).items()}
            self._links.aim(name, targets, [one.link for one in mounts if one.device == name], verify=True)

    def _write(self, name: str, parts_for: PartsFor, grants: Mapping[str, Grant]) -> None:
        device = self.node.devices.items[name]
        parts = {one: parts_for(one) for one in map(device_of, device.shares)}
        spec = spec_of(name, device, parts, grants, self._links.path_of) if all(parts.values()) else None
        self.node.write_spec(name, spec)

    @property
    def _own(self) -> dict[str, CdiDevice]:
        resource = self._inventory.resource_name
        return {name: device for name, device in self.node.devices.items.items() if device.resource == resource}

    def _grants(self) -> dict[str, Grant]:
        return {grant.host_path: grant for device in self._inventory.matched for grant in device.grants}
