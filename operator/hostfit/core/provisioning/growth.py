"""The next step of each claim that asks for more than it has. It follows the status protocol of Kubernetes' resizers.

The node grows the volume first, then the PersistentVolume's capacity is raised, and last the claim's. The kubelet
takes the last step where it has a filesystem to grow.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from hostfit.api.claims import RESIZE_ERROR, Claim, PersistentVolume
from hostfit.api.disks import Action, Volume, VolumeOrder, is_device_path
from hostfit.api.quantity import format_bytes
from hostfit.core.provisioning.claim_index import ClaimIndex
from hostfit.core.scheduling.cache import CachedNode
from hostfit.core.storage.disks import DiskState, NodeDisks
from hostfit.core.storage.requests import bytes_of

IN_PROGRESS, INFEASIBLE = "ControllerResizeInProgress", "ControllerResizeInfeasible"
NODE_PENDING = "NodeResizePending"
RESIZING, FILESYSTEM_PENDING = "Resizing", "FileSystemResizePending"
OUR_CONDITIONS = (RESIZING, FILESYSTEM_PENDING, RESIZE_ERROR)
ANSWER_SECONDS = 60
_FOR_THE_KUBELET = "The kubelet grows the filesystem within about a minute, or when a pod next mounts the volume."


class Progress(NamedTuple):
    """The part of a claim's status that is about its size. Sizes are in bytes."""

    capacity: int
    allocated: int | None
    phase: str
    conditions: dict[str, str]
    """The message of each of OUR_CONDITIONS that is true."""


class Growth(NamedTuple):
    """What to write for one claim. Each part is None if it needs no change."""

    claim: Claim
    volume: PersistentVolume
    progress: Progress | None = None
    order: VolumeOrder | None = None
    capacity: int | None = None
    """The PersistentVolume's new capacity."""
    is_formatted: bool = False
    """The filesystem has caught up, so the PersistentVolume's mark of its earlier size must go."""


def progress_of(claim: Claim) -> Progress:
    status = claim.status
    return Progress(
        capacity=bytes_of(status.capacity.storage) if status.capacity else 0,
        allocated=bytes_of(status.allocated_resources.storage) if status.allocated_resources else None,
        phase=status.allocated_resource_statuses.storage,
        conditions={one.type: one.message or "" for one in status.conditions if one.type in OUR_CONDITIONS},
    )


def claim_of(volume: PersistentVolume, claim_index: ClaimIndex) -> Claim | None:
    claim = claim_index.claims.get(volume.spec.claim_ref.key) if volume.spec.claim_ref else None
    return claim if claim and volume.is_bound_to(claim) else None


def is_still_wanted(order: VolumeOrder, volume: PersistentVolume | None, disks: NodeDisks, index: ClaimIndex) -> bool:
    """Whether a Grow order stays. One that fails makes way for another if the claim now asks for less."""
    if order.id not in disks.results:
        # The node may have taken the space and not yet reported it.
        return not disks.is_current or disks.volume_on(order.disk, order.volume) is not None
    if not (volume and (claim := claim_of(volume, index))) or order.disk != volume.metadata.annotations.disk:
        return False
    if not disks.results[order.id]:
        found = disks.volume_on(order.disk, order.volume)
        return found is not None and found.size > bytes_of(volume.spec.capacity.storage)
    disk, asked = _disk_of(volume, disks.spaces), bytes_of(claim.spec.resources.requests.storage)
    return disk is None or disk.cost(asked) >= order.size


class _Room:
    """What a node's disks have left for growth. A disk's cooldown is about new volumes, and does not count."""

    def __init__(self, cached: CachedNode, disks: NodeDisks) -> None:
        claimed: Counter[str] = Counter()
        for volume in (*disks.volumes.values(), *disks.copies):
            claimed[volume.disk] += volume.size
        on_paper = tuple(replace(disk, free=max(disk.size - claimed[disk.id], 0)) for disk in disks.spaces)
        self.disks = {disk.id: disk for disk in disks.left(cached.charges, (), cached.taken_disks)}
        unclaimed = replace(disks, spaces=on_paper).left(cached.charges, (), cached.taken_disks)
        self._unclaimed = {disk.id: disk.free for disk in unclaimed}

    def of(self, volume: Volume) -> int:
        """What a volume already holds beyond its size needs capacity, but no new space."""
        overrun = max((volume.used or 0) - volume.size, 0)
        return min(self.disks[volume.disk].free + overrun, self._unclaimed[volume.disk])

    def take(self, disk: DiskState, size: int) -> None:
        self.disks[disk.id] = replace(disk, free=max(disk.free - size, 0))
        self._unclaimed[disk.id] -= size


def growths(node: str, claim_index: ClaimIndex, now: int) -> list[Growth]:
    """Each new order takes its space before the next claim is judged."""
    disks = claim_index.accounts.disks(node)
    room = _Room(claim_index.accounts.nodes.get(node) or CachedNode(), disks)
    orders = {order.volume: order for order in disks.orders if order.action is Action.GROW}
    found = []
    for volume, claim in _bound_on(node, claim_index):
        growth = _growth(claim, volume, disks, room, orders.get(volume.metadata.name), now)
        if growth != Growth(claim, volume):
            found.append(growth)
    return found


def _bound_on(node: str, claim_index: ClaimIndex) -> Iterator[tuple[PersistentVolume, Claim]]:
    for volume in claim_index.volumes_on(node):
        # A claim has no capacity until Kubernetes has finished binding it.
        if (claim := claim_of(volume, claim_index)) and claim.status.capacity and claim_index.reaches(volume, node):
            yield volume, claim


def _disk_of(volume: PersistentVolume, spaces: tuple[DiskState, ...]) -> DiskState | None:
    return next((disk for disk in spaces if disk.id == volume.metadata.annotations.disk), None)


def _growth(
    claim: Claim,
    volume: PersistentVolume,
    disks: NodeDisks,
    room: _Room,
    order: VolumeOrder | None,
    now: int,
) -> Growth:
    asked, capacity = bytes_of(claim.spec.resources.requests.storage), bytes_of(volume.spec.capacity.storage)
    found, before = disks.volume_on(volume.metadata.annotations.disk, volume.metadata.name), progress_of(claim)
    growth, after = Growth(claim, volume), _caught_up(before, volume, capacity)
    error = disks.results.get(order.id) if order else None
    if error:
        after = _failed(after, asked, f"{volume.node} cannot grow it: {error}")
    elif order and order.id not in disks.results:
        is_late = now >= order.time + ANSWER_SECONDS
        late = f"the disks pod of {volume.node} has not answered. It may be down, busy, or not yet upgraded"
        after = _under_way(after, asked, late if is_late else "")
    elif found and found.size > capacity and (order or asked > capacity):
        growth, after = growth._replace(capacity=found.size), _under_way(after, asked)
    elif asked > min(capacity, found.size if found else capacity) and not order:
        disk = room.disks.get(volume.metadata.annotations.disk)
        if not disks.is_current:
            waiting = _under_way(after, asked, f"waiting for the disks pod of {volume.node} to report")
            return growth if before.conditions else _with(growth, before, waiting)
        if cause := _why_not(asked, found, disk, room):
            after = _failed(after, asked, cause)
        elif found and disk:
            size = disk.cost(asked)
            room.take(disk, max(size - found.size, 0))
            growth, after = growth._replace(order=_order(claim, volume, size, now)), _under_way(after, asked)
    is_formatted = bool(volume.metadata.annotations.pre_resize_capacity) and before.capacity >= capacity
    return _with(growth._replace(is_formatted=is_formatted), before, after)


def _with(growth: Growth, before: Progress, after: Progress) -> Growth:
    # Before 1.32 the API server drops these two fields, so their absence alone is no difference.
    kept = after._replace(allocated=None, phase="") if before.allocated is None else after
    return growth if kept == before else growth._replace(progress=after)


def _why_not(asked: int, found: Volume | None, disk: DiskState | None, room: _Room) -> str | None:
    if not (found and disk):
        return "the volume is not on its disk"
    if found.problem:
        return found.problem
    if disk.type.is_exclusive:
        return f"it has the whole of {disk.path}. Clone it into a larger claim"
    if (short := disk.cost(asked) - found.size - room.of(found)) <= 0:
        return None
    if disk.problem and not disk.is_cordoned:
        return f"{disk.path}: {disk.problem}"
    most = (found.size + room.of(found)) // disk.unit * disk.unit
    lower = f"Ask for {format_bytes(most, decimals=None)} or less, or make" if most > found.size else "Make"
    return f"{disk.path} is short of {format_bytes(short)}. {lower} room on the disk"


def _order(claim: Claim, volume: PersistentVolume, size: int, now: int) -> VolumeOrder:
    return VolumeOrder(
        id="",
        action=Action.GROW,
        volume=volume.metadata.name,
        disk=volume.metadata.annotations.disk,
        path=volume.path or None,
        size=size,
        claim=claim.metadata.key,
        time=now,
    )


def _caught_up(before: Progress, volume: PersistentVolume, capacity: int) -> Progress:
    """The status that brings the claim up to its PersistentVolume's present capacity."""
    if before.capacity >= capacity:
        return before._replace(phase="", conditions={})
    if volume.spec.volume_mode == "Block" or not is_device_path(volume.path):
        return before._replace(capacity=capacity, phase="", conditions={})
    # The kubelet sets the claim's capacity to the allocated size, and its own phases must not be set back.
    is_started = before.phase.startswith("NodeResize") and before.allocated == capacity
    phase = before.phase if is_started else NODE_PENDING
    return before._replace(allocated=capacity, phase=phase, conditions={FILESYSTEM_PENDING: _FOR_THE_KUBELET})


def _under_way(progress: Progress, asked: int, message: str = "") -> Progress:
    return progress._replace(allocated=asked, phase=IN_PROGRESS, conditions={RESIZING: message})


def _failed(progress: Progress, asked: int, cause: str) -> Progress:
    """The kubelet may still finish an earlier step."""
    message = f"the volume cannot grow to {format_bytes(asked, decimals=None)}: {cause}"
    failed = progress._replace(conditions=progress.conditions | {RESIZE_ERROR: message})
    return failed if progress.phase else failed._replace(allocated=asked, phase=INFEASIBLE)
