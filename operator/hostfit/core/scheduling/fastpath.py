"""The fast path of `fit` and `score`, for the usual pod on the usual node.

`zone_counts_of` reduces a node to counts for each NUMA zone, and `fast_answer` answers a pod from those counts. Either
returns None for a case that counts cannot decide, and the caller then uses `fit`. A property test keeps the answers
equal, so a change to `fit` must be made here too, or make this module return None.
"""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from hostfit.api.topologypolicy import Strategy
from hostfit.core.admission import ContainerDemand, ContainerKind, Demand, NodeState, RefusalCause, admit
from hostfit.core.admission.cpus import take_cpus
from hostfit.core.admission.masks import bits
from hostfit.core.admission.node import DEFAULT_RULES, CpuLayout, Row, Table
from hostfit.core.admission.verdict import summary_of
from hostfit.core.intern import shared
from hostfit.core.releases import Rules
from hostfit.core.scheduling.fit import NodeSnapshot, Obstacle, ObstacleKind
from hostfit.core.scheduling.nodes import NodeFacts
from hostfit.core.scheduling.scores import score_of, score_without_zones

# With more, `always_admitted` may run out of steps, which counts cannot foresee.
MOST_ARRIVING = 2


class DemandForm(Struct, frozen=True, gc=False, cache_hash=True):
    """What decides how a pod's demand is read. Thousands of nodes share one."""

    resources: tuple[str, ...]
    """The resource of each row in `ZoneCounts`."""
    zoneless: tuple[str, ...]
    """Devices that are in no zone. Their rows have one item."""
    uncounted: tuple[str, ...]
    """Devices that counts by zone do not describe."""
    pins_memory: bool
    pod_scope: bool
    whole_cores_of: int
    """The threads of a core under full-pcpus-only, and otherwise 1."""


class ZoneCounts(Struct, frozen=True, gc=False):
    """A node as tables, with a row for each resource and a column for each zone."""

    name: str
    form: DemandForm
    policy: str
    strategy: Strategy
    free: Table
    allocatable: Table
    largest: Row
    """For each resource, the most for which the kubelet prefers a single zone."""
    memory_zones: int
    """A mask of the zones whose memory is not grouped with another zone's."""
    cpus: CpuLayout | None
    free_cpus: int
    arriving: tuple[Demand, ...] = ()
    """The demands of the pods in flight, which the counts include."""
    reported: "ZoneCounts | None" = None
    """The counts without the pods in flight, if there are any."""
    rules: Rules = DEFAULT_RULES
    has_other_rules: bool = False
    """The kubelet may follow other rules. They agree on a pod that fits one zone, unless it reuses CPUs."""


class _ResourceRow(NamedTuple):
    name: str
    free: Row
    allocatable: Row
    largest: int


_Needs = tuple[tuple[int, int], ...]
"""Pairs of a row's index in `ZoneCounts` and an amount."""


class _Step(Struct, frozen=True, gc=False):
    """What one container needs, or a pod that is aligned as a whole."""

    container: str
    lasts: bool
    """False for an init container, whose resources later containers reuse."""
    cpus: int
    """CPUs are always the first row."""
    memory: _Needs
    zoned: _Needs
    """CPUs, memory, and devices that are in zones."""


class _Plan(Struct, frozen=True, gc=False):
    """A demand, translated to the rows of all nodes with one `DemandForm`."""

    whole: _Step | None
    """The pod, where it is aligned as one."""
    steps: tuple[_Step, ...]
    scored: Row
    zoneless: _Needs
    cpus: int
    reuses_cpus: bool


def zone_counts_of(outlook: NodeSnapshot) -> ZoneCounts | None:
    """Returns None unless the node's allocations are certain, and its kubelet tries single zones, lowest first."""
    node, state, arriving = outlook.node, outlook.node.state, outlook.arriving
    if node.closed or node.closing or node.unmodelled:
        return None
    if outlook.leaving or outlook.in_doubt or len(arriving) > MOST_ARRIVING:
        return None
    if state.layout.other_rules and any(demand.by_containers for demand in arriving):
        return None
    arriving = tuple([demand.under(state.layout.rules) for demand in arriving])
    reported = _count(node, state)
    if not (reported and arriving):
        return reported
    for demand in arriving:
        state = admit(state, demand).running
    expected = _count(node, state)
    return expected and replace(expected, arriving=arriving, reported=reported)


def _count(node: NodeFacts, state: NodeState) -> ZoneCounts | None:
    layout = state.layout
    if node.scheduling.node_anti_affinity or layout.policy not in ("single-numa-node", "restricted", "best-effort"):
        return None
    if len({row[place] for place, row in enumerate(layout.distances)}) > 1:
        return None
    rows = list(_rows(state))
    if any(free > most for row in rows for free, most in zip(row.free, row.allocatable, strict=True)):
        return None
    names, devices = tuple(row.name for row in rows), zip(layout.device_names, layout.devices, strict=True)
    form = DemandForm(
        resources=names,
        zoneless=tuple(name for name, pools in devices if pools.zones == (0,)),
        uncounted=tuple(name for name in layout.device_names if name not in names),
        pins_memory=layout.pins_memory,
        pod_scope=layout.scope == "pod",
        whole_cores_of=layout.cpus.threads if layout.cpus and layout.cpus.whole_cores_only else 1,
    )
    return ZoneCounts(
        name=node.name,
        form=shared(form),
        policy=layout.policy,
        strategy=node.scheduling.strategy,
        free=tuple(row.free for row in rows),
        allocatable=tuple(row.allocatable for row in rows),
        largest=tuple(row.largest for row in rows),
        memory_zones=sum(1 << place for place, group in enumerate(state.memory_groups) if group in (0, 1 << place)),
        cpus=layout.cpus,
        free_cpus=state.free_cpus,
        rules=layout.rules,
        has_other_rules=bool(layout.other_rules),
    )


def by_zone(layout: CpuLayout, cpus: int) -> Row:
    return tuple([(own & cpus).bit_count() for own in layout.zones])


def _rows(state: NodeState) -> Iterator[_ResourceRow]:
    layout = state.layout
    if cpus := layout.cpus:
        yield _ResourceRow("cpu", by_zone(cpus, state.free_cpus), by_zone(cpus, ~cpus.reserved), max(by_zone(cpus, -1)))
    for name, free, allocatable in zip(layout.memory_types, state.free_memory, layout.memory, strict=True):
        yield _ResourceRow(name, free, allocatable, max(allocatable))
    singles = [1 << place for place in range(len(layout.zone_ids))]
    for name, free, pools in zip(layout.device_names, state.free_devices, layout.devices, strict=True):
        if pools.zones == (0,):
            yield _ResourceRow(name, free, pools.healthy, 0)
        elif any(pools.listed) and pools.zones == tuple(zone for zone in singles if zone in pools.zones):
            left, healthy = (dict(zip(pools.zones, row, strict=True)) for row in (free, pools.healthy))
            yield _ResourceRow(
                name,
                free=tuple([left.get(zone, 0) for zone in singles]),
                allocatable=tuple([healthy.get(zone, 0) for zone in singles]),
                largest=max(pools.listed),
            )


def fast_answer(tally: ZoneCounts, demand: Demand) -> int | Obstacle | None:
    """Returns the score or the obstacle, or None if only `fit` can tell."""
    if demand.by_containers:
        if tally.has_other_rules:
            return None
        demand = demand.under(tally.rules)
    plan = _plan(tally.form, demand)
    if plan is None or not _has_enough(tally, plan) or (plan.reuses_cpus and tally.has_other_rules):
        return None
    if not (plan.scored or plan.zoneless):
        return score_without_zones(demand)
    # What init containers took counts as free here, since later containers can use it.
    free: list[Sequence[int]] = list(tally.free)
    zone = used = tied = reusable = 0
    cpus, free_cpus = tally.cpus, tally.free_cpus
    for step in plan.steps:
        if not (zone and plan.whole):
            aligned = plan.whole or step
            zones = _zones_with(free, aligned.zoned)
            if aligned.memory:
                zones &= tally.memory_zones
            if tied and aligned.cpus:
                zones &= tied
            if not zones:
                return _refusal(tally, free, aligned, tied)
            zone = zones & -zones
        used |= zone
        if step.lasts:
            place = zone.bit_length() - 1
            for index, amount in step.zoned:
                free[index] = row = list(free[index])
                row[place] -= amount
        if plan.reuses_cpus and step.cpus and cpus:
            # How many of an init container's CPUs are used again depends on which they are.
            taken = take_cpus(cpus, free_cpus | reusable, step.cpus, zone, tally.rules)
            free_cpus &= ~taken
            reusable = reusable & ~taken if step.lasts else reusable | taken
            tied = zone if reusable else 0
    if tally.reported and not _has_zone_for_all(tally.reported, (*tally.arriving, demand)):
        return None
    if reusable and cpus:
        free[0] = by_zone(cpus, free_cpus)
    return _score(tally, plan, free, bits(used))


def _has_enough(counts: ZoneCounts, plan: _Plan) -> bool:
    """Whether the checks of the node as a whole are sure to pass."""
    for index, amount in plan.zoneless:
        if counts.free[index][0] < amount:
            return False
    cpus = counts.cpus
    return not (cpus and cpus.whole_cores_only and (counts.free_cpus & ~cpus.reserved_cores).bit_count() < plan.cpus)


def has_zone_for_all(node: NodeFacts, demands: tuple[Demand, ...]) -> bool:
    """Whether one zone fits all of these pods, as the node has reported it. False if counts cannot tell."""
    counts = None if any(demand.by_containers for demand in demands) else _count(node, node.state)
    return counts is not None and _has_zone_for_all(counts, demands)


def _has_zone_for_all(counts: ZoneCounts, demands: tuple[Demand, ...]) -> bool:
    """Whether one zone fits all of these pods. If so, each container finds a zone in any arrival order."""
    plan = _joint_plan(counts.form, demands)
    if not (plan and plan.whole and _has_enough(counts, plan)):
        return False
    return bool(_zones_with(counts.free, plan.whole.zoned) & (counts.memory_zones if plan.whole.memory else -1))


def _zones_with(free: Sequence[Sequence[int]], needs: _Needs) -> int:
    zones = -1
    for index, amount in needs:
        zone = 1
        for left in free[index]:
            if left < amount:
                zones &= ~zone
            zone += zone
        zones &= zone - 1
    return zones


def _score(counts: ZoneCounts, plan: _Plan, free: list[Sequence[int]], places: Row) -> int:
    amounts = []
    for index in plan.scored:
        left = total = 0
        for place in places:
            left += free[index][place]
            total += counts.allocatable[index][place]
        amounts.append((left, total))
    for index, amount in plan.zoneless:
        amounts.append((free[index][0] - amount, counts.allocatable[index][0]))
    return score_of(counts.strategy, len(places), amounts)


def _refusal(counts: ZoneCounts, free: list[Sequence[int]], step: _Step, tied: int) -> Obstacle | None:
    if counts.policy == "best-effort" or (step.memory and not _zones_with(free, step.memory) & counts.memory_zones):
        return None
    if counts.policy == "restricted" and any(amount > counts.largest[index] for index, amount in step.zoned):
        return None
    cause, short = RefusalCause.NO_ROOM, [index for index, amount in step.zoned if max(free[index]) < amount]
    if tied and step.cpus and 0 not in short and free[0][tied.bit_length() - 1] < step.cpus:
        if not short:
            cause = RefusalCause.TIED
        short = [0, *short]
    if not short:
        cause, short = RefusalCause.APART, [index for index, _ in step.zoned]
    return _obstacle(counts.form, step.container, cause, *short)


@functools.lru_cache(maxsize=1024)
def _obstacle(form: DemandForm, container: str, cause: RefusalCause, *rows: int) -> Obstacle:
    return Obstacle(ObstacleKind.FULL, summary_of(container, cause, [form.resources[index] for index in rows]))


@functools.lru_cache(maxsize=4096)
def _plan(form: DemandForm, demand: Demand) -> _Plan | None:
    if not all(_is_usual(form, container, demand.peak) for container in demand.containers):
        return None
    whole, steps = _step(form, demand.peak), [_step(form, container) for container in demand.containers]
    zoneless = tuple((form.resources.index(name), n) for name, n in demand.peak.devices if name in form.zoneless)
    scored = tuple(index for index, _ in whole.zoned)
    return _Plan(
        whole=whole if form.pod_scope else None,
        steps=tuple(step for step in steps if step.zoned),
        scored=scored,
        zoneless=zoneless,
        cpus=sum(step.cpus for step in steps),
        reuses_cpus=any(step.cpus and not step.lasts for step in steps),
    )


@functools.lru_cache(maxsize=4096)
def _joint_plan(form: DemandForm, demands: tuple[Demand, ...]) -> _Plan | None:
    """A plan for all their containers as one. None if an init container may tie its pod to a zone that is too small."""
    plans = [plan for demand in demands if (plan := _plan(form, demand)) and (plan.whole or not plan.reuses_cpus)]
    if len(plans) < len(demands):
        return None
    steps = [step for plan in plans for step in plan.steps]
    cpus, memory = sum(step.cpus for step in steps), _total([step.memory for step in steps])
    whole = _Step(container="", lasts=True, cpus=cpus, memory=memory, zoned=_total([step.zoned for step in steps]))
    zoneless = _total([plan.zoneless for plan in plans])
    return _Plan(whole=whole, steps=(), scored=(), zoneless=zoneless, cpus=cpus, reuses_cpus=False)


def _total(needs: list[_Needs]) -> _Needs:
    return tuple(sum((Counter(dict(some)) for some in needs), Counter[int]()).items())


def _is_usual(form: DemandForm, wanted: ContainerDemand, peak: ContainerDemand) -> bool:
    if wanted.cpus % form.whole_cores_of or (wanted.devices and wanted.kind is ContainerKind.INIT):
        return False
    if any(name in form.uncounted or not count for name, count in wanted.devices):
        return False
    known = all(size and name in form.resources and name in dict(peak.memory) for name, size in wanted.memory)
    return not form.pins_memory or (known and not wanted.fractional_bytes)


def _step(form: DemandForm, wanted: ContainerDemand) -> _Step:
    def needs(*amounts: tuple[str, int]) -> _Needs:
        zoned = [(name, n) for name, n in amounts if n and name in form.resources and name not in form.zoneless]
        return tuple((form.resources.index(name), n) for name, n in zoned)

    cpus, memory = needs(("cpu", wanted.cpus)), needs(*wanted.memory)
    return _Step(
        container=wanted.name,
        lasts=wanted.kind is not ContainerKind.INIT,
        cpus=wanted.cpus if cpus else 0,
        memory=memory,
        zoned=cpus + memory + needs(*wanted.devices),
    )
