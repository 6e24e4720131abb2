"""Device pools: a volume is a whole block device."""

import contextlib
import os
import posixpath
import stat
import threading
from dataclasses import replace

from hostfit.api.disks import Action, Volume, VolumeOrder
from hostfit.api.pools import StoragePool
from hostfit.disks.device_records import LINKS, DeviceRecords
from hostfit.disks.findings import HALF_DELETED, NOT_THE_DISK, Finding, Record, describe
from hostfit.errors import HostfitError
from hostfit.host.blocks import Blocks
from hostfit.host.patterns import names_in
from hostfit.host.root import HostRoot
from hostfit.host.wiping import check_unused, claimed, forget_partitions, signatures, zero

BY_ID = "/dev/disk/by-id"
AMBIGUOUS = "another device has the same serial number"


class Devices:
    def __init__(self, root: HostRoot, state_dir: str) -> None:
        self._blocks = Blocks(root)
        self.records = DeviceRecords(self._blocks, state_dir)
        # Two of our own probes at once would each find the device in use.
        self._probing: dict[str, threading.Lock] = {}

    def look(self, root: HostRoot, pool: StoragePool, path: str) -> Finding:
        blocks = self._blocks
        try:
            status = os.stat(root.local(path))
        except (FileNotFoundError, NotADirectoryError):
            return Finding(pool, path, "it is absent")
        if not stat.S_ISBLK(status.st_mode):
            return Finding(pool, path, "it is not a block device")
        folder = blocks.folder_of(status)
        if not (folder and blocks.size(folder)):
            return Finding(pool, path, "no disk is behind it")
        if not (identity := blocks.identity(folder)):
            return Finding(pool, path, "it has no WWID, serial number or UUID to know it by")
        media, zone = blocks.traits(folder)
        found = Finding(pool, path, id=identity, store=identity, size=blocks.size(folder), media_type=media, zone=zone)
        try:
            record = self.records.get(identity)
        except (OSError, HostfitError) as error:
            return replace(found, problem=describe(error))
        if not record:
            return replace(found, readable=True, problem=self._why_occupied(path, folder, identity))
        volume = Volume(name=record.name, disk=identity, path=record.path or path, size=record.size, claim=record.claim)
        return replace(found, readable=True, volumes=(volume,), problem=self._why_doubtful(folder, identity, record))

    def _why_doubtful(self, folder: str, identity: str, record: Record) -> str | None:
        if self._blocks.is_ambiguous(identity):
            return AMBIGUOUS
        if self._blocks.parent(folder) and self._blocks.size(folder) != record.size:
            return "the partition's size has changed since its volume was made"
        return None

    def _why_occupied(self, path: str, folder: str, identity: str) -> str | None:
        blocks = self._blocks
        if blocks.is_ambiguous(identity):
            return AMBIGUOUS
        if self._overlaps_volume(folder, identity):
            return "it overlaps a volume"
        if blocks.read(folder, "ro") == "1":
            return "it is read-only"
        if blocks.partitions(folder):
            return "it has partitions"
        if holders := [name for twin in blocks.with_identity(identity) for name in blocks.holders(twin)]:
            return f"it is in use by {holders[0]}"
        try:
            with self._probing.setdefault(identity, threading.Lock()), claimed(blocks, path, identity, os.O_RDONLY):
                pass
            found = signatures(blocks.root.local(path))
        except (OSError, HostfitError) as error:
            return describe(error)
        return f"it holds a signature: {', '.join(found)}" if found else None

    def _overlaps_volume(self, folder: str, identity: str) -> bool:
        """A glob may match a partition that a volume's user made, or a logical volume of another pool."""
        blocks, stack = self._blocks, list(self._blocks.stack(folder))
        if any("-pvc--" in (blocks.read(device, "dm/name") or "") for device in stack):
            return True
        beneath = {blocks.identity(device) for device in stack}
        taken = [record.disk for record in self.records.all() if record.disk]
        return any(disk in beneath or disk.startswith(f"{identity}@") for disk in taken)

    def _find(self, disk: Finding) -> tuple[str, str]:
        folder = self._blocks.at(disk.path)
        if not (folder and disk.id and self._blocks.identity(folder) == disk.id):
            raise HostfitError(NOT_THE_DISK)
        return folder, disk.id

    def create(self, disk: Finding, order: VolumeOrder) -> None:
        folder, identity = self._find(disk)
        if record := self.records.get(identity):
            if record.name != order.volume or record.deleting:
                raise HostfitError(HALF_DELETED if record.name == order.volume else f"{record.name} has it")
            self.records.put(identity, record)
            return
        if problem := self._why_occupied(disk.path, folder, identity):
            raise HostfitError(problem)
        path = self._by_id(folder, disk.path) or f"{LINKS}/{order.volume}"
        record = Record(name=order.volume, size=self._blocks.size(folder), claim=order.claim, disk=identity, path=path)
        try:
            self.records.put(identity, record)
            if self._blocks.at(path) not in self._blocks.with_identity(identity):
                raise HostfitError(f"it has no file /dev/{posixpath.basename(folder)} to link to")
        except (OSError, HostfitError):
            self.records.drop(identity, record)
            raise

    def _by_id(self, folder: str, listed: str) -> str | None:
        links = [f"{BY_ID}/{name}" for name in names_in(self._blocks.root, BY_ID)]
        # A name that an administrator gave may pass to another device.
        links = [link for link in links if not link.startswith((f"{BY_ID}/dm-name-", f"{BY_ID}/md-name-"))]
        links.sort(key=lambda link: link != listed)
        return next((link for link in links if self._blocks.at(link) == folder), None)

    def remove(self, disk: Finding, order: VolumeOrder) -> None:
        blocks, (folder, identity) = self._blocks, self._find(disk)
        record = self.records.get(identity)
        if not record or record.name != order.volume:
            return
        if order.action is Action.UNDO and not (order.published or record.deleting):
            # No pod has had it, so whatever is on it now is somebody else's.
            self.records.drop(identity, record)
            return
        if problem := self._why_doubtful(folder, identity, record):
            raise HostfitError(problem)
        with contextlib.ExitStack() as held:
            for twin in blocks.with_identity(identity):
                check_unused(blocks, twin, record.name)
                if twin != folder and (node := blocks.node_of(twin)):
                    held.enter_context(claimed(blocks, node, identity, os.O_RDONLY))
            descriptor = held.enter_context(claimed(blocks, disk.path, identity, os.O_WRONLY))
            self.records.put(identity, record.model_copy(update={"deleting": True}))
            zero(descriptor)
            forget_partitions(descriptor)
        self.records.drop(identity, record)
