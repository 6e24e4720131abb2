"""The DRA driver's gRPC services, which share one socket."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

import grpc

from hostfit.agent.cdi.resource import qualified
from hostfit.agent.deviceplugin.errors import UnavailableError
from hostfit.agent.dra.prepare import ClaimPreparer, RefusedClaimError
from hostfit.api.names import DRA_DRIVER
from hostfit.concurrency.waiting import wait_and_clear
from hostfit.kube.errors import ApiError
from hostfit.rpc import dra_pb2, drahealth_pb2, pluginregistration_pb2
from hostfit.rpc.dra_pb2_grpc import DRAPluginServicer, add_DRAPluginServicer_to_server
from hostfit.rpc.drahealth_pb2_grpc import DRAResourceHealthServicer, add_DRAResourceHealthServicer_to_server
from hostfit.rpc.pluginregistration_pb2_grpc import RegistrationServicer, add_RegistrationServicer_to_server

log = logging.getLogger(__name__)

Context = grpc.aio.ServicerContext[Any, Any]
Problems = dict[tuple[str, str], str | None]
"""What is wrong with each claimed device, by its pool and name."""

# The kubelet forgets a device's health after 30 s.
HEALTH_SECONDS = 20


class DraService(RegistrationServicer, DRAPluginServicer, DRAResourceHealthServicer):
    def __init__(
        self, preparer: ClaimPreparer, problems: Callable[[], Problems], on_registration: Callable[[str | None], None]
    ) -> None:
        """`on_registration` gets the kubelet's refusal, or None."""
        self._preparer = preparer
        self._problems = problems
        self._on_registration = on_registration
        self._streams: set[asyncio.Event] = set()

    def add_to(self, server: grpc.aio.Server) -> None:
        add_RegistrationServicer_to_server(self, server)
        add_DRAPluginServicer_to_server(self, server)
        add_DRAResourceHealthServicer_to_server(self, server)

    def announce(self) -> None:
        """Tells the open streams that some device's health may have changed."""
        for changed in self._streams:
            changed.set()

    async def GetInfo(
        self, request: pluginregistration_pb2.InfoRequest, context: Context
    ) -> pluginregistration_pb2.PluginInfo:
        versions = ["v1.DRAPlugin", "v1alpha1.DRAResourceHealth"]
        return pluginregistration_pb2.PluginInfo(type="DRAPlugin", name=DRA_DRIVER, supported_versions=versions)

    async def NotifyRegistrationStatus(
        self, request: pluginregistration_pb2.RegistrationStatus, context: Context
    ) -> pluginregistration_pb2.RegistrationStatusResponse:
        self._on_registration(None if request.plugin_registered else request.error or "it gives no reason")
        return pluginregistration_pb2.RegistrationStatusResponse()

    async def NodePrepareResources(
        self, request: dra_pb2.NodePrepareResourcesRequest, context: Context
    ) -> dra_pb2.NodePrepareResourcesResponse:
        answers = await asyncio.gather(*map(self._prepare, request.claims))
        uids = (claim.uid for claim in request.claims)
        return dra_pb2.NodePrepareResourcesResponse(claims=dict(zip(uids, answers, strict=True)))

    async def _prepare(self, wanted: dra_pb2.Claim) -> dra_pb2.NodePrepareResourceResponse:
        try:
            claim = await self._preparer.prepare(wanted.uid, wanted.namespace, wanted.name)
        except Exception as error:  # Every claim needs an answer of its own.
            is_expected = isinstance(error, UnavailableError | RefusedClaimError | ApiError | OSError)
            log.warning("cannot prepare %s/%s: %s", wanted.namespace, wanted.name, error, exc_info=not is_expected)
            return dra_pb2.NodePrepareResourceResponse(error=str(error) or type(error).__name__)
        answer, named = dra_pb2.NodePrepareResourceResponse(), set()
        for one in claim.shares:
            ids = [] if one.cdi_device in named else [qualified(one.cdi_device)]
            named.add(one.cdi_device)
            answer.devices.add(
                request_names=[one.request], pool_name=one.pool, device_name=one.device, cdi_device_ids=ids
            )
        return answer

    async def NodeUnprepareResources(
        self, request: dra_pb2.NodeUnprepareResourcesRequest, context: Context
    ) -> dra_pb2.NodeUnprepareResourcesResponse:
        response = dra_pb2.NodeUnprepareResourcesResponse()
        for claim in request.claims:
            answer = response.claims[claim.uid]
            try:
                self._preparer.unprepare(claim.uid)
            except OSError as error:
                answer.error = f"cannot remove the agent's record of the claim: {error}"
        return response

    async def NodeWatchResources(
        self, request: drahealth_pb2.NodeWatchResourcesRequest, context: Context
    ) -> AsyncIterator[drahealth_pb2.NodeWatchResourcesResponse]:
        changed = asyncio.Event()
        self._streams.add(changed)
        context.add_done_callback(lambda _: self._streams.discard(changed))  # type: ignore[arg-type]
        sent, due = None, 0.0
        while True:
            if (problems := self._problems()) != sent or time.monotonic() >= due:
                sent, due = problems, time.monotonic() + HEALTH_SECONDS
                yield _health(problems)
            await wait_and_clear(changed, max(due - time.monotonic(), 0))


def _health(problems: Problems) -> drahealth_pb2.NodeWatchResourcesResponse:
    response = drahealth_pb2.NodeWatchResourcesResponse()
    for (pool, device), problem in problems.items():
        response.devices.add(
            device={"pool_name": pool, "device_name": device},
            health=drahealth_pb2.UNHEALTHY if problem else drahealth_pb2.HEALTHY,
            last_updated_time=int(time.time()),
            message=problem and f"the device {problem}",
        )
    return response
