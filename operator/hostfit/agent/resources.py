"""All the resources that the node serves."""

import asyncio
from collections.abc import Callable, Sequence

from hostfit.agent.options import Options
from hostfit.agent.plugin import remove_stale_sockets
from hostfit.agent.resource import ServedResource
from hostfit.api.topologystatus import Assignment
from hostfit.host.watch import Watcher


class Resources:
    def __init__(self, options: Options, watcher: Watcher) -> None:
        self._options = options
        self._watcher = watcher
        self._wanted: Sequence[Assignment] = ()
        self._wanted_changed = asyncio.Event()
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self.served: dict[str, ServedResource] = {}
        self.on_change: Callable[[], None] = lambda: None

    def assign(self, assignments: Sequence[Assignment]) -> None:
        if assignments != self._wanted:
            self._wanted = assignments
            self._wanted_changed.set()

    def registration_failure(self) -> str | None:
        """Why nothing can be registered. One resource that fails alone does not make the agent unready."""
        errors = [resource.plugin.error for resource in self.served.values()]
        return errors[0] if errors and all(errors) else None

    async def run(self) -> None:
        remove_stale_sockets(self._options.device_plugin_dir)
        async with asyncio.TaskGroup() as tasks:
            while True:
                await self._wanted_changed.wait()
                self._wanted_changed.clear()
                # By resource name, so that one HostPathDevice takes over from another on the same registration.
                wanted = {assignment.resource_name: assignment for assignment in self._wanted}
                for name, assignment in wanted.items():
                    if name in self.served:
                        self.served[name].configure(assignment)
                    else:
                        resource = ServedResource(assignment, self._options, self._watcher, lambda: self.on_change())
                        self.served[name] = resource
                        self._tasks[name] = tasks.create_task(resource.run())
                await asyncio.gather(*map(self._remove, self.served.keys() - wanted.keys()))
                self.on_change()

    async def withdraw_all(self) -> None:
        await asyncio.gather(*map(self._remove, list(self.served)))

    async def _remove(self, name: str) -> None:
        resource, task = self.served.pop(name), self._tasks.pop(name)
        await resource.withdraw()
        task.cancel()
        await asyncio.wait([task])
