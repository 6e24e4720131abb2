"""Turns what was found path by path into disks that count no byte twice. Pure."""

from collections.abc import Sequence

from hostfit.api.disks import Disk, Volume, VolumeOrder
from hostfit.api.pools import PoolType
from hostfit.api.quantity import format_bytes, parse_quantity
from hostfit.disks.findings import Finding, encodable


def volumes_of(findings: Sequence[Finding]) -> tuple[Volume, ...]:
    """Each once, though two paths may lead to it."""
    found = {volume.name: volume for finding in reversed(findings) for volume in finding.volumes}
    return tuple(found[name] for name in sorted(found))


def disks_of(findings: Sequence[Finding]) -> tuple[Disk, ...]:
    """One for each finding. They come in the order of the pools and their paths, and the earlier is served first."""
    disks: list[Disk] = []
    for index, finding in enumerate(findings):
        sharing = [other for other in findings if finding.store and other.store == finding.store]
        earlier = [pair for pair in zip(findings[:index], disks, strict=True) if pair[0] in sharing]
        twin = next((disk for other, disk in earlier if other.id == finding.id), None)
        serving = [disk for _, disk in earlier if disk.healthy]
        problem = finding.problem or _overlap(finding, twin, serving)
        size = 0 if problem else _budget(finding, serving)
        if not (problem or size):
            problem = "earlier pools have all of its filesystem" if serving else "it has no size"
        disks.append(
            Disk(
                pool=finding.pool.name,
                type=finding.pool.type,
                path=encodable(finding.path),
                id=None if twin else finding.id,
                healthy=not problem,
                problem=problem and encodable(problem),
                size=size,
                free=size and _free(finding, size, sharing),
                unit=finding.unit,
                media_type=finding.media_type,
                zone=finding.zone,
            )
        )
    return tuple(disks)


def _overlap(finding: Finding, twin: Disk | None, serving: list[Disk]) -> str | None:
    if twin:
        return f"it is the same disk as {twin.path} of the pool {twin.pool}"
    for disk in serving:
        if disk.pool == finding.pool.name or PoolType.MOUNT_POINT in (disk.type, finding.pool.type):
            return f"it is on the same filesystem as {disk.path} of the pool {disk.pool}"
    return None


def _budget(finding: Finding, serving: list[Disk]) -> int:
    left = max(finding.size - sum(disk.size for disk in serving), 0)
    return left if finding.pool.capacity is None else min(left, int(parse_quantity(finding.pool.capacity)))


def _free(finding: Finding, size: int, sharing: list[Finding]) -> int:
    if any(other.volumes and (finding.pool.type.is_exclusive or other.pool.type.is_exclusive) for other in sharing):
        return 0
    # Volumes that were made under other budgets may have more of the filesystem than their pool has now.
    own = [other for other in sharing if other.pool.name == finding.pool.name]
    return max(min(size - _taken(own), finding.size - _taken(sharing)), 0)


def _taken(findings: list[Finding]) -> int:
    return sum(volume.size for volume in volumes_of(findings))


def rounded(size: int, unit: int | None) -> int:
    return -(-size // unit) * unit if unit else size


def why_no_room(disk: Disk, order: VolumeOrder) -> str | None:
    size = rounded(order.size, disk.unit)
    if size <= 0:
        return "a volume's size must be above zero"
    if not disk.healthy:
        return disk.problem
    if size > disk.free:
        return f"it has {format_bytes(disk.free)} free, and the volume needs {format_bytes(size)}"
    return None
