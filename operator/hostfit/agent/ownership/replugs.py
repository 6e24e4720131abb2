"""Follows the replugs of one resource's held devices. It saves them, so that a restart of the agent forgets none."""

import contextlib
import logging
import os
import time
from collections.abc import Mapping
from functools import partial

from hostfit.agent.devices.inventory import DeviceInventory
from hostfit.agent.devices.replugs import History, after_scan, history_of, running_with
from hostfit.agent.options import AgentOptions
from hostfit.agent.state.allocation_files import REPLUGS_DIR
from hostfit.agent.state.json_files import JsonFiles
from hostfit.api.node_pod import NodePod
from hostfit.host.devices.device import digest
from hostfit.host.devices.grants import in_dev
from hostfit.host.devices.identify import is_still_there
from hostfit.host.fs.root import HostRoot

log = logging.getLogger(__name__)

# A file's times come from a clock that lags by a tick of the kernel, or two on a busy node.
TICK_SECONDS = 0.02


class ReplugTracker:
    def __init__(self, inventory: DeviceInventory, options: AgentOptions) -> None:
        self._inventory = inventory
        self._root = HostRoot(options.host_root)
        self._files = JsonFiles(History, os.path.join(options.run_dir, REPLUGS_DIR, digest(inventory.resource_name)))

    def notice(self) -> None:
        """Call it after each scan, before a grant can bring the allocation records up to date."""
        inventory, still_there = self._inventory, partial(is_still_there, self._root)
        in_use = {name: record for name, record in inventory.records.items() if record.in_use}
        for name in self._files.items.keys() - in_use.keys():
            with contextlib.suppress(OSError):
                self._files.remove(name)
        for name, record in in_use.items():
            before = self._files.items.get(name) or history_of(record)
            if (
                now := after_scan(before, inventory.parts_for(name), still_there, self._made_at, time.time())
            ) != before:
                self._save(name, now)

    def judge(self, pods: Mapping[str, NodePod]) -> bool:
        """Updates the inventory's replugged holders, and returns whether they have changed."""
        found = {}
        for name, history in list(self._files.items.items()):
            uses = self._inventory.uses.get(name, ())
            running = [(use.pod, container) for use in uses for container in running_with(use, pods)]
            history = history.settled([container for _, container in running], time.time())
            if holders := [pod for pod, container in running if history.has_cut_off(container)]:
                found[name] = holders
            # Just after a start, the holders are unknown or have no UID, and so seem to have no container.
            if uses and all(use.pod.uid for use in uses):
                self._save(name, history)
        before, self._inventory.replugged = self._inventory.replugged, found
        return before != found

    def _save(self, name: str, history: History) -> None:
        try:
            self._files.put(name, history)
        except OSError as error:
            log.error("cannot save the replugs of %s: %s", name, error)
            self._files.items[name] = history

    def _made_at(self, path: str) -> float:
        """No earlier than the node was made. Only /dev is asked, because other filesystems can hang."""
        with contextlib.suppress(OSError):
            if in_dev(path):
                return min(os.lstat(self._root.inside(path)).st_ctime + TICK_SECONDS, time.time())
        return time.time()
