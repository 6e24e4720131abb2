"""The agent's process."""

import asyncio

from hostfit.agent.cluster import follow_cluster
from hostfit.agent.options import Options
from hostfit.agent.resources import Resources
from hostfit.host.watch import Watcher


async def run(options: Options, stopping: asyncio.Event) -> None:
    watcher = Watcher()
    resources = Resources(options, watcher)
    async with asyncio.TaskGroup() as tasks:
        running = [tasks.create_task(watcher.run()), tasks.create_task(resources.run())]
        if await follow_cluster(options, resources, watcher, stopping):
            await resources.withdraw_all()
        for task in running:
            task.cancel()
