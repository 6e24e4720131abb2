"""Which pods the kubelet counts, and what each holds. Pure."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hostfit.api.builtin import Pod
from hostfit.host.checkpoints import Checkpoints, MemoryBlock
from hostfit.rpc import podresources_pb2 as wire


class Holder(NamedTuple):
    namespace: str
    name: str
    uid: str
    """Empty for a pod that only the kubelet knows."""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True)
class Holding:
    pod: Holder
    cpus: frozenset[int]
    memory: Sequence[MemoryBlock]
    devices: Mapping[str, Mapping[str, set[int]]]
    """By resource and device ID, the zones."""


def zones_of(topology: wire.TopologyInfo) -> tuple[int, ...]:
    return tuple(sorted(node.ID for node in topology.nodes if node.ID >= 0))


def holdings(
    pods: Mapping[str, Pod], started: Container[str], books: Checkpoints, listed: Iterable[wire.PodResources]
) -> list[Holding]:
    """`pods` are the API's, by namespace/name. `started` are the UIDs that have a folder under the kubelet's root."""
    found = []
    for pod in pods.values():
        uid = pod.kubelet_uid
        # The kubelet lists a pod, and books its containers one by one, before it has admitted it.
        if not pod.finished and (pod.status.start_time or uid in started):
            holder = Holder(pod.metadata.namespace, pod.metadata.name, pod.metadata.uid)
            cpus = books.cpus.get(uid, frozenset())
            found.append(Holding(holder, cpus, books.memory.get(uid, ()), books.devices.get(uid, {})))
    # A static pod without a mirror, or any pod while the API server is away.
    strangers = (_as_listed(item) for item in listed if f"{item.namespace}/{item.name}" not in pods)
    found += (holding for holding in strangers if holding.cpus or holding.memory or holding.devices)
    return sorted(found, key=lambda holding: holding.pod)


def is_starting(pods: Mapping[str, Pod], own_uid: str, listed: Iterable[wire.PodResources]) -> bool:
    """Whether the kubelet has yet to hear of its pods, of which the agent's is one."""
    own = {key for key, pod in pods.items() if pod.metadata.uid == own_uid and not pod.metadata.deletion_timestamp}
    return bool(own) and own.isdisjoint(f"{item.namespace}/{item.name}" for item in listed)


def _as_listed(pod: wire.PodResources) -> Holding:
    devices: dict[str, dict[str, set[int]]] = {}
    for entry in (entry for container in pod.containers for entry in container.devices):
        for name in entry.device_ids:
            devices.setdefault(entry.resource_name, {}).setdefault(name, set()).update(zones_of(entry.topology))
    return Holding(
        Holder(pod.namespace, pod.name, ""),
        frozenset(cpu for container in pod.containers for cpu in container.cpu_ids),
        [MemoryBlock(zones_of(m.topology), m.memory_type, m.size) for c in pod.containers for m in c.memory],
        devices,
    )


def holders_of(all_holdings: Iterable[Holding], resource: str) -> dict[str, Holder]:
    """By share ID."""
    return {share: holding.pod for holding in all_holdings for share in holding.devices.get(resource, ())}
