"""Measures what disks and volumes really hold, at a bounded cost, and keeps small changes out of the report."""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import partial

from hostfit.api.disks import Storage
from hostfit.concurrency.poller import in_thread
from hostfit.concurrency.tasks import spawn
from hostfit.disks.inventory import DiskInventory
from hostfit.disks.observation import Observation, Usage, describe

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 10.0
# After a measurement, a disk rests for this many times as long as that took.
REST_FACTOR = 50
LEAST_CHANGE_BYTES = 2**20
LEAST_CHANGE_SHARE = 0.02


def to_report(reported: int | None, measured: int | None, size: int) -> int | None:
    """Keeps the reported figure, unless the new one is far from it or on the other side of `size`."""
    if reported is None or measured is None:
        return reported if measured is None else measured
    is_far = abs(measured - reported) >= max(LEAST_CHANGE_BYTES, size * LEAST_CHANGE_SHARE)
    return measured if is_far or (measured > size) != (reported > size) else reported


class UsageMeter:
    def __init__(self, inventory: DiskInventory, on_change: Callable[[], None]) -> None:
        self._inventory, self._on_change = inventory, on_change
        self._figures: dict[str, Usage] = {}
        """By disk ID, as they are to be reported."""
        self._due: dict[str, float] = {}

    def resume(self, storage: Storage) -> None:
        """Starts from an earlier process's figures. A volume that is not mounted cannot be measured again."""
        for disk in storage.disks:
            volumes = {one.name: one.used for one in storage.volumes if one.disk == disk.id and one.used is not None}
            self._figures.setdefault(disk.id or "", Usage(disk.used, volumes))

    def of(self, disk: str | None) -> Usage:
        return self._figures.get(disk or "") or Usage(None, {})

    async def run(self) -> None:
        while True:
            await asyncio.sleep(INTERVAL_SECONDS)
            await self._inventory.completed()
            disks = {disk.id: disk for disk in reversed(self._inventory.findings()) if disk.id and disk.readable}
            for key, disk in disks.items():
                if self._due.get(key, 0) <= time.monotonic():
                    self._due[key] = float("inf")
                    spawn(self._measure(key, disk), f"measuring {disk.path}")

    async def _measure(self, key: str, disk: Observation) -> None:
        """It has a task of its own, since a disk may hang."""
        started = time.monotonic()
        try:
            found = await in_thread(partial(self._inventory.backends[disk.pool.type].measure, disk))
        except Exception as error:
            log.warning("cannot measure %r: %s", disk.path, describe(error))
            return
        finally:
            self._due[key] = started + (time.monotonic() - started) * REST_FACTOR
        old = self.of(key)
        volumes = {
            one.name: used
            for one in disk.volumes
            if (used := to_report(old.volumes.get(one.name), found.volumes.get(one.name), one.size)) is not None
        }
        if (new := Usage(to_report(old.disk, found.disk, disk.size), volumes)) != old:
            self._figures[key] = new
            self._on_change()
