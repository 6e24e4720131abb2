"""Follows the replugs of one resource's held devices. It saves them, so that a restart of the agent forgets none."""

import contextlib
import logging
import os
import time
from collections.abc import Mapping
from functools import partial

from msgspec.structs import replace

from hostfit.agent.devices.inventory import DeviceInventory
from hostfit.agent.devices.replugs import Replug, next_replug, running_with
from hostfit.agent.options import AgentOptions
from hostfit.agent.state.allocation_files import REPLUGS_DIR
from hostfit.agent.state.json_files import JsonFiles
from hostfit.api.node_pod import NodePod
from hostfit.host.devices.device import digest
from hostfit.host.devices.grants import in_dev
from hostfit.host.devices.identify import is_still_there
from hostfit.host.fs.root import HostRoot

log = logging.getLogger(__name__)


class ReplugTracker:
    def __init__(self, inventory: DeviceInventory, options: AgentOptions) -> None:
        self._inventory = inventory
        self._root = HostRoot(options.host_root)
        self._files = JsonFiles(Replug, os.path.join(options.run_dir, REPLUGS_DIR, digest(inventory.resource_name)))

    def notice(self) -> None:
        """Call it after each scan, before a grant can bring the allocation records up to date."""
        inventory, still_there = self._inventory, partial(is_still_there, self._root)
        in_use = {name: record for name, record in inventory.records.items() if record.in_use}
        for name in self._files.items.keys() - in_use.keys():
            with contextlib.suppress(OSError):
                self._files.remove(name)
        for name, record in in_use.items():
            last, parts = self._files.items.get(name), inventory.parts_for(name)
            if replug := next_replug(last, record, parts, still_there, self._made_at):
                self._save(name, replug)

    def judge(self, pods: Mapping[str, NodePod]) -> bool:
        """Updates the inventory's replugged holders, and returns whether they have changed."""
        found = {}
        for name, replug in list(self._files.items.items()):
            if replug.at > time.time():
                # The clock was set back, and containers that start from now on must not look older than the device.
                self._save(name, replug := replace(replug, at=time.time()))
            if replug.running is None:
                self._save(name, replug := replug.having_seen(pods.values()))
            uses = self._inventory.uses.get(name, ())
            if holders := [use.pod for use in uses if any(map(replug.has_cut_off, running_with(use, pods)))]:
                found[name] = holders
        before, self._inventory.replugged = self._inventory.replugged, found
        return before != found

    def _save(self, name: str, replug: Replug) -> None:
        try:
            self._files.put(name, replug)
        except OSError as error:
            log.error("cannot save the replug of %s: %s", name, error)
            self._files.items[name] = replug

    def _made_at(self, path: str) -> float:
        """No earlier than the node was made. Only /dev is asked, because other filesystems can hang."""
        with contextlib.suppress(OSError):
            if in_dev(path):
                return os.lstat(self._root.inside(path)).st_ctime
        return time.time()
