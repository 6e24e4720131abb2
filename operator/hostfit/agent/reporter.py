"""Writes the node's TopologyStatus when something in it has changed."""

import asyncio
import contextlib
import posixpath
from pathlib import Path

from hostfit import __version__
from hostfit.agent.kubelet_settings import learn_settings
from hostfit.agent.parts import Parts
from hostfit.agent.report import build_report
from hostfit.agent.resources import Resources
from hostfit.api import kinds
from hostfit.api.builtin import decode_node
from hostfit.api.kubelet import KubeletSettings
from hostfit.api.topologystatus import AgentInfo, TopologyStatus
from hostfit.host.topology import Machine, read_machine
from hostfit.kube.access import SERVICE_ACCOUNT
from hostfit.kube.informer import Informer
from hostfit.kube.queue import WorkQueue
from hostfit.kube.status import write_status

RELEARN_SECONDS = 30


class Reporter:
    def __init__(self, parts: Parts, resources: Resources, statuses: Informer[TopologyStatus]) -> None:
        self._options = parts.options
        self._keeper = parts.keeper
        self._resources = resources
        self._statuses = statuses
        self.queue = WorkQueue("report", self._report, pause=0.1)
        self._root = parts.watcher.root(parts.options.host_root, self._kubelet_restarted)
        self._node: tuple[Machine, KubeletSettings] | None = None
        self._learn_at = 0.0
        self.has_reported = False

    def _kubelet_restarted(self) -> None:
        self._learn_at = 0.0
        self.queue.add()

    async def _learn_node(self) -> tuple[Machine, KubeletSettings]:
        """The kubelet reads the hardware and its settings once, so both stand until it makes a new socket."""
        now, options = asyncio.get_running_loop().time(), self._options
        if self._node and (now < self._learn_at or self._keeper.books is None):
            return self._node
        node = decode_node(await self._statuses.client.request("GET", kinds.NODE.path(options.node)))
        port = node.status.daemon_endpoints.kubelet_endpoint.port or 10250
        self._learn_at = float("inf")
        with contextlib.suppress(OSError):
            self._root.resolve(posixpath.join(options.kubelet_root, "pod-resources/kubelet.sock"))
        settings = await learn_settings(self._root, options.kubelet_root, options.node_address, port, SERVICE_ACCOUNT)
        if settings.source != "configz":
            # A kubelet that has just started may not have been serving yet.
            delay = RELEARN_SECONDS if self._node and self._node[1] == settings else 2
            self._learn_at = min(self._learn_at, now + delay)
            self.queue.add_after("", delay + 0.1)
        self._node = await asyncio.to_thread(read_machine, Path(options.host_root)), settings
        return self._node

    async def _report(self, _: str) -> None:
        if not self._keeper.knows_pods or self._options.node not in self._statuses.items:
            return
        machine, settings = await self._learn_node()
        agent = AgentInfo(pod_uid=self._options.pod_uid, version=__version__, problem=self._keeper.problem)
        served = [resource for resource in self._resources.served.values() if resource.scanned.is_set()]
        report = build_report(agent, machine, settings, self._keeper.books, served)
        if current := self._statuses.items.get(self._options.node):
            await write_status(self._statuses, current.metadata, current.status, report)
            self.has_reported = True
