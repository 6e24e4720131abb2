"""What `hostfit top` shows of a node: the amounts of each resource in each NUMA zone, and the pods that use them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from hostfit.api.cpuset import format_cpuset, parse_cpuset
from hostfit.api.disks import Storage, Volume
from hostfit.api.quantity import format_bytes
from hostfit.api.topologystatus import TopologyStatus
from hostfit.api.zones import AllocatedAmount, Amounts, IncludedPod, NodeCapacity, Zone


class Gauge(NamedTuple):
    name: str
    used: float | None
    """The fraction that is allocated, from 0 to 1. It is None if there is nothing to measure."""
    figures: str
    holders: list[str]


def size(amount: int) -> str:
    """One decimal keeps the columns narrow."""
    return format_bytes(amount, decimals=1)


def sections(node: NodeCapacity) -> dict[str, list[Gauge]]:
    """The gauges under each heading."""
    found = {f"zone {zone.id}": list(_zone_gauges(node, zone)) for zone in node.zones}
    for item in node.devices:
        holders = [
            f"{_name(pod)} {held.amount}"
            for pod in node.pods
            for held in pod.devices or ()
            if (held.name, held.zones) == (item.name, item.zones)
        ]
        heading = f"zones {format_cpuset(item.zones)}" if item.zones else "no zone"
        found.setdefault(heading, []).append(_gauge(item.name, item, holders))
    return found


def dra_sections(node: TopologyStatus) -> dict[str, list[Gauge]]:
    """The kubelet's figures lack these resources, and it ties them to no zone."""
    served = {assignment.resource_name for assignment in node.spec.resources if assignment.uses_dra}
    gauges = [
        _gauge(
            report.resource_name,
            Amounts(capacity=report.shares, allocatable=report.shares, free=report.free_shares),
            sorted({holder for device in report.devices for holder in device.holders}),
        )
        for report in node.status.resources
        if report.resource_name in served
    ]
    return {"through DRA": gauges} if gauges else {}


def disk_sections(storage: Storage | None) -> dict[str, list[Gauge]]:
    """A gauge for each disk, under its pool."""
    if storage is None:
        return {}
    found: dict[str, list[Gauge]] = {}
    for disk in storage.disks:
        holders = [_volume(volume) for volume in storage.volumes if volume.disk == disk.id]
        if disk.healthy:
            holds = None if disk.used is None else f"holds {size(disk.used)}"
            traits = filter(None, (holds, disk.media_type, None if disk.zone is None else f"zone {disk.zone}"))
            figures = ", ".join((f"{size(disk.free)}/{size(disk.size)} free", *traits))
            gauge = Gauge(disk.path, min(max(1 - disk.free / max(disk.size, 1), 0), 1), figures, holders)
        elif disk.is_withdrawn:
            holds = "" if disk.used is None else f", holds {size(disk.used)}"
            gauge = Gauge(disk.path, None, f"{(disk.reason or '').upper()}{holds}", holders)
        else:
            gauge = Gauge(disk.path, None, "UNHEALTHY", [disk.problem or "no reason is given", *holders])
        found.setdefault(f"pool {disk.pool} ({disk.type})", []).append(gauge)
    return found


def _volume(volume: Volume) -> str:
    amount = size(volume.size) if volume.used is None else f"{size(volume.used)}/{size(volume.size)}"
    return f"{volume.claim} {amount}" + (" OVERRUN" if volume.is_overrun else " (cloning)" if volume.cloning else "")


def _zone_gauges(node: NodeCapacity, zone: Zone) -> Iterator[Gauge]:
    kubelet = node.kubelet
    own = {cpu for socket in zone.cpus.sockets for core in socket.cores for cpu in parse_cpuset(core)}
    cpus = ((pod, parse_cpuset(pod.cpus or "") & own) for pod in node.pods)
    holders = [f"{_name(pod)} CPU {format_cpuset(held)}" for pod, held in cpus if held]
    yield _gauge("cpu", zone.cpus, holders, unpinned=kubelet is not None and kubelet.cpu_manager_policy == "none")
    for item in zone.memory:
        if item.capacity or item.name == "memory":
            holders = [
                f"{_name(pod)} {_memory(held)}"
                for pod in node.pods
                for held in pod.memory or ()
                if held.name == item.name and zone.id in held.zones
            ]
            unpinned = kubelet is not None and kubelet.memory_manager_policy == "None"
            yield _gauge(item.name, item, holders, size, unpinned)
    for item in zone.devices:
        holders = [
            f"{_name(pod)} {held.amount}"
            for pod in node.pods
            for held in pod.devices or ()
            if (held.name, held.zones) == (item.name, (zone.id,))
        ]
        yield _gauge(item.name, item, holders)


def _gauge(
    name: str, amounts: Amounts, holders: list[str], spell: Callable[[int], str] = str, unpinned: bool = False
) -> Gauge:
    free, allocatable = amounts.free, amounts.allocatable
    if unpinned:
        return Gauge(name, None, f"{spell(amounts.capacity)}, not pinned", holders)
    if free is None or allocatable is None:
        return Gauge(name, None, f"{spell(amounts.capacity)}, use unknown", holders)
    if allocatable <= 0:
        return Gauge(name, None, f"{spell(amounts.capacity)}, none allocatable", holders)
    used = min(max(1 - free / allocatable, 0), 1)
    return Gauge(name, used, f"{spell(free)}/{spell(allocatable)} free", holders)


def _memory(held: AllocatedAmount) -> str:
    return size(held.amount) + (f" over zones {format_cpuset(held.zones)}" if len(held.zones) > 1 else "")


def _name(pod: IncludedPod) -> str:
    return f"{pod.namespace}/{pod.name}"
