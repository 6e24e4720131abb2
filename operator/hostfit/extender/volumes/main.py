"""Starts the provisioner's parts."""

import asyncio

from prometheus_client import CollectorRegistry

from hostfit.core.scheduling.score_cache import ScoreCache
from hostfit.extender.informers import ExtenderInformers
from hostfit.extender.leader import SchedulerLeadership
from hostfit.extender.volumes.claim_events import ClaimEventRecorder
from hostfit.extender.volumes.metrics import VolumeMetrics
from hostfit.extender.volumes.pinned import PinnedPods
from hostfit.extender.volumes.provisioner import Provisioner
from hostfit.extender.volumes.snapshotter import Snapshotter
from hostfit.extender.volumes.storage_capacity import CapacityPublisher


async def provision(
    watches: ExtenderInformers,
    answers: ScoreCache,
    leader: SchedulerLeadership,
    registry: CollectorRegistry | None = None,
    csi_namespace: str | None = None,
) -> None:
    """Call it once the caches are in sync. With `csi_namespace` it also takes snapshots and publishes capacity."""
    provisioner, events = Provisioner(watches, answers, leader.leads), ClaimEventRecorder(watches, leader.leads)
    pinned = PinnedPods(watches, leader.leads)
    if registry:
        registry.register(VolumeMetrics(watches))
    looks = [provisioner.look_at_all, events.look_at_all, pinned.look_at_all]
    work = [part.queue.run() for part in (provisioner, events, pinned)]
    if csi_namespace:
        snapshotter = provisioner.snapshotter = Snapshotter(watches, provisioner.queue.add)
        capacity = CapacityPublisher(watches, csi_namespace, leader.leads)
        looks += [snapshotter.look_at_all, capacity.look_at_all]
        work += [informer.run(optional=True) for informer in (snapshotter.contents, snapshotter.snapshots)]
        work += [capacity.published.run(), capacity.queue.run()]
    for look_at_all in looks:
        leader.on_elected.append(look_at_all)
        look_at_all()
    async with asyncio.TaskGroup() as tasks:
        for part in work:
            tasks.create_task(part)
