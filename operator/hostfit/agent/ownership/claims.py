"""Tracks the ResourceClaims that the kubelet has asked the agent to prepare, and the pods that use them."""

import os
from collections.abc import Callable, Iterator
from urllib.parse import quote

import msgspec

from hostfit.agent.kubelet.allocations import Holder, ShareUse
from hostfit.agent.kubelet.watcher import AllocationWatcher
from hostfit.agent.options import AgentOptions
from hostfit.agent.state.json_files import JsonFiles
from hostfit.agent.state.saved_config import CLAIMS
from hostfit.api.node_pod import NodePod
from hostfit.concurrency.tasks import notify


class ClaimedShare(msgspec.Struct, frozen=True):
    request: str
    resource: str
    share: str
    pool: str
    device: str
    """This and `pool` are the share's names in the API."""
    cdi_device: str


class NodeClaim(msgspec.Struct, frozen=True):
    uid: str
    namespace: str
    name: str
    shares: tuple[ClaimedShare, ...] = ()
    """There are none until it is prepared. Even then, the kubelet needs the driver to let the claim's pod end."""
    allocated: frozenset[tuple[str, str]] = frozenset()
    """The pool and name of each device that kube-scheduler chose."""


class NodeClaims:
    def __init__(self, options: AgentOptions, kubelet: AllocationWatcher) -> None:
        self._files = JsonFiles(
            NodeClaim, os.path.join(options.state_dir, CLAIMS), os.path.join(options.run_dir, CLAIMS)
        )
        self._kubelet = kubelet
        self.listeners: list[Callable[[], None]] = []
        self.uses = self._find_uses()
        """By resource name."""

    @property
    def all(self) -> list[NodeClaim]:
        return list(self._files.items.values())

    def get(self, uid: str) -> NodeClaim | None:
        return self._files.items.get(_key(uid))

    def put(self, claim: NodeClaim) -> None:
        self._files.put(_key(claim.uid), claim)
        self._changed()

    def remove(self, uid: str) -> None:
        self._files.remove(_key(uid))
        self._changed()

    def restore(self) -> None:
        self._files.restore()

    def remove_if_empty(self) -> None:
        self._files.remove_if_empty()

    def pods_changed(self) -> None:
        if self._find_uses() != self.uses:
            self._changed()

    def pods_of(self, claim: NodeClaim) -> Iterator[NodePod]:
        for pod in (self._kubelet.pods or {}).values():
            if pod.metadata.namespace == claim.namespace and claim.name in pod.resource_claim_names:
                yield pod

    def _changed(self) -> None:
        self.uses = self._find_uses()
        notify(self.listeners)

    def _find_uses(self) -> dict[str, list[ShareUse]]:
        uses: dict[str, list[ShareUse]] = {}
        for claim in self.all:
            pods = [pod for pod in self.pods_of(claim) if not pod.finished]
            for one in claim.shares:
                found = [
                    ShareUse(one.share, Holder(claim.namespace, pod.metadata.name, pod.metadata.uid), containers)
                    for pod in pods
                    if (containers := frozenset(c.name for c in pod.containers_with(claim.name, one.request)))
                ]
                # The share stays taken until the kubelet unprepares the claim, even if the API has no pod for it.
                unknown = ShareUse(one.share, Holder(claim.namespace, claim.name, ""))
                uses.setdefault(one.resource, []).extend(found or [unknown])
        return uses


def _key(uid: str) -> str:
    return quote(uid, safe="")
