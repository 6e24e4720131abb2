"""Writes the node's TopologyStatus when something in it has changed."""

import asyncio
import contextlib
import posixpath
import time
from dataclasses import replace
from pathlib import Path

import msgspec

from hostfit import __version__
from hostfit.agent.context import AgentContext
from hostfit.agent.deviceplugin.manager import ResourceManager
from hostfit.agent.kubelet.settings import learn_settings
from hostfit.agent.report.build import build_report
from hostfit.agent.report.older_schedulers import OlderSchedulers
from hostfit.agent.report.size_limit import abridged, within_limit
from hostfit.api import kinds, reasons
from hostfit.api.base import Model
from hostfit.api.builtin import Node, decode_node
from hostfit.api.kubelet import KubeletSettings
from hostfit.api.topologystatus import AgentInfo, NodeReport, TopologyStatus
from hostfit.core.unmodelled import later_options
from hostfit.host.topology import Machine, read_machine
from hostfit.kube.access import SERVICE_ACCOUNT
from hostfit.kube.errors import ApiError
from hostfit.kube.informer import Informer
from hostfit.kube.queue import WorkQueue
from hostfit.kube.status import is_refusal, write_status

RELEARN_SECONDS = 30
RETRY_SECONDS = 3
NODE_RECHECK_SECONDS = 1
# A kubelet that was upgraded in place writes its version to the Node shortly after it starts.
VERSION_RECHECK_SECONDS = 20
WRITE_TIMEOUT_SECONDS = 10


class _AgentPart(Model):
    agent: AgentInfo


def _with_version(settings: KubeletSettings, node: Node) -> KubeletSettings:
    return settings.model_copy(update={"version": node.status.node_info.kubelet_version or None})


class StatusReporter:
    def __init__(self, parts: AgentContext, resources: ResourceManager, statuses: Informer[TopologyStatus]) -> None:
        self._options = parts.options
        self._kubelet = parts.keeper
        self._resources = resources
        self._statuses = statuses
        self.queue = WorkQueue("report", self._report, pause=0.1)
        self.older_schedulers = OlderSchedulers(statuses.client, statuses.client.access.namespace, self.queue.add)
        self._disks = parts.hardware.disks
        self._disks.listeners.append(self.queue.add)
        self._root = parts.watcher.root(parts.options.host_root, self._kubelet_restarted)
        self._node: tuple[Machine, KubeletSettings] | None = None
        self._reread_at = 0.0
        self._recheck_version_at = float("inf")
        self._trying_since: float | None = None
        self._left_to_dra: set[str] = set()
        self.has_reported = False

    @property
    def problem(self) -> str | None:
        """A problem makes the pod unready.

        That closes the node to new pods even if the agent can write nothing at all.
        """
        if self._trying_since and time.monotonic() - self._trying_since > WRITE_TIMEOUT_SECONDS:
            return f"the report has not been written for over {WRITE_TIMEOUT_SECONDS} s"
        return None if self.has_reported else "no report is written yet"

    def _kubelet_restarted(self) -> None:
        self._reread_at = 0.0
        self.queue.add()

    async def _read_node(self) -> tuple[Machine, KubeletSettings]:
        """The kubelet reads the hardware and its settings only at start, so both are cached until it restarts."""
        now, options = asyncio.get_running_loop().time(), self._options
        if self._node and (now < self._reread_at or self._kubelet.books is None):
            if now >= self._recheck_version_at:
                self._node = self._node[0], _with_version(self._node[1], await self._get_node())
                self._recheck_version_at = float("inf")
            elif self._recheck_version_at < float("inf"):
                self.queue.add_after("", self._recheck_version_at - now + 0.1)
            return self._node
        node = await self._get_node()
        port = node.status.daemon_endpoints.kubelet_endpoint.port or 10250
        self._reread_at = float("inf")
        with contextlib.suppress(OSError):
            self._root.resolve(posixpath.join(options.kubelet_root, "pod-resources/kubelet.sock"))
        version = node.status.node_info.kubelet_version
        settings = await learn_settings(
            self._root, options.kubelet_root, options.node_address, port, SERVICE_ACCOUNT, version
        )
        settings = _with_version(settings, node)
        if self._node:
            self._recheck_version_at = now + VERSION_RECHECK_SECONDS
            self.queue.add_after("", VERSION_RECHECK_SECONDS + 0.1)
        if settings.source != "configz":
            # A kubelet that has just started may not have been serving yet.
            delay = RELEARN_SECONDS if self._node and self._node[1] == settings else 2
            self._reread_at = min(self._reread_at, now + delay)
            self.queue.add_after("", delay + 0.1)
        self._node = await asyncio.to_thread(read_machine, Path(options.host_root)), settings
        return self._node

    async def _get_node(self) -> Node:
        return decode_node(await self._statuses.client.request("GET", kinds.NODE.path(self._options.node)))

    async def _report(self, _: str) -> None:
        self._trying_since = self._trying_since or time.monotonic()
        try:
            if self._kubelet.knows_pods and self._options.node in self._statuses.items:
                await self._deliver(await self._build())
        except Exception:
            self.queue.add_after("", RETRY_SECONDS)
            raise
        self._trying_since = None

    async def _build(self) -> NodeReport:
        machine, settings = await self._read_node()
        await self._find_left_to_dra()
        for_first_release = bool(later_options(settings)) and await self.older_schedulers.may_run()
        agent = AgentInfo(
            pod_uid=self._options.pod_uid,
            version=__version__,
            problem=self._kubelet.problem,
            reason=reasons.reason_of(self._kubelet.problem),
            disk_uses=self._disks.for_other_nodes or None,
            closing=self._resources.gate.closing,
            dra=self._resources.needs_dra or None,
        )
        served = [resource for resource in self._resources.served.values() if resource.scanned.is_set()]
        books = self._kubelet.books
        if books and self._left_to_dra:
            books = replace(books, resources=books.resources - self._left_to_dra)
        return build_report(agent, machine, settings, books, served, for_first_release)

    async def _find_left_to_dra(self) -> None:
        """The kubelet remembers a resource for five minutes after its plugin, but ignores it in pods that DRA serves.

        kube-scheduler turns to DRA only once the Node shows none of it. Until then, the report must show it as empty.
        """
        known = self._kubelet.books.resources if self._kubelet.books else frozenset()
        moved = {name for name, resource in self._resources.served.items() if resource.uses_dra and name in known}
        self._left_to_dra &= moved
        if moved - self._left_to_dra:
            body = await self._statuses.client.request("GET", kinds.NODE.path(self._options.node))
            allocatable = msgspec.json.decode(body)["status"].get("allocatable", {})
            self._left_to_dra = {name for name in moved if allocatable.get(name, "0") == "0"}
            if self._left_to_dra != moved:
                self.queue.add_after("", NODE_RECHECK_SECONDS)

    async def _deliver(self, report: NodeReport) -> None:
        """Writes the report.

        If it is refused, writes the problem, so that the previous report is not taken as current.
        """
        assert report.agent
        refusal = await self._write(within_limit(report))
        if refusal is not None:
            refusal = await self._write(abridged(report))
        if refusal is None:
            self.has_reported = True
            return
        problem = f"the API server refuses the report: {refusal}"[:512]
        agent = report.agent.model_copy(update={"problem": problem, "reason": reasons.REPORT_REFUSED})
        # Drop the old figures only if the object is too full even for the problem.
        if await self._write(_AgentPart(agent=agent)):
            await self._write(NodeReport(agent=agent))
        raise refusal

    async def _write(self, part: Model) -> ApiError | None:
        """Returns the error if the API server refuses the write, and raises any other error."""
        try:
            if current := self._statuses.items.get(self._options.node):
                await write_status(self._statuses, current.metadata, current.status, part)
        except ApiError as error:
            if not is_refusal(error):
                raise
            return error
        return None
