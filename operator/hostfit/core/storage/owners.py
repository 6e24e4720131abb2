"""Which node owns a disk that several can reach, as on a SAN. No node can know that, so the scheduler decides.

The first node to get a volume on such a disk owns it, until its last volume there is gone. A HostPathDevice that
offers it on any node comes before all of them.
"""

from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import NamedTuple

from hostfit.api.disks import HARDWARE_SEPARATOR, is_device_id, overlap
from hostfit.core.storage.disks import NodeDisks, VolumeUsage
from hostfit.core.storage.index import Index


class OwnershipLevel(IntEnum):
    NONE = 0
    RESERVED = 1
    PUBLISHED = 2
    """It has a PersistentVolume there, may have one at any moment, or is writing a clone."""
    DEVICE = 3
    """A HostPathDevice offers it there, or a pod holds it."""


class DiskOnNode(NamedTuple):
    """A disk, as one node sees it."""

    node: str
    disk: str
    """Its ID, or else the resource that it is a device of."""
    hardware: tuple[str, ...] | None
    """None if only its ID is known."""
    stake: OwnershipLevel

    @property
    def keys(self) -> set[str]:
        """Two nodes' views of the same disk have at least one key in common."""
        wholes = {name.partition(HARDWARE_SEPARATOR)[0] for name in self.hardware or ()}
        return wholes if self.stake is OwnershipLevel.DEVICE else wholes | {self.disk}

    @property
    def cause(self) -> str:
        if self.stake is OwnershipLevel.DEVICE:
            return f"the node {self.node} has the same disk as a device of {self.disk}"
        return f"the node {self.node} has a volume on the same disk"

    def is_also(self, other: "DiskOnNode") -> bool:
        if self.hardware is None or other.hardware is None:
            return self.disk in other.keys or other.disk in self.keys
        return overlap(self.hardware, other.hardware)

    def yields_to(self, other: "DiskOnNode") -> bool:
        if max(self.stake, other.stake) >= OwnershipLevel.PUBLISHED:
            return other.stake >= OwnershipLevel.PUBLISHED
        return self.stake < other.stake or other.node < self.node


def _disks_on(node: str, disks: NodeDisks, charges: Mapping[str, VolumeUsage], is_gone: bool) -> tuple[DiskOnNode, ...]:
    # Any other type keeps its records on the disk, so each node that reaches it lists all of them.
    levels = {volume.disk: OwnershipLevel.RESERVED for volume in disks.volumes.values() if is_device_id(volume.disk)}
    levels |= {order.disk: OwnershipLevel.RESERVED for order in disks.orders}
    written = (order for order in disks.creations.values() if order.published or order.source)
    levels |= {order.disk: OwnershipLevel.PUBLISHED for order in written}
    levels |= {charge.disk: OwnershipLevel.PUBLISHED for charge in charges.values()}
    # A device that its node no longer reports may have moved to another, where it looks blank.
    hardware: dict[str, tuple[str, ...] | None] = dict.fromkeys(filter(is_device_id, levels))
    if is_gone:  # A loop device's file has gone with it, and the same path elsewhere is another file.
        hardware = {disk: None for disk in hardware if not disk.startswith("loop:")}
    hardware |= {space.id: space.hardware for space in disks.spaces if space.id}
    pooled = (
        DiskOnNode(node, disk, names, levels.get(disk, OwnershipLevel.NONE))
        for disk, names in hardware.items()
        if names or (names is None and is_device_id(disk))
    )
    return (*pooled, *(DiskOnNode(node, use.resource_name, use.hardware, OwnershipLevel.DEVICE) for use in disks.uses))


def _keys(sightings: tuple[DiskOnNode, ...], least: OwnershipLevel = OwnershipLevel.NONE) -> set[str]:
    return {key for one in sightings if one.stake >= least for key in one.keys}


class DiskOwners:
    def __init__(self) -> None:
        self._disks_on: dict[str, tuple[DiskOnNode, ...]] = {}
        self._seen_by, self._used_by, self._yielding = Index(), Index(), Index()

    def update(
        self, node: str, disks: NodeDisks, charges: Mapping[str, VolumeUsage], is_gone: bool = False
    ) -> set[str]:
        """Returns the nodes for which `taken` may have changed."""
        old, new = self._disks_on.pop(node, ()), _disks_on(node, disks, charges, is_gone)
        if new:
            self._disks_on[node] = new
        if old == new:
            return set()
        self._yielding.move(node, _keys(old), ())
        self._seen_by.move(node, _keys(old), _keys(new))
        self._used_by.move(node, _keys(old, OwnershipLevel.RESERVED), _keys(new, OwnershipLevel.RESERVED))
        lost = _keys(tuple(set(old) - set(new)), OwnershipLevel.RESERVED)
        gained = _keys(tuple(set(new) - set(old)), OwnershipLevel.RESERVED)
        # One more rival changes nothing for a node that yields already. A whole fleet may share a serial number.
        undecided = (self._seen_by.get(key, set()) - self._yielding.get(key, set()) for key in gained)
        return {node}.union(*(self._seen_by.get(key, ()) for key in lost), *undecided)

    def taken(self, node: str) -> dict[str, str]:
        """For each of the node's disks that another node owns, its ID and the cause."""
        taken = {}
        pooled = tuple(one for one in self._disks_on.get(node, ()) if one.stake is not OwnershipLevel.DEVICE)
        for own in pooled:
            if rival := next(filter(own.yields_to, self._others(own, self._used_by)), None):
                taken[own.disk] = rival.cause
        kept = _keys(tuple(one for one in pooled if one.disk not in taken))
        self._yielding.move(node, _keys(pooled), _keys(pooled) - kept)
        return taken

    def elsewhere(self, node: str, disk: str) -> list[DiskOnNode]:
        """The same disk on other nodes."""
        own = [one for one in self._disks_on.get(node, ()) if one.disk == disk]
        return [other for one in own for other in self._others(one, self._seen_by)]

    def count_shared(self) -> int:
        """The number of shared disks. A disk counts once for each node that has it in a pool."""
        pooled = (one for group in self._disks_on.values() for one in group if one.stake is not OwnershipLevel.DEVICE)
        return sum(any(self._others(one, self._seen_by)) for one in pooled)

    def _others(self, own: DiskOnNode, index: Index) -> Iterator[DiskOnNode]:
        least = OwnershipLevel.RESERVED if index is self._used_by else OwnershipLevel.NONE
        for node in sorted({node for key in own.keys for node in index.get(key, ())} - {own.node}):
            yield from (one for one in self._disks_on[node] if one.stake >= least and own.is_also(one))


class SharedDisk(NamedTuple):
    node: str
    path: str
    pool: str
    others: tuple[str, ...]
    """The other nodes that have it, in a pool or as a device."""


def shared_disks(nodes: Mapping[str, NodeDisks]) -> list[SharedDisk]:
    owners = DiskOwners()
    for node, disks in nodes.items():
        owners.update(node, disks, {})
    return [
        SharedDisk(node, disk.path, disk.pool, tuple(dict.fromkeys(other.node for other in others)))
        for node, disks in sorted(nodes.items())
        for disk in disks.spaces
        if (others := owners.elsewhere(node, disk.id))
    ]
