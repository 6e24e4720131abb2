"""One served resource: its scanners feed its inventory, which its plugin offers to the kubelet."""

import asyncio
from collections.abc import Callable

from hostfit.agent.inventory import Inventory
from hostfit.agent.options import Options
from hostfit.agent.plugin import DevicePlugin
from hostfit.agent.scanner import Scanner
from hostfit.api.hostpathdevice import DeviceEntry
from hostfit.api.topologystatus import Assignment
from hostfit.host.watch import Watcher

WITHDRAW_SECONDS = 1.0


class ServedResource:
    def __init__(
        self, assignment: Assignment, options: Options, watcher: Watcher, on_change: Callable[[], None]
    ) -> None:
        self._options = options
        self._watcher = watcher
        self._on_change = on_change
        self._wanted = assignment
        self._scanners: dict[DeviceEntry, Scanner] = {}
        self._scanned = asyncio.Event()
        self.inventory = Inventory(assignment)
        self.plugin = DevicePlugin(self.inventory, options.device_plugin_dir, watcher, on_change)
        self.configure(assignment)

    def configure(self, assignment: Assignment) -> None:
        """Takes effect once each new entry is scanned, so the kubelet never sees a gap."""
        self._wanted = assignment
        for entry in self._scanners.keys() - set(assignment.devices):
            self._scanners.pop(entry).task.cancel()
        for entry in assignment.devices:
            if entry not in self._scanners:
                self._scanners[entry] = Scanner(entry, self._options.host_root, self._watcher, self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        scans = [self._scanners[entry].scan for entry in self._wanted.devices]
        if None in scans:
            return
        listing = self.inventory.listing
        self.inventory.update(self._wanted, [scan for scan in scans if scan is not None])
        if self.inventory.listing is not listing:
            self.plugin.announce()
        self._scanned.set()
        self._on_change()

    async def run(self) -> None:
        try:
            await self._scanned.wait()
            await self.plugin.serve()
        finally:
            for scanner in self._scanners.values():
                scanner.task.cancel()

    async def withdraw(self) -> None:
        """Sends an empty list. If the stream merely ended, the Node would keep the capacity for five minutes."""
        self.configure(self._wanted.model_copy(update={"devices": ()}))
        deadline = asyncio.get_running_loop().time() + WITHDRAW_SECONDS
        while self.plugin.registered and not self.plugin.up_to_date and asyncio.get_running_loop().time() < deadline:
            await asyncio.sleep(0.01)
        # Leave the kubelet time to read the list, since ending the stream discards what it has not read.
        await asyncio.sleep(0.1)
