"""The capacity and health of an LVM thin pool. It does no I/O."""

from collections.abc import Collection
from dataclasses import replace

from hostfit.api import reasons
from hostfit.api.disks import THIN_POOL_FULL, ThinPoolUsage
from hostfit.disks.observation import Observation
from hostfit.host.block.lvm import LogicalVolume, VolumeGroup

# Every volume of a full thin pool hangs or fails, and full metadata may need a repair.
MOST_DATA_PERCENT, MOST_METADATA_PERCENT = 90, 80


def thin_pool_in(group: VolumeGroup, name: str | None) -> LogicalVolume | None:
    return next((volume for volume in group.volumes if volume.name == name and volume.is_thin_pool), None)


def held_bytes(volume: LogicalVolume) -> int | None:
    return None if volume.data_percent is None else int(volume.size * volume.data_percent / 100)


def as_thin_pool(found: Observation, group: VolumeGroup, own: Collection[LogicalVolume]) -> Observation:
    """Turns the observation of a volume group into that of the thin pool which its storage pool names."""
    name = found.pool.thin_pool
    if not (thin_pool := thin_pool_in(group, name)):
        problem = reasons.released_problem(reasons.DISK_ABSENT, f": the volume group has no thin pool {name}")
        return Observation(found.pool, found.path, problem)
    ours = {volume.name for volume in own}
    foreign = sum(volume.size for volume in group.volumes if volume.thin_pool == name and volume.name not in ours)
    data, metadata = (
        None if part is None else int(part) for part in (thin_pool.data_percent, thin_pool.metadata_percent)
    )
    found = replace(
        found,
        size=max(int(thin_pool.size * (found.pool.overprovision_ratio or 1)) - foreign, 0),
        thin_pool=ThinPoolUsage(name=thin_pool.name, data_percent=data, metadata_percent=metadata),
    )
    for part, percent, most in (("data", data, MOST_DATA_PERCENT), ("metadata", metadata, MOST_METADATA_PERCENT)):
        if (percent or 0) >= most and not found.problem:
            return replace(found, problem=f"the {part} of its thin pool is {most}% full or more", reason=THIN_POOL_FULL)
    if thin_pool.has_failed:
        return replace(found, problem=found.problem or "its thin pool has failed: see lvs")
    if not thin_pool.zeroes_new_blocks:
        remedy = f"run lvchange --zero y {group.name}/{name}"
        return replace(found, problem=found.problem or f"its thin pool would show old data to new volumes: {remedy}")
    return found
