"""Reads the node when something may have changed, and writes its TopologyStatus when something has."""

import asyncio
import posixpath
from pathlib import Path

import grpc

from hostfit import __version__
from hostfit.agent.kubelet_settings import learn_settings
from hostfit.agent.options import Options
from hostfit.agent.report import Books, build_report
from hostfit.agent.resources import Resources
from hostfit.api import kinds
from hostfit.api.builtin import decode_node
from hostfit.api.kubelet import KubeletSettings
from hostfit.api.topologystatus import AgentInfo, TopologyStatus
from hostfit.host.topology import Machine, read_machine
from hostfit.host.watch import Watcher
from hostfit.kube.access import SERVICE_ACCOUNT
from hostfit.kube.informer import Informer
from hostfit.kube.queue import WorkQueue
from hostfit.kube.status import write_status
from hostfit.rpc import podresources_pb2 as wire
from hostfit.rpc.channel import unix_channel
from hostfit.rpc.podresources_pb2_grpc import PodResourcesListerStub

RECHECK_SECONDS = 10


class Reporter:
    def __init__(
        self, options: Options, resources: Resources, watcher: Watcher, statuses: Informer[TopologyStatus]
    ) -> None:
        self._options = options
        self._resources = resources
        self._statuses = statuses
        self.queue = WorkQueue("report", self._report, pause=0.1)
        self._root = watcher.root(options.host_root, self.queue.add)
        self._kubelet_changed = watcher.root(options.host_root, self._forget_settings)
        self._node: tuple[Machine, KubeletSettings] | None = None
        self.has_reported = False

    def _forget_settings(self) -> None:
        self._node = None
        self.queue.add()

    async def _learn_node(self) -> tuple[Machine, KubeletSettings]:
        options = self._options
        node = decode_node(await self._statuses.client.request("GET", kinds.NODE.path(options.node)))
        port = node.status.daemon_endpoints.kubelet_endpoint.port or 10250
        settings = await learn_settings(self._root, options.kubelet_root, options.node_address, port, SERVICE_ACCOUNT)
        return await asyncio.to_thread(read_machine, Path(options.host_root)), settings

    async def _read_books(self) -> Books:
        path = self._kubelet_changed.local(posixpath.join(self._options.kubelet_root, "pod-resources/kubelet.sock"))
        for folder, name in (
            (self._options.kubelet_root, "cpu_manager_state"),
            (self._options.device_plugin_dir, "kubelet_internal_checkpoint"),
        ):
            self._root.looking_in(self._root.resolve(folder), name)
        async with unix_channel(path) as channel:
            kubelet = PodResourcesListerStub(channel)
            return (
                await kubelet.GetAllocatableResources(wire.AllocatableResourcesRequest(), timeout=5),
                await kubelet.List(wire.ListPodResourcesRequest(), timeout=5),
            )

    async def _report(self, _: str) -> None:
        self.queue.add_after("", RECHECK_SECONDS)
        current = self._statuses.items.get(self._options.node)
        if current is None:
            return
        books, problem = None, None
        try:
            books = await self._read_books()
        except (OSError, grpc.aio.AioRpcError):
            problem = f"the kubelet's PodResources socket under {self._options.kubelet_root} does not answer"
            self.queue.add_after("", 1)
        node = self._node = self._node or await self._learn_node()
        agent = AgentInfo(pod_uid=self._options.pod_uid, version=__version__, problem=problem)
        report = build_report(agent, *node, books, self._resources.served.values())
        await write_status(self._statuses, current.metadata, current.status, report)
        self.has_reported = True
