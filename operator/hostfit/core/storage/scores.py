"""The disks' part of a node's score. Each part is from 0 to 1."""

from collections.abc import Collection, Iterator, Sequence

from hostfit.api.pools import PoolType
from hostfit.api.topologypolicy import DiskAntiAffinity, StorageStrategy
from hostfit.core.storage.disks import DiskState
from hostfit.core.storage.requests import DiskRequest


def disk_scores(
    strategy: StorageStrategy, needs: Sequence[DiskRequest], disks: Sequence[DiskState], zones: Collection[int]
) -> Iterator[float]:
    """How well the claims suit their disks, and, for a pod that has zones, how near those are."""
    new: dict[DiskState, int] = {}
    for need, disk in zip(needs, disks, strict=True):
        new[disk] = new.get(disk, 0) + need.on(disk.type).size
    suits = []
    for disk, size in new.items():
        used = min(max((disk.size - disk.free + size) / disk.size, 0.0), 1.0)
        # What a claim leaves of an exclusive disk is wasted, whatever the strategy.
        suits.append(used if disk.type.is_exclusive or strategy is StorageStrategy.BINPACK else 1 - used)
    yield sum(suits) / len(suits)
    if zones:
        yield sum(0.5 if disk.zone is None else disk.zone in zones for disk in disks) / len(disks)


def spared_share(weights: DiskAntiAffinity, spaces: Sequence[DiskState], taken: Sequence[DiskState]) -> float:
    """The share of its score that a node loses for having free exclusive disks of a type that the pod does not need."""
    idle = {disk.type for disk in spaces if disk.free and not disk.problem} - {disk.type for disk in taken}
    mount_point = weights.mount_point if PoolType.MOUNT_POINT in idle else 0
    device = weights.device if PoolType.DEVICE in idle else 0
    return max(mount_point, device) / 10
