"""Tracks who has the node's hardware, across all resources and storage pools. Every grant goes through `claim`."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from hostfit.agent.devices.allocation_records import AllocationRecord
from hostfit.agent.devices.footprints import footprint_of, parts_of
from hostfit.agent.devices.inventory import DeviceInventory, Withheld
from hostfit.agent.devices.warnings import overlap_warnings
from hostfit.agent.kubelet.allocations import Holder, PodAllocation
from hostfit.agent.kubelet.watcher import AllocationWatcher
from hostfit.agent.options import AgentOptions
from hostfit.agent.ownership.claims import NodeClaims
from hostfit.agent.ownership.disk_guard import DiskGuard, Use
from hostfit.agent.ownership.recovery import RecordRecovery
from hostfit.agent.state.allocation_files import AllocationRecordFiles
from hostfit.api.resourcereport import HELD_ELSEWHERE
from hostfit.concurrency.tasks import contained
from hostfit.concurrency.waiting import cooldown_after, wait_and_clear
from hostfit.host.devices.device import Device, device_of, is_ours
from hostfit.host.fs.watch import Watcher

RECONCILE_COOLDOWN_SECONDS = 0.05
RETRY_SECONDS = 1


class _Served(NamedTuple):
    inventory: DeviceInventory
    recovery: RecordRecovery
    review: Callable[[], None]


class _Stray(NamedTuple):
    """Held hardware that its ID no longer refers to. The kubelet would not stop another pod from getting it."""

    resource: str
    id: str
    record: AllocationRecord


class NodeHardware:
    """Allocation records outlive their resource, so deleting or renaming a HostPathDevice frees no held hardware."""

    def __init__(self, options: AgentOptions, watcher: Watcher, kubelet: AllocationWatcher, claims: NodeClaims) -> None:
        self._kubelet = kubelet
        self._claims = claims
        self._wake = asyncio.Event()
        self.disks = DiskGuard(options, watcher, self._wake.set)
        self._files = AllocationRecordFiles(options.run_dir)
        self._records = self._files.load()
        self._served: dict[str, _Served] = {}
        self._wanted: Collection[str] | None = None
        self._holders: dict[str, dict[str, Holder]] = {}
        """One of the pods that hold each device, by resource name and device ID."""
        self._strays: dict[str, list[_Stray]] = {}
        self._disks: dict[str, list[Use]] = {}
        """The block devices that each resource matches."""
        self._offers_changed = self._erased = False
        self._allocations: Sequence[PodAllocation] = ()
        kubelet.listeners.append(self._allocations_changed)
        claims.listeners.append(self._holders_changed)
        self._find_holders()

    def records_of(self, resource: str) -> dict[str, AllocationRecord]:
        """Returns the records by device ID. The resource's inventory shares this dictionary."""
        return self._records.setdefault(resource, {})

    def want(self, resources: Collection[str]) -> None:
        """Sets the desired resources. All others count as gone at once, although they take a moment to withdraw."""
        self._wanted = frozenset(resources)
        self._update(*self._records)

    def join(self, inventory: DeviceInventory, recovery: RecordRecovery, review: Callable[[], None]) -> None:
        """`review` is called when what the resource can offer may have changed."""
        self._served[inventory.resource_name] = _Served(inventory, recovery, review)

    def leave(self, inventory: DeviceInventory) -> None:
        served = self._served.get(inventory.resource_name)
        if served and served.inventory is inventory:
            del self._served[inventory.resource_name]
            self.offers_changed(inventory.resource_name)

    def offers_changed(self, resource: str) -> None:
        matched = self._served[resource].inventory.matched if resource in self._served else ()
        parts = (part for device in matched for part in parts_of(device.grants).values())
        self._disks.pop(resource, None)
        if disks := [part for part in parts if part.hardware.block_number]:
            self._disks[resource] = [(resource, part, None) for part in disks]
            self.disks.refresh()
        self._offers_changed = True
        # A held ID that has no record may be recognised among the new matches.
        unknown = (
            name for name, holders in self._holders.items() if holders.keys() - self._records.get(name, {}).keys()
        )
        self._update(*{resource, *unknown})

    def why_withheld(self, resource: str, device: Device) -> Withheld | None:
        return self._why_held(resource, device) or (
            self.disks.why_withheld(parts_of(device.grants).values()) if resource in self._disks else None
        )

    def _why_held(self, resource: str, device: Device) -> Withheld | None:
        if not self._strays:
            return None
        place, companions = footprint_of(device), footprint_of(device, own=False)
        for other, name, record in chain.from_iterable(self._strays.values()):
            if (other, name) != (resource, device.id) and record.excludes(place, companions, alone=device.shares == 1):
                return Withheld(HELD_ELSEWHERE, f"is withheld while {record.user} holds {record.path} as {other}")
        return None

    def claim(self, resource: str, name: str, new: Device) -> str | None:
        """Returns why a grant may not go ahead. The grant is already recorded, and `new` is what its holder gains."""
        self._wake.set()
        records = self.records_of(resource)
        withheld = self._why_held(resource, replace(new, id=name)) if self._strays else None
        if not withheld and resource in self._disks and any(grant.hardware.block_number for grant in new.grants):
            # The disks pod takes these two steps in the opposite order, so at least one of us sees the other.
            self.disks.publish(self._uses(), complete=self._is_complete)
            self.disks.refresh()
            withheld = self.disks.why_withheld(parts_of(new.grants).values())
        if withheld:
            return withheld.problem
        if not self._files.has(resource, name, records[name]):
            self._files.save(resource, records)
        return None

    def erase(self) -> None:
        """Cleans up when the agent leaves the node.

        Records in use stay, because a later agent and the disks pod need them.
        """
        self._served, self._disks, self._wanted = {}, {}, ()
        self._reconcile()
        self._erased = True
        if not any(record.in_use for records in self._records.values() for record in records.values()):
            self._files.erase()

    def _allocations_changed(self) -> None:
        if allocations := self._kubelet.books:
            self._allocations = allocations.holdings
            self._holders_changed()

    def _holders_changed(self) -> None:
        self._find_holders()
        self._update(*{*self._holders, *self._records})

    def _find_holders(self) -> None:
        self._holders = {}
        for allocation in self._allocations:
            for resource, shares in allocation.devices.items():
                for share in filter(is_ours, shares):
                    self._holders.setdefault(resource, {}).setdefault(device_of(share), allocation.pod)
        for resource, uses in self._claims.uses.items():
            for use in uses:
                self._holders.setdefault(resource, {}).setdefault(device_of(use.share), use.pod)

    def _update(self, *resources: str) -> None:
        """Updates the device lists before the kubelet can get one. Slow work that can wait is left to `run`."""
        self._wake.set()
        self._review(resources)

    def _review(self, resources: Collection[str]) -> None:
        before = dict(self._strays)
        for resource in resources:
            with contained(f"following the holders of {resource}"):
                self._note_holders(resource)
                served = self._served.get(resource)
                if served and served.inventory.is_scanned:
                    self._offers_changed |= served.inventory.follow_records()
                # Before a resource's first scan, it is unknown which of its records still match its devices.
                if self._is_wanted(resource) and not (served and served.inventory.is_scanned):
                    continue
                self._strays.pop(resource, None)
                if strays := list(self._find_strays(resource)):
                    self._strays[resource] = strays
        for resource, served in list(self._served.items()):
            if resource in resources or before != self._strays:
                with contained(f"reviewing {resource}"):
                    served.review()

    def _note_holders(self, resource: str) -> None:
        records, holders = self.records_of(resource), self._holders.get(resource, {})
        # After a reboot, the kubelet needs these IDs in the first list, before its allocations show who holds them.
        served = self._served.get(resource)
        for name in served.recovery.moved_ids - records.keys() if served else ():
            if record := self._recover(resource, name):
                records[name] = record
        for name, pod in holders.items():
            record = records.get(name) or self._recover(resource, name)
            if record and record.holder != str(pod):
                records[name] = replace(record, holder=str(pod), pending_until=0.0)
        # What init containers hold is known only once the API server has listed the pods.
        if self._kubelet.books and self._kubelet.knows_pods:
            for name in records.keys() - holders.keys():
                if records[name].holder:
                    records[name] = replace(records[name], holder=None)

    def _recover(self, resource: str, name: str) -> AllocationRecord | None:
        own = self._served.get(resource)
        if own and not own.inventory.is_scanned:
            return None
        for served in (own, *self._served.values()):
            if served and (record := served.recovery.recover(name)):
                return record
        return None

    def _is_wanted(self, resource: str) -> bool:
        return self._wanted is None or resource in self._wanted

    def _find_strays(self, resource: str) -> Iterator[_Stray]:
        inventory = self._served[resource].inventory if self._is_wanted(resource) else None
        for name, record in self._records[resource].items():
            pod = self._holders.get(resource, {}).get(name)
            # The kubelet itself reassigns the devices of a pod that has been deleted from the API.
            if not record.in_use or (pod and not pod.uid and self._kubelet.knows_pods):
                continue
            device = inventory.devices.get(name) if inventory else None
            if (rest := record.beyond(device) if device else record).parts:
                yield _Stray(resource, name, rest)

    async def run(self) -> None:
        while True:
            started = time.monotonic()
            with contained("reconciling the owners of the node's hardware"):
                self._reconcile()
            await asyncio.sleep(cooldown_after(time.monotonic() - started, RECONCILE_COOLDOWN_SECONDS))
            pending = any(record.pending_until for records in self._records.values() for record in records.values())
            pending = pending or self.disks.other_nodes.is_waiting
            await wait_and_clear(self._wake, RETRY_SECONDS if pending or self.disks.problem else None)

    def _reconcile(self) -> None:
        if self._erased:
            return
        self._drop_unused_records()
        if self._is_complete:
            self.disks.publish(self._uses(), complete=True)
        self.disks.refresh()
        concerned = {resource for resource, records in self._records.items() if records} | {*self._disks, *self._strays}
        if self._offers_changed:
            self._offers_changed = False
            concerned.update(self._warn_of_overlaps())
        self._review(concerned)
        for resource, records in list(self._records.items()):
            self._files.save(resource, records)
            if not (records or resource in self._served):
                del self._records[resource]

    def _drop_unused_records(self) -> None:
        """Drops unused records. One is kept while its ID is offered, so that the ID does not change under a pod."""
        for resource, records in self._records.items():
            inventory = self._served[resource].inventory if resource in self._served else None
            for name, record in list(records.items()):
                if record.pending_until and time.monotonic() >= record.pending_until:
                    records[name] = replace(record, pending_until=0.0)
                is_offered = inventory is not None and (not inventory.is_scanned or name in inventory.devices)
                if not (record.in_use or is_offered) and self._kubelet.knows_pods and self._kubelet.books:
                    del records[name]

    def _warn_of_overlaps(self) -> Iterator[str]:
        """Yields the resources whose warnings have changed."""
        inventories = [served.inventory for served in self._served.values()]
        wanted = [one for one in inventories if self._is_wanted(one.resource_name)]
        offers = {inventory.assignment.name: inventory.devices.values() for inventory in wanted}
        overlaps = overlap_warnings(offers) if len(offers) > 1 else {}
        for inventory in inventories:
            if (found := overlaps.get(inventory.assignment.name, [])) != inventory.overlap_warnings:
                inventory.overlap_warnings = found
                yield inventory.resource_name

    @property
    def _is_complete(self) -> bool:
        scanned = {resource for resource, served in self._served.items() if served.inventory.is_scanned}
        return self._wanted is not None and scanned.issuperset(self._wanted)

    def _uses(self) -> Iterator[Use]:
        for uses in self._disks.values():
            yield from uses
        for resource, records in self._records.items():
            for record in records.values():
                if record.in_use:
                    yield from ((resource, part, record.user) for part in record.parts.values())
