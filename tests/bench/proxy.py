"""The `proxy` suite: a crowd of PodResources clients on the agent's socket, and then on the kubelet's."""

import asyncio
import contextlib
import time
from statistics import median

import grpc

from hostfit.api import names
from hostfit.rpc import podresources_pb2 as wire
from hostfit.rpc.channel import unix_channel
from hostfit.rpc.podresources_pb2_grpc import PodResourcesListerStub
from tests.bench.cluster import lab_kit
from tests.bench.table import AtMost, Row
from tests.e2e.kit import pod
from tests.lab.shell import LabError, step, wait_for

NODE = "node-1"
PODS = 5
CLIENTS = 50
CALLS_PER_SECOND = 20
SECONDS = 5
PATIENCE_SECONDS = 30


def measure(_peers):
    with lab_kit() as kit:
        kit.start(*(pod(f"bench-{number}", {"cpu": 1, "memory": "64Mi"}, node=NODE) for number in range(PODS)))
        paths = names.PODRESOURCES_SOCKET, f"{names.KUBELET_ROOT}/{names.KUBELET_PODRESOURCES}"
        sockets = [kit.lab.node(NODE).seen_from_machine(path) for path in paths]
        wait_for("the proxy's socket", sockets[0].exists)
        with step("Calling the proxy, and then the kubelet"):
            runs = [asyncio.run(_crowd(str(socket))) for socket in sockets]
    total = CLIENTS * CALLS_PER_SECOND * SECONDS
    refused = (100 * (total - len(answered)) / total for answered in runs)
    yield Row(f"`List` calls refused, {CLIENTS} clients at {CALLS_PER_SECOND} a second", "%", AtMost(0), *refused)
    # A client that waits for each reply can keep its rate only within this time.
    period = AtMost(1000 / CALLS_PER_SECOND)
    yield Row("Round trip of an answered `List`", "ms", period, *(1000 * median(answered) for answered in runs))


async def _crowd(socket):
    """The seconds of each answered call. Calls keep their schedule, so that slow replies do not lighten the load."""
    async with contextlib.AsyncExitStack() as cleanup:
        clients = [
            PodResourcesListerStub(await cleanup.enter_async_context(unix_channel(socket))) for _ in range(CLIENTS)
        ]
        started, calls = time.perf_counter(), []
        for number in range(CLIENTS * CALLS_PER_SECOND * SECONDS):
            await asyncio.sleep(started + number / (CLIENTS * CALLS_PER_SECOND) - time.perf_counter())
            calls.append(asyncio.create_task(_list(clients[number % CLIENTS])))
        if (took := time.perf_counter() - started) > 1.1 * SECONDS:
            raise LabError(f"The machine is too busy: it took {took:.1f} s to send the calls of {SECONDS} s.")
        return [seconds for seconds in await asyncio.gather(*calls) if seconds is not None]


async def _list(client):
    """The call's seconds, or None if it was refused."""
    started = time.perf_counter()
    try:
        reply = await client.List(wire.ListPodResourcesRequest(), timeout=PATIENCE_SECONDS)
    except grpc.aio.AioRpcError as error:
        if error.code() is grpc.StatusCode.RESOURCE_EXHAUSTED:
            return None
        raise LabError(f"List failed with {error.code().name}: {error.details()}") from None
    if len(reply.pod_resources) < PODS:
        raise LabError(f"List lacks some of the {PODS} pods: {reply}")
    return time.perf_counter() - started
