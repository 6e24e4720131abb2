"""The next step of each VolumeSnapshotContent. It follows the protocol of Kubernetes' snapshotter sidecar.

On its disk, a snapshot is a clone that no pod may use. Each step is idempotent, so any process may crash between two.
"""

from datetime import datetime
from typing import NamedTuple

from hostfit.api.base import Json
from hostfit.api.disks import Action, CloneSource, Volume, VolumeOrder, is_snapshot
from hostfit.api.names import CSI_DRIVER
from hostfit.api.quantity import format_bytes
from hostfit.api.snapshots import BEING_CREATED, BOUND_FINALIZER, PLANNED_HANDLE, SnapshotContent, SnapshotHandle
from hostfit.core.provisioning.claim_index import ClaimIndex
from hostfit.core.scheduling.cache import CachedNode
from hostfit.core.storage.disks import DiskState, NodeDisks

NOT_TAKEN = "the node cannot take it"
MOST_AT_ONCE = 32
LEAST_RETRY_SECONDS, MOST_RETRY_SECONDS = 10, 3600


class ContentStep(NamedTuple):
    content: SnapshotContent
    order: VolumeOrder | None = None
    """The order that the node should have for it. A new one has no ID yet."""
    metadata: Json | None = None
    """A merge patch. Like `status`, it is written before the node's orders change."""
    status: Json | None = None
    problem: str | None = None
    """Why it is not ready, or not deleted."""
    has_failed: bool = False
    """The problem is a new failure, even if it reads as the last one did."""
    withdraws: VolumeOrder | None = None
    """An order to take back, although the node has not answered it."""


def is_snapshots_order(order: VolumeOrder) -> bool:
    """An Undo is not, since half a snapshot is removed like half a clone."""
    return is_snapshot(order.volume) and order.action in (Action.SNAPSHOT, Action.DELETE)


def snapshot_steps(node: str, index: ClaimIndex, now: int) -> tuple[list[ContentStep], list[VolumeOrder]]:
    """Returns a step for each content on the node, and all the orders that the node should have."""
    disks, cached = index.accounts.disks(node), index.accounts.nodes.get(node) or CachedNode()
    spaces = {disk.id: disk for disk in disks.left(cached.charges, (), cached.taken_disks)}
    own = {order.volume: order for order in disks.orders if is_snapshots_order(order)}
    steps, taken = [], dict.fromkeys(spaces, 0)
    slots = MOST_AT_ONCE - sum(order.action is Action.SNAPSHOT for order in own.values())
    for content in index.snapshots.on_node(node):
        if (handle := content.handle) is None:
            steps.append(_unplaced(content, index))
        elif content.is_to_be_deleted:
            steps.append(_deletion(content, handle, own.get(handle.name), index, now))
        elif content.is_taken:
            steps.append(_taken(content, handle, disks))
        else:
            disk = spaces.get(handle.disk)
            step = _creation(content, handle, own.get(handle.name), disks, disk, taken, now)
            if step.order and not step.order.id:
                if slots <= 0:
                    continue
                slots, taken[handle.disk] = slots - 1, taken[handle.disk] + step.order.size
            steps.append(step)
    withdrawn = {step.withdraws.volume for step in steps if step.withdraws}
    left = (one for name, one in own.items() if name not in withdrawn)
    wanted = {one.volume: kept for one in left if (kept := _without_content(one, disks, now))}
    wanted |= {step.order.volume: step.order for step in steps if step.order}
    return steps, [*(order for order in disks.orders if not is_snapshots_order(order)), *wanted.values()]


def _without_content(order: VolumeOrder, disks: NodeDisks, now: int) -> VolumeOrder | None:
    """What becomes of an order that no content asks for."""
    if order.action is Action.DELETE:
        # The node may be at work on it.
        return None if order.id in disks.results else order
    found = disks.volume_on(order.disk, order.volume)
    if (found and not found.cloning) or order.id in disks.results:
        return None  # Its content may have been ready, and retained.
    # A content can go before the snapshot controller has protected it.
    deletion = {"id": "", "action": Action.DELETE, "size": 0, "source": None, "time": now}
    return order.model_copy(update=deletion) if disks.is_current else order


def _is_going(handle: SnapshotHandle, disks: NodeDisks) -> bool:
    return any(one.volume == handle.name and one.action in (Action.UNDO, Action.DELETE) for one in disks.orders)


def _unplaced(content: SnapshotContent, index: ClaimIndex) -> ContentStep:
    if content.is_to_be_deleted:
        return _released(content)
    if content.is_taken:
        return ContentStep(content, problem="its snapshotHandle is not one that hostfit has made")
    volume = index.volumes.get(content.spec.source.volume_handle)
    if not (volume and volume.node and volume.is_csi):
        return ContentStep(content, problem=f"its volumeHandle names no PersistentVolume that {CSI_DRIVER} has made")
    handle = SnapshotHandle(content.own_name, volume.node, volume.metadata.annotations.disk)
    if not handle.disk or content.metadata.deletion_timestamp:
        return ContentStep(content, problem="it is being deleted" if handle.disk else "its volume names no disk")
    return ContentStep(content, metadata={"annotations": {BEING_CREATED: "yes", PLANNED_HANDLE: str(handle)}})


def _creation(
    content: SnapshotContent,
    handle: SnapshotHandle,
    order: VolumeOrder | None,
    disks: NodeDisks,
    disk: DiskState | None,
    taken: dict[str, int],
    now: int,
) -> ContentStep:
    found = disks.volume_on(handle.disk, handle.name)
    if _is_going(handle, disks):
        return ContentStep(content)
    if order and (error := disks.results.get(order.id)):
        return ContentStep(content, problem=f"{NOT_TAKEN}: {error}", has_failed=True)
    if order and order.id not in disks.results:
        return ContentStep(content, order, problem=None if disks.is_current else _not_reporting(handle))
    if not disks.is_current:
        return ContentStep(content, order, problem=_not_reporting(handle))
    if found and not (found.cloning or found.problem):
        return ContentStep(content, status=_ready(handle, found))
    if found or order or now < retry_time(content):
        return ContentStep(content, problem=found.problem if found else None)
    source = disks.volume_on(handle.disk, content.spec.source.volume_handle)
    if not (source and disk) or source.problem:
        return ContentStep(content, problem=f"its volume cannot be read on {handle.node}")
    if disk.problem:
        return ContentStep(content, problem=f"{disk.path} on {handle.node} takes no snapshot: {disk.problem}")
    if source.size > disk.free - taken[disk.id]:
        needs = f"a snapshot counts with its volume's {format_bytes(source.size)}"
        return ContentStep(content, problem=f"{disk.path} on {handle.node} has too little room: {needs}")
    origin = CloneSource(volume=source.name, disk=source.disk, size=source.size)
    return ContentStep(content, _order(Action.SNAPSHOT, content, handle, source.size, now, origin))


def retry_time(content: SnapshotContent) -> float:
    """After a node's failure it waits as long as the content has existed, so the pauses double and need no record."""
    error, created = content.status.error, content.metadata.creation_timestamp
    if not (error and error.time and created and error.message.startswith(NOT_TAKEN)):
        return 0
    failed, began = (datetime.fromisoformat(text).timestamp() for text in (error.time, created))
    return failed + min(max(failed - began, LEAST_RETRY_SECONDS), MOST_RETRY_SECONDS)


def _taken(content: SnapshotContent, handle: SnapshotHandle, disks: NodeDisks) -> ContentStep:
    if content.status.ready_to_use:
        is_marked = content.metadata.annotations.being_created is not None
        return ContentStep(content, metadata={"annotations": {BEING_CREATED: None}} if is_marked else None)
    found = disks.volume_on(handle.disk, handle.name)
    if found and not (found.cloning or found.problem or _is_going(handle, disks)):
        return ContentStep(content, status=_ready(handle, found))
    problem = f"it is not on its disk on {handle.node}" if disks.is_current else _not_reporting(handle)
    return ContentStep(content, problem=problem)


def _deletion(
    content: SnapshotContent, handle: SnapshotHandle, order: VolumeOrder | None, index: ClaimIndex, now: int
) -> ContentStep:
    disks = index.accounts.disks(handle.node)
    if BOUND_FINALIZER not in content.metadata.finalizers:
        return ContentStep(content)
    deletion = order if order and order.action is Action.DELETE and order.disk == handle.disk else None
    error = disks.results.get(deletion.id) if deletion else None
    if deletion and deletion.id in disks.results and not error:
        return _released(content)
    is_retained = content.spec.deletion_policy != "Delete"
    if is_retained and content.is_taken:
        # The order goes first. Once the content is gone, nothing shows that it was retained.
        return ContentStep(content, withdraws=deletion) if deletion else _released(content)
    # Nobody has learned the handle of a snapshot that is not taken yet, so that is not worth retaining.
    if is_retained and (error or not disks.is_current):
        return _released(content)
    if not (content.is_taken or order) and disks.is_current and all(one.id != handle.disk for one in disks.spaces):
        return _released(content)  # Nothing was made, and its disk is not there to confirm that.
    if deletion:
        return ContentStep(content, deletion, problem=error)
    for other in index.snapshots.naming(str(handle)):
        if not other.is_to_be_deleted:
            return ContentStep(content, problem=f"the VolumeSnapshotContent {other.metadata.name} names it too")
    for clone in disks.creations.values():
        if clone.source and clone.source.volume == handle.name and clone.id not in disks.results:
            return ContentStep(content, problem=f"the claim {clone.claim} is being restored from it")
    if not disks.pools:
        return ContentStep(content, problem=f"{handle.node} is gone, or has no storage pool now")
    return ContentStep(content, _order(Action.DELETE, content, handle, 0, now))


def _released(content: SnapshotContent) -> ContentStep:
    finalizers = content.metadata.finalizers
    others = [one for one in finalizers if one != BOUND_FINALIZER]
    return ContentStep(content, metadata={"finalizers": others} if BOUND_FINALIZER in finalizers else None)


def _not_reporting(handle: SnapshotHandle) -> str:
    return f"the disks pod of {handle.node} is not reporting"


def _ready(handle: SnapshotHandle, found: Volume) -> Json:
    status = {"snapshotHandle": str(handle), "creationTime": found.taken_at, "restoreSize": found.size}
    return status | {"readyToUse": True, "error": None}


def _order(
    action: Action,
    content: SnapshotContent,
    handle: SnapshotHandle,
    size: int,
    now: int,
    source: CloneSource | None = None,
) -> VolumeOrder:
    owner = content.spec.volume_snapshot_ref.key
    return VolumeOrder(
        id="", action=action, volume=handle.name, disk=handle.disk, size=size, claim=owner, time=now, source=source
    )
