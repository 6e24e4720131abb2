"""Manages a node's disks. It takes pools and volume orders, returns a report, and never calls the API server."""

import asyncio
import logging
from collections.abc import Callable, Iterable

from hostfit.api.disks import LINKS, REMOVED, SOURCE_IN_USE, Action, OrderResult, Storage, Volume, VolumeOrder
from hostfit.api.pools import PoolType, StoragePool, pools_digest
from hostfit.disks.backends.device import DeviceBackend
from hostfit.disks.backends.directory import DirectoryBackend
from hostfit.disks.backends.lvm import LvmBackend
from hostfit.disks.capacity import disks_of, volumes_of
from hostfit.disks.device_conflicts import DeviceConflicts
from hostfit.disks.executor import OrderExecutor
from hostfit.disks.inventory import DiskInventory
from hostfit.disks.observation import Backend
from hostfit.disks.poller import DiskPoller
from hostfit.disks.usage import UsageMeter
from hostfit.host.fs.root import HostRoot
from hostfit.host.fs.watch import Watcher

log = logging.getLogger(__name__)


class DiskManager:
    def __init__(self, host_root: str, state_dir: str, on_change: Callable[[], None], node: str | None = None) -> None:
        root = HostRoot(host_root)
        self._conflicts = conflicts = DeviceConflicts(root)
        directories, devices = DirectoryBackend(root, conflicts, node), DeviceBackend(root, state_dir, conflicts)
        backends: dict[PoolType, Backend] = {
            PoolType.DIRECTORY: directories,
            PoolType.MOUNT_POINT: directories,
            PoolType.FILE: directories,
            PoolType.DEVICE: devices,
            PoolType.LVM: LvmBackend(root, conflicts, node),
        }
        self._host_root, self._records, self._attachments = host_root, devices.records, directories.attachments
        self._watcher = Watcher()
        self._inventory = DiskInventory(self._watcher, host_root, backends, on_change, node)
        self._meter = UsageMeter(self._inventory, on_change)
        self._executor = OrderExecutor(self._inventory, on_change, self._meter)

    async def run(self) -> None:
        def links_changed() -> None:
            if links.problem:
                log.warning("the links in %s: %s", LINKS, links.problem)

        # This runs even when there are no pools, because a volume outlives its pool.
        links = DiskPoller(self._watcher, self._host_root, self._keep_links, links_changed)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._watcher.run())
                tasks.create_task(self._meter.run())
        finally:
            links.close()
            self.assign((), ())

    def _keep_links(self, root: HostRoot) -> bool:
        self._attachments.sweep(root)
        return self._records.keep_links(root)

    def resume(self, storage: Storage) -> None:
        """Takes what only an earlier process's report knows. Call it before the first `assign`."""
        in_use = {volume.disk for volume in storage.volumes}
        self._inventory.resume(disk for disk in storage.disks if disk.id in in_use or disk.reason == REMOVED)
        self._meter.resume(storage)

    def expect_agent(self, has_resources: bool) -> None:
        """While the node has a HostPathDevice, no device is taken or zeroed until the agent has listed its disks."""
        if has_resources != self._conflicts.has_resources:
            self._conflicts.has_resources = has_resources
            self._inventory.wake()

    def assign(
        self, pools: tuple[StoragePool, ...], orders: Iterable[VolumeOrder], reported: Iterable[OrderResult] = ()
    ) -> None:
        orders = list(orders)
        self._executor.assign(orders, reported)
        self._inventory.assign(pools, {one.disk for one in orders if one.action in (Action.UNDO, Action.DELETE)})

    def report(self, pod_uid: str) -> Storage | None:
        """Returns None until every disk has been scanned once."""
        if not self._inventory.complete.is_set():
            return None
        observations, meter = self._inventory.worth_showing(), self._meter
        return Storage(
            pod_uid=pod_uid,
            pools_digest=pools_digest(self._inventory.pools),
            disks=tuple(disk.model_copy(update={"used": meter.of(disk.id).disk}) for disk in disks_of(observations)),
            volumes=tuple(map(self._described, volumes_of(observations))),
            results=self._executor.results,
        )

    def volumes_named(self, name: str) -> list[Volume] | None:
        """Returns None until the pools are known, and each of their disks has been scanned."""
        if not (self._inventory.pools and self._inventory.complete.is_set()):
            return None
        return [volume for disk in self._inventory.findings() if (volume := disk.volume(name))]

    def _described(self, volume: Volume) -> Volume:
        if volume.cloning and volume.name in self._executor.waiting:
            return volume.model_copy(update={"cloning": SOURCE_IN_USE})
        used = self._meter.of(volume.disk).volumes.get(volume.name)
        return volume if used is None else volume.model_copy(update={"used": used})
