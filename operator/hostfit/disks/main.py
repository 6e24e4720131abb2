"""The disks pod's process. It watches its node's TopologyStatus, and writes its report there."""

import asyncio
from dataclasses import dataclass

from hostfit.api import kinds
from hostfit.api.disks import StorageReport
from hostfit.api.names import DISKS, KUBELET_ROOT
from hostfit.api.topologystatus import TopologyStatus
from hostfit.disks.manager import DiskManager
from hostfit.disks.metrics import disk_metrics
from hostfit.host.fs.root import HostRoot
from hostfit.kube.access import Access
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError
from hostfit.kube.informer import Informer
from hostfit.kube.queue import WorkQueue
from hostfit.kube.status import write_status
from hostfit.observability.metrics import cluster_registry, metrics_route
from hostfit.observability.probes import dead_watches, probe_routes, serving_routes

# When etcd refuses a large object, the API server answers with 500.
REFUSALS = (400, 403, 413, 422, 500)
# A write of the scheduler fails if a report overtakes it, and each volume makes both slower.
LEAST_PAUSE_SECONDS, PAUSE_PER_VOLUME_SECONDS = 0.05, 0.002


@dataclass(frozen=True)
class DisksOptions:
    node: str
    pod_uid: str
    host_root: str
    state_dir: str
    port: int
    csi: bool = False
    kubelet_root: str = KUBELET_ROOT


async def run(access: Access, options: DisksOptions, stopping: asyncio.Event) -> None:
    problem: str | None = "no report is written yet"

    def status_changed(old: TopologyStatus | None, new: TopologyStatus | None) -> None:
        if new is None:
            manager.assign((), ())
            return
        if old is None and new.status.storage:
            manager.resume(new.status.storage)
        reported = new.status.storage.results if new.status.storage else ()
        manager.expect_agent(bool(new.spec.resources) or new.lacks("spec.resources"))
        manager.assign(new.spec.storage_pools, new.spec.orders, reported)

    async def report(_: str) -> None:
        nonlocal problem
        current = statuses.items.get(options.node)
        if current is None:
            return
        was_in_use = current.status.storage.csi_in_use if current.status.storage else None
        # With no pool and no CSI volume, this pod is about to be deleted, and the operator clears the report.
        if (current.spec.storage_pools or was_in_use) and (storage := manager.report(options.pod_uid)):
            if plugin and (was_in_use if plugin.is_in_use is None else plugin.is_in_use):
                storage = storage.model_copy(update={"csi_in_use": True})
            try:
                await write_status(statuses, current.metadata, current.status, StorageReport(storage=storage))
            except ApiError as error:
                # The previous report stays in the API. Turn unready, so that nobody takes it to be current.
                if error.status in REFUSALS:
                    problem = f"its report is refused: {error}"
                raise
            problem = None

    def pause(_: str) -> float:
        current = statuses.items.get(options.node)
        volumes = current.status.storage.volumes if current and current.status.storage else ()
        return LEAST_PAUSE_SECONDS + len(volumes) * PAUSE_PER_VOLUME_SECONDS

    queue = WorkQueue("report", report, pause=pause)
    manager = DiskManager(options.host_root, options.state_dir, queue.add, options.node)
    plugin = None
    if options.csi:
        # Only an install with the CSI component pays for importing gRPC.
        from hostfit.disks.csi.plugin import CsiPlugin
        from hostfit.disks.csi.service import CsiService

        service = CsiService(options.node, manager.volumes_named)
        plugin = CsiPlugin(service, HostRoot(options.host_root), options.kubelet_root)
    async with Client(access, DISKS) as client:
        statuses = Informer(
            client,
            kinds.TOPOLOGY_STATUS,
            TopologyStatus.model_validate_json,
            status_changed,
            fieldSelector=f"metadata.name={options.node}",
        )
        # Liveness never fails: a restart would bring back neither the API server nor a disk, and would restart any
        # wipe.
        probes = probe_routes(
            lambda: None, lambda: problem or (plugin.problem if plugin else None) or dead_watches([statuses])
        )
        metrics = cluster_registry(client, [statuses], lambda: disk_metrics(manager.report(options.pod_uid)))
        probes["/metrics"] = metrics_route(metrics)
        async with serving_routes(probes, options.port), asyncio.TaskGroup() as tasks:
            running = [tasks.create_task(part.run()) for part in (manager, statuses, queue)]
            if plugin:
                running += [tasks.create_task(plugin.run()), tasks.create_task(plugin.follow_use(queue.add))]
            await stopping.wait()
            for task in running:
                task.cancel()
