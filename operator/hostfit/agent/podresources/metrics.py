"""The PodResources proxy's Prometheus metrics, and its port when it runs alone."""

import asyncio
from collections.abc import Iterator
from functools import partial

from prometheus_client import Metric

from hostfit.agent.podresources.proxy import PodResourcesProxy
from hostfit.observability.metrics import counter, gauge, metrics_route, process_registry
from hostfit.observability.probes import probe_routes, serving_routes


def proxy_metrics(proxy: PodResourcesProxy) -> Iterator[Metric]:
    yield gauge("podresources_serving", "Whether the proxy listens on its socket.", "", {(): proxy.is_serving})
    yield counter("podresources_calls", "Calls answered, by gRPC status.", "method code", proxy.answered)
    yield counter("podresources_kubelet_calls", "Calls passed on to the kubelet.", "method", proxy.passed_on)


async def run_with_port(proxy: PodResourcesProxy, port: int, stopping: asyncio.Event) -> None:
    probes = probe_routes(lambda: None, lambda: None if proxy.is_serving else "the socket is not served yet")
    probes["/metrics"] = metrics_route(process_registry(partial(proxy_metrics, proxy)))
    async with serving_routes(probes, port):
        await proxy.run_until(stopping)
