"""Admits and releases whole pods."""

import functools
from collections import defaultdict

from msgspec.structs import replace

from hostfit.api.zones import IncludedPod
from hostfit.core.admission.alignment import align
from hostfit.core.admission.allocation import MOST_WAYS, allocate
from hostfit.core.admission.demand import Demand
from hostfit.core.admission.memory import MemoryBlock, add_holder, give_back
from hostfit.core.admission.node import NodeState, cpu_mask, memory_zones, zone_mask
from hostfit.core.admission.progress import Progress
from hostfit.core.admission.verdict import Refusal, Verdict


# A node's pods in flight are admitted again at each of its changes.
@functools.lru_cache(maxsize=256)
def admit(node: NodeState, demand: Demand) -> Verdict:
    """The kubelet's likeliest verdict. Only its choice among equal devices is left to chance."""
    return _follow(node, demand, every_choice=False)[0]


# The search over interleavings of the pods in flight reaches the same states many times.
@functools.lru_cache(maxsize=1024)
def outcomes(node: NodeState, demand: Demand) -> tuple[Verdict, ...]:
    """Every result that the kubelet's choice of devices allows, the likeliest first.

    At most MOST_WAYS choices are followed at a time. If there were more, no verdict is `exhaustive`.
    """
    return _follow(node, demand, every_choice=True)


def release(node: NodeState, pod: IncludedPod) -> NodeState:
    """The node once the kubelet has freed a pod that its figures include."""
    layout, free_cpus, devices = node.layout, node.free_cpus, [list(row) for row in node.free_devices]
    if layout.cpus:
        free_cpus |= cpu_mask(pod.cpus) & sum(layout.cpus.zones) & ~layout.cpus.reserved
    for held in pod.devices or ():
        if held.name in layout.device_names:
            index = layout.device_names.index(held.name)
            pools, zones = layout.devices[index], zone_mask(layout.zone_ids, held.zones)
            if zones in pools.zones:
                pool = pools.zones.index(zones)
                devices[index][pool] = min(devices[index][pool] + held.amount, pools.healthy[pool])
    node = replace(node, free_cpus=free_cpus, free_devices=tuple(map(tuple, devices)))
    blocks = [MemoryBlock(zone_mask(layout.zone_ids, held.zones), held.name, held.amount) for held in pod.memory or ()]
    return give_back(node, blocks, memory_zones(layout.zone_ids, pod)) if blocks else node


def _follow(node: NodeState, demand: Demand, every_choice: bool) -> tuple[Verdict, ...]:
    demand = demand.under(node.layout.rules)
    start = Progress(node, tuple([(0,) * len(row) for row in node.free_devices]))
    as_one = node.layout.scope == "pod" or node.layout.policy == "none"
    shared = align(start, demand.peak) if as_one else None
    if isinstance(shared, Refusal):
        return (Verdict(node, node, refusal=shared),)

    def branches(position: int, resource: str) -> bool:
        # A choice can change the verdict only through a later container's hints.
        later = () if as_one else demand.containers[position + 1 :]
        return every_choice or any(resource in dict(container.devices) for container in later)

    ways, exhaustive = [(start, 1.0)], True
    refusals: list[tuple[Refusal, float]] = []
    for position, container in enumerate(demand.containers):
        onward = []
        for progress, so_far in ways:
            affinity = shared or align(progress, container)
            if isinstance(affinity, Refusal):
                refusals.append((affinity, so_far))
                continue
            result = allocate(progress, container, affinity, functools.partial(branches, position))
            if isinstance(result, Refusal):
                refusals.append((result, so_far))
                continue
            allocations, are_all = result
            onward += [(way, so_far * chance) for way, chance in allocations]
            exhaustive &= are_all
        ways = _likeliest_first(onward) if len(onward) > 1 else onward
        if len(ways) > MOST_WAYS:
            ways, exhaustive = ways[:MOST_WAYS], False
    verdicts = [(_admitted(progress, exhaustive), chance) for progress, chance in ways]
    verdicts += [(Verdict(node, node, refusal=refusal, exhaustive=exhaustive), chance) for refusal, chance in refusals]
    return _ranked(verdicts) if len(verdicts) > 1 else (verdicts[0][0],)


def _likeliest_first(ways: list[tuple[Progress, float]]) -> list[tuple[Progress, float]]:
    chances: dict[Progress, float] = defaultdict(float)
    for progress, chance in ways:
        chances[progress] += chance
    return sorted(chances.items(), key=lambda way: -way[1])


def _ranked(verdicts: list[tuple[Verdict, float]]) -> tuple[Verdict, ...]:
    """Sorts by the probability of the kubelet's reason, and then by that of the exact verdict."""
    of_reason: dict[str | None, float] = defaultdict(float)
    of_verdict: dict[Verdict, float] = defaultdict(float)
    for verdict, chance in verdicts:
        of_reason[verdict.reason] += chance
        of_verdict[verdict] += chance
    return tuple(sorted(of_verdict, key=lambda verdict: (-round(of_reason[verdict.reason], 9), -of_verdict[verdict])))


def _admitted(progress: Progress, exhaustive: bool) -> Verdict:
    node = running = add_holder(progress.node, progress.memory_zones) if progress.memory_zones else progress.node
    vacated = progress.memory_zones & ~progress.lasting_memory_zones
    if progress.reusable_memory or vacated:
        running = give_back(node, progress.reusable_memory, vacated)
    return Verdict(node, running, placements=progress.placements, exhaustive=exhaustive)
