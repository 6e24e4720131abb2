"""Manages all the resources that the node serves. Every change to them, and the agent's exit, drains pods first."""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping, Sequence

from hostfit.agent.cdi.specs import CdiDevice
from hostfit.agent.context import AgentContext
from hostfit.agent.deviceplugin.drain import DrainGate
from hostfit.agent.deviceplugin.resource import ServedResource
from hostfit.agent.deviceplugin.saved_lists import erase_lists
from hostfit.agent.deviceplugin.sockets import PluginSocket, remove_stale_sockets
from hostfit.agent.devices.allocation_records import PENDING_SECONDS
from hostfit.agent.kubelet.allocations import KubeletAllocations
from hostfit.agent.state import saved_config
from hostfit.agent.state.links import remove_links_except
from hostfit.api.topologystatus import Assignment, TopologyStatus
from hostfit.concurrency.waiting import wait_until

LIST_SENT_TIMEOUT_SECONDS = 10
KUBELET_SYNC_TIMEOUT_SECONDS = 5


class ResourceManager:
    def __init__(self, parts: AgentContext, head_starts: Mapping[str, PluginSocket] | None = None) -> None:
        """`head_starts` serve the saved lists, by resource name."""
        self._context = parts
        self._head_starts = dict(head_starts or {})
        self._prune_timer: asyncio.TimerHandle | None = None
        self._saved = saved_config.load(parts.options.state_dir, parts.options.node)
        self._wanted: Sequence[Assignment] | None = None
        self._wanted_changed = asyncio.Event()
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._applied: dict[str, Assignment] = {}
        self._stopping = False
        self.gate = DrainGate(lambda: self.on_change())
        self.served: dict[str, ServedResource] = {}
        self.on_change: Callable[[], None] = lambda: None
        parts.keeper.listeners.append(self._allocations_changed)
        parts.claims.listeners.append(self._allocations_changed)
        parts.state.listeners.append(self._state_changed)
        parts.cdi.listeners.append(self._review_all)
        if self._saved is not None:
            self.assign(self._saved)

    def follow(self, item: TopologyStatus | None) -> None:
        self.gate.observe(item)
        # The operator recreates a deleted TopologyStatus at once, so its absence takes no device away.
        if item:
            # A resource whose new spec this release cannot read keeps its old spec.
            unread = {gap.name for gap in item.unreadable if gap.part == "spec.resources"}
            kept = (old for old in self._wanted or () if not unread.isdisjoint((old.resource_name, None)))
            self.assign((*kept, *item.spec.resources))

    def assign(self, assignments: Sequence[Assignment]) -> None:
        if assignments != self._wanted:
            self._wanted = assignments
            self._wanted_changed.set()

    @property
    def all_registered(self) -> bool:
        """DRA's resources do not count, since their driver starts later."""
        registered = [one for one in self.served.values() if one.uses_dra or one.plugin.registered]
        return len(registered) == len(self._wanted or ())

    @property
    def needs_dra(self) -> bool:
        return any(one.uses_dra for one in self._applied.values()) or bool(self._context.claims.all)

    @property
    def is_configured(self) -> bool:
        """Whether the agent knows which resources it is to serve, and has started them."""
        return self._wanted is not None and self.served.keys() >= {one.resource_name for one in self._wanted}

    def pods_changed(self) -> None:
        self._context.claims.pods_changed()
        for resource in self.served.values():
            resource.pods_changed()

    def registration_failure(self, *, starting: bool) -> str | None:
        """Returns why no resource is registered. One resource that fails alone does not make the agent unready.

        A rollout must wait for the first registration of a `starting` agent. After that, only a lasting failure counts.
        """
        # A cluster without DRA must not cost the node its agent.
        plugins = [resource.plugin for resource in self.served.values() if not resource.uses_dra]
        wants_plugin = any(not one.uses_dra for one in self._wanted or ())
        if starting and wants_plugin and not any(plugin.registered for plugin in plugins):
            return "nothing is registered with the kubelet yet"
        return plugins[0].error if plugins and all(plugin.error for plugin in plugins) else None

    def _state_changed(self) -> None:
        options = self._context.options
        if self._saved is not None and not self._context.state.problem:
            saved_config.save(options.state_dir, options.node, self._saved)
        self._review_all()

    def _review_all(self) -> None:
        for resource in self.served.values():
            resource.state_changed()

    def _allocations_changed(self) -> None:
        for resource in self.served.values():
            resource.books_changed()
        self._prune_cdi_devices()
        self.on_change()

    def _prune_cdi_devices(self) -> None:
        context, allocations = self._context, self._context.keeper.books
        if not (context.cdi.devices.items and allocations and context.keeper.knows_pods):
            return

        def is_held(device: CdiDevice) -> bool:
            if device.claim:
                return context.claims.get(device.claim) is not None
            return any(device.shares[0] in pod.devices.get(device.resource, ()) for pod in allocations.holdings)

        if self._prune_timer:
            self._prune_timer.cancel()
        if context.cdi.prune(is_held):
            self._prune_timer = asyncio.get_running_loop().call_later(PENDING_SECONDS, self._prune_cdi_devices)

    async def run(self) -> None:
        remove_stale_sockets(self._context.options.device_plugin_dir, [one.path for one in self._head_starts.values()])
        if self._saved is None:
            await self._stop_head_starts()
        async with asyncio.TaskGroup() as tasks:
            while True:
                await self._wanted_changed.wait()
                # The desired state may change again during the drain.
                while not self._stopping and (open_ones := self._changing() - self.gate.closed):
                    await self.gate.close(open_ones, with_claims=self._any_uses_dra(open_ones), is_edit=True)
                self._wanted_changed.clear()
                if self._stopping:
                    continue
                await self._apply(tuple(self._wanted or ()), tasks)
                await self._until_kubelet_agrees(self.gate.closed)
                if not self._stopping:
                    self.gate.open()

    async def _stop_head_starts(self) -> None:
        """The kubelet would wait for ever on a socket that no resource takes over."""
        while self._head_starts:
            await self._head_starts.popitem()[1].stop()

    async def drain(self) -> None:
        """Closes every resource permanently. After this, the process may exit."""
        self._stopping = True
        await self.gate.close({*self.served, *self._applied}, with_claims=self._any_uses_dra(self._applied))

    def _any_uses_dra(self, names: Collection[str]) -> bool:
        return any(name in names and assignment.uses_dra for name, assignment in self._applied.items())

    def _changing(self) -> set[str]:
        """Returns the resources to drain.

        A new entry counts too: it can replace a device, or draw a pod to another zone.
        """
        wanted = {one.resource_name: (one.devices, one.uses_dra) for one in self._wanted or ()}
        changing = {name for name, one in self._applied.items() if wanted.get(name) != (one.devices, one.uses_dra)}
        # Hardware that a pod holds through one of these may now be withheld from another resource that offers it.
        sharing = {name for name, resource in self.served.items() if resource.inventory.overlap_warnings}
        return changing if changing.isdisjoint(sharing) else changing | sharing

    async def _apply(self, assignments: tuple[Assignment, ...], tasks: asyncio.TaskGroup) -> None:
        options = self._context.options
        # The key is the resource name, so that one HostPathDevice can take over another's registration.
        wanted = self._applied = {assignment.resource_name: assignment for assignment in assignments}
        # Save first, so that whatever the kubelet hands out is served again after a restart.
        if assignments != self._saved:
            self._saved = assignments
            await asyncio.to_thread(saved_config.save, options.state_dir, options.node, assignments)
        self._context.hardware.want(wanted)
        for name, assignment in wanted.items():
            if name in self.served:
                self.served[name].configure(assignment)
            else:
                resource = self.served[name] = ServedResource(assignment, self._context, lambda: self.on_change())
                self._tasks[name] = tasks.create_task(resource.run(self._head_starts.pop(name, None)))
        await self._stop_head_starts()
        await asyncio.gather(*map(self._remove, self.served.keys() - wanted.keys()))
        remove_links_except(options.state_dir, wanted)
        erase_lists(options.run_dir, keep=wanted)
        self._context.cdi.keep_only(wanted)
        self.on_change()

    async def _until_kubelet_agrees(self, names: Collection[str]) -> None:
        """Waits until the kubelet has the new device lists.

        The report uses its figures, and would offer removed devices.
        """
        if not names:
            return
        kubelet, staying = self._context.keeper, {name: self.served[name] for name in names if name in self.served}

        def is_sent(name: str) -> bool:
            inventory, plugin = staying[name].inventory, staying[name].plugin
            return inventory.assignment == self._applied[name] and (plugin.up_to_date or not plugin.registered)

        def kubelet_agrees(name: str, allocations: KubeletAllocations) -> bool:
            listing = staying[name].inventory.listing.devices if name in staying else ()
            sent = sum(share.health == "Healthy" for share in listing)
            if name not in allocations.offered_by_us:
                return sent == 0
            return sent == sum(
                number for (resource, _), number in allocations.healthy_devices.items() if resource == name
            )

        await wait_until(lambda: all(map(is_sent, staying)), LIST_SENT_TIMEOUT_SECONDS)
        deadline = time.monotonic() + KUBELET_SYNC_TIMEOUT_SECONDS
        while (now := time.monotonic()) < deadline:
            kubelet.wake()
            await wait_until(lambda: kubelet.read_at >= now, deadline - now)
            if kubelet.books is None or all(kubelet_agrees(name, kubelet.books) for name in names):
                return

    async def withdraw_all(self) -> None:
        await asyncio.gather(*map(self._remove, list(self.served)))
        self._saved = None
        saved_config.erase(self._context.options.state_dir)

    async def _remove(self, name: str) -> None:
        resource, task = self.served.pop(name), self._tasks.pop(name)
        await resource.withdraw()
        task.cancel()
        await asyncio.wait([task])
