"""Runs a TargetLink for each ClusterTarget, and for each virtual node whose ClusterTarget was deleted."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from datetime import datetime

from hostfit.api import kinds, names
from hostfit.api.base import Json
from hostfit.api.clustertarget import ClusterTarget, ClusterTargetSpec
from hostfit.concurrency.tasks import keep_running, spawn
from hostfit.core.remote.health import CONNECTING, Fault, TargetInfo
from hostfit.core.remote.pods import is_deleting, parse
from hostfit.core.remote.virtual_node import last_spec
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError
from hostfit.kube.informer import Informer
from hostfit.kube.queue import WorkQueue
from hostfit.multicluster.credentials import kubeconfig_in, secret_data
from hostfit.multicluster.cycles import Cycles
from hostfit.multicluster.event_mirror import EventMirror
from hostfit.multicluster.kubelet_api.endpoint import KubeletEndpoint, KubeletOptions
from hostfit.multicluster.link import TargetLink
from hostfit.multicluster.pod_sync import PodSync
from hostfit.multicluster.probe import cluster_id
from hostfit.multicluster.virtual_node import VirtualNodeReconciler

log = logging.getLogger(__name__)

RECHECK_SECONDS = 1
# How long the removal of an unreachable target waits for it, in order to delete our objects there.
CLEANUP_TIMEOUT_SECONDS = 60
_NOT_INSTALLED = Fault(
    "ComponentMissing",
    "hostfit lacks the RBAC permissions for other clusters: add the component multicluster to its install",
    is_lasting=True,
)


class TargetManager:
    """`wishes` returns the desired ClusterTargets by name, with None for one that cannot be parsed."""

    def __init__(
        self,
        home: Client,
        namespace: str,
        version: str,
        wishes: Callable[[], Mapping[str, ClusterTarget | None]],
        on_change: Callable[[str], None],
        kubelet: KubeletOptions | None = None,
    ) -> None:
        self._home = home
        self._namespace = namespace
        self._version = version
        self._desired_targets = wishes
        self._on_change = on_change
        self.links: dict[str, TargetLink] = {}
        self._running: dict[str, tuple[asyncio.Task[None], VirtualNodeReconciler]] = {}
        self._kubeconfigs: dict[str, bytes] = {}
        self._fault = CONNECTING
        self._shared: _Shared | None = None
        self.queue = WorkQueue("targets", self._reconcile)
        self.nodes = Informer(home, kinds.NODE, parse, self._node_changed, labelSelector=names.TARGET)
        self.endpoint = KubeletEndpoint(kubelet or KubeletOptions(namespace))
        self.endpoint.listeners.append(self._endpoint_changed)

    def state_of(self, name: str) -> TargetInfo | Fault:
        if (link := self.links.get(name)) is None:
            return self._fault
        if link.node_problem and not link.has_tried_node:
            return CONNECTING
        return Fault("NoVirtualNode", link.node_problem) if link.node_problem else link.connection.state

    async def run(self) -> None:
        self.queue.add()
        try:
            await self.queue.run()
        finally:
            for task in (*(task for task, _ in self._running.values()), *(self._shared.tasks if self._shared else ())):
                task.cancel()
            self.links.clear()
            self._running, self._shared, self._fault = {}, None, CONNECTING

    def _node_changed(self, old: Json | None, new: Json | None) -> None:
        self.queue.add()
        for _, node_reconciler in self._running.values():
            node_reconciler.queue.add()

    def _endpoint_changed(self) -> None:
        for name, (_, node_reconciler) in self._running.items():
            node_reconciler.queue.add()
            self._on_change(name)

    async def _reconcile(self, _: str) -> None:
        desired = self._desired_targets()
        specs = self._specs_on_nodes() | {name: link.spec for name, link in self.links.items()}
        specs |= {name: target.spec for name, target in desired.items() if target}
        if not specs:
            for task in self._shared.tasks if self._shared else ():
                task.cancel()
            self._shared = None
            return
        shared = self._shared or await self._start_shared()
        failures = []
        for name, spec in specs.items():
            try:
                link = self.links.get(name) or self._start_link(shared, name, spec, desired.get(name))
                await self._update(shared, link, spec, is_removed=name not in desired)
            except Exception as error:  # Reconcile the other targets first. The queue then retries.
                failures.append(error)
        if failures:
            raise failures[0]

    async def _update(self, shared: "_Shared", link: TargetLink, spec: ClusterTargetSpec, *, is_removed: bool) -> None:
        if (link.spec, link.is_removed) != (spec, is_removed):
            link.spec, link.is_removed = spec, is_removed
            link.connection.look_again()
            link.look_at_all()
            self._running[link.name][1].queue.add()
            shared.cycles.try_all()
            self._on_change(link.name)
        if link.is_removed:
            await self._remove_once_empty(link)
            self.queue.add_after("", RECHECK_SECONDS)

    def _specs_on_nodes(self) -> dict[str, ClusterTargetSpec]:
        specs = {}
        for node in self.nodes.items.values():
            try:
                if not is_deleting(node):
                    specs[node["metadata"]["labels"][names.TARGET]] = last_spec(node)
            except ValueError:
                log.debug("the node %s has our label and is not ours", node["metadata"]["name"])
        return specs

    async def _start_shared(self) -> "_Shared":
        try:
            identity = await cluster_id(self._home)
            shared = _Shared(self._home, self._namespace, identity, self.links)
            await shared.secrets.relist()
        except ApiError as error:
            self._fault = _NOT_INSTALLED if error.status == 403 else CONNECTING
            for name in self._desired_targets():
                self._on_change(name)
            raise
        self.endpoint.reset()
        shared.start(self._serve_kubelet_api)
        self._shared, self._fault = shared, CONNECTING
        return shared

    async def _serve_kubelet_api(self) -> None:
        if not self.endpoint.options.pod_name:
            self.endpoint.withdraw("the operator does not run in a pod")
            return
        # Only a cluster with a target pays for importing `cryptography`.
        from hostfit.multicluster.kubelet_api.server import KubeletServer

        await KubeletServer(self._home, self.endpoint, self.links).run()

    def _start_link(
        self, shared: "_Shared", name: str, spec: ClusterTargetSpec, target: ClusterTarget | None
    ) -> TargetLink:
        def kubeconfig(link: TargetLink) -> bytes | Fault:
            secret = link.spec.kubeconfig_secret
            found = kubeconfig_in(shared.secrets.items.get(secret.name), secret, self._namespace)
            if isinstance(found, bytes):
                self._kubeconfigs[name] = found
            # The Secret is often pruned with its ClusterTarget, and the pods there must still be stopped.
            return self._kubeconfigs.get(name, found) if link.is_removed else found

        def changed() -> None:
            self._on_change(name)
            shared.cycles.try_all()

        async def run() -> None:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(keep_running(link.informer.run, what))
                await link.informer.synced.wait()
                for work in (link.connection.run, pod_sync.queue.run, events.queue.run, node_reconciler.queue.run):
                    tasks.create_task(keep_running(work, what))

        what = f"the link to {name}"
        link = TargetLink(self._home, shared.cluster_id, name, spec, kubeconfig)
        link.connection.down_since = _down_since(target)
        pod_sync, events = PodSync(link), EventMirror(link)
        node_reconciler = VirtualNodeReconciler(link, self.nodes, self._version, changed, self.endpoint)
        link.connection.listeners.append(changed)
        link.informer.listeners.append(lambda *_: self._on_change(name))
        link.on_room.append(shared.cycles.room_appeared)
        self.links[name], self._running[name] = link, (spawn(run(), what), node_reconciler)
        return link

    async def _remove_once_empty(self, link: TargetLink) -> None:
        """Deletes the virtual node once none of its pods can still be running.

        Kubernetes deletes the pods of a node that is gone, and their controllers would then start duplicates.
        """
        state, down_since = link.connection.state, link.connection.down_since
        if link.session:
            is_clean = not link.session.occupied_namespaces()
        else:
            may_have_remote_pods = bool(link.pods) or link.connection.has_connected
            is_worth_waiting = may_have_remote_pods and time.time() < (down_since or 0) + CLEANUP_TIMEOUT_SECONDS
            is_clean = isinstance(state, Fault) and state is not CONNECTING and not is_worth_waiting
        if (link.live_pods and link.node in self.nodes.items) or not is_clean:
            return
        if not link.session:
            log.warning(
                "%s is removed while it is unreachable. The objects that remain there have the label %s=%s",
                link.name,
                names.SOURCE_LABEL,
                link.source,
            )
        task, _ = self._running.pop(link.name)
        del self.links[link.name]
        self._kubeconfigs.pop(link.name, None)
        task.cancel()
        await asyncio.wait([task])
        if node := self.nodes.items.get(link.node):
            await self._home.delete(kinds.NODE, link.node, node["metadata"]["uid"])
            await self.nodes.relist()


class _Shared:
    """The informers, the queue and the server that all links share. They run only while there is a target."""

    def __init__(self, home: Client, namespace: str, cluster_id: str, links: Mapping[str, TargetLink]) -> None:
        def changed(*_: object) -> None:
            for link in links.values():
                link.connection.look_again()

        self.cluster_id = cluster_id
        self.cycles = Cycles(home, links)
        # Helm stores its large release Secrets in the same namespace.
        self.secrets = Informer(
            home, kinds.SECRET, secret_data, changed, namespace, fieldSelector="type!=helm.sh/release.v1"
        )
        self.tasks: list[asyncio.Task[None]] = []

    def start(self, serve_kubelet_api: Callable[[], Awaitable[None]]) -> None:
        parts: dict[str, Callable[[], Awaitable[None]]] = {
            "the watch of Secrets": self.secrets.run,
            "the watch of pods to send": self.cycles.informer.run,
            "the queue of pods to send": self.cycles.queue.run,
            "the kubelet API of the virtual nodes": serve_kubelet_api,
        }
        self.tasks = [spawn(keep_running(work, what), what) for what, work in parts.items()]


def _down_since(target: ClusterTarget | None) -> float | None:
    """When the outage began, if it began before this process started."""
    reachable = target.status.condition("Reachable") if target else None
    if reachable is None or reachable.reason != "Unreachable":
        return None
    return min(time.time(), datetime.fromisoformat(reachable.last_transition_time).timestamp() + 1)
