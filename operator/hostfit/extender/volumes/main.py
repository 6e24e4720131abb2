"""Starts the provisioner's parts."""

import asyncio

from hostfit.core.answers import Answers
from hostfit.extender.leader import Leader
from hostfit.extender.volumes.notices import Notices
from hostfit.extender.volumes.provisioner import Provisioner
from hostfit.extender.watches import Watches


async def provision(watches: Watches, answers: Answers, leader: Leader) -> None:
    """Call it once the caches are in sync."""
    provisioner, notices = Provisioner(watches, answers, leader.leads), Notices(watches, leader.leads)
    for look_at_all in (provisioner.look_at_all, notices.look_at_all):
        leader.on_elected.append(look_at_all)
        look_at_all()
    await asyncio.gather(provisioner.queue.run(), notices.queue.run())
