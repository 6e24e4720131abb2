"""Carries out orders: one at a time for a volume, and one at a time on a disk."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterable
from functools import partial
from weakref import WeakValueDictionary

from hostfit.api.disks import Action, OrderResult, VolumeOrder
from hostfit.disks.budgets import disks_of, why_no_room
from hostfit.disks.findings import Finding, describe, is_volume_name
from hostfit.disks.lookout import EXPECTED, PATIENCE_SECONDS, in_thread
from hostfit.disks.survey import Survey
from hostfit.errors import HostfitError

log = logging.getLogger(__name__)

RETRY_SECONDS = (0.5, 10.0)


class Orders:
    def __init__(self, survey: Survey, on_change: Callable[[], None]) -> None:
        self._survey, self._on_change = survey, on_change
        self._standing: dict[str, VolumeOrder] = {}
        self._results: dict[str, OrderResult] = {}
        # Never cancelled: the thread would go on, and meet the volume's next order.
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @property
    def results(self) -> tuple[OrderResult, ...]:
        return tuple(self._results[key] for key in self._standing if key in self._results)

    def assign(self, orders: Iterable[VolumeOrder], reported: Iterable[OrderResult] = ()) -> None:
        """`reported` may be an earlier process's results. A Create that failed there stays failed."""
        self._standing = {order.id: order for order in orders}
        self._results = {key: result for key, result in self._results.items() if key in self._standing}
        failed = {result.id: result for result in reported if result.error}
        for key, order in self._standing.items():
            if key in self._results or key in self._tasks:
                continue
            if order.action is Action.CREATE and key in failed:
                self._results[key] = failed[key]
            else:
                self._tasks[key] = asyncio.create_task(self._see_through(order))

    def _lock(self, key: str) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())

    async def _see_through(self, order: VolumeOrder) -> None:
        delay, longest = RETRY_SECONDS
        try:
            while order.id in self._standing:
                error = None
                try:
                    async with self._lock(f"volume {order.volume}"):
                        if not await self._attempt(order):
                            continue
                except Exception as failure:
                    if not isinstance(failure, EXPECTED):
                        log.exception("order %r", order.id)
                    error = describe(failure)
                result = OrderResult(id=order.id, error=error)
                if result != self._results.get(order.id):
                    log.info("%s %r on %r: %r", order.action, order.volume, order.disk, error or "done")
                    self._results[order.id] = result
                    self._on_change()
                if error is None or order.action is Action.CREATE:
                    return
                await asyncio.sleep(delay)
                delay = min(delay * 2, longest)
        finally:
            del self._tasks[order.id]

    def _disk_for(self, order: VolumeOrder) -> Finding:
        """Where the volume is, or else the order's disk."""
        findings = self._survey.findings()
        named = [finding for finding in findings if finding.id == order.disk]
        disk = next((finding for finding in named + findings if finding.holds(order.volume)), None)
        if not (disk or named):
            raise HostfitError(f"the disk {order.disk} is in none of the node's pools now")
        return disk or named[0]

    async def _attempt(self, order: VolumeOrder) -> bool:
        """False if things changed while it waited for its turn, and it did nothing."""
        if not is_volume_name(order.volume):
            raise HostfitError(f"{order.volume!r} is not a volume's name")
        await self._survey.completed()
        store = self._disk_for(order).store
        async with self._lock(f"store {store}"):
            with contextlib.suppress(TimeoutError):  # The disk's finding then says so.
                async with asyncio.timeout(PATIENCE_SECONDS + 1):
                    await self._survey.refresh({store})
            await self._survey.completed()
            disk = self._disk_for(order)
            if order.id not in self._standing or disk.store != store:
                return False
            try:
                work = self._work(disk, order)
                try:
                    await in_thread(work)
                finally:
                    # No result is out before the findings show its effect.
                    if not _is_cancelled():
                        await self._survey.refresh({store})
            except EXPECTED as error:
                raise HostfitError(f"{disk.path}: {describe(error)}") from error
        return self._is_shown(order, store)

    def _is_shown(self, order: VolumeOrder, store: str | None) -> bool:
        """If the look after the work failed, or a copy is left elsewhere, the order is tried again."""
        holders = [finding for finding in self._survey.findings() if finding.holds(order.volume)]
        if bool(holders) == (order.action is Action.CREATE):
            return True
        if order.action is Action.CREATE or any(finding.store == store for finding in holders):
            raise HostfitError(f"the disk {order.disk} cannot be read after the change")
        return False

    def _work(self, disk: Finding, order: VolumeOrder) -> Callable[[], None]:
        backend = self._survey.backends[disk.pool.type]
        if not (disk.readable or disk.holds(order.volume)):
            raise HostfitError(disk.problem or "it cannot be read")
        if order.action is not Action.CREATE:
            return partial(backend.remove, disk, order)
        if not disk.holds(order.volume):
            offered = next(item for item in disks_of(self._survey.findings()) if item.id == disk.id)
            if problem := why_no_room(offered, order):
                raise HostfitError(problem)
        return partial(backend.create, disk, order)


def _is_cancelled() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())
