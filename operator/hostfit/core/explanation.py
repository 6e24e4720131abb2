"""Each node's answer to one pod: the stock filters' and the extender's together."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from hostfit.core import stock
from hostfit.core.accounts import Accounts
from hostfit.core.fit import Fit, Obstacle, Outlook, fit
from hostfit.core.nodes import NodeFacts
from hostfit.core.pods import PodFacts


class KnownPod(NamedTuple):
    facts: PodFacts
    stock: stock.Pod


class Finding(Struct, frozen=True):
    """Equal on nodes that give the same answer."""

    objection: stock.Objection | None = None
    obstacle: Obstacle | None = None
    zones: tuple[tuple[str, tuple[int, ...]], ...] = ()
    """Of each container, if the pod fits and the node assigns it anything by zone."""
    copies: int = 0
    """How many such pods fit, up to the number that was asked about."""

    @property
    def fits(self) -> bool:
        return not (self.objection or self.obstacle)


class Group(NamedTuple):
    nodes: list[str]
    finding: Finding


class Cluster:
    """A cluster at one moment."""

    def __init__(self, nodes: Iterable[stock.Node], reports: Iterable[NodeFacts], pods: Iterable[KnownPod]) -> None:
        self.nodes, self.pods = list(nodes), list(pods)
        self._accounts = Accounts()
        self._on_node: dict[str, list[KnownPod]] = defaultdict(list)
        for pod in self.pods:
            self._accounts.set_pod(None, pod.facts)
            self._on_node[pod.facts.node or pod.facts.nominated_node].append(pod)
        for report in reports:
            self._accounts.set_report(report.name, report)

    def judge(self, pod: KnownPod, replicas: int = 1) -> dict[str, Finding]:
        return {node.metadata.name: self._finding(pod, node, max(replicas, 1)) for node in self.nodes}

    def _finding(self, pod: KnownPod, node: stock.Node, replicas: int) -> Finding:
        name, priority = node.metadata.name, pod.facts.priority
        # The room that preemption has made for a pod is kept from all but higher priorities.
        others = [one.stock for one in self._on_node[name] if one.facts.node or one.facts.priority >= priority]
        objection = stock.why_refused(pod.stock, node, others)
        most = 0 if objection else min(replicas, stock.copies_that_fit(pod.stock, node, others))
        first, copies = _in_turn(self._accounts.outlook(name, pod.facts), pod.facts, most)
        if isinstance(first, Obstacle):
            return Finding(objection, first)
        placements = first.verdict.placements if first.verdict and not objection else ()
        return Finding(objection, None, tuple((one.container, one.zones) for one in placements), copies)


def _in_turn(outlook: Outlook | None, pod: PodFacts, most: int) -> tuple[Fit | Obstacle, int]:
    """The first copy's answer, and how many of `most` fit if the node reports each before the next comes."""
    first = None
    for placed in range(max(most, 1)):
        found = fit(outlook, pod.demand)
        first = first or found
        if isinstance(found, Obstacle):
            return first, placed
        if outlook is None or found.verdict is None:
            break
        outlook = Outlook(replace(outlook.node, state=found.verdict.running))
    assert first
    return first, most


def grouped(findings: Mapping[str, Finding]) -> list[Group]:
    """Those that fit come first, and then the larger groups."""
    nodes: dict[Finding, list[str]] = defaultdict(list)
    for name in sorted(findings):
        nodes[findings[name]].append(name)
    groups = (Group(names, finding) for finding, names in nodes.items())
    return sorted(groups, key=lambda group: (not group.finding.fits, -len(group.nodes)))
