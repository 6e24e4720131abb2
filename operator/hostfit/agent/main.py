"""The agent's process."""

import asyncio

from hostfit.agent.memory import without_system_certificates
from hostfit.agent.options import Options
from hostfit.agent.parts import Parts
from hostfit.agent.resources import Resources

HEAD_START_SECONDS = 0.5


async def run(options: Options, stopping: asyncio.Event) -> None:
    parts = Parts(options)
    resources = Resources(parts)
    async with asyncio.TaskGroup() as tasks:
        running = [tasks.create_task(part.run()) for part in (parts.watcher, parts.keeper, resources)]
        # After a reboot each moment without devices fails pods, so the saved ones go before the API client's imports.
        deadline = asyncio.get_running_loop().time() + HEAD_START_SECONDS
        while not resources.all_registered and asyncio.get_running_loop().time() < deadline:
            await asyncio.sleep(0.02)
        with without_system_certificates():
            from hostfit.agent.cluster import follow_cluster

        if await follow_cluster(parts, resources, stopping):
            await resources.withdraw_all()
        for task in running:
            task.cancel()
