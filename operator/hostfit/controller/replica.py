"""One running copy of the operator: its API clients, its leader election and its ports."""

import asyncio
import logging
import secrets
import socket
from collections.abc import Callable
from functools import partial

from hostfit.api.names import OPERATOR, child_labels
from hostfit.concurrency.tasks import spawn
from hostfit.concurrency.waiting import wait_and_clear
from hostfit.controller.install import Install, OperatorOptions, learn_install
from hostfit.controller.metrics import operator_metrics
from hostfit.controller.operator import Operator
from hostfit.controller.status_service import StatusService
from hostfit.kube.access import Access
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError
from hostfit.kube.leader_election import LeaderElection
from hostfit.multicluster.logs import LOGS_PATH, LogRelay, closed_route
from hostfit.observability.metrics import cluster_registry, metrics_route
from hostfit.observability.probes import dead_watches, probe_app, serving

log = logging.getLogger(__name__)

START_RETRY_SECONDS = 2


class Replica:
    """Runs in the background, from kopf's startup handler to its cleanup handler.

    It ends when `stopping` is set, and sets it when it ends. `on_failure` is called if it fails after it has started.
    Without `install`, it reads the settings for the pods that it creates from its own pod.
    """

    def __init__(
        self,
        access: Access,
        options: OperatorOptions,
        stopping: asyncio.Event | None = None,
        *,
        install: Install | None = None,
        on_failure: Callable[[], None] = lambda: None,
    ) -> None:
        self.access = access
        self._options = options
        self._stopping = stopping or asyncio.Event()
        self._install = install
        self._on_failure = on_failure
        self._task: asyncio.Task[None] | None = None
        self._started: asyncio.Future[Operator] = asyncio.get_running_loop().create_future()

    async def start(self) -> Operator:
        """Returns once the caches are in sync."""
        self._task = spawn(self._run(), "operator", self._failed)
        try:
            return await self._started
        except asyncio.CancelledError:
            # kopf calls no cleanup handler if it is stopped during the startup.
            await self.stop()
            raise

    async def stop(self) -> None:
        """Waits for the replica to end, and raises the error that ended it, if any."""
        self._stopping.set()
        if self._task:
            await self._task

    def _failed(self, error: BaseException) -> None:
        if not self._started.done():
            self._started.set_exception(error)
        elif not self._started.cancelled():
            self._on_failure()

    async def _run(self) -> None:
        options = self._options
        lease = {"name": OPERATOR, "namespace": options.namespace, "labels": child_labels("operator")}
        # With the pod's name as its identity, a restarted container takes its own Lease back at once.
        identity = options.pod_name or f"{socket.gethostname()}_{secrets.token_hex(4)}"
        try:
            async with Client(self.access, OPERATOR) as lease_client:
                election = LeaderElection(lease_client, lease, identity)
                async with Client(self.access, OPERATOR, election.leads) as client:
                    if install := self._install or await self._wait_for_install(client):
                        await self._serve(Operator(client, install), election)
        finally:
            self._stopping.set()

    async def _wait_for_install(self, client: Client) -> Install | None:
        """Retries, because exiting would add the kubelet's backoff of up to five minutes to each outage."""
        probes = probe_app(lambda: None, lambda: "the API server has not answered yet")
        async with serving(probes, self._options.port, self._options.address):
            while True:
                try:
                    return await learn_install(client, self._options)
                except ApiError as error:
                    log.warning("cannot start yet: %s", error)
                if await wait_and_clear(self._stopping, START_RETRY_SECONDS):
                    return None

    async def _serve(self, operator: Operator, election: LeaderElection) -> None:
        client, options = operator.fleet.client, self._options

        def not_live() -> str | None:
            return dead_watches(operator.informers)

        def not_ready() -> str | None:
            return election.problem if operator.synced.is_set() else "the caches are not in sync yet"

        status = StatusService(operator.fleet, distrust=lambda: not_live() if operator.synced.is_set() else not_ready())
        routes = probe_app(not_live, not_ready)
        metrics = cluster_registry(client, operator.informers, partial(operator_metrics, operator, election))
        routes.router.add_get("/metrics", metrics_route(metrics))
        routes.router.add_get("/cluster/status", status.over_http)
        routes.router.add_get(
            LOGS_PATH, LogRelay(client, options.namespace).handle if options.logs_route else closed_route
        )
        async with (
            serving(routes, options.port, options.address),
            status.over_grpc(options.grpc_port, options.address),
            asyncio.TaskGroup() as tasks,
        ):
            running = [tasks.create_task(operator.watch()), tasks.create_task(self._lead(operator, election))]
            await self._stopping.wait()
            for task in running:
                task.cancel()

    async def _lead(self, operator: Operator, election: LeaderElection) -> None:
        """Reconciles whenever this replica is the leader. It joins the election only with complete caches."""
        await operator.synced.wait()
        if not self._started.done():
            self._started.set_result(operator)
        await election.run(operator.reconcile)
