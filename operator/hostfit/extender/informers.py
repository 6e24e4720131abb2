"""The informers that fill the scheduler cache and the claim index. Both can be rebuilt from the API server alone."""

from collections.abc import Sized
from typing import Any, NamedTuple

import msgspec

from hostfit.api import kinds
from hostfit.api.builtin import Meta, SystemInfo, View, decode_pod
from hostfit.api.claims import decode_claim, decode_class, decode_volume
from hostfit.api.full_node import FullNodeSpec
from hostfit.api.quantity import Quantity
from hostfit.api.topologystatus import TopologyStatus
from hostfit.core.admission.demand import Named
from hostfit.core.intern import shared
from hostfit.core.provisioning.claim_index import ClaimIndex
from hostfit.core.provisioning.persistent_volume import HOSTNAME_LABEL
from hostfit.core.scheduling.cache import SchedulerCache
from hostfit.core.scheduling.nodes import NodeFacts, node_facts
from hostfit.core.scheduling.pods import PodFacts, facts_of
from hostfit.core.scheduling.preemption import parse_budget
from hostfit.core.scheduling.score_cache import ENOUGH_NODES
from hostfit.core.stock.requests import amounts
from hostfit.kube.client import Client
from hostfit.kube.informer import WATCH_SECONDS, Informer

# A healthy watch is never silent for this long.
STALE_SECONDS = WATCH_SECONDS[1] + 15


class NodeInfo(NamedTuple):
    name: str
    label: str
    """A volume's affinity can only name a label, and this one need not equal the node's name."""
    allocatable: Named = ()
    labels: tuple[tuple[str, str], ...] = ()
    kubelet_version: str = ""
    spec: FullNodeSpec = FullNodeSpec()


class _NodeStatus(View, frozen=True):
    allocatable: dict[str, Quantity] | None = None
    node_info: SystemInfo = SystemInfo()


class _Node(View, frozen=True):
    metadata: Meta
    spec: FullNodeSpec = FullNodeSpec()
    status: _NodeStatus = _NodeStatus()


def _node_info(body: bytes) -> NodeInfo:
    node = msgspec.json.decode(body, type=_Node)
    try:
        allocatable = shared(tuple(amounts(node.status.allocatable).items()))
    except ValueError:  # Preemption works without these amounts.
        allocatable = ()
    name, labels = node.metadata.name, node.metadata.labels
    version = shared(node.status.node_info.kubelet_version)
    pairs = tuple(map(shared, labels.items()))
    return NodeInfo(name, labels.get(HOSTNAME_LABEL, name), allocatable, pairs, version, shared(node.spec))


def _report(body: bytes) -> NodeFacts:
    return node_facts(TopologyStatus.model_validate_json(body))


class ExtenderInformers:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.accounts = SchedulerCache()
        self.register = claim_index = ClaimIndex(self.accounts)
        self.reports = Informer(client, kinds.TOPOLOGY_STATUS, _report, self._report_changed)
        self.pods = Informer(client, kinds.POD, lambda body: facts_of(decode_pod(body)), claim_index.set_pod)
        self.pods.listeners.append(self.accounts.set_pod)
        self.budgets = Informer(client, kinds.DISRUPTION_BUDGET, parse_budget)
        self.hostnames = Informer(client, kinds.NODE, _node_info, self._node_changed)
        self.classes = Informer(client, kinds.STORAGE_CLASS, decode_class, claim_index.set_class)
        self.claims = Informer(client, kinds.CLAIM, decode_claim, claim_index.set_claim)
        self.volumes = Informer(client, kinds.VOLUME, decode_volume, claim_index.set_volume)
        self.informers: list[Informer[Any]] = [self.reports, self.pods, self.budgets, self.hostnames]
        self.informers += [self.classes, self.claims, self.volumes]

    def why_unsynced(self) -> str | None:
        waiting = [informer.kind.plural for informer in self.informers if not informer.synced.is_set()]
        return f"the extender's caches are not in sync yet: {', '.join(waiting)}" if waiting else None

    def why_stale(self) -> str | None:
        """Why the cache may have missed a change. No pod may be bound while there is such a cause."""
        for informer in self.informers:
            if informer.error or informer.silent_seconds > STALE_SECONDS:
                return f"the extender's watch of {informer.kind.plural} is broken"
        return self.why_unsynced()

    def is_sample(self, offered: Sized) -> bool:
        """Whether kube-scheduler may have stopped looking before it had tried every node."""
        return ENOUGH_NODES <= len(offered) < len(self.hostnames.items)

    async def learn_pod(self, namespace: str, name: str, uid: str) -> None:
        """Fetches the pod if it is not cached, since kube-scheduler may see a pod before we do."""
        known: PodFacts | None = self.pods.items.get(f"{namespace}/{name}")
        if (known is None or known.uid != uid) and (body := await self.client.get(kinds.POD, name, namespace)):
            self.pods.remember(body)

    def forget_assumed(self, node: str) -> None:
        """Puts the node's report, as the API server last gave it, back in the scheduler cache."""
        self._report_changed(None, self.reports.items.get(node))

    def _node_changed(self, old: NodeInfo | None, new: NodeInfo | None) -> None:
        if node := new or old:
            self.register.set_labels(node.name, dict(new.labels) if new else None)
        is_new_version = new and new.kubelet_version != (old.kubelet_version if old else "")
        if new and is_new_version and (report := self.reports.items.get(new.name)):
            self.accounts.set_report(new.name, report.with_version(new.kubelet_version))

    def _report_changed(self, old: NodeFacts | None, new: NodeFacts | None) -> None:
        if node := new or old:
            host = self.hostnames.items.get(node.name)
            self.accounts.set_report(node.name, new.with_version(host.kubelet_version) if new and host else new)
