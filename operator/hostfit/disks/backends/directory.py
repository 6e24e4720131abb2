"""The backend of the pools that are on a filesystem: Directory, MountPoint and File.

Each volume has a directory there, which holds either the pod's files or the one file of a File volume. The volume's
record says which, so a volume stays what it is when its pool's type is changed.

Every operation starts from a descriptor of the pool's directory. If the disk is unmounted meanwhile, nothing is written
to the filesystem beneath the mount point.
"""

import contextlib
import os
import posixpath
import stat
from collections.abc import Iterator

from hostfit.api import reasons
from hostfit.api.disks import COPYING, IMAGE, LINKS, Volume, VolumeOrder, is_snapshot
from hostfit.api.pools import PoolType, StoragePool
from hostfit.disks.backends.attachments import Attachments
from hostfit.disks.backends.directory_records import (
    CLONING,
    COPY,
    DELETING,
    DRAFT,
    READY,
    RECORDS,
    change_state,
    discard_drafts,
    exists,
    find_record,
    forget,
    own_record,
    read_records,
    write_record,
)
from hostfit.disks.backends.images import IMAGE_UNIT, clone_image, image_status, make_image, open_image, snapshot_image
from hostfit.disks.capacity import rounded
from hostfit.disks.copying import check_unmounted, copy_tree
from hostfit.disks.device_conflicts import DeviceConflicts
from hostfit.disks.observation import (
    HALF_CLONED,
    HALF_DELETED,
    NOT_THE_DISK,
    Observation,
    Source,
    Usage,
    VolumeRecord,
    describe,
    encodable,
    is_volume_name,
    other_node,
)
from hostfit.disks.order_target import other_path
from hostfit.errors import HostfitError
from hostfit.host.block.filesystems import bytes_in_use, filesystem_of, mounts_within, usage_of_devices
from hostfit.host.block.hardware_names import contents_names
from hostfit.host.block.loop import FileId
from hostfit.host.block.sysfs import BlockDevices
from hostfit.host.fs.extents import extend, fill_holes, shared_bytes, unallocated
from hostfit.host.fs.mounts import mount_points
from hostfit.host.fs.remove import open_directory, remove_tree
from hostfit.host.fs.root import HostRoot
from hostfit.host.fs.usage import bytes_used, disk_usage

# Pods mount this subdirectory, which any user may write. Its parent has mode 0700, which keeps the node's users out.
INNER = "volume"
# On a disk with more volumes, a scan counts no files and relies on the last measurement.
MOST_COUNTED = 32


class DirectoryBackend:
    def __init__(self, root: HostRoot, conflicts: DeviceConflicts | None = None, node: str | None = None) -> None:
        self._root, self._blocks = root, BlockDevices(root)
        self._conflicts, self._node = conflicts or DeviceConflicts(root), node
        self.attachments = Attachments(root)
        self._written: dict[str | None, dict[str, int]] = {}
        """By disk and directory volume, the bytes that it held when it was last measured."""
        self._shared: dict[str | None, dict[str, int]] = {}
        """Likewise, the bytes that a cloned File volume has in common with others."""

    def look(self, root: HostRoot, pool: StoragePool, path: str) -> Observation:
        try:
            real = root.resolve(path)
            with open_directory(root.inside(real)) as dir_fd:
                root.looking_in(real, "*")
                return self._read(root, pool, path, real, dir_fd, attach=True)
        except FileNotFoundError:
            return Observation(pool, path, reasons.released_problem(reasons.DISK_ABSENT))
        except NotADirectoryError:
            return Observation(pool, path, "it is not a directory")

    def _read(
        self, root: HostRoot, pool: StoragePool, path: str, real: str, dir_fd: int, attach: bool = False
    ) -> Observation:
        filesystem, local = filesystem_of(self._root, dir_fd), os.path.abspath(self._root.inside(real))
        within = filesystem.within(local)
        if any(name == RECORDS or is_volume_name(name) for name in f"{real}/{within}".split("/")):
            return Observation(pool, path, "it is within a volume, or hostfit's records")
        if filesystem.mount_point != local and pool.require_mount_point is not False:
            return Observation(pool, path, reasons.released_problem(reasons.NOT_MOUNT_POINT))
        identity, device = encodable(f"{filesystem.name}:{real}"), filesystem.block_device
        names = sorted(os.listdir(dir_fd))
        records, damage = read_records(dir_fd, names)
        problem = damage or ("it is read-only" if filesystem.read_only else None)
        others = [name for name in names if name not in records]
        if pool.type is PoolType.MOUNT_POINT:
            problem = problem or _foreign(dir_fd, others)
        if not all(record.nested for record in records.values()) and not _foreign(dir_fd, others):
            _close_to_others(dir_fd)
        images = {name: _image_of(dir_fd, record) for name, record in records.items() if record.image}
        problems = {name: self._keep_attached(dir_fd, real, records[name]) for name in images} if attach else {}
        found = Observation(
            pool,
            path,
            problem,
            id=identity,
            store=filesystem.device,
            readable=not damage,
            size=filesystem.size,
            volumes=tuple(
                self._volume(record, identity, path, images.get(name), problems.get(name))
                for name, record in records.items()
            ),
            unit=IMAGE_UNIT if pool.type is PoolType.FILE else None,
            media_type=filesystem.media_type,
            zone=filesystem.zone,
            place=f"{filesystem.device}:{within}",
            room=filesystem.room,
            unwritten=0 if pool.type.is_exclusive else self._unwritten(dir_fd, local, identity, records, images),
            hardware=contents_names(self._blocks, [device], filesystem.name, *filter(None, within.split("/"))),
        )
        return self._conflicts.check_devices_beneath(root, found, [device])

    def _volume(
        self, record: VolumeRecord, disk: str, path: str, image: os.stat_result | None, problem: str | None
    ) -> Volume:
        place = f"{path.rstrip('/')}/{record.name}" + (f"/{INNER}" if record.nested else "")
        return Volume(
            name=record.name,
            disk=disk,
            path=f"{LINKS}/{record.name}" if record.image else place,
            # Only the file records growth, so that its size and the record's can never disagree.
            size=max(record.size, image.st_size if image else 0),
            claim=record.claim,
            made_on=other_node(record.node, self._node),
            cloning=COPYING if record.cloning else None,
            problem=HALF_DELETED if record.deleting else problem,
            taken_at=record.taken_at,
        )

    def _keep_attached(self, dir_fd: int, real: str, record: VolumeRecord) -> str | None:
        """Returns why a File volume has no device. A copy elsewhere gets none, since the name is the original's."""
        if record.deleting or record.cloning or other_node(record.node, self._node):
            return None
        if record.path != encodable(real):
            return f"it was made at {record.path}, and is attached only there"
        try:
            with self.attachments.if_idle(record.name) as is_idle:
                if is_idle:
                    self._attach(dir_fd, real, record.name)
        except (OSError, HostfitError) as error:
            return f"it cannot be attached: {describe(error)}"
        return None

    def _attach(self, dir_fd: int, real: str, name: str) -> None:
        with open_image(dir_fd, name) as image:
            self.attachments.attach(name, image, posixpath.join(real, name, IMAGE))

    def _unwritten(
        self,
        dir_fd: int,
        local: str,
        disk: str,
        records: dict[str, VolumeRecord],
        images: dict[str, os.stat_result | None],
    ) -> int:
        """Returns how many bytes the volumes have claimed and are known not to have taken yet."""
        total, written, shared = 0, self._written.get(disk, {}), self._shared.setdefault(disk, {})
        for name, image in images.items():
            if records[name].clone and not records[name].cloning and name not in shared:
                # After a start, its blocks would be offered until the first measurement.
                with contextlib.suppress(OSError, HostfitError), open_image(dir_fd, name) as file:
                    shared[name] = shared_bytes(file)
            missing = max(records[name].size - image.st_size, 0) + unallocated(image) if image else records[name].size
            total += missing + shared.get(name, 0)
        directories = _without_mounts(local, [name for name in records if name not in images])
        for name in directories:
            size, is_few = records[name].size, len(directories) <= MOST_COUNTED
            used = bytes_used(dir_fd, name, size) if is_few and not records[name].cloning else None
            if used is None:
                used = written.get(name, size if is_few and not records[name].cloning else 0)
            total += max(size - used, 0)
        return total

    @contextlib.contextmanager
    def _opened(self, disk: Observation) -> Iterator[tuple[int, str, Observation]]:
        """Yields the disk's directory, its real path and a new scan, after checking that it is still that disk."""
        real = self._root.resolve(disk.path)
        with open_directory(self._root.inside(real)) as dir_fd:
            now = self._read(self._root, disk.pool, disk.path, real, dir_fd)
            if now.id != disk.id:
                raise HostfitError(now.problem or NOT_THE_DISK)
            yield dir_fd, real, now

    def _new_record(self, disk: Observation, real: str, order: VolumeOrder) -> VolumeRecord:
        if disk.problem:
            raise HostfitError(disk.problem)
        is_image = disk.pool.type is PoolType.FILE
        return VolumeRecord(
            name=order.volume,
            size=disk.size if disk.pool.type.is_exclusive else rounded(order.size, disk.unit),
            claim=order.claim,
            node=self._node,
            nested=True,
            image=is_image,
            path=encodable(real) if is_image else None,
            clone=order.source is not None,
        )

    def create(self, disk: Observation, order: VolumeOrder) -> None:
        name = order.volume
        with self._opened(disk) as (dir_fd, real, now), self.attachments.lock(name):
            if now.holds(name) or exists(dir_fd, name):
                record = _whole_record(dir_fd, name)
                if record.image:
                    self._attach_here(dir_fd, real, record)
                return
            record = self._new_record(now, real, order)
            try:
                _make(dir_fd, record)
                if record.image:
                    self._attach(dir_fd, real, name)
            except (OSError, HostfitError):
                with contextlib.suppress(OSError, HostfitError):
                    self._destroy(dir_fd, name)
                raise

    def _attach_here(self, dir_fd: int, real: str, record: VolumeRecord) -> None:
        if record.path != encodable(real):
            raise HostfitError(f"the volume was made at {record.path}")
        self._attach(dir_fd, real, record.name)

    def grow(self, disk: Observation, order: VolumeOrder) -> None:
        with self._opened(disk) as (dir_fd, real, _), self.attachments.lock(order.volume):
            record = _whole_record(dir_fd, order.volume)
            self._check_path(order, real, record)
            if record.image:
                with open_image(dir_fd, record.name) as image:
                    extend(image, rounded(order.size, IMAGE_UNIT))
                self._attach_here(dir_fd, real, record)
            elif order.size > record.size:
                write_record(dir_fd, record.model_copy(update={"size": order.size}))

    def begin_clone(self, disk: Observation, order: VolumeOrder) -> None:
        with self._opened(disk) as (dir_fd, real, now):
            if now.holds(order.volume) or exists(dir_fd, order.volume):
                own_record(dir_fd, order.volume)
                return
            if is_snapshot(order.volume) and disk.pool.type is not PoolType.FILE:
                raise HostfitError("only a pool of type File or LVM takes snapshots")
            forget(dir_fd, order.volume)
            write_record(dir_fd, self._new_record(now, real, order), CLONING)

    def finish_clone(self, disk: Observation, order: VolumeOrder, source: Source) -> None:
        name = order.volume
        with self._opened(disk) as (dir_fd, real, _), self.attachments.lock(name):
            record = own_record(dir_fd, name)
            if not exists(dir_fd, name):
                with open_directory(RECORDS, dir_fd) as records:
                    try:
                        if taken_at := self._copy(records, posixpath.join(real, RECORDS), disk, record, source):
                            update = {"taken_at": taken_at, "cloning": False}
                            write_record(dir_fd, record.model_copy(update=update), CLONING)
                    except (OSError, HostfitError):
                        discard_drafts(records, name)  # It may have filled the disk.
                        raise
                    os.rename(f"{name}.{COPY}", name, src_dir_fd=records, dst_dir_fd=dir_fd)
                os.fsync(dir_fd)
            if record.image:
                with open_image(dir_fd, name) as image:
                    self._shared.setdefault(disk.id, {})[name] = shared_bytes(image)
                self._attach_here(dir_fd, real, record)
            change_state(dir_fd, name, CLONING, READY)

    def _copy(self, records: int, path: str, disk: Observation, record: VolumeRecord, source: Source) -> int | None:
        """`records` is the open directory of the records, which is at `path` on the node. Returns a snapshot's time."""
        if record.image != source.volume.is_block_device:
            raise HostfitError("a directory and a block device cannot be cloned into each other")
        if not record.image:
            check_unmounted(self._root, source)
        copy, taken_at = f"{record.name}.{COPY}", None
        discard_drafts(records, record.name)
        os.mkdir(copy, 0o700, dir_fd=records)
        with open_directory(copy, records) as outer:
            if is_snapshot(record.name):
                taken_at = snapshot_image(self._blocks, source, outer, record.size)
            elif record.image:
                clone_image(self._blocks, source, outer, record.size, disk.store)
            else:
                copy_tree(self._root, source, self._root.inside(posixpath.join(path, copy, INNER)), record.size)
            os.fsync(outer)
        return taken_at

    def measure(self, disk: Observation) -> Usage:
        """It also allocates again what a File volume's filesystem has zeroed, which may punch holes in the file."""
        with self._opened(disk) as (dir_fd, real, now):
            whole = [one for one in now.volumes if not (one.cloning or one.problem)]
            images = {one.name: one.path for one in whole if one.is_block_device and not one.made_on}
            self._shared[disk.id] = {name: self._refill(dir_fd, name) for name in images}
            directories, held = [one.name for one in whole if not one.is_block_device], bytes_in_use(dir_fd)
        if disk.pool.type.is_exclusive:
            return Usage(held, dict.fromkeys(directories, held))
        local = os.path.abspath(self._root.inside(real))
        written = self._written[disk.id] = disk_usage(local, _without_mounts(local, directories))
        return Usage(held, written | usage_of_devices(self._blocks, images))

    def _refill(self, dir_fd: int, name: str) -> int:
        """Returns the bytes that a clone shares. Its source's are the same ones, so they count once."""
        with contextlib.suppress(OSError, HostfitError), open_image(dir_fd, name) as image:
            with contextlib.suppress(OSError), self.attachments.if_idle(name) as is_idle:
                if is_idle:
                    fill_holes(image)
            return shared_bytes(image) if own_record(dir_fd, name).clone else 0
        return 0

    def remove(self, disk: Observation, order: VolumeOrder) -> None:
        name = order.volume
        with self._opened(disk) as (dir_fd, real, _), self.attachments.lock(name):
            if exists(dir_fd, name):
                self._check_path(order, real, own_record(dir_fd, name))
                self._check_unmounted(dir_fd, real, name)
            self._destroy(dir_fd, name)

    def _destroy(self, dir_fd: int, name: str) -> None:
        if exists(dir_fd, name):
            if (record := find_record(dir_fd, name)) and record.image and (image := image_status(dir_fd, name)):
                self.attachments.detach(name, FileId.of(image))
            for state in (READY, CLONING):
                change_state(dir_fd, name, state, DELETING)
            if stat.S_ISDIR(os.lstat(name, dir_fd=dir_fd).st_mode):
                remove_tree(dir_fd, name)
            else:
                os.unlink(name, dir_fd=dir_fd)
            os.fsync(dir_fd)
        forget(dir_fd, name)

    def _check_path(self, order: VolumeOrder, real: str, record: VolumeRecord) -> None:
        """The pool may now spell its path differently, which is fine. A link that leads to other data is refused."""
        if order.path is None or (record.image and order.path == f"{LINKS}/{order.volume}"):
            return
        pool_path, name = posixpath.split(order.path.removesuffix(f"/{INNER}") if record.nested else order.path)
        with contextlib.suppress(OSError):
            if name == order.volume and self._root.resolve(pool_path) == real:
                return
        raise other_path(order, posixpath.join(real, order.volume))

    def _check_unmounted(self, dir_fd: int, real: str, name: str) -> None:
        local = os.path.abspath(self._root.inside(posixpath.join(real, name)))
        if mounts := sorted(point for point in mount_points() if _is_in(point, local)):
            raise HostfitError(f"something is mounted at {name}{mounts[0].removeprefix(local)}: unmount it")
        # A pod that was force-deleted may still be running.
        if points := mounts_within(filesystem_of(self._root, dir_fd), local):
            raise HostfitError(f"it is still mounted at {points[0]}")


def _is_in(path: str, directory: str) -> bool:
    return f"{path}/".startswith(f"{directory}/")


def _without_mounts(local: str, names: list[str]) -> list[str]:
    """A mount inside a volume is on another filesystem, and reading it may hang."""
    inside = [point for point in mount_points() if point.startswith(f"{local}/pvc-")] if names else []
    return [name for name in names if not any(_is_in(point, f"{local}/{name}") for point in inside)]


def _image_of(dir_fd: int, record: VolumeRecord) -> os.stat_result | None:
    return image_status(dir_fd, record.name) or image_status(dir_fd, f"{RECORDS}/{record.name}.{COPY}")


def _whole_record(dir_fd: int, name: str) -> VolumeRecord:
    record = own_record(dir_fd, name)
    if record.deleting or record.cloning:
        raise HostfitError(HALF_DELETED if record.deleting else HALF_CLONED)
    return record


def _close_to_others(dir_fd: int) -> None:
    """Protects volumes that are not nested. Their paths and modes cannot change, so the pool's directory is closed."""
    mode = stat.S_IMODE(os.fstat(dir_fd).st_mode)
    if mode & 0o077:
        with contextlib.suppress(OSError):  # The filesystem is read-only.
            os.fchmod(dir_fd, mode & ~0o077)


def _foreign(dir_fd: int, names: list[str]) -> str | None:
    """Returns a problem if one of `names` is a file that hostfit did not create."""
    for name in names:
        if name in (RECORDS, "lost+found"):
            with contextlib.suppress(OSError), open_directory(name, dir_fd) as inner:
                if all(name == RECORDS and is_volume_name(file.partition(".")[0]) for file in os.listdir(inner)):
                    continue
        return f"it holds {name!r}, which hostfit did not put there"
    return None


def _make(dir_fd: int, record: VolumeRecord) -> None:
    forget(dir_fd, record.name)
    write_record(dir_fd, record)
    with open_directory(RECORDS, dir_fd) as records:
        draft = f"{record.name}.{DRAFT}"
        os.mkdir(draft, 0o700, dir_fd=records)
        with open_directory(draft, records) as outer:
            if record.image:
                make_image(outer, record.size)
            else:
                os.mkdir(INNER, dir_fd=outer)
                os.chmod(INNER, 0o777, dir_fd=outer)
            os.fsync(outer)
        os.rename(draft, record.name, src_dir_fd=records, dst_dir_fd=dir_fd)
    os.fsync(dir_fd)
