"""The backend of Device pools, in which a volume is a whole block device."""

import contextlib
import os
import posixpath
import stat
import threading
from dataclasses import replace

from hostfit.api import reasons
from hostfit.api.disks import COPYING, LINKS, Action, Volume, VolumeOrder
from hostfit.api.pools import StoragePool
from hostfit.disks.backends.device_records import DeviceRecords
from hostfit.disks.copying import copy_blocks, idle_device
from hostfit.disks.device_conflicts import DeviceConflicts, shares_bytes
from hostfit.disks.observation import (
    HALF_CLONED,
    HALF_DELETED,
    NOT_THE_DISK,
    Observation,
    Source,
    Usage,
    VolumeRecord,
    describe,
)
from hostfit.disks.order_target import other_path
from hostfit.errors import HostfitError
from hostfit.host.block.filesystems import usage_of_devices
from hostfit.host.block.hardware_names import hardware_names
from hostfit.host.block.loop import is_in_a_volume
from hostfit.host.block.sysfs import BlockDevices
from hostfit.host.block.wiping import check_unused, claimed, forget_partitions, signatures, zero
from hostfit.host.fs.globs import names_in
from hostfit.host.fs.root import HostRoot

BY_ID = "/dev/disk/by-id"
AMBIGUOUS = "another device has the same serial number"
OVERLAPS = "it overlaps a volume"


class DeviceBackend:
    def __init__(self, root: HostRoot, state_dir: str, conflicts: DeviceConflicts | None = None) -> None:
        self._blocks, self._conflicts = BlockDevices(root), conflicts or DeviceConflicts(root)
        self.records = DeviceRecords(self._blocks, state_dir)
        # If two of our probes ran at once, each would find the device in use.
        self._probe_locks: dict[str, threading.Lock] = {}
        # Devices with different identities may overlap, so one lock covers the overlap check and the new record.
        self._record_lock = threading.Lock()

    def look(self, root: HostRoot, pool: StoragePool, path: str) -> Observation:
        blocks = self._blocks
        try:
            status = os.stat(root.local(path))
        except (FileNotFoundError, NotADirectoryError):
            return Observation(pool, path, reasons.released_problem(reasons.DISK_ABSENT))
        if not stat.S_ISBLK(status.st_mode):
            return Observation(pool, path, "it is not a block device")
        sysfs_dir = blocks.folder_of(status)
        if not (sysfs_dir and blocks.size(sysfs_dir)):
            return Observation(pool, path, "there is no disk behind it")
        if not (identity := blocks.identity(sysfs_dir)):
            return Observation(pool, path, "it has no WWID, serial number or UUID to know it by")
        media, zone = blocks.traits(sysfs_dir)
        hardware = hardware_names(blocks, sysfs_dir)
        store = " ".join(hardware) or identity
        found = Observation(
            pool,
            path,
            id=identity,
            store=store,
            place=store,
            size=blocks.size(sysfs_dir),
            media_type=media,
            zone=zone,
            devices=(f"{os.major(status.st_rdev)}:{os.minor(status.st_rdev)}",),
            hardware=hardware,
        )
        try:
            record = self.records.get(identity)
        except (OSError, HostfitError) as error:
            return replace(found, problem=describe(error))
        if not record:
            # Check this before any probe, because the probe's exclusive open could make the holder's own open fail.
            if conflict := self._conflicts.why_offered(root, sysfs_dir):
                return replace(found, readable=True, problem=conflict.problem, reason=conflict.reason)
            return replace(found, readable=True, problem=self._why_occupied(path, sysfs_dir, identity))
        volume = Volume(
            name=record.name,
            disk=identity,
            path=record.path or path,
            size=record.size,
            claim=record.claim,
            cloning=COPYING if record.cloning else None,
            problem=HALF_DELETED if record.deleting and not record.cloning else None,
        )
        found = replace(found, readable=True, volumes=(volume,))
        if conflict := self._conflicts.why_held(root, sysfs_dir):
            return replace(found, problem=conflict.problem, reason=conflict.reason)
        return replace(found, problem=self._why_maybe_another_disk(sysfs_dir, identity, record))

    def _why_maybe_another_disk(self, sysfs_dir: str, identity: str, record: VolumeRecord) -> str | None:
        """Returns why the device may not be the one on which the volume was made."""
        if self._blocks.is_ambiguous(identity):
            return AMBIGUOUS
        if self._blocks.parent(sysfs_dir) and self._blocks.size(sysfs_dir) != record.size:
            return "the partition's size has changed since its volume was made"
        if self._blocks.size(sysfs_dir) < record.size:
            return "it is smaller than its volume was, so it may be another disk"
        return None

    def _why_occupied(self, path: str, sysfs_dir: str, identity: str) -> str | None:
        """Returns why the device is not blank and unused."""
        blocks = self._blocks
        if blocks.is_ambiguous(identity):
            return AMBIGUOUS
        if self._overlaps_volume(sysfs_dir, identity):
            return OVERLAPS
        if blocks.read(sysfs_dir, "ro") == "1":
            return "it is read-only"
        if blocks.partitions(sysfs_dir):
            return reasons.released_problem(reasons.HAS_PARTITIONS)
        if holders := [name for twin in blocks.with_identity(identity) for name in blocks.holders(twin)]:
            return f"it is in use by {holders[0]}"
        try:
            with self._probe_locks.setdefault(identity, threading.Lock()), claimed(blocks, path, identity, os.O_RDONLY):
                pass
            found = signatures(blocks.root.local(path))
        except (OSError, HostfitError) as error:
            return describe(error)
        return reasons.released_problem(reasons.HAS_SIGNATURE, f": {', '.join(found)}") if found else None

    def _overlaps_volume(self, sysfs_dir: str, identity: str) -> bool:
        """A glob may match a partition that a pod made inside its volume, or the device of another pool's volume."""
        blocks, stack = self._blocks, list(self._blocks.stack(sysfs_dir))
        if any(
            "-pvc--" in (blocks.read(device, "dm/name") or "") or is_in_a_volume(blocks, device) for device in stack
        ):
            return True
        beneath = {blocks.identity(device) for device in stack}
        taken = [record.disk for record in self.records.all() if record.disk]
        if any(disk in beneath or disk.startswith(f"{identity}@") for disk in taken):
            return True
        volumes = (other for other in blocks.all() if blocks.identity(other) in taken)
        return bool(taken) and any(shares_bytes(blocks, sysfs_dir, other) for other in volumes)

    def _find(self, disk: Observation) -> tuple[str, str]:
        """Returns the disk's sysfs directory and identity, after checking that its path still leads to it."""
        sysfs_dir = self._blocks.at(disk.path)
        if not (sysfs_dir and disk.id and self._blocks.identity(sysfs_dir) == disk.id):
            raise HostfitError(NOT_THE_DISK)
        return sysfs_dir, disk.id

    def create(self, disk: Observation, order: VolumeOrder) -> None:
        sysfs_dir, identity = self._find(disk)
        if record := self.records.get(identity):
            if record.name != order.volume:
                raise HostfitError(f"{record.name} has it")
            if record.deleting:
                raise HostfitError(HALF_CLONED if record.cloning else HALF_DELETED)
            self.records.put(identity, record)
        else:
            self._take(disk, order, sysfs_dir, identity)

    def grow(self, disk: Observation, order: VolumeOrder) -> None:
        raise HostfitError("the volume has the whole device, so it cannot grow")

    def begin_clone(self, disk: Observation, order: VolumeOrder) -> None:
        sysfs_dir, identity = self._find(disk)
        if not (record := self.records.get(identity)):
            self._take(disk, order, sysfs_dir, identity)
            record = self.records.get(identity)
        if not record or record.name != order.volume:
            raise HostfitError("another volume has it")

    def finish_clone(self, disk: Observation, order: VolumeOrder, source: Source) -> None:
        sysfs_dir, identity = self._find(disk)
        record = self.records.get(identity)
        if not (record and record.name == order.volume and record.cloning):
            raise HostfitError("another volume has it")
        if conflict := self._conflicts.why_held(self._blocks.root, sysfs_dir):
            raise HostfitError(conflict.problem)
        with (
            idle_device(self._blocks, source) as device,
            claimed(self._blocks, disk.path, identity, os.O_WRONLY) as target,
        ):
            copy_blocks(source, device, target, is_zeroed=False)
        self.records.put(identity, record.model_copy(update={"deleting": False, "cloning": False}))

    def measure(self, disk: Observation) -> Usage:
        volumes = usage_of_devices(self._blocks, {volume.name: volume.path for volume in disk.volumes})
        return Usage(next(iter(volumes.values()), None) if disk.volumes else 0, volumes)

    def _take(self, disk: Observation, order: VolumeOrder, sysfs_dir: str, identity: str) -> None:
        is_clone = order.source is not None
        root = self._blocks.root
        if conflict := self._conflicts.why_offered(root, sysfs_dir):
            raise HostfitError(conflict.problem)
        if problem := self._why_occupied(disk.path, sysfs_dir, identity):
            raise HostfitError(problem)
        path = self._by_id(sysfs_dir, disk.path) or f"{LINKS}/{order.volume}"
        record = VolumeRecord(
            name=order.volume,
            size=self._blocks.size(sysfs_dir),
            claim=order.claim,
            disk=identity,
            path=path,
            clone=is_clone,
            cloning=is_clone,
            # The first release knows no clones, and must not publish half of one either.
            deleting=is_clone,
        )
        try:
            with self._record_lock:
                if self._overlaps_volume(sysfs_dir, identity):
                    raise HostfitError(OVERLAPS)
                self.records.put(identity, record)
            # Check again, because the agent may have granted the device just before the record appeared.
            if conflict := self._conflicts.why_offered(root, sysfs_dir):
                raise HostfitError(conflict.problem)
            is_linked = self._blocks.at(path) in self._blocks.with_identity(identity)
            if not (is_linked or (is_clone and self._blocks.node_of(sysfs_dir))):
                raise HostfitError(f"it has no file /dev/{posixpath.basename(sysfs_dir)} to link to")
        except (OSError, HostfitError):
            self.records.drop(identity, record)
            raise

    def _by_id(self, sysfs_dir: str, listed: str) -> str | None:
        """Returns a stable udev link to the device, and prefers the one that the pool lists."""
        links = [f"{BY_ID}/{name}" for name in names_in(self._blocks.root, BY_ID)]
        # An administrator chose these names, and may give them to another device.
        links = [link for link in links if not link.startswith((f"{BY_ID}/dm-name-", f"{BY_ID}/md-name-"))]
        links.sort(key=lambda link: link != listed)
        return next((link for link in links if self._blocks.at(link) == sysfs_dir), None)

    def _leads_to(self, path: str, record: VolumeRecord, identity: str) -> bool:
        """The recorded link may be gone, as ours is once a wipe has begun, but it must not lead to another disk."""
        sysfs_dir = self._blocks.at(path)
        return self._blocks.identity(sysfs_dir) == identity if sysfs_dir else path == record.path

    def remove(self, disk: Observation, order: VolumeOrder) -> None:
        blocks, (sysfs_dir, identity) = self._blocks, self._find(disk)
        record = self.records.get(identity)
        if not record or record.name != order.volume:
            return
        if order.action is Action.UNDO and not (order.published or (record.deleting and not record.cloning)):
            # No pod has used the volume, so any data on the device may belong to somebody else and is not wiped.
            self.records.drop(identity, record)
            return
        if problem := self._why_maybe_another_disk(sysfs_dir, identity, record):
            raise HostfitError(problem)
        if conflict := self._conflicts.why_held(blocks.root, sysfs_dir):
            raise HostfitError(conflict.problem)
        if order.path is not None and not self._leads_to(order.path, record, identity):
            raise other_path(order, disk.path)
        with contextlib.ExitStack() as held:
            for twin in blocks.with_identity(identity):
                check_unused(blocks, twin, record.name)
                if twin != sysfs_dir and (node := blocks.node_of(twin)):
                    held.enter_context(claimed(blocks, node, identity, os.O_RDONLY))
            descriptor = held.enter_context(claimed(blocks, disk.path, identity, os.O_WRONLY))
            self.records.put(identity, record.model_copy(update={"deleting": True, "cloning": False}))
            zero(descriptor)
            forget_partitions(descriptor)
        self.records.drop(identity, record)
