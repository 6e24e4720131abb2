"""The disks pod's process: it follows its node's TopologyStatus, and reports there."""

import asyncio
from dataclasses import dataclass

from hostfit.api import kinds
from hostfit.api.disks import StorageReport
from hostfit.api.names import DISKS
from hostfit.api.topologystatus import TopologyStatus
from hostfit.disks.keeper import Keeper
from hostfit.disks.metrics import disk_metrics
from hostfit.kube.access import Access
from hostfit.kube.client import Client
from hostfit.kube.informer import Informer
from hostfit.kube.metrics import cluster_registry, metrics_route
from hostfit.kube.probes import dead_watches, probe_app, serving
from hostfit.kube.queue import WorkQueue
from hostfit.kube.status import write_status


@dataclass(frozen=True)
class Options:
    node: str
    pod_uid: str
    host_root: str
    state_dir: str
    port: int


async def run(access: Access, options: Options, stopping: asyncio.Event) -> None:
    has_reported = False

    def status_changed(old: TopologyStatus | None, new: TopologyStatus | None) -> None:
        if new is None:
            keeper.assign((), ())
            return
        reported = new.status.storage.results if new.status.storage else ()
        keeper.assign(new.spec.storage_pools, new.spec.volume_orders, reported)

    async def report(_: str) -> None:
        nonlocal has_reported
        current = statuses.items.get(options.node)
        # Without a pool this pod is about to end, and the operator clears the report.
        if current and current.spec.storage_pools and (storage := keeper.report(options.pod_uid)):
            await write_status(statuses, current.metadata, current.status, StorageReport(storage=storage))
            has_reported = True

    queue = WorkQueue("report", report, pause=0.05)
    keeper = Keeper(options.host_root, options.state_dir, queue.add)
    async with Client(access, DISKS) as client:
        statuses = Informer(
            client,
            kinds.TOPOLOGY_STATUS,
            TopologyStatus.model_validate_json,
            status_changed,
            fieldSelector=f"metadata.name={options.node}",
        )
        # Restarting would bring neither the API server nor a disk back, and would start a wipe over.
        probes = probe_app(
            lambda: None, lambda: dead_watches([statuses]) if has_reported else "no report is written yet"
        )
        metrics = cluster_registry(client, [statuses], lambda: disk_metrics(keeper.report(options.pod_uid)))
        probes.router.add_get("/metrics", metrics_route(metrics))
        async with serving(probes, options.port), asyncio.TaskGroup() as tasks:
            running = [tasks.create_task(part.run()) for part in (keeper, statuses, queue)]
            await stopping.wait()
            for task in running:
                task.cancel()
