"""Starts the provisioner's parts."""

import asyncio

from hostfit.core.answers import Answers
from hostfit.extender.volumes.leader import Leader
from hostfit.extender.volumes.notices import Notices
from hostfit.extender.volumes.provisioner import Provisioner
from hostfit.extender.watches import Watches


async def provision(watches: Watches, answers: Answers, lease: str) -> None:
    """Call it once the caches are in sync."""
    leader = Leader(watches.client, lease)
    provisioner, notices = Provisioner(watches, answers, leader.leads), Notices(watches, leader.leads)
    leader.on_elected += [provisioner.look_at_all, notices.look_at_all]
    await asyncio.gather(leader.informer.run(), provisioner.queue.run(), notices.queue.run())
