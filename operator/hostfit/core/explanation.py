"""Each node's answer to one pod: the stock filters' and the extender's together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from hostfit.core import stock
from hostfit.core.accounts import Accounts
from hostfit.core.claimplans import Listing, Plan, Planner, Plans
from hostfit.core.fit import Fit, Obstacle, Outlook, fit
from hostfit.core.nodes import NodeFacts
from hostfit.core.pods import PodFacts
from hostfit.core.storage.packing import DiskShortfall
from hostfit.core.storage.register import Register
from hostfit.core.storage.space import Space


class KnownPod(NamedTuple):
    facts: PodFacts
    stock: stock.Pod


class ClaimDisk(NamedTuple):
    claim: str
    pool: str
    path: str
    zone: int | None
    is_new: bool


class Finding(Struct, frozen=True):
    """Equal on nodes that give the same answer."""

    objection: stock.Objection | None = None
    obstacle: Obstacle | None = None
    zones: tuple[tuple[str, tuple[int, ...]], ...] = ()
    """Of each container, if the pod fits and the node assigns it anything by zone."""
    copies: int = 0
    """How many such pods fit, up to the number that was asked about."""
    returning: int = 0
    """How many of those are replicas whose own volumes are here."""
    claim_objections: tuple[str, ...] = ()
    disks: tuple[ClaimDisk, ...] = ()

    @property
    def fits(self) -> bool:
        return not (self.objection or self.obstacle or self.claim_objections)


class Group(NamedTuple):
    nodes: list[str]
    finding: Finding


_NO_LISTING, _NO_PLANS = Listing(), Plans()


class Cluster:
    """A cluster at one moment."""

    def __init__(
        self,
        nodes: Iterable[stock.Node],
        reports: Iterable[NodeFacts],
        pods: Iterable[KnownPod],
        listing: Listing = _NO_LISTING,
    ) -> None:
        self.nodes, self.pods = list(nodes), list(pods)
        self._accounts = Accounts()
        self._on_node: dict[str, list[KnownPod]] = defaultdict(list)
        for pod in self.pods:
            self._accounts.set_pod(None, pod.facts)
            self._on_node[pod.facts.node or pod.facts.nominated_node].append(pod)
        for report in reports:
            self._accounts.set_report(report.name, report)
        self.register = Register(self._accounts)
        self.planner = Planner(self.register, listing)

    def judge(self, pod: KnownPod, replicas: int = 1, plans: Plans = _NO_PLANS) -> dict[str, Finding]:
        return {node.metadata.name: self._finding(pod, node, max(replicas, 1), plans) for node in self.nodes}

    def _finding(self, pod: KnownPod, node: stock.Node, replicas: int, plans: Plans) -> Finding:
        name, priority = node.metadata.name, pod.facts.priority
        # The room that preemption has made for a pod is kept from all but higher priorities.
        others = [one.stock for one in self._on_node[name] if one.facts.node or one.facts.priority >= priority]
        objection = stock.why_refused(pod.stock, node, others)
        most = 0 if objection else min(replicas, stock.copies_that_fit(pod.stock, node, others))
        outlook = self._accounts.outlook(name, pod.facts)
        own = [plan for plan in plans.own if not plan.objections(name)][:most]
        usual = 0 if plans.usual.objections(name) else min(most - len(own), max(replicas - len(plans.own), 0))
        copies = _in_turn(outlook, pod.facts, [*own, *repeat(plans.usual, usual)])
        against = plans.first.objections(name)
        finding = Finding(objection, copies=copies, returning=min(copies, len(own)), claim_objections=against)
        first = fit(outlook, pod.facts.demand, () if against else [one.need for one in plans.first.wanted])
        if isinstance(first, Obstacle):
            return replace(finding, obstacle=_without_ids(first))
        if not (finding.fits and outlook):
            return finding
        zones = tuple((one.container, one.zones) for one in (first.verdict.placements if first.verdict else ()))
        return replace(finding, zones=zones, disks=tuple(_disks(plans.first, first, outlook.spaces)))


def _disks(plan: Plan, found: Fit, spaces: Sequence[Space]) -> Iterator[ClaimDisk]:
    for wanted, disk in zip(plan.wanted, found.disks, strict=True):
        yield ClaimDisk(wanted.claim, disk.pool, disk.path, disk.zone, is_new=True)
    for tie in plan.ties:
        if kept := next((space for space in spaces if tie.disk and space.id == tie.disk), None):
            yield ClaimDisk(tie.claim, kept.pool, kept.path, kept.zone, is_new=False)


def _without_ids(obstacle: Obstacle) -> Obstacle:
    """So that nodes with like disks give one answer."""
    if not isinstance(short := obstacle.refusal, DiskShortfall):
        return obstacle
    return replace(obstacle, refusal=replace(short, spaces=tuple(replace(space, id="") for space in short.spaces)))


def _in_turn(outlook: Outlook | None, pod: PodFacts, plans: Sequence[Plan]) -> int:
    """How many copies fit, one for each plan, if the node reports each before the next comes."""
    for placed, plan in enumerate(plans):
        needs = [one.need for one in plan.wanted if not (placed and one.is_shared)]
        found = fit(outlook, pod.demand, needs)
        if isinstance(found, Obstacle) or outlook is None:
            return placed
        spaces = outlook.spaces
        for need, disk in zip(needs, found.disks, strict=True):
            spaces = tuple(replace(s, free=s.free - s.cost(need.size)) if s.id == disk.id else s for s in spaces)
        node = replace(outlook.node, state=found.verdict.running) if found.verdict else outlook.node
        outlook = Outlook(node, spaces=spaces)
    return len(plans)


def replicas_that_fit(findings: Mapping[str, Finding], replicas: int, plans: Plans) -> int:
    if any(one.is_shared for one in plans.usual.wanted):  # They all follow the first to its node.
        room = max((finding.copies for finding in findings.values()), default=0)
    else:
        usual = sum(finding.copies - finding.returning for finding in findings.values())
        room = sum(finding.returning for finding in findings.values()) + min(usual, max(replicas - len(plans.own), 0))
    return min(room, replicas, 1 if plans.usual.is_single else replicas)


def grouped(findings: Mapping[str, Finding]) -> list[Group]:
    """Those that fit come first, and then the larger groups."""
    nodes: dict[Finding, list[str]] = defaultdict(list)
    for name in sorted(findings):
        nodes[findings[name]].append(name)
    groups = (Group(names, finding) for finding, names in nodes.items())
    return sorted(groups, key=lambda group: (not group.finding.fits, -len(group.nodes)))
