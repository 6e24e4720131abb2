"""Counts what a pod lacks in a node's NUMA zones, and what each pod there would free.

The counts err towards fitting. So they bound the number of victims from below, and the admission model confirms.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from hostfit.api.zones import IncludedPod
from hostfit.core.admission import ContainerDemand, Demand, NodeState
from hostfit.core.admission.node import Layout, Row, cpu_mask

TOO_MANY = 1 << 20
"""The number of victims where no number would do."""

_CPU = "cpu"
_Need = tuple[tuple[int, int], ...]
"""Pairs of a cell and the amount that it must hold."""


class _Form(NamedTuple):
    resources: tuple[str, ...]
    choices: tuple[tuple[_Need, ...], ...]
    """Of each choice, one need must be met: that of any one zone, or that of the node's totals."""


class ZoneRoom:
    """Its rows have a cell for each zone and one for the whole node, for each resource that the pod needs."""

    def __init__(self, state: NodeState, demand: Demand) -> None:
        self._layout = layout = state.layout
        self._width = len(layout.zone_ids) + 1
        self._form = _form(layout, demand.under(layout.rules))
        self.free = tuple([amount for name in self._form.resources for amount in _free(state, name)])

    def freed_by(self, allocation: IncludedPod) -> Row:
        layout, resources, width = self._layout, self._form.resources, self._width
        row = [0] * len(self.free)
        if layout.cpus and allocation.cpus and resources[:1] == (_CPU,):
            row[:width] = _cpus_by_zone(layout.cpus.zones, allocation.cpus)
        for held in (*(allocation.memory or ()), *(allocation.devices or ())):
            if held.name in resources:
                first = resources.index(held.name) * width
                row[first + width - 1] += held.amount
                for place, id in enumerate(layout.zone_ids):
                    if id in held.zones or not held.zones:
                        row[first + place] += held.amount
        return tuple(row)

    def fewest(self, free: Row, gains: Sequence[Row]) -> int:
        """No fewer of the `gains` than this make `free` enough."""
        most = 0
        for needs in self._form.choices:
            least = TOO_MANY
            for need in needs:
                count = 0
                for cell, amount in need:
                    if amount > free[cell] and count < least:
                        count = max(count, terms_to_reach(amount - free[cell], [gain[cell] for gain in gains]))
                least = min(least, count)
            most = max(most, least)
        return most


def terms_to_reach(lack: int, amounts: list[int]) -> int:
    """How many of the largest amounts add up to `lack`, which is above 0."""
    amounts.sort(reverse=True)
    for count, amount in enumerate(amounts, 1):
        if (lack := lack - amount) <= 0:
            return count
    return TOO_MANY


@functools.lru_cache(maxsize=16384)
def _cpus_by_zone(zones: Row, cpus: str) -> Row:
    mask = cpu_mask(cpus)
    return (*((zone & mask).bit_count() for zone in zones), mask.bit_count())


def _free(state: NodeState, name: str) -> list[int]:
    layout = state.layout
    if name == _CPU and layout.cpus:
        return [(zone & state.free_cpus).bit_count() for zone in layout.cpus.zones] + [state.free_cpus.bit_count()]
    if name in layout.memory_types:
        free = state.free_memory[layout.memory_types.index(name)]
        return [*free, sum(free)]
    index = layout.device_names.index(name)
    pools = list(zip(layout.devices[index].zones, state.free_devices[index], strict=True))
    zones = [1 << place for place in range(len(layout.zone_ids))]
    return [sum([free for own, free in pools if own & zone or not own]) for zone in zones] + [sum(dict(pools).values())]


def _form(layout: Layout, demand: Demand) -> _Form:
    # Nodes differ by a little memory, so the form is shared by what really decides it.
    names = (_CPU,) * bool(layout.cpus) + layout.memory_types + layout.device_names
    units = (demand.peak,) if layout.scope == "pod" else demand.containers
    units = tuple([one for one in units if needs_one_zone(layout, one.cpus)])
    return _shared_form(names, len(layout.zone_ids), demand.peak, units)


@functools.lru_cache(maxsize=1024)
def _shared_form(
    names: tuple[str, ...], zones: int, peak: ContainerDemand, units: tuple[ContainerDemand, ...]
) -> _Form:
    """`names` are the resources that the kubelet assigns, and each of `units` must fit one zone."""
    resources = tuple(name for name in names if any(_amounts(one).get(name) for one in (peak, *units)))

    def need(wanted: ContainerDemand, place: int) -> _Need:
        amounts = _amounts(wanted)
        return tuple((index * (zones + 1) + place, amounts.get(name, 0)) for index, name in enumerate(resources))

    in_one_zone = (tuple(need(one, place) for place in range(zones)) for one in units)
    return _Form(resources, (*dict.fromkeys(in_one_zone), (need(peak, zones),)))


def _amounts(wanted: ContainerDemand) -> dict[str, int]:
    return dict(((_CPU, wanted.cpus), *wanted.memory, *wanted.devices))


def needs_one_zone(layout: Layout, cpus: int) -> bool:
    """For a container with so many exclusive CPUs. `restricted` admits only what is narrowest on an empty node."""
    if layout.policy == "restricted" and layout.cpus:
        return 0 < cpus <= max(map(int.bit_count, layout.cpus.zones))
    return layout.policy == "single-numa-node"
