"""Executes volume orders, one at a time for each volume and one at a time for each disk."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterable
from functools import partial

from hostfit.api.disks import CREATING, Action, OrderResult, VolumeOrder, is_snapshot
from hostfit.api.quantity import format_bytes
from hostfit.concurrency.poller import in_thread
from hostfit.concurrency.tasks import spawn
from hostfit.disks.capacity import disks_of, why_no_room, why_no_room_to_grow
from hostfit.disks.copying import SourceInUseError
from hostfit.disks.inventory import DiskInventory
from hostfit.disks.observation import Observation, Source, describe, is_volume_name
from hostfit.disks.order_target import source_of, target_of
from hostfit.disks.poller import EXPECTED_ERRORS, SCAN_TIMEOUT_SECONDS
from hostfit.disks.usage import UsageMeter
from hostfit.errors import HostfitError
from hostfit.kube.queue import KeyedLock

log = logging.getLogger(__name__)

RETRY_SECONDS = (0.5, 10.0)
SOURCE_RECHECK_SECONDS = 2.0


class OrderExecutor:
    def __init__(self, survey: DiskInventory, on_change: Callable[[], None], meter: UsageMeter | None = None) -> None:
        self._inventory, self._on_change, self._meter = survey, on_change, meter or UsageMeter(survey, on_change)
        self._orders: dict[str, VolumeOrder] = {}
        self._results: dict[str, OrderResult] = {}
        # These tasks are never cancelled, because their threads would go on and race with the volume's next order.
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._volume_locks = KeyedLock()
        self._store_locks = KeyedLock()
        self.waiting: set[str] = set()
        """The clones that wait for their sources to be idle."""

    @property
    def results(self) -> tuple[OrderResult, ...]:
        return tuple(self._results[key] for key in self._orders if key in self._results)

    def assign(self, orders: Iterable[VolumeOrder], reported: Iterable[OrderResult] = ()) -> None:
        """`reported` may be the results of an earlier process. A Create that failed there is not tried again."""
        self._orders = {order.id: order for order in orders}
        self._results = {key: result for key, result in self._results.items() if key in self._orders}
        failed = {result.id: result for result in reported if result.error}
        for key, order in self._orders.items():
            if key in self._results or key in self._tasks:
                continue
            if not isinstance(order.action, Action):
                error = f"this release does not know the action {order.action[:64]!r}, and does nothing"
                log.warning("order %r: %s", key, error)
                self._results[key] = OrderResult(id=key, error=error)
            elif order.action in CREATING and key in failed:
                self._results[key] = failed[key]
            else:
                self._tasks[key] = spawn(self._execute(order), f"order {key}")

    async def _execute(self, order: VolumeOrder) -> None:
        """Runs an order. A failed removal or growth is retried with backoff while the order is in the spec."""
        delay, longest = RETRY_SECONDS
        try:
            while order.id in self._orders:
                error = None
                try:
                    async with self._volume_locks.of(order.volume):
                        if not await self._attempt(order):
                            continue
                except SourceInUseError:
                    self._note_waiting(order, True)
                    await asyncio.sleep(SOURCE_RECHECK_SECONDS)
                    continue
                except Exception as failure:
                    if not isinstance(failure, EXPECTED_ERRORS):
                        log.exception("order %r", order.id)
                    error = describe(failure)
                result = OrderResult(id=order.id, error=error)
                if result != self._results.get(order.id):
                    log.info("%s %r on %r: %r", order.action, order.volume, order.disk, error or "done")
                    self._results[order.id] = result
                    self._on_change()
                if error is None or order.action in CREATING:
                    return
                await asyncio.sleep(delay)
                delay = min(delay * 2, longest)
        finally:
            del self._tasks[order.id]
            self._note_waiting(order, False)

    def _note_waiting(self, order: VolumeOrder, is_waiting: bool) -> None:
        if order.action is Action.CLONE and is_waiting != (order.volume in self.waiting):
            self.waiting ^= {order.volume}
            self._on_change()

    async def _attempt(self, order: VolumeOrder) -> bool:
        """Returns False, having done nothing, if the order or its disk changed while it waited for the lock."""
        if not is_volume_name(order.volume):
            raise HostfitError(f"{order.volume!r} is not a volume's name")
        if order.action not in (Action.UNDO, Action.DELETE) and is_snapshot(order.volume) != (
            order.action is Action.SNAPSHOT
        ):
            raise HostfitError(f"{order.action} cannot make {order.volume}")
        await self._inventory.completed()
        store = target_of(order, self._inventory.findings()).store
        async with self._store_locks.of(str(store)):
            await self._scan(store)
            disk = target_of(order, self._inventory.findings())
            if order.id not in self._orders or disk.store != store:
                return False
            await self._change(disk, partial(self._work, disk, order))
        if order.action in (Action.CLONE, Action.SNAPSHOT):
            await self._finish_clone(order)
        self._check_effect(order)
        return True

    async def _scan(self, store: str | None) -> None:
        with contextlib.suppress(TimeoutError):  # The disk's observation then reports the hang.
            async with asyncio.timeout(SCAN_TIMEOUT_SECONDS + 1):
                await self._inventory.refresh({store})
        await self._inventory.completed()

    async def _change(self, disk: Observation, choose: Callable[[], Callable[[], None] | None]) -> None:
        """Runs the work that `choose` returns, if any, and names the disk in each error."""
        try:
            if work := choose():
                try:
                    await in_thread(work)
                finally:
                    # Scan again first, so that a result is never reported before its effect.
                    if not _is_cancelled():
                        await self._inventory.refresh({disk.store})
        except SourceInUseError:
            raise
        except EXPECTED_ERRORS as error:
            raise HostfitError(f"{disk.path}: {describe(error)}") from error

    async def _finish_clone(self, order: VolumeOrder) -> None:
        """It leaves the disk to other orders meanwhile, and keeps the source from being grown or deleted."""
        disk = target_of(order, self._inventory.findings())
        if not ((clone := disk.volume(order.volume)) and clone.cloning):
            return
        async with self._volume_locks.of(source_of(order, self._inventory.findings())[1].name):
            source = Source(*source_of(order, self._inventory.findings()), lambda: order.id in self._orders)
            if source.volume.is_block_device and source.volume.size > clone.size:
                raise HostfitError(f"its source has grown to {format_bytes(source.volume.size)} since it was ordered")
            finish = partial(self._inventory.backends[disk.pool.type].finish_clone, disk, order, source)
            # An attempt that lasts has found the source idle.
            copying = asyncio.get_running_loop().call_later(SOURCE_RECHECK_SECONDS, self._note_waiting, order, False)
            try:
                await self._change(disk, lambda: finish)
            finally:
                copying.cancel()

    def _check_effect(self, order: VolumeOrder) -> None:
        """Fails the attempt if the scan after the change does not show the change."""
        found = (disk.volume(order.volume) for disk in self._inventory.findings() if disk.id == order.disk)
        volumes = [one for one in found if one and not (one.made_on and order.action is Action.UNDO)]
        if order.action in (Action.UNDO, Action.DELETE):
            is_done = not volumes
        else:
            least = order.size if order.action is Action.GROW else 0
            is_done = any(one.size >= least and not one.cloning for one in volumes)
        if not is_done:
            raise HostfitError(f"the disk {order.disk} cannot be read after the change")

    def _work(self, disk: Observation, order: VolumeOrder) -> Callable[[], None] | None:
        backend, volume = self._inventory.backends[disk.pool.type], disk.volume(order.volume)
        if not (disk.readable or volume):
            raise HostfitError(disk.problem or "it cannot be read")
        # Nodes that share a disk see each other's volumes, and a claim may move from one node to another.
        made_on = volume and volume.made_on
        if order.action in (Action.UNDO, Action.DELETE):
            return None if made_on and order.action is Action.UNDO else partial(backend.remove, disk, order)
        if made_on:
            raise HostfitError(f"the node {made_on} has made a volume for this claim here")
        offered = next(item for item in disks_of(self._inventory.findings()) if item.id == disk.id)
        if order.action is Action.GROW:
            used = self._meter.of(disk.id).volumes.get(order.volume, 0)
            problem = why_no_room_to_grow(offered, disk.volumes, order, used)
            work = backend.grow
        elif order.action is Action.CREATE:
            problem, work = None if volume else why_no_room(offered, order), backend.create
        elif volume and not volume.problem:
            return None
        else:
            source_of(order, self._inventory.findings())
            problem, work = volume.problem if volume else why_no_room(offered, order), backend.begin_clone
        if problem:
            raise HostfitError(problem)
        return partial(work, disk, order)


def _is_cancelled() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())
