"""Runs the scheduler while a TopologyPolicy exists, and knows whether it is ready."""

from collections.abc import Callable

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.builtin import Pod, decode_pod
from hostfit.api.names import COMPONENT_LABEL, NAME_LABEL, SCHEDULER
from hostfit.controller.cache.cluster import ClusterCache
from hostfit.controller.cache.desired_state import frozen
from hostfit.controller.install import Install, kubernetes_version, owners
from hostfit.controller.workloads.scheduler_failover import Failover
from hostfit.controller.workloads.scheduler_manifests import DRA_GATE, scheduler_config_map, scheduler_deployment
from hostfit.kube.children import Children
from hostfit.kube.informer import Informer
from hostfit.kube.queue import WorkQueue

VERSION_SECONDS = 300


class SchedulerWorkload:
    def __init__(
        self, fleet: ClusterCache, install: Install, dra_backs_resources: Callable[[], bool | None] = lambda: False
    ) -> None:
        """`dra_backs_resources` says whether the cluster has extended resources for DRA, or None if that is unknown."""
        self._dra_backs_resources = dra_backs_resources
        self._fleet = fleet
        self._install = install
        self._version = install.kubernetes_version
        client, namespace = fleet.client, fleet.namespace
        self._deployments = Children(
            client, kinds.DEPLOYMENT, self._wanted_deployments, namespace, fleet.recheck_policies
        )
        self.children = [Children(client, kinds.CONFIG_MAP, self._wanted_config_maps, namespace), self._deployments]
        selector = f"{NAME_LABEL}=hostfit,{COMPONENT_LABEL}=scheduler"
        self.pods = Informer(client, kinds.POD, decode_pod, self._pod_changed, namespace, labelSelector=selector)
        self.failover = Failover(self.pods)
        self.upgrades = WorkQueue("version", self._follow_version)
        self.upgrades.add_after("", VERSION_SECONDS)

    def why_not_ready(self) -> str | None:
        if error := self._deployments.errors.get(SCHEDULER):
            return f"the Deployment {SCHEDULER} is refused: {error}"
        pods = list(self.pods.items.values())
        if any(pod.ready for pod in pods):
            return None
        cause = next((f" ({pod.waiting_for})" for pod in pods if pod.waiting_for), "")
        return f"no pod of the Deployment {SCHEDULER} is ready{cause}"

    def _owners(self) -> list[Json]:
        desired = self._fleet.wishes
        return owners((), [*desired.policies, *frozen(desired.unreadable_policies)])

    def _wanted_config_maps(self) -> list[Json]:
        references = self._owners()
        return [scheduler_config_map(self._install, references)] if references else []

    def _wanted_deployments(self) -> list[Json]:
        references = self._owners()
        if (with_gate := self._dra_backs_resources()) is None:
            # A restart of the operator must not roll the scheduler.
            live = self._deployments.informer.items.get(SCHEDULER)
            containers = live["spec"]["template"]["spec"]["containers"] if live else ()
            with_gate = any(DRA_GATE in container.get("args", ()) for container in containers)
        return [scheduler_deployment(self._install, references, self._version, with_gate)] if references else []

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        self.failover.notice(old, new)
        self._fleet.recheck_policies()

    async def _follow_version(self, _: str) -> None:
        self._version = await kubernetes_version(self._fleet.client)
        self._deployments.queue.add()
        self.upgrades.add_after("", VERSION_SECONDS)
