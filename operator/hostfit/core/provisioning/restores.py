"""Finds the snapshot that a claim is to be restored from, or says why there is none."""

from collections.abc import Callable

from msgspec.structs import replace

from hostfit.api.claims import Claim
from hostfit.api.quantity import format_bytes
from hostfit.api.snapshots import ALLOW_MODE_CHANGE, Snapshot, SnapshotContent
from hostfit.core.provisioning.snapshot_index import SnapshotIndex
from hostfit.core.storage.disks import NodeDisks
from hostfit.core.storage.requests import DiskRequest, SourceVolume


def as_restore(
    need: DiskRequest, claim: Claim, key: str, index: SnapshotIndex, disks_of: Callable[[str], NodeDisks]
) -> DiskRequest:
    """Adds the snapshot to the claim's request. From there on, a restore is a clone."""
    subject, snapshot = f"the VolumeSnapshot {key.partition('/')[2]}", index.snapshots.get(key)
    if snapshot is None:
        return replace(need, problem=f"{subject} does not exist")
    if snapshot.status.bound_volume_snapshot_content_name in index.foreign:
        return replace(need, problem=f"{subject} belongs to another driver")
    content = index.contents.get(snapshot.status.bound_volume_snapshot_content_name)
    if not (content and content.status.ready_to_use and (handle := content.handle)):
        return replace(need, problem=f"{subject} is not ready")
    if problem := _why_unfit(claim, snapshot, content):
        return replace(need, problem=f"{subject} {problem}")
    disks = disks_of(handle.node)
    if not (volume := disks.volume_on(handle.disk, handle.name)):
        return replace(need, problem=f"{subject} is not on its disk on {handle.node}")
    # The source's own request is enough, although its volume was rounded up.
    offered = next((disk.cost(need.size) for disk in disks.spaces if disk.id == handle.disk), need.size)
    if offered < volume.size:
        size = format_bytes(volume.size, decimals=None)
        return replace(need, problem=f"{subject} has {size}, and the claim must ask for at least as much")
    source = SourceVolume(subject, handle.node, handle.disk, handle.name, volume.size, is_block_device=True)
    return replace(need, source=source, size=max(need.size, volume.size))


def _why_unfit(claim: Claim, snapshot: Snapshot, content: SnapshotContent) -> str | None:
    owner = content.spec.volume_snapshot_ref
    # Whoever can write a VolumeSnapshot's status could otherwise read another namespace's data.
    if (owner.key, owner.uid) != (snapshot.metadata.key, snapshot.metadata.uid):
        return "is not bound to its VolumeSnapshotContent"
    if content.metadata.deletion_timestamp:
        return "is being deleted"
    mode = content.spec.source_volume_mode
    if mode not in (None, claim.spec.volume_mode) and content.metadata.annotations.allow_mode_change != "true":
        return f"has volumeMode: {mode}, and its VolumeSnapshotContent lacks the annotation {ALLOW_MODE_CHANGE}"
    return None
