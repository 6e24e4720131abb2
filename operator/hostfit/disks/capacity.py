"""Turns the observations of single paths into disks, so that no byte is counted twice. It does no I/O."""

from collections.abc import Sequence

from hostfit.api import reasons
from hostfit.api.disks import CORDONED, FULL, REMOVED, Disk, Volume, VolumeOrder
from hostfit.api.quantity import format_bytes, parse_quantity
from hostfit.disks.observation import Observation, encodable

# A filesystem with less free space counts as full. A smaller shortfall is ignored, because our records use a little.
MIN_FREE_BYTES = 2**20


def volumes_of(findings: Sequence[Observation]) -> tuple[Volume, ...]:
    """Lists each volume once, even if two paths lead to it. A copy in another place counts as another volume."""
    found: dict[tuple[str, str | None], Volume] = {}
    for observation in sorted(findings, key=lambda observation: (observation.is_removed, bool(observation.problem))):
        for volume in observation.volumes:
            found.setdefault((volume.name, observation.place or observation.id), volume)
    return tuple(sorted(found.values(), key=lambda volume: volume.name))


def disks_of(findings: Sequence[Observation]) -> tuple[Disk, ...]:
    """Returns one disk for each observation. Where two share a filesystem, the earlier pool or path has priority."""
    disks: list[Disk] = []
    for index, observation in enumerate(findings):
        sharing = [other for other in findings if observation.store and other.store == observation.store]
        earlier = [(other, disk) for other, disk in zip(findings[:index], disks, strict=True) if other in sharing]
        twin = next((disk for other, disk in earlier if other.id == observation.id), None)
        alias = next((disk for other, disk in earlier if _is_alias(observation, other)), None)
        serving = [disk for _, disk in earlier if disk.size]
        problem, reason = observation.problem or _overlap(observation, twin or alias, serving), observation.reason
        if observation.is_removed and not observation.problem:
            problem, reason = "it was removed from its pool", REMOVED
        size = 0 if problem else _capacity(observation, serving)
        if not (problem or size):
            problem = "earlier pools have all of its filesystem" if serving else "it has no size"
        free = _free(observation, size, sharing) if size else 0
        if size and observation.room is not None:
            free, problem = _really_free(observation, observation.room, free, sharing)
            reason = problem and FULL
        if observation.is_cordoned and not problem:
            problem, reason = "it is cordoned", CORDONED
        disks.append(
            Disk(
                pool=observation.pool.name,
                type=observation.pool.type,
                path=encodable(observation.path),
                id=None if twin else observation.id,
                healthy=not problem,
                problem=problem and encodable(problem),
                reason=reason or reasons.reason_of(problem),
                size=size,
                free=free,
                unit=observation.unit,
                media_type=observation.media_type,
                zone=observation.zone,
                devices=observation.devices,
                hardware=() if observation.pool.node_local else observation.hardware,
                thin_pool=observation.thin_pool,
            )
        )
    return tuple(disks)


def _is_alias(observation: Observation, other: Observation) -> bool:
    return observation.place is not None and other.place == observation.place and not other.problem


def _overlap(observation: Observation, twin: Disk | None, serving: list[Disk]) -> str | None:
    if twin:
        return f"it is the same disk as {twin.path} of the pool {twin.pool}"
    for disk in serving:
        if disk.pool == observation.pool.name or disk.type.is_exclusive or observation.pool.type.is_exclusive:
            return f"it is on the same filesystem as {disk.path} of the pool {disk.pool}"
    return None


def _capacity(observation: Observation, serving: list[Disk]) -> int:
    left = max(observation.size - sum(disk.size for disk in serving), 0)
    return left if observation.pool.capacity is None else min(left, int(parse_quantity(observation.pool.capacity)))


def _free(observation: Observation, size: int, sharing: list[Observation]) -> int:
    if any(other.volumes and (observation.pool.type.is_exclusive or other.pool.type.is_exclusive) for other in sharing):
        return 0
    # The capacities may have changed, so existing volumes may take more of the filesystem than their pool has now.
    own = [other for other in sharing if other.pool.name == observation.pool.name]
    return max(min(size - _taken(own), observation.size - _taken(sharing)), 0)


def _really_free(observation: Observation, room: int, free: int, sharing: list[Observation]) -> tuple[int, str | None]:
    """Limits `free` to the real free space. Sizes are not enforced, so a pod or anybody else may have used more."""
    if observation.pool.type.is_exclusive:
        if free and room < min(free, MIN_FREE_BYTES):
            return 0, "its filesystem is full"
        return free, None
    if room < min(observation.size, MIN_FREE_BYTES):
        return 0, "its filesystem is full"
    left = room - sum({other.place or other.id: other.unwritten for other in sharing}.values())
    if not free or left > max(free - MIN_FREE_BYTES, 0):
        return free, None
    if left < MIN_FREE_BYTES:
        return 0, "its filesystem is full, but for what its volumes have claimed and not yet written"
    # Round down to five significant bits, so that not every write by a pod causes a status update.
    coarse = left.bit_length() - 5
    return left >> coarse << coarse, None


def _taken(observations: list[Observation]) -> int:
    return sum(volume.size for volume in volumes_of(observations))


def rounded(size: int, unit: int | None) -> int:
    """Rounds `size` up to a multiple of `unit`."""
    return (size + unit - 1) // unit * unit if unit else size


def why_no_room(disk: Disk, order: VolumeOrder) -> str | None:
    size = rounded(order.size, disk.unit)
    if size <= 0:
        return "a volume's size must be above zero"
    if not disk.healthy:
        return disk.problem
    if size > disk.free:
        return f"it has {format_bytes(disk.free)} free, and the volume needs {format_bytes(size)}"
    return None


def why_no_room_to_grow(disk: Disk, volumes: Sequence[Volume], order: VolumeOrder, used: int) -> str | None:
    """`volumes` are all on the disk. What the volume already holds beyond its size needs capacity, but no new space."""
    if not (volume := next((one for one in volumes if one.name == order.volume), None)):
        return "the volume is not there"
    if (more := rounded(order.size, disk.unit) - volume.size) <= 0:
        return None
    if disk.type.is_exclusive:
        return "the volume has the whole disk"
    room = min(disk.free + max(used - volume.size, 0), max(disk.size - sum(one.size for one in volumes), 0))
    if more <= room:
        return None
    short = f"it has {format_bytes(room)} free, and the volume needs {format_bytes(more)} more"
    return short if disk.healthy or disk.reason == CORDONED else disk.problem
