"""Computes the kubelet's current allocations: first each active pod's, and then the node's totals. It does no I/O."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from hostfit.api.builtin import Pod
from hostfit.host.devices.device import is_ours
from hostfit.host.kubelet.checkpoints import CheckpointMemoryBlock, Checkpoints
from hostfit.rpc import podresources_pb2 as wire

Pool = tuple[str, tuple[int, ...]]
"""A resource name and a set of NUMA zones, by which amounts are counted. It is unrelated to a storage pool."""


class Holder(NamedTuple):
    namespace: str
    name: str
    uid: str
    """It is empty for a pod that only the kubelet knows."""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class ShareUse(NamedTuple):
    """A share that a pod holds. Through a ResourceClaim, several pods may hold one."""

    share: str
    pod: Holder
    containers: frozenset[str] = frozenset()
    """It is empty if it is unknown which of the pod's containers have the share."""


@dataclass(frozen=True)
class PodAllocation:
    pod: Holder
    cpus: frozenset[int]
    memory: Sequence[CheckpointMemoryBlock]
    devices: Mapping[str, Mapping[str, set[int]]]
    """The NUMA zones of each device, by resource name and device ID."""
    containers: Mapping[tuple[str, str], set[str]] = field(default_factory=dict)
    """The containers that have each device, by the same two."""


@dataclass(frozen=True)
class KubeletAllocations:
    """What the kubelet can allocate on the node, and what it has allocated."""

    holdings: Sequence[PodAllocation]
    allocatable_cpus: frozenset[int]
    allocatable_memory: Mapping[tuple[int, str], int]
    assigned_memory: Mapping[tuple[int, str], int]
    """This and `allocatable_memory` are bytes by zone and memory type."""
    healthy_devices: Counter[Pool]
    held_devices: Mapping[Holder, Counter[Pool]]
    """The healthy devices that each pod holds."""
    held_unhealthy_devices: Counter[Pool]
    resources: frozenset[str]
    offered_by_us: frozenset[str]
    """The resources for which the kubelet lists a healthy device of ours."""
    memory_groups: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    """By zone, as the checkpoint has them. That includes the groups of pods that have ended."""


def pod_allocations(
    pods: Mapping[str, Pod], started: Container[str], books: Checkpoints, listed: Iterable[wire.PodResources]
) -> list[PodAllocation]:
    """Returns the allocation of each pod that the kubelet has admitted and that has not finished.

    `pods` are the API's pods, by namespace/name. `started` are the UIDs that have a directory under the kubelet's root.
    """
    found = []
    for pod in pods.values():
        uid = pod.kubelet_uid
        # The kubelet lists a pod, and allocates to its containers one by one, before it has admitted the pod.
        if not pod.finished and (pod.status.start_time or uid in started):
            holder = Holder(pod.metadata.namespace, pod.metadata.name, pod.metadata.uid)
            cpus = books.cpus.get(uid, frozenset())
            devices, containers = books.devices.get(uid, {}), books.device_containers.get(uid, {})
            found.append(PodAllocation(holder, cpus, books.memory.get(uid, ()), devices, containers))
    # The API lacks static pods without a mirror pod, and lacks every pod while the API server is down.
    unknown_pods = (_as_listed(item) for item in listed if f"{item.namespace}/{item.name}" not in pods)
    found += (allocation for allocation in unknown_pods if allocation.cpus or allocation.memory or allocation.devices)
    return sorted(found, key=lambda allocation: allocation.pod)


def _as_listed(pod: wire.PodResources) -> PodAllocation:
    """Takes an allocation from the PodResources API, which gives no UID to look up in the checkpoints."""
    devices: dict[str, dict[str, set[int]]] = {}
    for entry in (entry for container in pod.containers for entry in container.devices):
        for name in entry.device_ids:
            devices.setdefault(entry.resource_name, {}).setdefault(name, set()).update(zones_of(entry.topology))
    return PodAllocation(
        Holder(pod.namespace, pod.name, ""),
        frozenset(cpu for container in pod.containers for cpu in container.cpu_ids),
        [CheckpointMemoryBlock(zones_of(m.topology), m.memory_type, m.size) for c in pod.containers for m in c.memory],
        devices,
    )


def kubelet_allocations(
    holdings: Sequence[PodAllocation], allocatable: wire.AllocatableResourcesResponse, checkpoints: Checkpoints
) -> KubeletAllocations:
    """Combines the pods' allocations with what the kubelet can allocate."""
    healthy: Counter[Pool] = Counter()
    held: dict[Holder, Counter[Pool]] = {}
    # Each held device is removed from here when it is found among the healthy ones, so the unhealthy ones remain.
    unmatched = {
        (resource, name): (allocation.pod, tuple(sorted(zones)))
        for allocation in holdings
        for resource, devices in allocation.devices.items()
        for name, zones in devices.items()
    }
    ours = set()
    for resource, devices in _healthy(allocatable):
        healthy.update({(resource, zones): number for zones, number in Counter(devices.values()).items()})
        # All devices of a resource come from one plugin, so it is enough to check one.
        if is_ours(next(iter(devices), "")):
            ours.add(resource)
        for name in [name for other, name in unmatched if other == resource and name in devices]:
            holder, _ = unmatched.pop((resource, name))
            held.setdefault(holder, Counter())[resource, devices[name]] += 1
    return KubeletAllocations(
        holdings=holdings,
        allocatable_cpus=frozenset(allocatable.cpu_ids),
        allocatable_memory={
            (zone, block.memory_type): block.size for block in allocatable.memory for zone in zones_of(block.topology)
        },
        assigned_memory=_memory_after_cleanup(holdings, checkpoints),
        healthy_devices=healthy,
        held_devices=held,
        held_unhealthy_devices=Counter((resource, zones) for (resource, _), (_, zones) in unmatched.items()),
        resources=checkpoints.resources,
        offered_by_us=frozenset(ours),
        memory_groups=checkpoints.memory_groups,
    )


def _healthy(allocatable: wire.AllocatableResourcesResponse) -> Iterator[tuple[str, dict[str, tuple[int, ...]]]]:
    """Yields the zones of each healthy device, one resource at a time, as there may be tens of thousands of IDs."""
    for resource, entries in groupby(allocatable.devices, key=lambda entry: entry.resource_name):
        zones: dict[str, tuple[int, ...]] = {}
        for entry in entries:
            own = zones_of(entry.topology) if entry.HasField("topology") else ()
            for name in entry.device_ids:
                # A device in two zones is listed once for each.
                zones[name] = tuple(sorted({*zones[name], *own})) if name in zones else own
        yield resource, zones


def _memory_after_cleanup(holdings: Sequence[PodAllocation], checkpoints: Checkpoints) -> dict[tuple[int, str], int]:
    """Predicts the kubelet's figures after it has released the ended pods. It frees a group's lowest zone first."""
    ended = _by_pool(checkpoints.memory.values()) - _by_pool(allocation.memory for allocation in holdings)
    assigned = Counter(checkpoints.assigned_memory)
    for (name, zones), size in ended.items():
        for zone in zones:
            part = min(size, assigned[zone, name])
            assigned[zone, name] -= part
            size -= part
    return dict(+assigned)


def _by_pool(pods: Iterable[Sequence[CheckpointMemoryBlock]]) -> Counter[Pool]:
    sizes: Counter[Pool] = Counter()
    for block in (block for blocks in pods for block in blocks):
        sizes[block.type, tuple(sorted(block.zones))] += block.size
    return sizes


def holders_of(all_holdings: Iterable[PodAllocation], resource: str) -> dict[str, Holder]:
    """Returns the holders of a resource, by share ID."""
    return {share: allocation.pod for allocation in all_holdings for share in allocation.devices.get(resource, ())}


def uses_of(all_holdings: Iterable[PodAllocation], resource: str) -> list[ShareUse]:
    return [
        ShareUse(share, allocation.pod, frozenset(filter(None, allocation.containers.get((resource, share), ()))))
        for allocation in all_holdings
        for share in allocation.devices.get(resource, ())
    ]


def is_starting(pods: Mapping[str, Pod], own_uid: str, listed: Iterable[wire.PodResources]) -> bool:
    """Whether the kubelet has yet to learn of its pods. The sign is that it does not list the agent's own pod."""
    own = {key for key, pod in pods.items() if pod.metadata.uid == own_uid and not pod.metadata.deletion_timestamp}
    return bool(own) and own.isdisjoint(f"{item.namespace}/{item.name}" for item in listed)


def zones_of(topology: wire.TopologyInfo) -> tuple[int, ...]:
    return tuple(sorted(node.ID for node in topology.nodes if node.ID >= 0))
