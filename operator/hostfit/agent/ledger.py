"""Which pods the kubelet counts, and what each holds. Pure."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from hostfit.api.builtin import Pod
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
    devices: Mapping[str, set[str]]
    """IDs by resource."""


def holdings(
    pods: Mapping[str, Pod],
    started: Container[str],
    devices: Mapping[str, Mapping[str, set[str]]],
    listed: Iterable[wire.PodResources],
) -> list[Holding]:
    """`pods` are the API's, by namespace/name. `started` and `devices` are the kubelet's, by its own pod UID."""
    found = []
    unknown = {f"{item.namespace}/{item.name}": item for item in listed}
    for key, pod in pods.items():
        item, uid = unknown.pop(key, None), pod.kubelet_uid
        # The kubelet lists a pod before it has admitted it, and makes its folder only afterwards.
        if not pod.finished and (pod.status.start_time or uid in started):
            holder = Holder(pod.metadata.namespace, pod.metadata.name, pod.metadata.uid)
            found.append(Holding(holder, _cpus(item), devices.get(uid, {})))
    for item in unknown.values():
        held: dict[str, set[str]] = {}
        for entry in (entry for container in item.containers for entry in container.devices):
            held.setdefault(entry.resource_name, set()).update(entry.device_ids)
        found.append(Holding(Holder(item.namespace, item.name, ""), _cpus(item), held))
    return sorted(found, key=lambda holding: holding.pod)


def _cpus(item: wire.PodResources | None) -> frozenset[int]:
    return frozenset(cpu for container in (item.containers if item else ()) for cpu in container.cpu_ids)


def holders_of(all_holdings: Iterable[Holding], resource: str) -> dict[str, Holder]:
    """By share ID."""
    return {share: holding.pod for holding in all_holdings for share in holding.devices.get(resource, ())}
