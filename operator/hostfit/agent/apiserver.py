"""Connects the agent to the API server. It watches its node's TopologyStatus and pods, and writes its report."""

import asyncio
import contextlib

from hostfit.agent.context import AgentContext
from hostfit.agent.deviceplugin.manager import ResourceManager
from hostfit.agent.metrics import device_metrics, zone_metrics
from hostfit.agent.podresources.metrics import proxy_metrics
from hostfit.agent.podresources.proxy import PodResourcesProxy
from hostfit.agent.report.nrt_exporter import NrtExporter
from hostfit.agent.report.reporter import StatusReporter
from hostfit.api import kinds
from hostfit.api.base import build_parts_first
from hostfit.api.names import AGENT
from hostfit.api.node_pod import decode_node_pod
from hostfit.api.topologystatus import TopologyStatus
from hostfit.concurrency.tasks import keep_running
from hostfit.concurrency.waiting import wait_and_clear
from hostfit.kube.access import find_access
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError
from hostfit.kube.informer import Informer
from hostfit.observability.metrics import cluster_registry, metrics_route
from hostfit.observability.probes import dead_watches, probe_routes, serving_routes

FINAL_READ_TIMEOUT_SECONDS = 2


async def follow_cluster(
    parts: AgentContext, resources: ResourceManager, proxy: PodResourcesProxy, stopping: asyncio.Event
) -> bool:
    """Runs until `stopping`, and returns whether the node is no longer selected."""
    options = parts.options
    build_parts_first(TopologyStatus)
    async with Client(find_access(options.kubeconfig, options.context), AGENT) as client:

        def status_changed(old: TopologyStatus | None, new: TopologyStatus | None) -> None:
            exporter.queue.add()
            resources.follow(new)
            reporter.queue.add()

        statuses = Informer(
            client,
            kinds.TOPOLOGY_STATUS,
            TopologyStatus.model_validate_json,
            status_changed,
            fieldSelector=f"metadata.name={options.node}",
        )
        statuses.listeners.append(lambda _, new: parts.hardware.disks.follow(new))
        reporter = StatusReporter(parts, resources, statuses)
        exporter = NrtExporter(options.node, statuses)
        resources_changed = asyncio.Event()

        def on_change() -> None:
            reporter.queue.add()
            resources_changed.set()

        def pods_changed(*_: object) -> None:
            parts.keeper.wake()
            resources.pods_changed()

        resources.on_change = on_change
        pods = Informer(client, kinds.POD, decode_node_pod, pods_changed, fieldSelector=f"spec.nodeName={options.node}")
        resources.gate.pods = pods.items

        async def share_pods() -> None:
            await pods.synced.wait()
            parts.keeper.pods = pods.items
            pods_changed()

        async def serve_dra() -> None:
            while True:
                if resources.needs_dra:
                    from hostfit.agent.dra.driver import DraDriver

                    await DraDriver(parts, resources, statuses, reporter.queue.add).run(resources_changed)
                else:
                    await wait_and_clear(resources_changed, None)

        starting = True

        def not_ready() -> str | None:
            nonlocal starting
            problem = resources.registration_failure(starting=starting)
            problem = problem or reporter.problem or dead_watches([statuses, pods])
            starting = starting and problem is not None
            return problem

        # Liveness never fails: a restart would not bring the API server back, and would take the devices away
        # meanwhile.
        probes = probe_routes(not_live=lambda: None, not_ready=not_ready)
        metrics = cluster_registry(
            client,
            [statuses, pods],
            lambda: device_metrics(resources),
            lambda: zone_metrics(statuses.items.get(options.node)),
            lambda: proxy_metrics(proxy),
        )
        probes["/metrics"] = metrics_route(metrics)
        async with serving_routes(probes, options.port), asyncio.TaskGroup() as tasks:
            loops = (statuses, pods, reporter.queue, reporter.older_schedulers, exporter)
            running = [tasks.create_task(part.run()) for part in loops]
            running += (tasks.create_task(share_pods()), tasks.create_task(keep_running(serve_dra, "serving DRA")))
            await stopping.wait()
            await resources.drain()
            for task in running:
                task.cancel()
        with contextlib.suppress(ApiError, TimeoutError):
            async with asyncio.timeout(FINAL_READ_TIMEOUT_SECONDS):
                return await client.get(kinds.TOPOLOGY_STATUS, options.node) is None
        return False
