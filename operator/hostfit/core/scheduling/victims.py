"""Zone preemption: chooses the victims for a pod that fits a node's totals, and none of its NUMA zones.

kube-scheduler never preempts for such a pod. The choice follows its order of preference, and breaks no
PodDisruptionBudget. Cheap lower bounds rank the nodes, so that only the most promising ones are searched.
"""

import heapq
import logging
import math
import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from hostfit.core.admission import Demand
from hostfit.core.admission.node import Row
from hostfit.core.scheduling.cache import CachedNode, SchedulerCache
from hostfit.core.scheduling.pods import PodFacts
from hostfit.core.scheduling.preemption import DisruptionBudget, fits_without, holders_by_zone
from hostfit.core.scheduling.zone_room import TOO_MANY, ZoneRoom, needs_one_zone, terms_to_reach

log = logging.getLogger(__name__)

# This is some tens of milliseconds on one node. Beyond it, a set from which no victim can be spared will do.
MOST_STEPS = 1000
_STEPS_OF_THE_MODEL = 10
# Among nodes whose victims differ only in age, so many are compared.
MOST_TIES = 20
# A fragile pod may fit only if some of the possible victims stay. So many nodes are searched for that chance.
MOST_LONG_SHOTS = 10
_NODES_IN_A_STEP = 50


class Cost(NamedTuple):
    """Lower is better. Pods that are terminating cost nothing."""

    highest_priority: float = -math.inf
    victims: int = 0
    total_priority: int = 0
    age: float = -math.inf
    """Minus the time at which the oldest victim of the highest priority started."""


class Victims(NamedTuple):
    cost: Cost
    node: str
    pods: tuple[PodFacts, ...]
    """It is empty if the pods that are terminating free enough."""


def cost_of(victims: Iterable[PodFacts]) -> Cost:
    living = [victim for victim in victims if not victim.deleting]
    if not living:
        return Cost()
    highest, age = max((victim.priority, -victim.started_at) for victim in living)
    return Cost(highest, len(living), sum(victim.priority for victim in living), age)


class Budgets:
    """Says which pods the Eviction API would evict together."""

    def __init__(self, budgets: Iterable[DisruptionBudget]) -> None:
        self._budgets = list(budgets)
        self._by_namespace: dict[str, list[int]] = defaultdict(list)
        for index, budget in enumerate(self._budgets):
            self._by_namespace[budget.namespace].append(index)
        self._covering: dict[object, tuple[int, ...]] = {}
        self.were_met = False
        """Whether any pod that was asked about is under a budget."""

    def covering(self, pod: PodFacts) -> tuple[int, ...]:
        if pod.namespace not in self._by_namespace:
            return ()
        key = pod.namespace, pod.labels
        if (found := self._covering.get(key)) is None:
            found = tuple(index for index in self._by_namespace[pod.namespace] if self._budgets[index].covers(pod))
            self._covering[key] = found
            self.were_met |= bool(found)
        return found

    def most_of(self, pods: Sequence[PodFacts]) -> int:
        """How many of them may go. The Eviction API refuses a pod that is under two budgets."""
        if not self._budgets:
            return len(pods)
        counts = Counter(map(self.covering, pods))
        unguarded, allowed = (
            counts.pop((), 0),
            (self._budgets[one[0]].allowed if len(one) == 1 else 0 for one in counts),
        )
        return unguarded + sum(min(count, max(most, 0)) for count, most in zip(counts.values(), allowed, strict=True))

    def allow(self, pods: Sequence[PodFacts]) -> bool:
        return self.most_of(pods) == len(pods)


class Limits(NamedTuple):
    """What restricts the choice, besides priority."""

    budgets: Budgets
    may_evict: Callable[[PodFacts], bool] = lambda pod: True
    doomed: Collection[str] = ()
    """The UIDs of the victims that other preemptors are evicting. They count as terminating."""


def search_victims(
    cache: SchedulerCache,
    pod: PodFacts,
    nodes: Iterable[str],
    limits: Limits,
    may_use: Callable[[str], bool] = lambda node: True,
) -> Iterator[Victims | None]:
    """Yields the best choice so far after each short step, so that the caller can pause. The last one is the answer.

    `may_use` is asked only about the nodes that would be searched.
    """
    queue: list[tuple[Cost, str]] = []
    for number, node in enumerate(nodes):
        if (cached := cache.nodes.get(node)) and (bound := _rough_bound(cached, pod, limits)):
            queue.append((bound, node))
        if not number % _NODES_IN_A_STEP:
            yield None
    heapq.heapify(queue)
    best: Victims | None = None
    refined: set[str] = set()
    ties = long_shots = 0
    while queue and (best is None or (queue[0][0] < best.cost and ties < MOST_TIES)):
        bound, node = heapq.heappop(queue)
        ties += bool(best and bound[:3] == best.cost[:3])
        try:
            search = _NodeSearch(cache.nodes[node], pod, limits)
            closer = bound if node in refined else search.bound()
            if closer and closer[:3] > bound[:3]:
                refined.add(node)
                heapq.heappush(queue, (closer, node))
            elif closer and may_use(node) and (pods := search.best(long_shots < MOST_LONG_SHOTS)) is not None:
                found = Victims(cost_of(pods), node, pods)
                ties = ties if best and found.cost[:3] >= best.cost[:3] else 0
                best = found if best is None or found.cost < best.cost else best
            long_shots += search.was_long_shot
        except Exception:  # The node has gone during a pause, or has a fault in its report.
            log.log(logging.ERROR if node in cache.nodes else logging.DEBUG, "no victims on %s", node, exc_info=True)
        yield best


def choose_victims(cache: SchedulerCache, pod: PodFacts, nodes: Iterable[str], limits: Limits) -> Victims | None:
    """None if no eviction lets the pod fit one of these nodes."""
    *_, last = None, *search_victims(cache, pod, nodes, limits)
    return last


def _rough_bound(cached: CachedNode, pod: PodFacts, limits: Limits) -> Cost | None:
    """It goes by CPUs alone, in whichever zone they are, since it is worked out for every node."""
    report = cached.report
    if report is None or not report.allows_zone_preemption:
        return None
    if not (lower := [other for other in cached.bound.values() if other.priority < pod.priority]):
        return None
    state, count = report.state, 1
    cpus, containers = state.layout.cpus, pod.demand.containers
    if cpus and cpus.whole_cores_only and any(one.cpus % cpus.threads for one in containers):
        return None
    snapshot = cached.outlook()
    if snapshot is None or snapshot.leaving or snapshot.arriving or not cached.bound.keys().isdisjoint(limits.doomed):
        return Cost()
    wanted = max([one.cpus for one in containers], default=0)
    if cpus and needs_one_zone(state.layout, wanted):
        most_free = max([(zone & state.free_cpus).bit_count() for zone in cpus.zones])
        if (lack := wanted - most_free) > 0:
            count = terms_to_reach(lack, [_most_cpus(other.demand) for other in lower])
    lowest = min([other.priority for other in lower])
    return Cost(lowest, count, lowest * count, -max([one.started_at for one in lower])) if count < TOO_MANY else None


def _most_cpus(demand: Demand) -> int:
    """A pod keeps the CPUs of its init containers that no other container has reused."""
    containers = (demand.by_containers or demand).containers
    return containers[0].cpus if len(containers) == 1 else sum([one.cpus for one in containers])


class _Candidate(NamedTuple):
    pod: PodFacts
    gain: Row


class _OutOfSteps(Exception):
    pass


class _NodeSearch:
    """Branch and bound over the pods of one node: the lowest priorities first, and then the fewest pods."""

    def __init__(self, cached: CachedNode, pod: PodFacts, limits: Limits) -> None:
        self._cached, self._pod, self._budgets = cached, pod, limits.budgets
        snapshot = cached.outlook(pod)
        assert snapshot
        self._doomed = [uid for uid in cached.bound if uid in limits.doomed]
        self._room = room = ZoneRoom(snapshot.node.state, pod.demand)
        self._free, gains = room.free, {}
        for allocation in snapshot.node.holdings:
            if allocation.uid in self._doomed or (snapshot.leaving and allocation in snapshot.leaving):
                self._free = _plus(self._free, room.freed_by(allocation))
            else:
                gains[allocation.uid] = room.freed_by(allocation)
        # The pods on their way must be admitted too, so then a victim may help in ways that the counts do not show.
        self._is_counted = not snapshot.arriving
        nothing = (0,) * len(room.free)
        self._candidates = [
            _Candidate(other, gains.get(uid, nothing))
            for uid, other in cached.bound.items()
            if other.priority < pod.priority and not (other.deleting or other.is_static or uid in self._doomed)
            if (any(gains.get(uid, ())) or not self._is_counted) and limits.may_evict(other)
            if self._budgets.allow([other])
        ]
        self._candidates.sort(key=lambda one: (one.pod.priority, -one.pod.started_at))
        self._steps = 0
        self.was_long_shot = False
        self._best: tuple[PodFacts, ...] | None = None
        self._best_cost = Cost(math.inf)

    def bound(self) -> Cost | None:
        if not self._room.fewest(self._free, ()):
            return Cost()
        for pool, fewest, _ in self._pools():
            highest = pool[-1].pod.priority
            total = highest + sum([one.pod.priority for one in pool[: fewest - 1]])
            return Cost(highest, fewest, total, -max([one.pod.started_at for one in pool]))
        return None

    def best(self, takes_long_shots: bool) -> tuple[PodFacts, ...] | None:
        if not self._room.fewest(self._free, ()) and self._fits(()):
            return ()
        for pool, fewest, most in self._pools():
            self._steps = 0
            if not (start := next(filter(self._fits, self._starts(pool)), None)):
                if not takes_long_shots:
                    continue
                self.was_long_shot = True
            try:
                for count in range(fewest, most + 1):
                    self._extend([], self._free, pool, count, pool[-1].pod.priority)
                    if self._best:
                        break
            except _OutOfSteps:
                self._best = self._best or (self._spare(start) if start else None)
            if self._best:
                return self._best
        return None

    def _pools(self) -> Iterator[tuple[list[_Candidate], int, int]]:
        """The candidates up to each priority that may be enough, with the fewest and the most victims among them."""
        candidates = self._candidates
        for end, last in enumerate(candidates, 1):
            if end == len(candidates) or candidates[end].pod.priority != last.pod.priority:
                pool = candidates[:end]
                fewest = max(self._room.fewest(self._free, [one.gain for one in pool]), 1)
                if fewest <= (most := self._budgets.most_of([one.pod for one in pool])):
                    yield pool, fewest, most

    def _starts(self, pool: Sequence[_Candidate]) -> Iterator[list[PodFacts]]:
        """All of the pool, and then each zone's part of it, since a fragile pod may need another zone to stay full."""
        yield [one.pod for one in pool]
        for uids in holders_by_zone(self._cached):
            if part := [one.pod for one in pool if one.pod.uid in uids]:
                yield part

    def _extend(self, chosen: list[PodFacts], free: Row, rest: Sequence[_Candidate], left: int, highest: int) -> None:
        """Tries each way to add `left` of the `rest`."""
        tried: set[object] = set()
        for index, (other, gain) in enumerate(rest[: len(rest) - left + 1]):
            kind = (other.priority, gain, self._budgets.covering(other)) if self._is_counted else other.uid
            if kind in tried or (left == 1 and other.priority < highest):
                continue
            tried.add(kind)
            victims, later = [*chosen, other], rest[index + 1 :]
            total = sum(one.priority for one in victims) + sum(one.pod.priority for one in later[: left - 1])
            age = -min([one.started_at for one in victims if one.priority == highest], default=math.inf)
            if Cost(highest, len(chosen) + left, total, age) >= self._best_cost or not self._budgets.allow(victims):
                continue
            self._spend(1)
            if self._room.fewest(more := _plus(free, gain), [one.gain for one in later]) >= left:
                continue
            if left > 1:
                self._extend(victims, more, later, left - 1, highest)
                continue
            self._spend(_STEPS_OF_THE_MODEL)
            if self._fits(victims):
                self._best, self._best_cost = tuple(victims), cost_of(victims)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MOST_STEPS:
            raise _OutOfSteps

    def _spare(self, victims: list[PodFacts]) -> tuple[PodFacts, ...] | None:
        """Spares as many as it can, starting with those under a budget and those that matter most."""

        def order(victim: PodFacts) -> tuple[bool, int, int]:
            return not self._budgets.covering(victim), -victim.priority, victim.demand.peak.cpus

        for spared in sorted(victims, key=order):
            if self._fits(rest := [victim for victim in victims if victim is not spared]):
                victims = rest
        return tuple(victims) if self._budgets.allow(victims) else None

    def _fits(self, victims: Collection[PodFacts]) -> bool:
        return fits_without(self._cached, self._pod, {*self._doomed, *(victim.uid for victim in victims)})


def _plus(one: Row, other: Row) -> Row:
    return tuple(map(operator.add, one, other))
