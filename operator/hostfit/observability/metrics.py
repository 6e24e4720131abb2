"""The `/metrics` route, and what every process exports there.

Most metrics are read from the process's own state at a scrape. So the code that does the work imports nothing of
Prometheus, and a series goes with the thing that it describes.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from aiohttp.web_request import BaseRequest
from aiohttp.web_response import Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from hostfit import __version__
from hostfit.concurrency.tasks import contained
from hostfit.kube.client import Client
from hostfit.kube.informer import Informer
from hostfit.kube.queue import WorkQueue
from hostfit.observability.probes import Handler

Source = Callable[[], Iterable[Metric]]


def _family(
    form: type[GaugeMetricFamily | CounterMetricFamily], name: str, text: str, labels: str, values: Mapping[Any, float]
) -> Metric:
    """`labels` are separated by spaces. A key of `values` is one label's value, or a tuple of all."""
    family = form(f"hostfit_{name}", text, labels=labels.split())
    for key, value in values.items():
        family.add_metric([str(part) for part in (key if isinstance(key, tuple) else (key,))], value)
    return family


gauge = partial(_family, GaugeMetricFamily)
counter = partial(_family, CounterMetricFamily)


class _Sources(Collector):
    def __init__(self, sources: Iterable[Source]) -> None:
        self._sources = sources

    def collect(self) -> Iterator[Metric]:
        yield gauge("build_info", "hostfit's version.", "version", {__version__: 1})
        for source in self._sources:
            with contained("reading a part of the metrics"):
                yield from source()


def process_registry(*sources: Source) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Sources(sources))
    return registry


def cluster_registry(client: Client, informers: Iterable[Informer[Any]], *sources: Source) -> CollectorRegistry:
    """For a process that follows the API server."""
    return process_registry(partial(_api_metrics, client, tuple(informers)), queue_metrics, *sources)


def _api_metrics(client: Client, informers: Iterable[Informer[Any]]) -> Iterator[Metric]:
    silences: dict[str, float] = {}
    for informer in informers:
        silences[informer.kind.kind] = max(silences.get(informer.kind.kind, 0), informer.silent_seconds)
    yield gauge("watch_silent_seconds", "Time since the API server last confirmed a cache.", "kind", silences)
    yield counter("api_requests", "Requests to the API server. Code 0 is no answer.", "method code", client.requests)


def queue_metrics() -> Iterator[Metric]:
    depths, failing = Counter[str](), Counter[str]()
    for queue in WorkQueue.running:
        depths[queue.name] += queue.depth
        failing[queue.name] += queue.failing
    yield gauge("queue_depth", "Keys that wait for a reconcile.", "queue", depths)
    yield gauge("queue_failing", "Keys whose last reconcile failed.", "queue", failing)
    yield counter("queue_reconciles", "Reconciles begun.", "queue", {name: WorkQueue.begun[name] for name in depths})
    yield counter(
        "queue_retries", "Reconciles that failed.", "queue", {name: WorkQueue.failed[name] for name in depths}
    )


def metrics_route(registry: CollectorRegistry) -> Handler:
    async def scrape(_: BaseRequest) -> Response:
        return Response(body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    return scrape
