"""Reconciles a ClusterTarget's status from what the proxy scheduler knows of its cluster."""

from hostfit.api import kinds
from hostfit.api.clustertarget import ClusterTarget, ClusterTargetStatus
from hostfit.controller.cache.desired_state import Unreadable, parser
from hostfit.controller.cache.event_cache import EventCache
from hostfit.controller.install import Install
from hostfit.controller.reconcilers.status import publish, publish_unreadable
from hostfit.core.remote.health import CONNECTING, TargetInfo, conditions_of
from hostfit.kube.client import Client
from hostfit.kube.queue import WorkQueue
from hostfit.multicluster.kubelet_api.endpoint import KubeletOptions
from hostfit.multicluster.targets import TargetManager

CachedTarget = ClusterTarget | Unreadable


class ClusterTargetReconciler:
    def __init__(self, client: Client, install: Install, pause: float) -> None:
        self.informer: EventCache[CachedTarget] = EventCache(
            client, kinds.CLUSTER_TARGET, parser(ClusterTarget), self._changed
        )
        self.queue = WorkQueue("ClusterTarget", self._reconcile, 2, pause)
        options = install.options
        kubelet = KubeletOptions(options.namespace, options.pod_name, options.serving_signer)
        self.proxy = TargetManager(
            client, options.namespace, install.kubernetes_version, self._desired_targets, self.queue.add, kubelet
        )

    def _desired_targets(self) -> dict[str, ClusterTarget | None]:
        staying = (target for target in self.informer.items.values() if not target.metadata.deletion_timestamp)
        return {target.name: target if isinstance(target, ClusterTarget) else None for target in staying}

    def _changed(self, old: CachedTarget | None, new: CachedTarget | None) -> None:
        self.proxy.queue.add()
        if new:
            self.queue.add(new.name)

    async def _reconcile(self, name: str) -> None:
        target = self.informer.items.get(name)
        if target is None:
            return
        if isinstance(target, Unreadable):
            await publish_unreadable(self.informer, target)
            return
        state, link = self.proxy.state_of(name), self.proxy.links.get(name)
        # The last status stays until this generation has been tried, so that a restart changes nothing.
        if state is CONNECTING or (link and (link.spec != target.spec or link.connection.is_behind)):
            return
        status = ClusterTargetStatus(
            node=link.node if link else None,
            placement=("Candidates" if state.has_hostfit else "NodeByNode") if isinstance(state, TargetInfo) else None,
            pods=link.live_pods if link else None,
        )
        conditions = conditions_of(state, target.spec.namespaces)
        conditions += self.proxy.endpoint.warnings(target.status) if link else ()
        await publish(self.informer, target.metadata, target.status, status, conditions)
