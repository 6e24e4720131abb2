"""Runs the DRA driver for as long as a resource uses DRA, or the kubelet has a claim left to unprepare."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable

import grpc

from hostfit.agent.context import AgentContext
from hostfit.agent.deviceplugin.manager import ResourceManager
from hostfit.agent.deviceplugin.resource import DraRegistration, ServedResource
from hostfit.agent.deviceplugin.sockets import new_socket_path, remove_stale_sockets
from hostfit.agent.devices.inventory import ABSENT
from hostfit.agent.dra.prepare import ClaimPreparer
from hostfit.agent.dra.publisher import SlicePublisher
from hostfit.agent.dra.service import DraService, Problems
from hostfit.api import reasons
from hostfit.api.topologystatus import TopologyStatus
from hostfit.concurrency.tasks import contained
from hostfit.concurrency.waiting import wait_and_clear, wait_until
from hostfit.host.devices.device import device_of
from hostfit.kube.informer import Informer

# No event says that a watch has failed, or that the kubelet has not called.
CHECK_SECONDS = 2
FORGOTTEN_CHECK_SECONDS = 10
# The kubelet looks at new sockets once a second.
REGISTRATION_TIMEOUT_SECONDS = 10
WITHDRAW_TIMEOUT_SECONDS = 5
LAST_ANSWERS_SECONDS = 1


class DraDriver:
    def __init__(
        self,
        parts: AgentContext,
        resources: ResourceManager,
        statuses: Informer[TopologyStatus],
        on_change: Callable[[], None],
    ) -> None:
        self._context = parts
        self._resources = resources
        self._on_change = on_change
        self._preparer = ClaimPreparer(parts, resources, statuses.client)
        self._service = DraService(self._preparer, self._problems, self._registration_changed)
        self._publisher = SlicePublisher(parts.options.node, statuses, self._wanted, self._report)
        self._is_registered = False
        self._refusal: str | None = None
        self._listening_since = time.monotonic()

    async def run(self, resources_changed: asyncio.Event) -> None:
        self._context.state.start_using(self._context.options.plugin_registry)
        async with asyncio.TaskGroup() as tasks:
            running = [tasks.create_task(work) for work in (self._listen(), self._publisher.run(), self._tidy())]
            while self._resources.needs_dra:
                self._publisher.wake()
                self._service.announce()
                self._report()
                await wait_and_clear(resources_changed, CHECK_SECONDS)
            self._report()
            self._publisher.wake()
            # Failing that, the kubelet deletes the slices of a driver that has gone.
            await wait_until(lambda: self._publisher.is_empty or self._resources.needs_dra, WITHDRAW_TIMEOUT_SECONDS)
            for task in running:
                task.cancel()

    def _wanted(self) -> dict[str, ServedResource] | None:
        served = self._resources.served
        return {name: one for name, one in served.items() if one.uses_dra} if self._resources.is_configured else None

    async def _listen(self) -> None:
        """The kubelet finds the socket by itself, also after it restarts. One that is removed is made again."""
        directory, changed = self._context.options.plugin_registry, asyncio.Event()
        with self._context.watcher.root("/", changed.set).lifetime() as watch:
            while True:
                remove_stale_sockets(directory)
                path, server = new_socket_path(directory), grpc.aio.server()
                self._service.add_to(server)
                try:
                    server.add_insecure_port(f"unix:{path}")
                except RuntimeError:
                    self._refusal = f"cannot make a socket in {directory}"
                    await asyncio.sleep(CHECK_SECONDS)
                    continue
                self._is_registered, self._refusal, self._listening_since = False, None, time.monotonic()
                watch.start_over()
                watch.looking_in(directory, os.path.basename(path))
                try:
                    await server.start()
                    while os.path.exists(path):
                        await wait_and_clear(changed, None)
                finally:
                    # The answer to the last unprepare may still be on its way.
                    await server.stop(grace=LAST_ANSWERS_SECONDS)
                    with contextlib.suppress(FileNotFoundError):
                        os.unlink(path)

    async def _tidy(self) -> None:
        while True:
            await asyncio.sleep(FORGOTTEN_CHECK_SECONDS)
            with contained("dropping the claims that the kubelet has forgotten"):
                self._preparer.drop_forgotten()

    def _registration_changed(self, refusal: str | None) -> None:
        self._is_registered = self._publisher.may_publish = refusal is None
        self._refusal = refusal and f"the kubelet refuses the DRA driver: {refusal}"[:512]
        self._publisher.wake()
        self._report()

    def _report(self) -> None:
        for name, resource in self._resources.served.items():
            assignment = resource.inventory.assignment
            is_published = self._publisher.published.get(name) == (assignment.uid, assignment.generation)
            error = self._error(name)
            now = DraRegistration(self._is_registered and is_published and not error, error)
            if resource.uses_dra and now != resource.dra:
                resource.dra = now
                self._on_change()
            if (waiting := self._preparer.waiting_pods(resource)) != resource.inventory.waiting:
                resource.inventory.waiting = waiting
                self._on_change()

    def _error(self, resource: str) -> str | None:
        if error := self._publisher.error_of(resource):
            return reasons.Problem(error, reasons.SLICES_REFUSED)
        if self._refusal:
            return reasons.Problem(self._refusal, reasons.DRIVER_NOT_REGISTERED)
        if not self._is_registered and time.monotonic() - self._listening_since > REGISTRATION_TIMEOUT_SECONDS:
            cause = f"the kubelet has not registered the DRA driver in {self._context.options.plugin_registry}"
            return reasons.Problem(f"{cause}: it needs Kubernetes 1.34", reasons.DRIVER_NOT_REGISTERED)
        return None

    def _problems(self) -> Problems:
        problems: Problems = {}
        for one in (share for claim in self._context.claims.all for share in claim.shares):
            resource = self._resources.served.get(one.resource)
            if resource is None or resource.is_live:
                problems[one.pool, one.device] = (
                    resource.inventory.loss_of(device_of(one.share)) if resource else ABSENT
                )
        return problems
