"""Watches the kubelet's allocations. It works without the API server, but is more exact with it."""

import asyncio
import contextlib
import logging
import posixpath
import time
from collections.abc import Callable, Mapping

import grpc

from hostfit.agent.kubelet.allocations import KubeletAllocations, is_starting, kubelet_allocations, pod_allocations
from hostfit.agent.options import AgentOptions
from hostfit.api import reasons
from hostfit.api.names import KUBELET_PODRESOURCES
from hostfit.api.node_pod import NodePod
from hostfit.concurrency.waiting import wait_and_clear
from hostfit.errors import HostfitError
from hostfit.host.fs.globs import names_in
from hostfit.host.fs.watch import Watcher
from hostfit.host.kubelet.checkpoints import CheckpointError, read_checkpoints
from hostfit.process_memory import release_free_memory
from hostfit.rpc import podresources_pb2 as wire
from hostfit.rpc.channel import unix_channel
from hostfit.rpc.podresources_pb2_grpc import PodResourcesListerStub

log = logging.getLogger(__name__)

RECHECK_SECONDS = 30
RETRY_SECONDS = 1
# The kubelet allows 100 calls a second from all of its clients together.
READ_COOLDOWN_SECONDS = 0.1
CALL_TIMEOUT_SECONDS = 3


class KubeletStarting(HostfitError):
    """The kubelet admits its first batch of pods while ended pods still have CPUs, so no new pod may join it."""


class AllocationWatcher:
    def __init__(self, options: AgentOptions, watcher: Watcher) -> None:
        self._options = options
        self._wake = asyncio.Event()
        self._root = watcher.root(options.host_root, self._wake.set)
        self.pods: Mapping[str, NodePod] | None = None
        """The node's pods in the API, once they are known. Call `wake` when they change."""
        self.knows_pods = False
        """Whether `books` was computed with the API's pods."""
        self.books: KubeletAllocations | None = None
        """The kubelet's current allocations. It is None while they cannot be read, and `problem` then says why."""
        self.problem: str | None = None
        self.tried = asyncio.Event()
        self.read_at = 0.0
        """The monotonic time at which the last read of the allocations began."""
        self.listeners: list[Callable[[], None]] = []

    def wake(self) -> None:
        self._wake.set()

    async def run(self) -> None:
        await asyncio.gather(self._read_forever(), self._notice_stops())

    @property
    def _socket(self) -> str:
        return self._root.local(posixpath.join(self._options.kubelet_root, KUBELET_PODRESOURCES))

    async def _notice_stops(self) -> None:
        """A kubelet that stops changes no file, but its connections end."""
        while True:
            with contextlib.suppress(OSError):
                reader, writer = await asyncio.open_unix_connection(self._socket)
                with contextlib.closing(writer), contextlib.suppress(OSError):
                    await reader.read()
                self.wake()
            await asyncio.sleep(RETRY_SECONDS)

    async def _read_forever(self) -> None:
        while True:
            allocations, problem, began = None, None, time.monotonic()
            try:
                allocations = await self._read()
            except (OSError, grpc.aio.AioRpcError) as error:
                log.debug("reading the kubelet's allocations: %s", error)
                problem = reasons.Problem(
                    f"the kubelet's PodResources socket under {self._options.kubelet_root} does not answer",
                    reasons.PODRESOURCES_UNREACHABLE,
                )
            except CheckpointError as error:
                problem = reasons.Problem(str(error), reasons.CHECKPOINT_UNREADABLE)
            except KubeletStarting as error:
                problem = reasons.Problem(str(error), reasons.KUBELET_STARTING)
            if (allocations, problem, self.pods is not None) != (self.books, self.problem, self.knows_pods):
                self.books, self.problem, self.knows_pods = allocations, problem, self.pods is not None
                for listener in self.listeners:
                    listener()
            self.read_at = began
            self.tried.set()
            # The kubelet's answers list every share, and are the largest things that the agent ever holds.
            release_free_memory()
            # Poll quickly in these cases, because no event says when the kubelet has released a pod that the API has
            # deleted.
            unsettled = allocations is None or (
                self.pods and any(not allocation.pod.uid for allocation in allocations.holdings)
            )
            await asyncio.sleep(READ_COOLDOWN_SECONDS)
            await wait_and_clear(self._wake, RETRY_SECONDS if unsettled else RECHECK_SECONDS)

    async def _read(self) -> KubeletAllocations:
        root, options = self._root, self._options
        root.start_over()
        root.looking_in(root.resolve(options.device_plugin_dir), "*.sock")
        async with unix_channel(self._socket) as link:
            kubelet = PodResourcesListerStub(link)
            allocatable = await kubelet.GetAllocatableResources(
                wire.AllocatableResourcesRequest(), timeout=CALL_TIMEOUT_SECONDS
            )
            listed = await kubelet.List(wire.ListPodResourcesRequest(), timeout=CALL_TIMEOUT_SECONDS)
        if is_starting(self.pods or {}, options.pod_uid, listed.pod_resources):
            raise KubeletStarting("the kubelet is starting")
        # Read the pods before the checkpoints, so that the checkpoints include every pod that is seen as admitted.
        started = set(names_in(root, posixpath.join(options.kubelet_root, "pods")))
        checkpoints = read_checkpoints(root, options.kubelet_root, options.device_plugin_dir)
        return kubelet_allocations(
            pod_allocations(self.pods or {}, started, checkpoints, listed.pod_resources), allocatable, checkpoints
        )
