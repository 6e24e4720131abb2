"""Corrects kube-scheduler's choice of victims, so that evicting them frees a NUMA zone that the preemptor fits.

`select_victims` chooses them, and prefers those that break no PodDisruptionBudget. `capacity_is_coming` tells whether
a preemptor should wait instead of evicting more.
"""

import functools
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from hostfit.api.selector import LabelSelector
from hostfit.api.zones import IncludedPod
from hostfit.core.admission import release
from hostfit.core.scheduling.cache import CachedNode
from hostfit.core.scheduling.fit import Fit, NodeSnapshot, fit
from hostfit.core.scheduling.pod_usage import PodUsage, selects
from hostfit.core.scheduling.pods import PodFacts

# A node attaches only so many volumes, and its limit is not known here.
_VOLUMES = "volumes"

Violations = Callable[[Iterable[PodFacts]], int]
"""Counts how many of these pods cannot be evicted without breaking a PodDisruptionBudget."""


class DisruptionBudget(msgspec.Struct, frozen=True):
    namespace: str
    selector: LabelSelector | None
    allowed: int

    def covers(self, pod: PodFacts) -> bool:
        return pod.namespace == self.namespace and self.selector is not None and self.selector.matches(dict(pod.labels))


class VictimReasons(NamedTuple):
    """Why kube-scheduler chose its victims, as far as that can be worked out."""

    needed: list[PodFacts]
    """The victims that no other pod can stand in for."""
    shortage: Counter[str]
    """What the victims must free together, for the preemptor to fit the node's totals."""


def parse_budget(body: bytes) -> DisruptionBudget:
    item = msgspec.json.decode(body)
    selector = item.get("spec", {}).get("selector")
    return DisruptionBudget(
        namespace=item["metadata"]["namespace"],
        selector=None if selector is None else LabelSelector.model_validate(selector),
        allowed=item.get("status", {}).get("disruptionsAllowed", 0),
    )


def violations(budgets: Iterable[DisruptionBudget], victims: Iterable[PodFacts]) -> int:
    """How many victims exceed what a budget allows. A budget's status already counts the terminating pods."""
    pods = [pod for pod in victims if not pod.deleting]
    return len({pod.uid for budget in budgets for pod in list(filter(budget.covers, pods))[max(budget.allowed, 0) :]})


def select_victims(
    account: CachedNode,
    pod: PodFacts,
    proposed: Sequence[str],
    violations: Violations,
    allocatable: Mapping[str, int] | None = None,
) -> list[str] | None:
    """The UIDs of the pods whose eviction lets the pod fit, or None if no pods of lower priority would do."""
    if fits_without(account, pod, proposed):
        return list(proposed)
    known = account.unpinned | account.bound
    unknown = [uid for uid in proposed if uid not in known]
    chosen = [known[uid] for uid in proposed if uid in known]
    needed, shortage = reasons_for(chosen, pod, account, allocatable)
    lower = [other for other in account.bound.values() if other.priority < pod.priority and other.uid not in proposed]

    def enough(victims: Collection[PodFacts]) -> bool:
        return total(victims) >= shortage and fits_without(account, pod, {*unknown, *(v.uid for v in victims)})

    def cost(victims: list[PodFacts]) -> tuple[int, float, int, int]:
        living = [victim for victim in victims if not victim.deleting]
        added = sum(victim.uid not in proposed for victim in living)
        return violations(living), max((v.priority for v in living), default=-math.inf), len(living), added

    def sparing_order(victim: PodFacts) -> tuple[bool, int, int, bool, int]:
        return victim.deleting, -violations([victim]), -victim.priority, victim.uid in proposed, victim.demand.peak.cpus

    def fewest(victims: list[PodFacts]) -> list[PodFacts]:
        """Spares as many as it can, starting with those whose eviction costs the most."""
        for spared in sorted(victims, key=sparing_order):
            if spared not in needed and enough(rest := [victim for victim in victims if victim is not spared]):
                victims = rest
        return victims

    # Try all pods of lower priority, and then those of each zone.
    starts = [lower]
    for uids in holders_by_zone(account):
        starts.append([other for other in lower if other.uid in uids or other.deleting])
    best = min((fewest(chosen + start) for start in starts if enough(chosen + start)), key=cost, default=None)
    # The scheduler ranks nodes by their first victim.
    return None if best is None else [*unknown, *(v.uid for v in sorted(best, key=lambda v: -v.priority))]


def capacity_is_coming(account: CachedNode, pod: PodFacts, *, is_own: bool, victims: Collection[str] = ()) -> bool:
    """Whether the pod fits once the node has reported the pods that have gone, and opened its resources again.

    On the node where it has preempted, it also waits for its `victims`, for other pods that are ending, and for the
    node to open again.
    """
    snapshot = account.outlook(pod, without=_ending(account, victims) if is_own else ())
    if snapshot is None:
        return False
    if is_own:
        going = [one for one in snapshot.node.holdings if one.uid in victims or one in snapshot.leaving]
        return _fits_after(replace(snapshot, node=replace(snapshot.node, closed=None, closing=())), pod, going)
    gone = [allocation for allocation in snapshot.leaving if allocation.uid not in account.bound]
    reopened = replace(snapshot, node=replace(snapshot.node, closing=()))
    return bool(gone or snapshot.node.is_closed_to(pod.demand)) and _fits_after(reopened, pod, gone)


def reasons_for(
    victims: Collection[PodFacts], pod: PodFacts, account: CachedNode, allocatable: Mapping[str, int] | None
) -> VictimReasons:
    """Without the node's `allocatable`, all that the pod asks for is taken to be short."""
    asked = total([pod])
    shortage = asked.copy()
    if allocatable:
        used = total(account.counted_against(pod))
        for name in asked.keys() - {_VOLUMES}:
            shortage[name] += used[name] - allocatable.get(name, 0)
    shortage &= total(victims)

    def is_only_for_totals(victim: PodFacts) -> bool:
        if _conflict(pod, victim):
            return False
        if not allocatable:
            return bool(victim.demand.peak.cpus)
        # kube-scheduler evicts as few as it can. If the totals fit without this victim, it had another reason.
        return not total(other for other in victims if other is not victim) >= shortage

    return VictimReasons([victim for victim in victims if not is_only_for_totals(victim)], shortage)


def total(pods: Iterable[PodFacts]) -> Counter[str]:
    """The sum of the pods' requests, and the number of their volumes."""
    found: Counter[str] = Counter()
    for pod in pods:
        peak = pod.demand.peak
        pinned = (("cpu", peak.cpus * 1000), *peak.memory, *peak.devices)
        found.update(dict(pod.footprint.requests if pod.footprint else pinned))
        found[_VOLUMES] += len(pod.mounts)
    return +found


def fits_totals(cached: CachedNode, pod: PodFacts, allocatable: Mapping[str, int]) -> bool:
    left = {name: allocatable.get(name, 0) - amount for name, amount in (pod.footprint or PodUsage()).requests}
    for other in cached.counted_against(pod):
        for name, amount in other.footprint.requests if other.footprint else ():
            if name in left:
                left[name] -= amount
    return min(left.values(), default=0) >= 0


def _conflict(pod: PodFacts, victim: PodFacts) -> bool:
    """Whether a filter may keep the two pods apart, whatever capacity is free. When in doubt, it says yes."""
    ours, theirs = pod.footprint or PodUsage(), victim.footprint or PodUsage()
    return bool(
        ours.host_ports & theirs.host_ports
        or selects((*ours.avoids, *ours.spreads_from), dict(victim.labels))
        or selects(theirs.avoids, dict(pod.labels))
        or (pod.namespace == victim.namespace and set(pod.mounts) & set(victim.mounts))
    )


def fits_without(cached: CachedNode, pod: PodFacts, victims: Collection[str]) -> bool:
    """The pod waits for the victims to end, so pods that are already ending count as gone too."""
    snapshot = cached.outlook(pod, without=_ending(cached, victims))
    if snapshot is None:
        return False
    leaving = [one for one in snapshot.leaving if one.uid or (one.namespace, one.name) in cached.parting]
    return _fits_after(snapshot, pod, [one for one in snapshot.node.holdings if one.uid in victims or one in leaving])


def _ending(cached: CachedNode, victims: Collection[str]) -> set[str]:
    return {*victims, *(uid for uid, other in cached.bound.items() if other.deleting)}


def _fits_after(snapshot: NodeSnapshot, pod: PodFacts, going: Iterable[IncludedPod]) -> bool:
    node = replace(snapshot.node, state=functools.reduce(release, going, snapshot.node.state))
    return isinstance(fit(NodeSnapshot(node, snapshot.arriving, yields=snapshot.yields), pod.demand), Fit)


def holders_by_zone(cached: CachedNode) -> Iterable[set[str | None]]:
    """For each zone, the UIDs of the pods that have an allocation in it."""
    if cached.report is None:
        return ()
    state, holders = cached.report.state, dict[int, set[str | None]]()
    before = state.free_cpus_by_zone()
    for allocation in cached.report.holdings:
        zones = {zone for zone, free in release(state, allocation).free_cpus_by_zone().items() if free > before[zone]}
        zones.update(zone for held in (*(allocation.memory or ()), *(allocation.devices or ())) for zone in held.zones)
        for zone in zones:
            holders.setdefault(zone, set()).add(allocation.uid)
    return holders.values()
