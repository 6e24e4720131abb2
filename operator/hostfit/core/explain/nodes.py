"""Each node's verdict on one pod: what the pod's scheduler decides, and what the node's kubelet then does."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import cached_property, reduce
from itertools import repeat
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from hostfit.api.full_node import FullNode
from hostfit.api.full_pod import FullPod
from hostfit.core import stock
from hostfit.core.admission import Demand, NodeState, admit, release
from hostfit.core.admission.demand import NO_DEMAND
from hostfit.core.explain.claims import ClaimListing, ClaimPlan, ClaimPlanner, ReplicaPlans
from hostfit.core.provisioning.claim_index import ClaimIndex
from hostfit.core.scheduling.cache import SchedulerCache
from hostfit.core.scheduling.fit import Fit, NodeSnapshot, Obstacle, ObstacleKind, fit
from hostfit.core.scheduling.nodes import NodeFacts
from hostfit.core.scheduling.pods import PodFacts
from hostfit.core.storage.disks import DiskState
from hostfit.core.storage.packing import DiskShortfall


class KnownPod(NamedTuple):
    facts: PodFacts
    stock: FullPod


class Placer(Enum):
    HOSTFIT = auto()
    STOCK = auto()
    """A scheduler without our extender. It binds a pod regardless of what is free in the NUMA zones."""
    NONE = auto()
    """The pod names its node, so only the kubelet can refuse it."""


class ClaimDisk(NamedTuple):
    claim: str
    pool: str
    path: str
    zone: int | None
    is_new: bool


class NodeVerdict(Struct, frozen=True):
    """One node's verdict. Nodes that give the same answer have equal verdicts, so that they can be grouped."""

    objection: stock.Objection | None = None
    obstacle: Obstacle | None = None
    zones: tuple[tuple[str, tuple[int, ...]], ...] = ()
    """Each container's NUMA zones, if the pod fits and the node allocates anything to it by zone."""
    copies: int = 0
    """How many such pods fit, up to the number that was asked about."""
    returning: int = 0
    """How many of those are replicas whose own volumes are here."""
    claim_objections: tuple[str, ...] = ()
    disks: tuple[ClaimDisk, ...] = ()
    rejection: Obstacle | None = None
    """Why the kubelet would reject the pod, if its scheduler would bind it anyway."""
    admitted: int = 0
    """How many of the copies the kubelet would admit, as far as is known."""
    is_predicted: bool = True
    """False if the pod may be bound here although its NUMA zones cannot be predicted."""
    has_own: bool = False
    """True if the DaemonSet already has a pod on the node."""

    @property
    def fits(self) -> bool:
        return not (self.objection or self.obstacle or self.claim_objections)


class VerdictGroup(NamedTuple):
    nodes: list[str]
    finding: NodeVerdict


_NO_LISTING, _NO_PLANS = ClaimListing(), ReplicaPlans()


class ClusterSnapshot:
    """A cluster at one moment."""

    def __init__(
        self,
        nodes: Iterable[FullNode],
        reports: Iterable[NodeFacts],
        pods: Iterable[KnownPod],
        listing: ClaimListing = _NO_LISTING,
    ) -> None:
        self.nodes, self.pods = list(nodes), list(pods)
        versions = {node.metadata.name: node.status.node_info.kubelet_version for node in self.nodes}
        self._reports, self._listing = [one.with_version(versions.get(one.name, "")) for one in reports], listing
        self.cache = SchedulerCache()
        self._on_node: dict[str, list[KnownPod]] = defaultdict(list)
        for pod in self.pods:
            self.cache.set_pod(None, pod.facts)
            self._on_node[pod.facts.node or pod.facts.nominated_node].append(pod)
        for report in self._reports:
            self.cache.set_report(report.name, report)
        self.register = ClaimIndex(self.cache)
        users = {
            f"{pod.facts.namespace}/{volume.persistent_volume_claim.claim_name}": pod.facts.name
            for pod in self.pods
            for volume in pod.stock.spec.volumes
            if pod.facts.node and volume.persistent_volume_claim
        }
        self.planner = ClaimPlanner(self.register, listing, users)

    def pods_on(self, node: str) -> list[FullPod]:
        return [pod.stock for pod in self._on_node[node]]

    def expected_state(self, node: str) -> NodeState | None:
        """The node once its kubelet has admitted the pods in flight. None if it has no report."""
        if (snapshot := self.cache.outlook(node)) is None:
            return None
        return reduce(lambda state, one: admit(state, one).running, snapshot.arriving, snapshot.node.state)

    def only(self, node: str) -> "ClusterSnapshot":
        cached = self.cache.nodes.get(node)
        reports = [cached.report] if cached and cached.report else []
        return ClusterSnapshot([self._by_name[node]], reports, self._on_node[node], self._listing)

    @cached_property
    def _by_name(self) -> dict[str, FullNode]:
        return {node.metadata.name: node for node in self.nodes}

    def with_pod(self, pod: KnownPod, node: str) -> "ClusterSnapshot | None":
        """The cluster once a pod like this one runs on the node, which has reported that. None if it does not fit."""
        unbound = KnownPod(replace(pod.facts, node=""), replace(pod.stock, spec=replace(pod.stock.spec, node_name="")))
        if not self._verdict(unbound, self._by_name[node], 1, _NO_PLANS, Placer.HOSTFIT).fits:
            return None

        def after(report: NodeFacts) -> NodeFacts:
            state = admit(report.state, pod.facts.demand).running
            return replace(report, state=state, included=report.included | {pod.facts.uid})

        reports = (after(report) if report.name == node else report for report in self._reports)
        bound = KnownPod(replace(pod.facts, node=node), pod.stock)
        return ClusterSnapshot(self.nodes, reports, [*self.pods, bound], self._listing)

    def with_nodes(self, nodes: Iterable[FullNode]) -> "ClusterSnapshot":
        return ClusterSnapshot(nodes, self._reports, self.pods, self._listing)

    def without(self, uids: Collection[str]) -> "ClusterSnapshot":
        """The cluster as it will be once these pods have terminated and their nodes have reported that."""

        def after(report: NodeFacts) -> NodeFacts:
            state = reduce(release, (one for one in report.holdings if one.uid in uids), report.state)
            return replace(report, state=state, holdings=tuple(one for one in report.holdings if one.uid not in uids))

        staying = (pod for pod in self.pods if pod.facts.uid not in uids)
        return ClusterSnapshot(self.nodes, map(after, self._reports), staying, self._listing)

    def judge(
        self, pod: KnownPod, replicas: int = 1, plans: ReplicaPlans = _NO_PLANS, placer: Placer = Placer.HOSTFIT
    ) -> dict[str, NodeVerdict]:
        return {node.metadata.name: self._verdict(pod, node, max(replicas, 1), plans, placer) for node in self.nodes}

    def _verdict(
        self, pod: KnownPod, node: FullNode, replicas: int, plans: ReplicaPlans, placer: Placer
    ) -> NodeVerdict:
        name, priority, is_direct = node.metadata.name, pod.facts.priority, placer is Placer.NONE
        # Capacity that preemption has freed for a nominated pod is available only to pods of higher priority.
        others = [one.stock for one in self._on_node[name] if one.facts.node or one.facts.priority >= priority]
        objection = stock.why_refused(pod.stock, node, others, is_direct)
        most = 0 if objection else min(replicas, stock.copies_that_fit(pod.stock, node, others, is_direct))
        own = [plan for plan in plans.own if not plan.objections(name)][:most]
        usual = 0 if plans.usual.objections(name) else min(most - len(own), max(replicas - len(plans.own), 0))
        snapshot, demand = self.cache.outlook(name, pod.facts), pod.facts.demand
        ignores_zones = placer is not Placer.HOSTFIT
        if ignores_zones and snapshot and snapshot.node.unmodelled:
            demand = NO_DEMAND
        copies, admitted = _place_one_by_one(snapshot, demand, [*own, *repeat(plans.usual, usual)], ignores_zones)
        copies, claim_objections = admitted if is_direct else copies, plans.first.objections(name)
        returning = min(copies, len(own))
        verdict = NodeVerdict(
            objection, copies=copies, returning=returning, claim_objections=claim_objections, admitted=admitted
        )
        needs = () if claim_objections else [one.need for one in plans.first.wanted]
        first = fit(snapshot, demand, needs)
        if isinstance(first, Obstacle):
            # Whatever its scheduler, a pod gets new volumes only where all of it fits.
            if needs or not ignores_zones or (is_direct and first.block is ObstacleKind.FULL):
                return replace(verdict, obstacle=_without_ids(first))
            return replace(verdict, rejection=first if first.block is ObstacleKind.FULL else None, is_predicted=False)
        if not (verdict.fits and snapshot):
            return verdict
        zones = tuple((one.container, one.zones) for one in (first.verdict.placements if first.verdict else ()))
        disks = tuple(_disks(plans.first, first, snapshot.spaces))
        return replace(verdict, zones=zones, disks=disks, is_predicted=demand is not NO_DEMAND)


def _disks(plan: ClaimPlan, found: Fit, spaces: Sequence[DiskState]) -> Iterator[ClaimDisk]:
    for wanted, disk in zip(plan.wanted, found.disks, strict=True):
        yield ClaimDisk(wanted.claim, disk.pool, disk.path, disk.zone, is_new=True)
    for tie in plan.ties:
        if kept := next((space for space in spaces if tie.disk and space.id == tie.disk), None):
            yield ClaimDisk(tie.claim, kept.pool, kept.path, kept.zone, is_new=False)


def _without_ids(obstacle: Obstacle) -> Obstacle:
    """Removes the disks' IDs, so that nodes with similar disks have equal verdicts."""
    if not isinstance(short := obstacle.refusal, DiskShortfall):
        return obstacle
    return replace(obstacle, refusal=replace(short, spaces=tuple(replace(space, id="") for space in short.spaces)))


def _place_one_by_one(
    snapshot: NodeSnapshot | None, demand: Demand, plans: Sequence[ClaimPlan], ignores_zones: bool
) -> tuple[int, int]:
    """Places one copy for each plan, and returns how many are bound and how many admitted.

    It assumes that the node reports each copy before the next one arrives.
    """
    for placed, plan in enumerate(plans):
        needs = [one.need for one in plan.wanted if not (placed and one.is_shared)]
        found = fit(snapshot, demand, needs)
        if isinstance(found, Obstacle) and ignores_zones and not needs:
            bound = placed + sum(all(one.is_shared for one in later.wanted) for later in plans[placed:])
            return bound, placed if found.block is ObstacleKind.FULL else bound
        if isinstance(found, Obstacle) or snapshot is None:
            return placed, placed
        spaces = snapshot.spaces
        for need, disk in zip(needs, found.disks, strict=True):
            spaces = tuple(replace(s, free=s.free - s.cost(need.size)) if s.id == disk.id else s for s in spaces)
        node = replace(snapshot.node, state=found.verdict.running) if found.verdict else snapshot.node
        snapshot = NodeSnapshot(node, spaces=spaces)
    return len(plans), len(plans)


def replicas_that_fit(
    findings: Mapping[str, NodeVerdict], replicas: int, plans: ReplicaPlans, admitted: bool = False
) -> int:
    """How many replicas fit. With `admitted`, those that a kubelet would reject are not counted."""
    if admitted:
        findings = {
            node: replace(one, copies=one.admitted, returning=min(one.returning, one.admitted))
            for node, one in findings.items()
        }
    if any(one.is_shared for one in plans.usual.wanted):  # They all follow the first to its node.
        room = max((finding.copies for finding in findings.values()), default=0)
    else:
        usual = sum(finding.copies - finding.returning for finding in findings.values())
        room = sum(finding.returning for finding in findings.values()) + min(usual, max(replicas - len(plans.own), 0))
    return min(room, replicas, 1 if plans.usual.is_single else replicas)


def grouped(findings: Mapping[str, NodeVerdict]) -> list[VerdictGroup]:
    """Groups nodes with equal verdicts. Groups that fit come first, and then larger groups before smaller ones."""
    nodes: dict[NodeVerdict, list[str]] = defaultdict(list)
    for name in sorted(findings):
        nodes[findings[name]].append(name)
    groups = (VerdictGroup(names, finding) for finding, names in nodes.items())
    return sorted(groups, key=lambda group: (not group.finding.fits, -len(group.nodes)))
