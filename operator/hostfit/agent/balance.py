"""Sets what the active pods hold against what the kubelet can assign. Pure."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from hostfit.agent.ledger import Holder, Holding, zones_of
from hostfit.host.checkpoints import Checkpoints
from hostfit.host.devices import is_ours
from hostfit.rpc import podresources_pb2 as wire

Pool = tuple[str, tuple[int, ...]]
"""A resource's name, and a set of zones."""


@dataclass(frozen=True)
class Books:
    holdings: Sequence[Holding]
    allocatable_cpus: frozenset[int]
    allocatable_memory: Mapping[tuple[int, str], int]
    assigned_memory: Mapping[tuple[int, str], int]
    """Both by zone and type."""
    healthy_devices: Counter[Pool]
    held_devices: Mapping[Holder, Counter[Pool]]
    """Of the healthy ones."""
    held_unhealthy_devices: Counter[Pool]
    resources: frozenset[str]
    offered_by_us: frozenset[str]
    """The resources of which the kubelet has a healthy device of ours."""


def _healthy(allocatable: wire.AllocatableResourcesResponse) -> Iterator[tuple[str, dict[str, tuple[int, ...]]]]:
    """One resource at a time, since all of them together may be tens of thousands of IDs."""
    for resource, entries in groupby(allocatable.devices, key=lambda entry: entry.resource_name):
        zones: dict[str, tuple[int, ...]] = {}
        for entry in entries:
            own = zones_of(entry.topology) if entry.HasField("topology") else ()
            for name in entry.device_ids:
                # A device in two zones is listed once for each.
                zones[name] = tuple(sorted({*zones[name], *own})) if name in zones else own
        yield resource, zones


def assigned_memory(holdings: Sequence[Holding], booked: Mapping[tuple[int, str], int]) -> dict[tuple[int, str], int]:
    """The kubelet's figures, once it has released the pods that have ended: from a group's lowest zone up."""
    held: Counter[Pool] = Counter()
    for block in (block for holding in holdings for block in holding.memory):
        held[block.type, block.zones] += block.size
    assigned: Counter[tuple[int, str]] = Counter()
    for (name, zones), size in held.items():
        for zone in sorted(zones, reverse=True):
            part = size if zone == min(zones) else min(size, booked.get((zone, name), 0))
            assigned[zone, name] += part
            size -= part
    return dict(assigned)


def balance(
    holdings: Sequence[Holding], allocatable: wire.AllocatableResourcesResponse, checkpoints: Checkpoints
) -> Books:
    healthy: Counter[Pool] = Counter()
    held: dict[Holder, Counter[Pool]] = {}
    unclaimed = {
        (resource, name): (holding.pod, tuple(sorted(zones)))
        for holding in holdings
        for resource, devices in holding.devices.items()
        for name, zones in devices.items()
    }
    ours = set()
    for resource, devices in _healthy(allocatable):
        healthy.update({(resource, zones): number for zones, number in Counter(devices.values()).items()})
        # All devices of a resource come from one plugin, so any of them tells which.
        if is_ours(next(iter(devices), "")):
            ours.add(resource)
        for key in [key for key in unclaimed if key[0] == resource and key[1] in devices]:
            held.setdefault(unclaimed.pop(key)[0], Counter())[resource, devices[key[1]]] += 1
    return Books(
        holdings=holdings,
        allocatable_cpus=frozenset(allocatable.cpu_ids),
        allocatable_memory={
            (zone, block.memory_type): block.size for block in allocatable.memory for zone in zones_of(block.topology)
        },
        assigned_memory=assigned_memory(holdings, checkpoints.assigned_memory),
        healthy_devices=healthy,
        held_devices=held,
        held_unhealthy_devices=Counter((resource, zones) for (resource, _), (_, zones) in unclaimed.items()),
        resources=checkpoints.resources,
        offered_by_us=frozenset(ours),
    )
