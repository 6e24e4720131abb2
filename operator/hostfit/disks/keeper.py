"""A node's disks, without the API server: pools and orders go in, and a report comes out."""

from collections.abc import Callable, Iterable

from hostfit.api.disks import OrderResult, Storage, VolumeOrder
from hostfit.api.pools import PoolType, StoragePool, pools_digest
from hostfit.disks.budgets import disks_of, volumes_of
from hostfit.disks.findings import Backend
from hostfit.disks.folders import Folders
from hostfit.disks.orders import Orders
from hostfit.disks.survey import Survey
from hostfit.host.root import HostRoot
from hostfit.host.watch import Watcher


class Keeper:
    def __init__(self, host_root: str, state_dir: str, on_change: Callable[[], None]) -> None:
        root = HostRoot(host_root)
        folders = Folders(root)
        backends: dict[PoolType, Backend] = {PoolType.DIRECTORY: folders, PoolType.MOUNT_POINT: folders}
        self._watcher = Watcher()
        self._survey = Survey(self._watcher, host_root, backends, on_change)
        self._orders = Orders(self._survey, on_change)

    async def run(self) -> None:
        try:
            await self._watcher.run()
        finally:
            self.assign((), ())

    def assign(
        self, pools: tuple[StoragePool, ...], orders: Iterable[VolumeOrder], reported: Iterable[OrderResult] = ()
    ) -> None:
        self._orders.assign(orders, reported)
        self._survey.assign(pools)

    def report(self, pod_uid: str) -> Storage | None:
        """None while it is still looking."""
        if not self._survey.complete.is_set():
            return None
        findings = self._survey.findings()
        return Storage(
            pod_uid=pod_uid,
            pools_digest=pools_digest(self._survey.pools),
            disks=disks_of(findings),
            volumes=volumes_of(findings),
            results=self._orders.results,
        )
