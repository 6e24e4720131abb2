"""The backend of LVM pools, in which a volume is a logical volume, and its tags are its record."""

import contextlib
import os
import re
import threading
import time
from collections.abc import Iterator
from functools import partial

from hostfit.api import reasons
from hostfit.api.disks import COPYING, Volume, VolumeOrder, is_snapshot
from hostfit.api.names import GROUP
from hostfit.api.pools import StoragePool
from hostfit.disks.backends.thin_pools import as_thin_pool, held_bytes, thin_pool_in
from hostfit.disks.capacity import rounded
from hostfit.disks.copying import copy_blocks, flush, idle_device, not_being_formatted
from hostfit.disks.device_conflicts import DeviceConflicts
from hostfit.disks.observation import (
    HALF_CLONED,
    HALF_DELETED,
    NOT_THE_DISK,
    Observation,
    Source,
    Usage,
    describe,
    is_volume_name,
    other_node,
)
from hostfit.disks.order_target import other_path
from hostfit.errors import HostfitError
from hostfit.host.block.filesystems import usage_of_devices
from hostfit.host.block.hardware_names import contents_names
from hostfit.host.block.lvm import LogicalVolume, Lvm, VolumeGroup
from hostfit.host.block.sysfs import BlockDevices
from hostfit.host.block.wiping import check_unused, claimed, zero
from hostfit.host.fs.root import HostRoot

OURS, CLAIM, NODE = f"{GROUP}/volume", f"{GROUP}/claim=", f"{GROUP}/node="
NEVER_ACTIVATED, DELETING = f"{GROUP}/never-activated", f"{GROUP}/deleting"
TAKEN_AT = f"{GROUP}/taken-at="
# Until it is zeroed, a volume is active only under a name with this suffix, so the kubelet cannot find it.
DRAFT = ".new"
# Likewise, until a clone has all of its data.
COPY = ".copy"
SIGNATURE_BYTES = 4 * 2**20


def own_volumes(group: VolumeGroup) -> dict[str, LogicalVolume]:
    named = ((volume.name.removesuffix(DRAFT).removesuffix(COPY), volume) for volume in group.volumes)
    return {name: volume for name, volume in named if OURS in volume.tags and is_volume_name(name)}


def is_unused(volume: LogicalVolume) -> bool:
    """Whether it is certain that nobody has written to the volume. One that was activated by hand may have data."""
    return volume.name.endswith(DRAFT) or (NEVER_ACTIVATED in volume.tags and not volume.active)


class LvmBackend:
    def __init__(self, root: HostRoot, conflicts: DeviceConflicts | None = None, node: str | None = None) -> None:
        self._blocks = BlockDevices(root)
        self._conflicts, self._node = conflicts or DeviceConflicts(root), node
        self._lvm = Lvm()
        self._group_locks: dict[str, threading.Lock] = {}
        self._seen_active: set[str] = set()

    def _lock(self, group: str) -> threading.Lock:
        return self._group_locks.setdefault(group, threading.Lock())

    def look(self, root: HostRoot, pool: StoragePool, path: str) -> Observation:
        lock, problem = self._lock(path), None
        idle = lock.acquire(blocking=False)
        try:
            group = self._lvm.group(path)
            if group and idle and not group.clone and self._lvm.can_activate():
                problem = self._prepare_all(group)
        finally:
            if idle:
                lock.release()
        if not group:
            return Observation(pool, path, reasons.released_problem(reasons.DISK_ABSENT))
        own, identity = own_volumes(group), _disk_id(group, pool)
        volumes = tuple(
            Volume(
                name=name,
                disk=identity,
                path=f"/dev/{path}/{name}",
                size=volume.size,
                claim=_tagged(volume, CLAIM) or "",
                made_on=self._maker(volume),
                cloning=COPYING if volume.name.endswith(COPY) else None,
                problem=HALF_DELETED if DELETING in volume.tags else None,
                taken_at=_taken_at(volume),
            )
            for name, volume in own.items()
            if (idle or not volume.name.endswith(DRAFT)) and volume.thin_pool == pool.thin_pool
        )
        devices = [self._blocks.at(device) for device in group.devices]
        media, zone = self._blocks.traits(*devices)
        found = Observation(
            pool,
            path,
            group.problem or problem,
            id=identity,
            store=identity,
            readable=True,
            size=group.free + sum(volume.size for volume in volumes),
            volumes=volumes,
            unit=group.extent,
            media_type=media,
            zone=zone,
            hardware=contents_names(self._blocks, devices, group.uuid),
        )
        if pool.thin_pool:
            found = as_thin_pool(found, group, own.values())
        return self._conflicts.check_devices_beneath(root, found, devices)

    def _maker(self, volume: LogicalVolume) -> str | None:
        return other_node(_tagged(volume, NODE), self._node)

    def _prepare_all(self, group: VolumeGroup) -> str | None:
        problem = None
        for name, volume in own_volumes(group).items():
            try:
                # Another node's volume may be in use there, although it looks unused here.
                if not (DELETING in volume.tags or volume.name.endswith(COPY) or self._maker(volume)):
                    self._prepare(group, name, volume)
            except (OSError, HostfitError) as error:
                problem = f"{name} cannot be activated: {describe(error)}"
        return problem

    def _prepare(self, group: VolumeGroup, name: str, volume: LogicalVolume) -> None:
        """Activates a volume, starting from any state that a crash can leave."""
        run, final, draft = self._lvm.run, f"{group.name}/{name}", f"{group.name}/{name}{DRAFT}"
        unused = is_unused(volume)
        if unused:
            if volume.name == name:
                run("lvrename", final, draft)
            run("lvchange", "--activate", "y", "--ignoreactivationskip", draft)
            if not volume.thin_pool:
                with self._opened(volume) as device:
                    _zero_signatures(device)
        elif not volume.active and volume.identity not in self._seen_active:
            # A reboot leaves volumes inactive. Activate each only once, so that an administrator can deactivate it.
            run("lvchange", "--activate", "y", final)
        if NEVER_ACTIVATED in volume.tags:
            run("lvchange", "--setactivationskip", "n", "--deltag", NEVER_ACTIVATED, draft if unused else final)
        if unused:
            run("lvrename", draft, final)
        self._seen_active.add(volume.identity)

    @contextlib.contextmanager
    def _opened(self, volume: LogicalVolume) -> Iterator[int]:
        sysfs_dir = next(iter(self._blocks.with_identity(volume.identity)), None)
        if not (sysfs_dir and (node := self._blocks.node_of(sysfs_dir))):
            raise HostfitError(f"{volume.name} has no file in /dev")
        if not is_unused(volume):
            check_unused(self._blocks, sysfs_dir, volume.name)
        with claimed(self._blocks, node, volume.identity, os.O_WRONLY) as device:
            yield device

    def _read_again(self, disk: Observation) -> VolumeGroup:
        group = self._lvm.group(disk.path)
        if not group or _disk_id(group, disk.pool) != disk.id:
            raise HostfitError(NOT_THE_DISK if group else "it is absent")
        if group.clone:
            raise HostfitError(group.problem)
        return group

    def create(self, disk: Observation, order: VolumeOrder) -> None:
        with self._lock(disk.path):
            group, name = self._read_again(disk), order.volume
            if volume := own_volumes(group).get(name):
                _check_whole(volume)
                if self._lvm.can_activate():
                    self._prepare(group, name, volume)
                return
            try:
                self._make(disk, group, order)
            except (OSError, HostfitError):
                with contextlib.suppress(HostfitError):
                    if (volume := own_volumes(self._read_again(disk)).get(name)) and is_unused(volume):
                        self._lvm.run("lvremove", "--yes", f"{group.name}/{volume.name}")
                raise

    def _make(self, disk: Observation, group: VolumeGroup, order: VolumeOrder) -> None:
        self._allocate(disk, group, order, order.volume, NEVER_ACTIVATED)
        if self._lvm.can_activate():
            self._prepare(group, order.volume, own_volumes(self._read_again(disk))[order.volume])

    def _allocate(self, disk: Observation, group: VolumeGroup, order: VolumeOrder, name: str, *tags: str) -> None:
        size, thin_pool = f"{rounded(order.size, group.extent)}b", disk.pool.thin_pool
        thick = ("--size", size, "--zero", "n", "--wipesignatures", "n")
        self._lvm.run(
            "lvcreate",
            *("--name", name, "--activate", "n", "--setactivationskip", "y"),
            *(("--type", "thin", "--thinpool", thin_pool, "--virtualsize", size) if thin_pool else thick),
            *self._tag_options(order, *tags),
            group.name,
        )

    def _tag_options(self, order: VolumeOrder, *more: str) -> list[str]:
        tags = [OURS, *more, CLAIM + re.sub(r"[^-A-Za-z0-9_./]", "_", order.claim)[:512]]
        if self._node:
            tags.append(NODE + self._node)
        return [word for tag in tags for word in ("--addtag", tag)]

    def _own(self, disk: Observation, name: str) -> tuple[VolumeGroup, LogicalVolume]:
        group = self._read_again(disk)
        if not (volume := own_volumes(group).get(name)):
            raise HostfitError("the volume is gone")
        return group, volume

    def _extend(self, group: VolumeGroup, volume: LogicalVolume, size: int) -> None:
        if size > volume.size:
            self._lvm.run("lvextend", "--size", f"{rounded(size, group.extent)}b", f"{group.name}/{volume.name}")

    def grow(self, disk: Observation, order: VolumeOrder) -> None:
        with self._lock(disk.path):
            group, volume = self._own(disk, order.volume)
            _check_whole(volume)
            _check_path(group, order)
            self._extend(group, volume, order.size)

    def begin_clone(self, disk: Observation, order: VolumeOrder) -> None:
        if is_snapshot(order.volume) and not disk.pool.thin_pool:
            raise HostfitError("only a thin volume has snapshots: give the pool a thinPool")
        if not self._lvm.can_activate():
            raise HostfitError("it cannot take a clone, since the kernel has no device-mapper")
        with self._lock(disk.path):
            group = self._read_again(disk)
            if order.volume not in own_volumes(group):
                self._allocate(disk, group, order, order.volume + COPY)

    def finish_clone(self, disk: Observation, order: VolumeOrder, source: Source) -> None:
        if disk.pool.thin_pool and source.disk.id == disk.id:
            with not_being_formatted(self._blocks, source):
                self._snapshot(disk, order, source)
        else:
            with idle_device(self._blocks, source) as device, self._opened(self._blank_copy(disk, order)) as target:
                if not disk.pool.thin_pool:
                    _zero_signatures(target)
                check_room = partial(self._check_thin_pool, disk)
                copy_blocks(source, device, target, is_zeroed=bool(disk.pool.thin_pool), check_room=check_room)
        with self._lock(disk.path):
            group, volume = self._own(disk, order.volume)
            copy = f"{group.name}/{volume.name}"
            self._lvm.run("lvchange", "--setactivationskip", "n", copy)
            self._lvm.run("lvchange", "--activate", "y", copy)
            self._lvm.run("lvrename", copy, f"{group.name}/{order.volume}")

    def _check_thin_pool(self, disk: Observation) -> None:
        """An overprovisioned thin pool may have promised a copy more than it has."""
        if disk.pool.thin_pool and (problem := as_thin_pool(disk, self._read_again(disk), ()).problem):
            raise HostfitError(problem)

    def _unfinished(self, disk: Observation, order: VolumeOrder) -> tuple[VolumeGroup, str]:
        """Returns the group and the clone's full name. Only a volume with this suffix may be thrown away."""
        group, volume = self._own(disk, order.volume)
        if not volume.name.endswith(COPY):
            raise HostfitError("the volume is no unfinished clone")
        return group, f"{group.name}/{volume.name}"

    def _snapshot(self, disk: Observation, order: VolumeOrder, source: Source) -> None:
        """The source may be in use. device-mapper freezes its filesystem for the instant."""
        flush(self._blocks, source)
        with self._lock(disk.path):
            group, copy = self._unfinished(disk, order)
            self._lvm.run("lvremove", "--yes", copy)
            tags = [f"{TAKEN_AT}{time.time_ns()}"] if is_snapshot(order.volume) else []
            options = ("--snapshot", "--name", order.volume + COPY, *self._tag_options(order, *tags))
            # Killed halfway, it would leave the source suspended.
            self._lvm.run_to_the_end("lvcreate", *options, f"{group.name}/{source.volume.name}")
            self._extend(*self._own(disk, order.volume), order.size)

    def _blank_copy(self, disk: Observation, order: VolumeOrder) -> LogicalVolume:
        with self._lock(disk.path):
            group, copy = self._unfinished(disk, order)
            if disk.pool.thin_pool:  # Zeroes are not copied, so nothing of an earlier attempt may stay.
                self._lvm.run("lvremove", "--yes", copy)
                self._allocate(disk, group, order, order.volume + COPY)
            self._lvm.run("lvchange", "--activate", "y", "--ignoreactivationskip", copy)
            return self._own(disk, order.volume)[1]

    def measure(self, disk: Observation) -> Usage:
        volumes = usage_of_devices(self._blocks, {volume.name: volume.path for volume in disk.volumes})
        if not disk.pool.thin_pool:
            return Usage(sum(volumes.get(volume.name, volume.size) for volume in disk.volumes), volumes)
        group = self._read_again(disk)
        blocks = {name: held for name, volume in own_volumes(group).items() if (held := held_bytes(volume)) is not None}
        thin_pool = thin_pool_in(group, disk.pool.thin_pool)
        return Usage(held_bytes(thin_pool) if thin_pool else None, blocks | volumes)

    def remove(self, disk: Observation, order: VolumeOrder) -> None:
        with self._lock(disk.path):
            group, name = self._read_again(disk), order.volume
            if not (volume := own_volumes(group).get(name)):
                return
            run, full_name = self._lvm.run, f"{group.name}/{volume.name}"
            _check_path(group, order)
            for sysfs_dir in self._blocks.with_identity(volume.identity):
                if conflict := self._conflicts.why_held(self._blocks.root, sysfs_dir):
                    raise HostfitError(conflict.problem)
            if volume.has_snapshots:
                raise HostfitError("it has a snapshot, which lvremove would take with it")
            if volume.thin_pool:
                # Zeroing would fill the thin pool, which itself zeroes each block before another volume gets it.
                for sysfs_dir in self._blocks.with_identity(volume.identity):
                    check_unused(self._blocks, sysfs_dir, name)
            elif not is_unused(volume):
                if not self._lvm.can_activate():
                    raise HostfitError("it cannot be wiped, since the kernel has no device-mapper")
                run("lvchange", "--activate", "y", "--ignoreactivationskip", full_name)
                with self._opened(volume) as device:
                    run("lvchange", "--addtag", DELETING, full_name)
                    zero(device)
            run("lvremove", "--yes", full_name)
            self._seen_active.discard(volume.identity)


def _disk_id(group: VolumeGroup, pool: StoragePool) -> str:
    return f"{group.uuid}/{pool.thin_pool}" if pool.thin_pool else group.uuid


def _check_whole(volume: LogicalVolume) -> None:
    if DELETING in volume.tags or volume.name.endswith(COPY):
        raise HostfitError(HALF_DELETED if DELETING in volume.tags else HALF_CLONED)


def _check_path(group: VolumeGroup, order: VolumeOrder) -> None:
    if order.path not in (None, path := f"/dev/{group.name}/{order.volume}"):
        raise other_path(order, path)


def _zero_signatures(device: int) -> None:
    zero(device, 0, SIGNATURE_BYTES)
    zero(device, -SIGNATURE_BYTES)


def _taken_at(volume: LogicalVolume) -> int | None:
    text = _tagged(volume, TAKEN_AT) or ""
    return int(text) if text.isdecimal() and len(text) < 20 else None


def _tagged(volume: LogicalVolume, prefix: str) -> str | None:
    return next((tag.removeprefix(prefix) for tag in volume.tags if tag.startswith(prefix)), None)
