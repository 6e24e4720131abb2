"""Whom zone preemption would evict for a pod that fits nowhere."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hostfit.core.explain.nodes import ClusterSnapshot, NodeVerdict
from hostfit.core.scheduling.fit import ObstacleKind
from hostfit.core.scheduling.pods import PodFacts
from hostfit.core.scheduling.preemption import DisruptionBudget
from hostfit.core.scheduling.victims import Budgets, Limits, Victims, choose_victims


class Preemption(NamedTuple):
    victims: Victims | None = None
    is_blocked: bool = False
    """Evicting the victims would break a PodDisruptionBudget, and no others would do. So nobody is evicted."""


def zone_preemption(
    cluster: ClusterSnapshot, pod: PodFacts, verdicts: Mapping[str, NodeVerdict], budgets: Sequence[DisruptionBudget]
) -> Preemption:
    nodes = [node for node, verdict in verdicts.items() if _lacks_only_a_zone(verdict)] if pod.may_preempt else []
    # A preemption that has begun stays on its node.
    for among in ([node for node in nodes if pod.nomination and node == pod.nomination.node], nodes):
        if victims := choose_victims(cluster.cache, pod, among, Limits(Budgets(budgets))):
            return Preemption(victims)
    guarded = choose_victims(cluster.cache, pod, nodes, Limits(Budgets(()))) if budgets else None
    return Preemption(guarded, is_blocked=guarded is not None)


def _lacks_only_a_zone(verdict: NodeVerdict) -> bool:
    is_full = verdict.obstacle is not None and verdict.obstacle.block is ObstacleKind.FULL
    return is_full and not (verdict.objection or verdict.claim_objections)
