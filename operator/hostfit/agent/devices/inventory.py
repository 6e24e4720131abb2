"""Tracks the devices of one resource, their holders, and the list that the kubelet gets."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from hostfit.agent.devices.allocation_records import AllocationRecord, StillThere, linked_parts
from hostfit.agent.devices.distinct import distinct
from hostfit.agent.devices.footprints import GrantedFile
from hostfit.agent.devices.ids import assign_ids
from hostfit.agent.devices.restarts import current_parts
from hostfit.agent.devices.shares import share_ids
from hostfit.agent.devices.warnings import access_warnings, cdi_field_warnings, shadow_warning
from hostfit.agent.kubelet.allocations import Holder, Pool, ShareUse
from hostfit.api.globs import path_matches
from hostfit.api.hostpathdevice import MAX_TOTAL_SHARES, DeviceEntry
from hostfit.api.resourcereport import MAX_LISTED_REASONS, ResourceWarning
from hostfit.api.text import some
from hostfit.api.topologystatus import Assignment
from hostfit.host.devices.device import Device, Scan, device_of, is_ours
from hostfit.host.devices.grants import in_dev
from hostfit.rpc import deviceplugin_pb2 as wire

ABSENT = "is absent from the node"


class Withheld(NamedTuple):
    """Why a healthy device is not given to any new holder."""

    reason: str | None
    problem: str


class DeviceInventory:
    def __init__(
        self,
        assignment: Assignment,
        records: dict[str, AllocationRecord] | None = None,
        still_there: StillThere = lambda *_: False,
    ) -> None:
        self.assignment = assignment
        self.resource_name = assignment.resource_name
        self.records = {} if records is None else records
        """The allocation records, by device ID."""
        self._still_there = still_there
        self.is_scanned = False
        self.matched: list[Device] = []
        """Every match, including those that are not offered, under the ID that is derived from its name."""
        self.devices: dict[str, Device] = {}
        self.aliases: dict[str, str] = {}
        """Maps a held ID whose hardware is now offered under another ID to that other ID."""
        self.withheld: dict[str, Withheld] = {}
        self.unavailable: str | None = None
        self.unmatched: list[str] = []
        self.refused: str | None = None
        self._scan_refused: str | None = None
        self._refused_entries: list[DeviceEntry] = []
        self.warnings: list[ResourceWarning] = []
        self.overlap_warnings: list[ResourceWarning] = []
        """Warnings about hardware that another resource offers too."""
        self.held: dict[str, dict[str, Holder]] = {}
        """The holders, by device ID and share ID."""
        self.uses: dict[str, list[ShareUse]] = {}
        """Every pod's use of each device, by ID. `held` has only one of the pods that share a ResourceClaim."""
        self.claimed: frozenset[str] = frozenset()
        """The shares that are held through DRA."""
        self.replugged: dict[str, list[Holder]] = {}
        """The holders that have run since before their device came back, by device ID."""
        self.waiting: dict[Holder, tuple[str, str]] = {}
        """The pods that cannot start because their claim's device is lost, each with that device and its problem."""
        self.revision = 0
        """It grows whenever what is offered may have changed."""
        self.last_paths: dict[str, str] = {}
        """The last known path of each device that is present or held."""
        self.unhealthy: Counter[Pool] = Counter()
        """The number of listed shares that are unhealthy."""
        self._foreign_holders: list[str] = []
        self._named_for: object = None
        self.listing = wire.ListAndWatchResponse()
        """The device plugin's list. The object is replaced only when its content changes, so compare it by identity."""

    def update(self, assignment: Assignment, scans: Sequence[Scan]) -> None:
        self.assignment = assignment
        self.unmatched = [reason for scan in scans for reason in scan.unmatched]
        self._scan_refused = next((scan.refused for scan in scans if scan.refused), None)
        self._refused_entries = [entry for entry, scan in zip(assignment.devices, scans, strict=False) if scan.refused]
        self.matched = [device for scan in scans for device in scan.devices]
        self.is_scanned = True
        self._name()
        self._list()

    def follow_records(self) -> bool:
        """Moves each allocated ID to the hardware that it was allocated for. Returns whether any ID has moved."""
        if self._named_for == self._records_state():
            return False
        before = self.devices, self.aliases
        self._name()
        if changed := before != (self.devices, self.aliases):
            self._list()
        return changed

    def _records_state(self) -> object:
        return {name: (record.parts, record.in_use) for name, record in self.records.items()}

    def _name(self) -> None:
        self._named_for = self._records_state()
        self.refused = self._scan_refused
        offered, shadowed = distinct(self.matched, self.records)
        self.devices, self.aliases = assign_ids(list(self._within_limit(offered)), self.records, self._still_there)
        self.warnings = [*access_warnings(offered), *cdi_field_warnings(offered)]
        self.warnings += (shadow_warning(*pair) for pair in shadowed[:MAX_LISTED_REASONS])

    def _within_limit(self, devices: Sequence[Device]) -> Iterator[Device]:
        shares = 0
        for device in devices:
            shares += device.shares
            if shares > MAX_TOTAL_SHARES:
                self.refused = f"the matches have more than {MAX_TOTAL_SHARES} shares in all: lower shares"
                return
            yield device

    def withhold(self, why: Callable[[Device], Withheld | None], unavailable: str | None) -> bool:
        """Sets which devices are withheld, and returns whether anything changed."""
        withheld = {name: found for name, device in self.devices.items() if device.healthy and (found := why(device))}
        if changed := (withheld, unavailable) != (self.withheld, self.unavailable):
            self.withheld, self.unavailable = withheld, unavailable
            self._list()
        return changed

    def device_for(self, name: str) -> Device | None:
        """Returns the device that a holder of this ID has."""
        return self.devices.get(self.aliases.get(name, name))

    def loss_of(self, name: str) -> str | None:
        """Returns why a holder of this ID has no working device. One that is only past a limit still works."""
        if device := self.device_for(name):
            return device.problem
        if not (self.refused and (record := self.records.get(name))):
            return ABSENT
        is_unscanned = any(not one.path or path_matches(record.path, one.path) for one in self._refused_entries)
        if not (is_unscanned or any(one.path == record.path for one in self.matched)):
            return ABSENT
        checked = [part for part in record.parts.values() if part.own and in_dev(part.path)]
        return None if all(self._still_there(part.path, part.hardware) for part in checked) else ABSENT

    def parts_for(self, name: str) -> dict[str, GrantedFile]:
        """Returns, by link, the files that a holder of this ID gets at its next start.

        There are none for a lost device.
        """
        device = self.device_for(name)
        if device is None or not device.healthy:
            return {}
        if record := self.records.get(name):
            return current_parts(record, self.devices.get(name), self.matched, self._still_there)
        return linked_parts(device.grants)

    def set_holders(self, holders: Mapping[str, Holder]) -> None:
        self.set_uses([ShareUse(share, holder) for share, holder in holders.items()])

    def set_uses(self, allocated: Sequence[ShareUse], claimed: Sequence[ShareUse] = ()) -> None:
        """`allocated` are those through the device plugin API, and `claimed` those through DRA."""
        held: dict[str, dict[str, Holder]] = {}
        foreign_holders = set()
        self.uses = {}
        for use in (*allocated, *claimed):
            if is_ours(use.share):
                held.setdefault(device_of(use.share), {})[use.share] = use.pod
                self.uses.setdefault(device_of(use.share), []).append(use)
            else:
                foreign_holders.add(str(use.pod))
        now = held, sorted(foreign_holders), frozenset(use.share for use in claimed)
        if now != (self.held, self._foreign_holders, self.claimed):
            self.held, self._foreign_holders, self.claimed = now
            self._list()

    @property
    def involves_dra(self) -> bool:
        return self.assignment.uses_dra or bool(self.claimed)

    def shares_of(self, device: Device) -> tuple[list[str], list[str]]:
        """Returns the shares that the resource's present API may hand out, and those that it may not."""
        held = self.held.get(device.id, {})
        usable, others = share_ids(device, held)
        if self.problem(device):
            return [], usable + others
        # Each API counts only its own holders, so a share that is held through the other must not be offered.
        if taken := {share for share in held if (share in self.claimed) != self.assignment.uses_dra}:
            return [share for share in usable if share not in taken], sorted(taken.union(others))
        return usable, others

    def why_in_doubt(self, device: Device) -> str | None:
        """Another plugin's ID does not say which device it refers to, so any exclusive device may be in use."""
        if device.healthy and device.shares == 1 and self._foreign_holders:
            return f"is withheld while {some(self._foreign_holders)} holds a device that another plugin issued"
        return None

    def problem(self, device: Device) -> str | None:
        """Returns why the device is not given to any new holder."""
        if doubt := self.why_in_doubt(device):
            return doubt
        if device.healthy and self.unavailable:
            return f"is withheld because {self.unavailable}"
        return self.withheld[device.id].problem if device.id in self.withheld else device.problem

    def _list(self) -> None:
        self.last_paths = {name: path for name, path in self.last_paths.items() if name in self.held}
        self.last_paths |= {name: record.path for name, record in self.records.items() if name not in self.last_paths}
        self.last_paths |= {name: device.path for name, device in self.devices.items()}
        listing = wire.ListAndWatchResponse()
        self.unhealthy = Counter()
        self.revision += 1
        for device in () if self.assignment.uses_dra else self.devices.values():
            healthy, unhealthy = self.shares_of(device)
            self.unhealthy[self.resource_name, () if device.zone is None else (device.zone,)] += len(unhealthy)
            topology = None if device.zone is None else wire.TopologyInfo(nodes=[wire.NUMANode(ID=device.zone)])
            for health, shares in (("Healthy", healthy), ("Unhealthy", unhealthy)):
                for share in shares:
                    listing.devices.add(ID=share, health=health, topology=topology)
        if listing != self.listing:
            self.listing = listing
