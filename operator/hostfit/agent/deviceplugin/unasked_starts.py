"""Stands in for PreStartContainer where the kubelet restarts a holder's container without asking, as under DRA."""

import contextlib
from collections.abc import Callable, Mapping

from hostfit.agent.deviceplugin.allocate import Allocator
from hostfit.agent.deviceplugin.errors import UnavailableError
from hostfit.agent.devices.footprints import GrantedFile
from hostfit.agent.devices.inventory import DeviceInventory
from hostfit.agent.devices.replugs import running_with
from hostfit.agent.devices.restarts import gained
from hostfit.api.node_pod import NodePod


class UnaskedStarts:
    def __init__(self, inventory: DeviceInventory, allocator: Allocator, applies: Callable[[], bool]) -> None:
        self._inventory = inventory
        self._allocator = allocator
        self._applies = applies
        self._outdated: dict[str, set[str]] = {}
        """For each device whose next start would get other files, the containers that have the recorded ones."""

    def next_parts(self, name: str) -> dict[str, GrantedFile]:
        """The files that a holder gets at its next start. There are none if it would gain what has another owner."""
        inventory = self._inventory
        parts, record, device = inventory.parts_for(name), inventory.records.get(name), inventory.device_for(name)
        is_withheld = device is not None and device.id in inventory.withheld
        if device and is_withheld and self._applies() and (record is None or gained(record, device, parts).grants):
            return {}
        return parts

    def follow(self, pods: Mapping[str, NodePod]) -> None:
        """Brings a device's record up to date once no container that has the recorded files is left."""
        inventory, outdated = self._inventory, {}
        for name, uses in inventory.uses.items() if self._applies() and inventory.is_scanned else ():
            record, parts = inventory.records.get(name), self.next_parts(name)
            # Just after a start, the holders have no UID, and so seem to have no container.
            if record and parts and parts != record.parts and all(use.pod.uid for use in uses):
                running = {container.id for use in uses for container in running_with(use, pods)}
                outdated[name] = self._outdated.get(name, running)
                if running and running.isdisjoint(outdated[name]):
                    del outdated[name]
                    with contextlib.suppress(UnavailableError):  # The device is then withheld, or its holder is lost.
                        self._allocator.renew([uses[0].share])
        self._outdated = outdated
