"""Counts the copies of a pod that each node would still run, and the exclusive CPUs that those would leave over."""

from typing import NamedTuple

from hostfit.core.explain.claims import ReplicaPlans
from hostfit.core.explain.nodes import ClusterSnapshot, NodeVerdict, replicas_that_fit
from hostfit.core.explain.subject import Subject

ALL = 10**9
"""More replicas than any cluster takes."""


class NodeRoom(NamedTuple):
    verdict: NodeVerdict
    free_cpus: dict[int, int]
    """The free exclusive CPUs by zone ID, once the pods in flight have theirs."""
    cpus_each: int
    """The exclusive CPUs that a copy gets. It is 0 if it gets none here, or may not use the node at all."""

    @property
    def copies(self) -> int:
        return self.verdict.admitted

    @property
    def stranded_cpus(self) -> int | None:
        return max(sum(self.free_cpus.values()) - self.copies * self.cpus_each, 0) if self.cpus_each else None


def room_for(cluster: ClusterSnapshot, subject: Subject, plans: ReplicaPlans) -> dict[str, NodeRoom]:
    verdicts = cluster.judge(subject.pod, ALL, plans, subject.placer)
    return {node: _room(cluster, subject, node, verdicts[node]) for node in sorted(verdicts)}


def total(rooms: dict[str, NodeRoom], plans: ReplicaPlans) -> int:
    """It is less than the nodes' sum if all copies share a claim that ties them to one node."""
    return replicas_that_fit({node: room.verdict for node, room in rooms.items()}, ALL, plans, admitted=True)


def _room(cluster: ClusterSnapshot, subject: Subject, node: str, verdict: NodeVerdict) -> NodeRoom:
    state = cluster.expected_state(node)
    if state is None or state.layout.cpus is None:
        return NodeRoom(verdict, {}, 0)
    snapshot = cluster.cache.outlook(node)
    is_barred = (verdict.objection and verdict.objection.mismatches) or (snapshot and snapshot.node.closed)
    cpus = 0 if is_barred else subject.pod.facts.demand.under(state.layout.rules).peak.cpus
    return NodeRoom(verdict, state.free_cpus_by_zone(), cpus)
