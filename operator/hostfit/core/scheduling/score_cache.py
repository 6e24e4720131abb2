"""The entry to filtering and scoring.

It remembers each node's answer to each shape of pod, so a call computes only the nodes that have changed.
"""

import logging
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Protocol

from hostfit.core.admission import Demand
from hostfit.core.intern import shared
from hostfit.core.scheduling.cache import SchedulerCache
from hostfit.core.scheduling.fastpath import MOST_ARRIVING, ZoneCounts, fast_answer, zone_counts_of
from hostfit.core.scheduling.fit import UNSETTLED, NodeSnapshot, Obstacle, ObstacleKind, fit
from hostfit.core.scheduling.pods import PodFacts
from hostfit.core.scheduling.scores import score
from hostfit.core.storage.requests import DiskRequest

log = logging.getLogger(__name__)

MOST_SHAPES = 256
# kube-scheduler also stops looking once it has found this many feasible nodes.
ENOUGH_NODES = 100
# For a pod without preferences of its own. Each node more costs kube-scheduler's scoring and ours some time.
ENOUGH_FOR_ANY = 24
ENOUGH_TO_SKIP_CROWDED = 5

Needs = tuple[DiskRequest, ...]
Answer = int | Obstacle
"""The score of a node that fits, or else the obstacle without its figures."""

_UNKNOWN: Answer = Obstacle(ObstacleKind.UNSETTLED, "not worked out yet")
UNJUDGED = Obstacle(ObstacleKind.CLOSED, "hostfit cannot judge the pod on this node: see the extender's log")


class ClaimLookup(Protocol):
    """Says which new volumes a pod needs. `ClaimIndex`, in the layer above, implements it."""

    def needs(self, pod: PodFacts) -> Needs: ...

    def needs_by_node(self, pod: PodFacts, nodes: Set[str]) -> Mapping[str, Needs]: ...


def answer(outlook: NodeSnapshot | None, demand: Demand, needs: Needs = ()) -> Answer:
    """Computes one node's answer in full, without the cache or the fast path."""
    try:
        found = fit(outlook, demand, needs)
        if isinstance(found, Obstacle):
            return shared(Obstacle(found.block, found.summary))
        assert outlook
        return score(outlook, demand, needs, found)
    except Exception:  # A fault in one node's report must not keep the pod from the other nodes.
        log.exception("cannot judge a pod on %s", outlook and outlook.node.name)
        return UNJUDGED


def _count_fitting(answers: Mapping[str, Answer]) -> int:
    return list(map(type, answers.values())).count(int)


def _counts_or_none(snapshot: NodeSnapshot) -> ZoneCounts | None:
    try:
        return zone_counts_of(snapshot)
    except Exception:  # The full answer meets the same fault, and logs it.
        return None


def _fast_answer_or_none(counts: ZoneCounts, demand: Demand) -> Answer | None:
    try:
        return fast_answer(counts, demand)
    except Exception:  # The full answer does not need the counts.
        log.exception("cannot take the fast path on %s", counts.name)
        return None


class ScoreCache:
    def __init__(self, accounts: SchedulerCache) -> None:
        self._cache = accounts
        self._by_shape: OrderedDict[tuple[Demand, Needs], dict[str, Answer]] = OrderedDict()
        self._zone_counts: dict[str, ZoneCounts | None] = {}
        accounts.listeners.append(self._forget)

    def prepare(self) -> None:
        """Computes each node's zone counts now, so that the first pods do not wait for that."""
        for node in self._cache.nodes:
            if snapshot := self._cache.outlook(node):
                self._zone_counts[node] = _counts_or_none(snapshot)

    def until_enough(self, pod: PodFacts, nodes: Sequence[str], claims: ClaimLookup, enough: int) -> dict[str, Answer]:
        """The answers of as many nodes as it takes for `enough` to fit, which is all of them if fewer do."""
        answers: dict[str, Answer] = {}
        first = fitting = 0
        while fitting < enough and first < len(nodes):
            # The batches grow while few nodes fit.
            end = first + max(enough - fitting, first // 4, 4)
            found = self.for_pod(pod, nodes[first:end], claims, ENOUGH_TO_SKIP_CROWDED - fitting)
            answers |= found
            first, fitting = end, fitting + _count_fitting(found)
        return answers

    def for_pod(
        self, pod: PodFacts, nodes: Iterable[str], claims: ClaimLookup, choice: int = ENOUGH_NODES
    ) -> dict[str, Answer]:
        """Each node's answer to the pod, including the volumes that it would need there."""
        if not pod.claims:
            return self.of(pod, nodes, choice=choice)
        answers = self.of(pod, nodes, claims.needs(pod), choice)
        for node, needs in claims.needs_by_node(pod, answers.keys()).items():
            answers |= self.of(pod, [node], needs)
        return answers

    def of(
        self, pod: PodFacts, nodes: Iterable[str], needs: Needs = (), choice: int = ENOUGH_NODES
    ) -> dict[str, Answer]:
        """Each node's answer to the pod, if it needs the same new volumes on all of them.

        Trying every interleaving of many pods in flight is slow, so such a node is skipped if `choice` others fit.
        """
        cache, known = self._cache, self._known((pod.demand, needs))
        answers = {node: known.get(node, _UNKNOWN) for node in nodes}
        crowded = []
        for node in [node for node, found in answers.items() if found is _UNKNOWN]:
            if (snapshot := cache.outlook(node)) and len(snapshot.arriving) > MOST_ARRIVING:
                crowded.append(node)
            else:
                answers[node] = self._compute(known, node, pod.demand, needs)
        has_choice = crowded and _count_fitting(answers) >= choice
        for node in crowded:
            answers[node] = UNSETTLED if has_choice else self._compute(known, node, pod.demand, needs)
        # On these nodes the answer depends on the pod's UID or priority, and not only on its shape.
        for node in filter(None, (*cache.with_nominees, cache.reserved_on(pod.uid), cache.held_on(pod.uid))):
            if node in answers:
                answers[node] = answer(cache.outlook(node, pod), pod.demand, needs)
        return answers

    def _known(self, shape: tuple[Demand, Needs]) -> dict[str, Answer]:
        known = self._by_shape.setdefault(shape, {})
        self._by_shape.move_to_end(shape)
        if len(self._by_shape) > MOST_SHAPES:
            self._by_shape.popitem(last=False)
        return known

    def _compute(self, known: dict[str, Answer], node: str, demand: Demand, needs: Needs) -> Answer:
        if not (counts := self._zone_counts.get(node)):
            if not (snapshot := self._cache.outlook(node)):
                return answer(None, demand)
            # Use the report's copy of the name as the key, so that the request's copy can be freed.
            node = snapshot.node.name
            if node not in self._zone_counts:
                counts = self._zone_counts[node] = _counts_or_none(snapshot)
        found = _fast_answer_or_none(counts, demand) if counts and not needs else None
        if found is None:
            found = answer(self._cache.outlook(node), demand, needs)
        known[counts.name if counts else node] = found
        return found

    def _forget(self, node: str) -> None:
        self._zone_counts.pop(node, None)
        for known in self._by_shape.values():
            known.pop(node, None)
