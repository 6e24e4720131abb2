"""Keeps the accounts equal to the API server, which is all that they are made from."""

from collections.abc import Callable
from typing import Any

from hostfit.api import kinds
from hostfit.api.builtin import decode_pod
from hostfit.api.topologystatus import TopologyStatus
from hostfit.core.accounts import Accounts
from hostfit.core.budgets import Budget, parse_budget
from hostfit.core.nodes import NodeFacts, node_facts
from hostfit.core.pods import PodFacts, facts_of
from hostfit.kube.client import Client
from hostfit.kube.informer import WATCH_SECONDS, Informer

# Longer than a sound watch is ever silent.
STALE_SECONDS = WATCH_SECONDS[1] + 15


class Watches:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.accounts = Accounts()
        self.pod_listeners: list[Callable[[PodFacts | None, PodFacts | None], None]] = []
        self.reports: Informer[NodeFacts] = Informer(
            client, kinds.TOPOLOGY_STATUS, lambda body: node_facts(TopologyStatus.model_validate_json(body)), self._node
        )
        self.pods: Informer[PodFacts] = Informer(client, kinds.POD, lambda body: facts_of(decode_pod(body)), self._pod)
        self.budgets: Informer[Budget] = Informer(client, kinds.DISRUPTION_BUDGET, parse_budget)
        self.informers: list[Informer[Any]] = [self.reports, self.pods, self.budgets]

    def why_unsynced(self) -> str | None:
        waiting = [informer.kind.plural for informer in self.informers if not informer.synced.is_set()]
        return f"the extender's caches are not in sync yet: {', '.join(waiting)}" if waiting else None

    def why_stale(self) -> str | None:
        """Why the accounts may have missed a change, so that nothing must be bound by them."""
        for informer in self.informers:
            if informer.error or informer.silent_seconds > STALE_SECONDS:
                return f"the extender's watch of {informer.kind.plural} is broken"
        return None

    async def pod(self, namespace: str, name: str, uid: str) -> PodFacts | None:
        """The scheduler may know a pod before we do."""
        key = f"{namespace}/{name}"
        known = self.pods.items.get(key)
        if (known is None or known.uid != uid) and (body := await self.client.get(kinds.POD, name, namespace)):
            self.pods.remember(body)
        known = self.pods.items.get(key)
        return known if known and known.uid == uid else None

    def _node(self, old: NodeFacts | None, new: NodeFacts | None) -> None:
        if node := new or old:
            self.accounts.set_report(node.name, new)

    def _pod(self, old: PodFacts | None, new: PodFacts | None) -> None:
        self.accounts.set_pod(old, new)
        for listener in self.pod_listeners:
            listener(old, new)
