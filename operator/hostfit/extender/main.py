"""The extender's process."""

import asyncio
import gc
import ssl
import time

from hostfit.api.names import SCHEDULER
from hostfit.core.scheduling.score_cache import ScoreCache
from hostfit.extender.agent_probe import AgentProbe
from hostfit.extender.binder import Binder
from hostfit.extender.drains import Drains
from hostfit.extender.informers import ExtenderInformers
from hostfit.extender.leader import SchedulerLeadership
from hostfit.extender.metrics import ExtenderMetrics
from hostfit.extender.options import ExtenderOptions
from hostfit.extender.rejections import Rejections
from hostfit.extender.requeue import Requeuer
from hostfit.extender.routes import ExtenderRoutes
from hostfit.extender.search import Search
from hostfit.extender.verbs import Verbs
from hostfit.extender.volumes.main import provision
from hostfit.kube.access import Access
from hostfit.kube.client import Client
from hostfit.observability.metrics import cluster_registry, metrics_route
from hostfit.observability.probes import dead_watches, probe_app, serving

MIN_COLLECT_SECONDS = 5
# The wait between two collections, as a multiple of the last one's CPU time. A large cache is thus seldom walked.
COLLECT_PAUSE_FACTOR = 5000


async def collect_garbage() -> None:
    """A failed request leaves a cycle, and a small cluster takes minutes to reach the collector's threshold."""
    took = 0.0
    while True:
        await asyncio.sleep(max(MIN_COLLECT_SECONDS, COLLECT_PAUSE_FACTOR * took))
        began = time.thread_time()
        gc.collect()
        took = time.thread_time() - began


async def run(access: Access, options: ExtenderOptions, tls: ssl.SSLContext | None, stopping: asyncio.Event) -> None:
    async with Client(access, SCHEDULER) as client:
        informers = ExtenderInformers(client)
        informers.register.has_csi = options.csi
        leader = SchedulerLeadership(client, options.scheduler_lease) if options.scheduler_lease else None
        if leader:
            client.may_write = leader.leads
            informers.informers.append(leader.informer)
        answers = ScoreCache(informers.accounts)
        metrics = ExtenderMetrics(informers.accounts, cluster_registry(client, informers.informers))
        requeuer, rejections = Requeuer(informers, answers), Rejections(informers, metrics)
        agents, drains, search = AgentProbe(client), Drains(informers), Search(informers, answers, requeuer)
        verbs = Verbs(informers, answers, requeuer, search)
        routes = ExtenderRoutes(informers, verbs, Binder(informers, agents), metrics)
        probes = probe_app(not_live=lambda: dead_watches(informers.informers), not_ready=informers.why_unsynced)
        probes.router.add_get("/metrics", metrics_route(metrics.registry))

        async def once_synced() -> None:
            for informer in informers.informers:
                await informer.synced.wait()
            answers.prepare()
            # A full collection would walk the whole cache, in the middle of some call.
            gc.freeze()
            # Decoding one report makes hundreds of objects, and none of them is in a cycle.
            gc.set_threshold(20_000)
            requeuer.wake_all(options.scheduler_name)
            if leader:
                leader.on_elected.append(lambda: requeuer.wake_all(options.scheduler_name))
                await provision(informers, answers, leader, metrics.registry, access.namespace if options.csi else None)

        host, port = options.address()
        async with serving(probes, options.port), serving(routes.app, port, host, tls), asyncio.TaskGroup() as tasks:
            work = [
                *(i.run() for i in informers.informers),
                requeuer.queue.run(),
                rejections.queue.run(),
                once_synced(),
            ]
            work += [agents.run(), drains.queue.run(), search.queue.run(), collect_garbage()]
            running = [tasks.create_task(part) for part in work]
            await stopping.wait()
            for task in running:
                task.cancel()
