"""Ties one resource together: its scanners feed its inventory, which its plugin offers to the kubelet."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from hostfit.agent.cdi.resource import ResourceCdi
from hostfit.agent.context import AgentContext
from hostfit.agent.deviceplugin import saved_lists
from hostfit.agent.deviceplugin.allocate import Allocator
from hostfit.agent.deviceplugin.registration import DevicePlugin
from hostfit.agent.deviceplugin.sockets import PluginSocket
from hostfit.agent.deviceplugin.unasked_starts import UnaskedStarts
from hostfit.agent.devices.inventory import DeviceInventory, Withheld
from hostfit.agent.devices.scanner import DeviceScanner
from hostfit.agent.kubelet.allocations import ShareUse, uses_of
from hostfit.agent.ownership.recovery import RecordRecovery
from hostfit.agent.ownership.replugs import ReplugTracker
from hostfit.agent.state.links import Links
from hostfit.api.hostpathdevice import DeviceEntry
from hostfit.api.topologystatus import Assignment
from hostfit.concurrency.waiting import wait_and_clear, wait_until
from hostfit.host.devices.device import Device
from hostfit.host.devices.identify import is_still_there
from hostfit.host.fs.root import HostRoot

log = logging.getLogger(__name__)

WITHDRAW_TIMEOUT_SECONDS = 1.0
DISPLACED_RECHECK_SECONDS = 1.5
HANDOVER_CHECK_SECONDS = 0.5


@dataclass
class DraRegistration:
    """How far the DRA driver has got with a resource."""

    registered: bool = False
    error: str | None = None


class ServedResource:
    def __init__(self, assignment: Assignment, parts: AgentContext, on_change: Callable[[], None]) -> None:
        options = parts.options
        self._context = parts
        self._on_change = on_change
        self._wanted = assignment
        self._scanners: dict[DeviceEntry, DeviceScanner] = {}
        self._links = Links(options.state_dir, assignment.resource_name)
        self.scanned = asyncio.Event()
        self.is_live = False
        """Whether it knows all that it must before it hands out a device."""
        self._check_displaced = asyncio.Event()
        self._api_changed = asyncio.Event()
        root, name, hardware = HostRoot(options.host_root), assignment.resource_name, parts.hardware
        self.inventory = DeviceInventory(assignment, hardware.records_of(name), partial(is_still_there, root))
        self._recovery = RecordRecovery(self.inventory, self._links, options.state_dir)
        self._replugs = ReplugTracker(self.inventory, options)
        self._allocated: list[ShareUse] = []
        self._reviewed: object = None
        self._saved_list: object = None
        self.cdi = ResourceCdi(self.inventory, self._links, parts.cdi)
        claim = partial(hardware.claim, name)
        self.allocator = Allocator(self.inventory, self._links, root, claim, parts.state.failed, self.cdi)
        self.plugin = self._new_plugin()
        self.dra = DraRegistration()
        self._unasked = UnaskedStarts(self.inventory, self.allocator, lambda: not self._is_asked_before_starts)
        hardware.join(self.inventory, self._recovery, self.review)
        self.configure(assignment)
        self.books_changed()

    def _new_plugin(self) -> DevicePlugin:
        directory, watcher = self._context.options.device_plugin_dir, self._context.watcher
        return DevicePlugin(self.inventory, self.allocator, directory, watcher, self._plugin_changed)

    @property
    def uses_dra(self) -> bool:
        return self.inventory.assignment.uses_dra

    @property
    def _is_asked_before_starts(self) -> bool:
        return self.plugin.is_asked_before_starts and not self.inventory.involves_dra

    @property
    def registration(self) -> DevicePlugin | DraRegistration:
        return self.dra if self.uses_dra else self.plugin

    def configure(self, assignment: Assignment) -> None:
        """Takes effect once every new entry has been scanned, so the kubelet never sees a gap in the list."""
        self._wanted = assignment
        for entry in self._scanners.keys() - set(assignment.devices):
            self._scanners.pop(entry).task.cancel()
        for entry in assignment.devices:
            if entry not in self._scanners:
                self._scanners[entry] = DeviceScanner(entry, self._context, self._scan_changed)
        self._scan_changed()

    def books_changed(self) -> None:
        """Updates the holders. While the kubelet is down, its last known allocations are kept."""
        inventory, allocations = self.inventory, self._context.keeper.books
        if allocations:
            self._allocated = uses_of(allocations.holdings, inventory.resource_name)
        inventory.set_uses(self._allocated, self._context.claims.uses.get(inventory.resource_name, ()))
        self.pods_changed()
        self.plugin.announce()
        self._check_displaced.set()
        # What init containers hold is known only once the API server has listed the pods.
        if allocations and self.scanned.is_set() and self._context.keeper.knows_pods:
            self._links.keep_only(inventory.devices.keys() | inventory.held.keys() | inventory.records.keys())
            self._recovery.save()

    def pods_changed(self) -> None:
        if (pods := self._context.keeper.pods) is not None and self._context.keeper.books:
            self._unasked.follow(pods)
            if self._replugs.judge(pods):
                self._on_change()

    def _scan_changed(self) -> None:
        scans = [self._scanners[entry].scan for entry in self._wanted.devices]
        if None in scans:
            return
        if self._wanted.uses_dra != self.uses_dra:
            self._api_changed.set()
            self.dra = DraRegistration()
        self.inventory.update(self._wanted, [scan for scan in scans if scan is not None])
        if self.cdi.is_needed:
            self._context.cdi.need()
        self._context.hardware.offers_changed(self.inventory.resource_name)
        self.scanned.set()
        self._on_change()

    def _why_withheld(self, device: Device) -> Withheld | None:
        return self._context.hardware.why_withheld(self.inventory.resource_name, device) or self.cdi.why_withheld(
            device
        )

    def review(self) -> None:
        """Withholds the devices that have another owner, and updates the links and the kubelet's list."""
        inventory, parts = self.inventory, self._context
        if not inventory.is_scanned:
            return
        inventory.withhold(self._why_withheld, parts.state.problem)
        self.plugin.announce()
        offer = inventory.devices, inventory.aliases, inventory.withheld, inventory.unavailable
        state = offer, inventory.matched, inventory.overlap_warnings, parts.keeper.knows_pods
        if state == self._reviewed:
            return
        self._reviewed = state
        self._replugs.notice()
        self.pods_changed()
        try:
            self._links.aim_all(lambda name: {link: part.path for link, part in self._unasked.next_parts(name).items()})
        except OSError as error:
            # Each container start tries again, and fails with the cause.
            log.error("cannot update the links of %s: %s", inventory.resource_name, error)
            parts.state.failed(error)
        self.cdi.follow(self._unasked.next_parts)
        self._save_list()
        if parts.keeper.knows_pods and inventory.held:
            self._recovery.save()
        self._on_change()

    def state_changed(self) -> None:
        """The state directory or CDI's may have lost files, or become usable or unusable."""
        self._reviewed = None
        self.review()

    def _plugin_changed(self) -> None:
        self._save_list()
        self._on_change()

    def _save_list(self) -> None:
        inventory = self.inventory
        state = inventory.listing, inventory.assignment, inventory.matched, inventory.involves_dra
        if self.plugin.up_to_date and state != self._saved_list:
            self._saved_list = state
            saved_lists.save(self._context.options, inventory)

    async def run(self, head_start: PluginSocket | None = None) -> None:
        """`head_start` is serving the saved list."""
        try:
            await self.scanned.wait()
            # The first list must already withhold what another plugin's pods hold, and what needs CDI in vain.
            await self._context.keeper.tried.wait()
            if self.cdi.is_needed:
                await self._context.cdi.tried.wait()
            self.is_live = True
            self._on_change()
            while True:
                await self._serve_plugin(head_start)
                head_start = None
        finally:
            for scanner in self._scanners.values():
                scanner.task.cancel()
            self._context.hardware.leave(self.inventory)
            if head_start:
                await head_start.stop()

    async def _serve_plugin(self, head_start: PluginSocket | None) -> None:
        """Serves the device plugin for as long as it is needed under the present API, and returns when that changes.

        Under DRA its list is empty. Its earlier holders need it to restart, and a kubelet that has known the resource
        must learn its new options.
        """
        name, kubelet = self.inventory.resource_name, self._context.keeper
        # A needless registration would leave the resource in the Node's status, which keeps 1.34 from using DRA for it.
        while self.uses_dra and not head_start and kubelet.books is None:
            await asyncio.sleep(HANDOVER_CHECK_SECONDS)
        self._api_changed.clear()
        if head_start or not self.uses_dra or self._allocated or (kubelet.books and name in kubelet.books.resources):
            async with asyncio.TaskGroup() as tasks:
                running = [tasks.create_task(self.plugin.serve(head_start)), tasks.create_task(self._reclaim())]
                while not (self._api_changed.is_set() or self._is_plugin_done):
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(HANDOVER_CHECK_SECONDS if self.uses_dra else None):
                            await self._api_changed.wait()
                await self._until_list_is_sent()
                for task in running:
                    task.cancel()
            self.plugin = self._new_plugin()
        await wait_and_clear(self._api_changed, None)

    @property
    def _is_plugin_done(self) -> bool:
        has_holders = self._allocated or self.allocator.just_granted() or not self._context.keeper.knows_pods
        return self.uses_dra and self.plugin.up_to_date and not has_holders

    def _displaced(self) -> bool:
        allocations, inventory = self._context.keeper.books, self.inventory
        if allocations is None or inventory.resource_name in allocations.offered_by_us or not self.plugin.up_to_date:
            return False
        return any(share.health == "Healthy" for share in inventory.listing.devices)

    async def _reclaim(self) -> None:
        """Registers again if another plugin takes our resource name.

        The kubelet then ignores us but keeps our stream open.
        """
        while True:
            await self._check_displaced.wait()
            self._check_displaced.clear()
            if await self._stays_displaced():
                self.plugin.start_over("another plugin has taken its place")

    async def _stays_displaced(self) -> bool:
        # In the caller's loop, this variable would keep an outdated list in memory until the next check.
        listing = self.inventory.listing
        # The kubelet may only be slow, so check twice.
        for _ in range(2):
            if not self._displaced():
                break
            self._context.keeper.wake()
            await asyncio.sleep(DISPLACED_RECHECK_SECONDS)
        return self._displaced() and listing is self.inventory.listing

    async def withdraw(self) -> None:
        """Sends an empty list. If the stream merely ended, the Node would keep the capacity for five minutes."""
        self.configure(self._wanted.model_copy(update={"devices": ()}))
        await self._until_list_is_sent()

    async def _until_list_is_sent(self) -> None:
        await wait_until(lambda: self.plugin.up_to_date or not self.plugin.registered, WITHDRAW_TIMEOUT_SECONDS)
        # Leave the kubelet time to read the list, since ending the stream discards what it has not read.
        await asyncio.sleep(0.1)
