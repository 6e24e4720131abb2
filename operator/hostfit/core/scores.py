"""How well a pod suits a node that it fits, from 0 to 10."""

from collections.abc import Iterator

from hostfit.api.topologypolicy import Strategy
from hostfit.core.admission import Demand, NodeState, Verdict
from hostfit.core.admission.cpus import cpus_in
from hostfit.core.admission.devices import count_in
from hostfit.core.admission.masks import bits
from hostfit.core.admission.node import zone_mask
from hostfit.core.fit import Fit
from hostfit.core.nodes import NodeFacts

BEST = 10


def score(node: NodeFacts, demand: Demand, found: Fit) -> int:
    return round(BEST * _zone_score(node.scheduling.strategy, demand, found.verdict)) if found.verdict else 0


def _zone_score(strategy: Strategy, demand: Demand, verdict: Verdict) -> float:
    zones = {zone for placement in verdict.placements for zone in placement.zones}
    if strategy is Strategy.FEWEST_ZONES:
        return 1 / max(len(zones), 1)
    layout = verdict.running.layout
    used = list(_shares_used(verdict.running, demand, zone_mask(layout.zone_ids, zones) or layout.all_zones)) or [0.0]
    if strategy is Strategy.BALANCED_ALLOCATION:
        return 1 - (max(used) - min(used))
    mean = sum(used) / len(used)
    return mean if strategy is Strategy.MOST_ALLOCATED else 1 - mean


def _shares_used(node: NodeState, demand: Demand, zones: int) -> Iterator[float]:
    """For each resource that the pod asks for, how full its zones are with the pod in them."""
    for free, allocatable in _amounts(node, demand, zones):
        if allocatable:
            yield min(max(1 - free / allocatable, 0.0), 1.0)


def _amounts(node: NodeState, demand: Demand, zones: int) -> Iterator[tuple[int, int]]:
    layout, peak, places = node.layout, demand.peak, bits(zones)
    if peak.cpus and layout.cpus:
        cpus = cpus_in(layout.cpus, zones)
        yield (cpus & node.free_cpus).bit_count(), (cpus & ~layout.cpus.reserved).bit_count()
    for name, _ in peak.memory:
        if name in layout.memory_types:
            index = layout.memory_types.index(name)
            yield sum(node.free_memory[index][at] for at in places), sum(layout.memory[index][at] for at in places)
    for name, _ in peak.devices:
        if name in layout.device_names:
            index = layout.device_names.index(name)
            pools, free = layout.devices[index], node.free_devices[index]
            near = count_in(pools, pools.healthy, zones)
            yield (count_in(pools, free, zones), near) if near else (sum(free), sum(pools.healthy))
