"""Joins the nodes' reports with the PersistentVolumes, into one entry for each volume."""

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from hostfit.api.claims import PersistentVolume
from hostfit.api.disks import SOURCE_IN_USE, Disk, Volume
from hostfit.api.snapshots import SnapshotHandle
from hostfit.api.topologystatus import TopologyStatus
from hostfit.core.provisioning.claim_index import ClaimIndex
from hostfit.core.provisioning.deletion import why_not_deleted
from hostfit.core.provisioning.growth import claim_of, progress_of
from hostfit.core.provisioning.persistent_volume import why_not_grown, why_overrun, why_stranded
from hostfit.core.storage.requests import bytes_of

HEALTHY, ORPHANED, SNAPSHOT = "Healthy", "Orphaned", "Snapshot"


class VolumeEntry(NamedTuple):
    claim: str
    """As namespace/name. For data without a PersistentVolume, it is the claim that it was made for."""
    volume: str
    node: str
    pool: str | None
    disk: str | None
    path: str
    size: int
    used: int | None
    health: str
    message: str | None


def list_volumes(statuses: Sequence[TopologyStatus], index: ClaimIndex, nodes: Container[str]) -> list[VolumeEntry]:
    """`index` has all of the cluster's objects, and `nodes` has the names of its Nodes."""
    entries = list(_reported(statuses, index, nodes))
    seen = {(entry.node, entry.volume) for entry in entries if entry.health != ORPHANED}
    disks = {(one.name, disk.id): disk for one in statuses if one.status.storage for disk in one.status.storage.disks}
    for name, volume in index.volumes.items():
        if volume.node and (volume.node, name) not in seen:
            disk = disks.get((volume.node, volume.metadata.annotations.disk))
            entries.append(_published(volume, volume.node, disk, None, index, nodes))
    return sorted(entries, key=lambda entry: (entry.claim.split("/"), entry.node, entry.path))


def _reported(statuses: Sequence[TopologyStatus], index: ClaimIndex, nodes: Container[str]) -> Iterator[VolumeEntry]:
    for status in statuses:
        node, storage = status.name, status.status.storage
        disks = {disk.id: disk for disk in storage.disks} if storage else {}
        orders = {(order.disk, order.volume): order for order in status.spec.orders}
        for found in storage.volumes if storage else ():
            disk = disks.get(found.disk)
            # Every copy of a File volume has the same path, but only one is attached there.
            named = [
                one
                for one in index.volumes_at(found.path, node)
                if not found.problem or one.metadata.annotations.disk == found.disk
            ]
            yield from (_published(one, node, disk, found, index, nodes) for one in named)
            if not (named or found.made_on):
                order = orders.get((found.disk, found.name))
                health = _unpublished(found, order.action if order else None)
                if not order and index.snapshots.naming(str(SnapshotHandle(found.name, node, found.disk))):
                    health = SNAPSHOT, found.problem
                yield VolumeEntry(
                    found.claim, found.name, node, *_place(disk), found.path, found.size, found.used, *health
                )


def _place(disk: Disk | None) -> tuple[str | None, str | None]:
    return (disk.pool, disk.path) if disk else (None, None)


def _unpublished(volume: Volume, action: str | None) -> tuple[str, str | None]:
    if action is None:
        return ORPHANED, volume.problem
    if action in ("Undo", "Delete"):
        return "Deleting", None
    if volume.cloning == SOURCE_IN_USE:
        return "WaitingForSource", "a pod is using its source"
    return "Cloning" if volume.cloning else "Creating", None


def _published(
    volume: PersistentVolume,
    node: str,
    disk: Disk | None,
    found: Volume | None,
    index: ClaimIndex,
    nodes: Container[str],
) -> VolumeEntry:
    claim, size = volume.spec.claim_ref.key if volume.spec.claim_ref else "", bytes_of(volume.spec.capacity.storage)
    used, health = found.used if found else None, _health(volume, node, disk, found, index, nodes)
    return VolumeEntry(claim, volume.metadata.name, node, *_place(disk), volume.path, size, used, *health)


def _health(
    volume: PersistentVolume,
    node: str,
    disk: Disk | None,
    found: Volume | None,
    index: ClaimIndex,
    nodes: Container[str],
) -> tuple[str, str | None]:
    """The worst that is true of it."""
    disks, claim = index.accounts.disks(node), claim_of(volume, index)
    if volume.node and volume.is_to_be_deleted:
        cause = why_not_deleted(volume, index)
        return "NotDeleted" if cause else "Deleting", cause
    if volume.node and (event := why_stranded(volume, node in nodes, disks)):
        return event.reason, event.message.partition(". ")[0]
    if not disks.is_current:
        return "Unknown", "its node's disks are not being reported"
    if not (found and disk):
        return "Unknown", f"its disk cannot be read: {disk.problem}" if disk else "its disk is not in the node's report"
    if event := why_overrun(volume, disks):
        return "Overrun", event.message.partition(",")[0]
    if not (disk.healthy or disk.is_withdrawn):
        return "DiskUnhealthy", disk.problem
    if claim and (event := why_not_grown(claim)):
        return "NotGrown", event.message
    if claim and progress_of(claim).conditions:
        return "Growing", None
    if disk.is_withdrawn:
        return f"Disk{disk.reason}", None
    return (volume.status.phase, None) if volume.status.phase in ("Released", "Available") else (HEALTHY, None)
