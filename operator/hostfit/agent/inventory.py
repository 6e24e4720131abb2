"""The devices of one resource, who holds them, and the list that the kubelet gets."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from hostfit.agent.balance import Pool
from hostfit.agent.ledger import Holder
from hostfit.agent.shares import share_ids
from hostfit.api.conditions import some
from hostfit.api.hostpathdevice import MAX_TOTAL_SHARES
from hostfit.api.topologystatus import Assignment
from hostfit.host.devices import Device, Scan, device_of, is_ours
from hostfit.rpc import deviceplugin_pb2 as wire


class Inventory:
    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.resource_name = assignment.resource_name
        self.devices: dict[str, Device] = {}
        self.unmatched: list[str] = []
        self.refused: str | None = None
        self.held: dict[str, dict[str, Holder]] = {}
        """By device ID, then by share ID."""
        self.last_paths: dict[str, str] = {}
        """Of the devices that are present or held."""
        self.unhealthy: Counter[Pool] = Counter()
        """How many of the listed shares are."""
        self._strangers: list[str] = []
        self.listing = wire.ListAndWatchResponse()
        """Replaced only when it changes."""

    def update(self, assignment: Assignment, scans: Sequence[Scan]) -> None:
        self.assignment = assignment
        self.unmatched = [reason for scan in scans for reason in scan.unmatched]
        self.refused = next((scan.refused for scan in scans if scan.refused), None)
        self.devices = {device.id: device for device in self._offered(scans)}
        self._list()

    def _offered(self, scans: Sequence[Scan]) -> Iterator[Device]:
        # Two names for one file are one device, or an exclusive one would get two holders.
        seen: set[str | None] = set()
        shares = 0
        for device in (device for scan in scans for device in scan.devices):
            if device.id in seen or device.real_path in seen:
                continue
            shares += device.shares
            if shares > MAX_TOTAL_SHARES:
                self.refused = f"the matches have more than {MAX_TOTAL_SHARES} shares in all: lower shares"
                return
            seen.update((device.id, device.real_path or device.id))
            yield device

    def set_holders(self, holders: Mapping[str, Holder]) -> None:
        held: dict[str, dict[str, Holder]] = {}
        strangers = set()
        for share, holder in holders.items():
            if is_ours(share):
                held.setdefault(device_of(share), {})[share] = holder
            else:
                strangers.add(str(holder))
        if (held, sorted(strangers)) != (self.held, self._strangers):
            self.held, self._strangers = held, sorted(strangers)
            self._list()

    def problem(self, device: Device) -> str | None:
        """Why the device is given to no new holder."""
        # Another plugin's ID does not tell which device it stands for, so any exclusive one may be in use.
        if device.healthy and device.shares == 1 and self._strangers:
            return f"is withheld while {some(self._strangers)} holds a device that another plugin issued"
        return device.problem

    def _list(self) -> None:
        self.last_paths = {name: path for name, path in self.last_paths.items() if name in self.held}
        self.last_paths |= {name: device.path for name, device in self.devices.items()}
        listing = wire.ListAndWatchResponse()
        self.unhealthy = Counter()
        for device in self.devices.values():
            healthy, unhealthy = share_ids(device, self.held.get(device.id, {}))
            if self.problem(device):
                healthy, unhealthy = [], healthy + unhealthy
            self.unhealthy[self.resource_name, () if device.zone is None else (device.zone,)] += len(unhealthy)
            topology = None if device.zone is None else wire.TopologyInfo(nodes=[wire.NUMANode(ID=device.zone)])
            for health, shares in (("Healthy", healthy), ("Unhealthy", unhealthy)):
                for share in shares:
                    listing.devices.add(ID=share, health=health, topology=topology)
        if listing != self.listing:
            self.listing = listing
