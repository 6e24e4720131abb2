"""Tells the agent which block devices hold the data of a volume."""

import hashlib
import os
from collections.abc import Iterable
from typing import NamedTuple

from hostfit.api.disks import HARDWARE_SEPARATOR, Storage
from hostfit.api.pools import PoolType
from hostfit.host.block.hardware_names import hardware_names
from hostfit.host.block.loop import is_in_a_volume
from hostfit.host.block.sysfs import FROM_SERIAL, BlockDevices
from hostfit.host.fs.root import HostRoot

RECORDS = "disks"


class Reported(NamedTuple):
    """The volumes that the TopologyStatus reports. This survives the loss of the records on the node."""

    by_disk: dict[str, str]
    by_number: dict[str, str]
    wwids: dict[str, frozenset[str]]
    """The WWIDs of the hardware beneath each device number. The set is empty if they do not identify the disk."""
    physical: frozenset[str] = frozenset()
    """The device numbers that are used only as physical volumes of an LVM pool."""


def reported_volumes(storage: Storage | None) -> Reported:
    if storage is None:
        return Reported({}, {}, {})
    by_disk = {volume.disk: volume.name for volume in storage.volumes}
    by_number = {number: by_disk[disk.id] for disk in storage.disks if disk.id in by_disk for number in disk.devices}
    used = [disk for disk in storage.disks if disk.id in by_disk]
    wwids = {number: _wwids(disk.hardware or ()) for disk in used for number in disk.devices}
    physical = frozenset(by_number).difference(*(disk.devices for disk in used if disk.type is not PoolType.LVM))
    return Reported(by_disk, by_number, wwids, physical)


def _wwids(hardware: Iterable[str]) -> frozenset[str]:
    wholes = frozenset(name.partition(HARDWARE_SEPARATOR)[0] for name in hardware)
    is_sure = all(name.startswith("wwid:") and not name.startswith(FROM_SERIAL) for name in wholes)
    return wholes if is_sure else frozenset()


class VolumeDisks:
    """Caches what it reads, so each check needs a new instance."""

    def __init__(self, root: HostRoot, state_dir: str, reported: Reported) -> None:
        self._blocks = BlockDevices(root)
        self._records = os.path.join(state_dir, RECORDS)
        self._reported = reported
        self._volumes: dict[str, str] | None = None
        self._answers: dict[str, str | None] = {}

    def why_taken(self, number: str) -> str | None:
        """Returns why the block device with this major:minor number may not be granted."""
        if number not in self._answers:
            try:
                self._answers[number] = self._why_taken(number)
            except OSError as error:
                return f"may hold a volume, as sysfs cannot be read: {error.strerror}"
        return self._answers[number]

    def _why_taken(self, number: str) -> str | None:
        blocks = self._blocks
        if not (sysfs_dir := blocks.numbered(number)):
            return None
        # Other provisioners use such names too, so the name protects only the logical volume and not its disks.
        if any("-pvc--" in (blocks.read(device, "dm/name") or "") for device in blocks.stack(sysfs_dir)):
            return "holds the logical volume of a claim"
        if any(is_in_a_volume(blocks, device) for device in blocks.stack(sysfs_dir)):
            return "is the loop device of a claim"
        if self._volumes is None:
            self._volumes = {other: volume for other in blocks.all() if (volume := self._volume_on(other))}
        if sysfs_dir in self._volumes:
            return f"holds {self._volumes[sysfs_dir]}"
        for other, volume in self._volumes.items():
            if blocks.overlaps(sysfs_dir, other) and not self._has_own_extents(sysfs_dir, other):
                return f"overlaps {os.path.basename(other)}, which holds {volume}"
        return None

    def _has_own_extents(self, sysfs_dir: str, physical: str) -> bool:
        """A pool may share its volume group with other logical volumes.

        The pool's own are recognised by their names.
        """
        blocks = self._blocks
        return blocks.read(physical, "dev") in self._reported.physical and any(
            (blocks.read(device, "dm/uuid") or "").startswith("LVM-") and physical in blocks.below(device)
            for device in blocks.stack(sysfs_dir)
        )

    def _reported_by_number(self, sysfs_dir: str) -> str | None:
        """After a reboot the report is stale for a while, and the device number may now belong to another disk."""
        number = self._blocks.read(sysfs_dir, "dev") or ""
        then = self._reported.wwids.get(number)
        if then and (now := _wwids(hardware_names(self._blocks, sysfs_dir))) and now.isdisjoint(then):
            return None
        return self._reported.by_number.get(number)

    def _volume_on(self, sysfs_dir: str) -> str | None:
        identity, reported = self._blocks.identity(sysfs_dir), self._reported
        if name := reported.by_disk.get(identity or "") or self._reported_by_number(sysfs_dir):
            return f"the volume {name}"
        # Only the file's existence is checked, so a damaged record protects its disk too.
        record = identity and os.path.join(self._records, hashlib.sha256(identity.encode()).hexdigest()[:32] + ".json")
        return "a volume of a Device pool" if record and os.path.lexists(record) else None
