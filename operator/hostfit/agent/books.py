"""Follows what the kubelet has assigned. It needs no API server, and is more exact with one."""

import asyncio
import logging
import posixpath
from collections.abc import Callable, Mapping

import grpc

from hostfit.agent.balance import Books, balance
from hostfit.agent.ledger import holdings
from hostfit.agent.memory import release_free_memory
from hostfit.agent.options import Options
from hostfit.api.builtin import Pod
from hostfit.host.checkpoints import CheckpointError, read_checkpoints
from hostfit.host.patterns import names_in
from hostfit.host.watch import Watcher
from hostfit.kube.waiting import wait_and_clear
from hostfit.rpc import podresources_pb2 as wire
from hostfit.rpc.channel import unix_channel
from hostfit.rpc.podresources_pb2_grpc import PodResourcesListerStub

log = logging.getLogger(__name__)

RECHECK_SECONDS = 30
RETRY_SECONDS = 1
# The kubelet takes 100 calls a second from all clients together.
REST_SECONDS = 0.1
CALL_SECONDS = 3


class BookKeeper:
    def __init__(self, options: Options, watcher: Watcher) -> None:
        self._options = options
        self._wake = asyncio.Event()
        self._root = watcher.root(options.host_root, self._wake.set)
        self.pods: Mapping[str, Pod] | None = None
        """The node's pods in the API, once they are known. Call `wake` when they change."""
        self.knows_pods = False
        """Whether the books were made with them."""
        self.books: Books | None = None
        self.problem: str | None = None
        self.tried = asyncio.Event()
        self.listeners: list[Callable[[], None]] = []

    def wake(self) -> None:
        self._wake.set()

    async def run(self) -> None:
        while True:
            books, problem = None, None
            try:
                books = await self._read()
            except (OSError, grpc.aio.AioRpcError) as error:
                log.debug("reading the kubelet's books: %s", error)
                problem = f"the kubelet's PodResources socket under {self._options.kubelet_root} does not answer"
            except CheckpointError as error:
                problem = str(error)
            if (books, problem, self.pods is not None) != (self.books, self.problem, self.knows_pods):
                self.books, self.problem, self.knows_pods = books, problem, self.pods is not None
                for listener in self.listeners:
                    listener()
            self.tried.set()
            # The kubelet's answers list every share, and are the largest things that the agent ever holds.
            release_free_memory()
            # No event tells when the kubelet has let go of a pod that the API no longer has.
            unsettled = books is None or (self.pods and any(not holding.pod.uid for holding in books.holdings))
            await asyncio.sleep(REST_SECONDS)
            await wait_and_clear(self._wake, RETRY_SECONDS if unsettled else RECHECK_SECONDS)

    async def _read(self) -> Books:
        root, options = self._root, self._options
        root.start_over()
        root.looking_in(root.resolve(options.device_plugin_dir), "*.sock")
        async with unix_channel(root.local(posixpath.join(options.kubelet_root, "pod-resources/kubelet.sock"))) as link:
            kubelet = PodResourcesListerStub(link)
            allocatable = await kubelet.GetAllocatableResources(
                wire.AllocatableResourcesRequest(), timeout=CALL_SECONDS
            )
            listed = await kubelet.List(wire.ListPodResourcesRequest(), timeout=CALL_SECONDS)
        # Pods before checkpoints: whatever a pod that is seen as admitted holds is then in them.
        started = set(names_in(root, posixpath.join(options.kubelet_root, "pods")))
        checkpoints = read_checkpoints(root, options.kubelet_root, options.device_plugin_dir)
        return balance(holdings(self.pods or {}, started, checkpoints, listed.pod_resources), allocatable, checkpoints)
