"""Directory and MountPoint pools: a volume is a folder.

All work starts from a descriptor of the pool's folder, so it cannot land on the disk beneath a mount that has gone.
"""

import contextlib
import os
import posixpath
import stat
from dataclasses import replace

from hostfit.api.disks import Volume, VolumeOrder
from hostfit.api.pools import PoolType, StoragePool
from hostfit.disks.findings import HALF_DELETED, NOT_THE_DISK, Finding, Record, describe, encodable, is_volume_name
from hostfit.errors import HostfitError
from hostfit.host.files import write_atomically
from hostfit.host.filesystems import filesystem_of
from hostfit.host.mounts import mount_points
from hostfit.host.root import HostRoot
from hostfit.host.trees import open_folder, remove_tree

RECORDS = ".hostfit"


class Folders:
    def __init__(self, root: HostRoot) -> None:
        self._root = root

    def look(self, root: HostRoot, pool: StoragePool, path: str) -> Finding:
        try:
            real = root.resolve(path)
            with open_folder(root.inside(real)) as folder:
                root.looking_in(real, "*")
                return self._read(pool, path, real, folder)
        except FileNotFoundError:
            return Finding(pool, path, "it is absent")
        except NotADirectoryError:
            return Finding(pool, path, "it is not a folder")

    def _read(self, pool: StoragePool, path: str, real: str, folder: int) -> Finding:
        if any(name == RECORDS or is_volume_name(name) for name in real.split("/")):
            return Finding(pool, path, "it is within a volume, or hostfit's records")
        filesystem = filesystem_of(self._root, folder)
        mounted = filesystem.mount_point == os.path.abspath(self._root.inside(real))
        if not mounted and pool.require_mount_point is not False:
            return Finding(pool, path, "it is not a mount point")
        identity = encodable(f"{filesystem.name}:{real}")
        found = Finding(
            pool,
            path,
            id=identity,
            store=filesystem.device,
            size=filesystem.size,
            media_type=filesystem.media_type,
            zone=filesystem.zone,
        )
        names = sorted(os.listdir(folder))
        volumes, damage = [], None
        for name in filter(is_volume_name, names):
            try:
                if record := _record(folder, name):
                    place = posixpath.join(path, name)
                    volumes.append(Volume(name=name, disk=identity, path=place, size=record.size, claim=record.claim))
            except (OSError, HostfitError) as error:
                damage = describe(error)
        problem = damage or ("it is read-only" if filesystem.read_only else None)
        if pool.type is PoolType.MOUNT_POINT:
            problem = problem or _foreign(folder, [n for n in names if all(n != volume.name for volume in volumes)])
        return replace(found, problem=problem, readable=not damage, volumes=tuple(volumes))

    def _read_again(self, disk: Finding, real: str, folder: int) -> Finding:
        now = self._read(disk.pool, disk.path, real, folder)
        if now.id != disk.id:
            raise HostfitError(now.problem or NOT_THE_DISK)
        return now

    def create(self, disk: Finding, order: VolumeOrder) -> None:
        name, real = order.volume, self._root.resolve(disk.path)
        with open_folder(self._root.inside(real)) as folder:
            now = self._read_again(disk, real, folder)
            if _exists(folder, name):
                if _own_record(folder, name).deleting:
                    raise HostfitError(HALF_DELETED)
                return
            if now.problem:
                raise HostfitError(now.problem)
            size = now.size if disk.pool.type.is_exclusive else order.size
            try:
                _make(folder, Record(name=name, size=size, claim=order.claim))
            except OSError:
                with contextlib.suppress(OSError):
                    if _exists(folder, name):
                        os.rmdir(name, dir_fd=folder)
                    _forget(folder, name)
                raise

    def remove(self, disk: Finding, order: VolumeOrder) -> None:
        name, real = order.volume, self._root.resolve(disk.path)
        with open_folder(self._root.inside(real)) as folder:
            self._read_again(disk, real, folder)
            if _exists(folder, name):
                _own_record(folder, name)
                inside = os.path.abspath(self._root.inside(posixpath.join(real, name)))
                if mounts := sorted(point for point in mount_points() if f"{point}/".startswith(f"{inside}/")):
                    raise HostfitError(f"something is mounted at {name}{mounts[0].removeprefix(inside)}: unmount it")
                _mark_deleting(folder, name)
                if stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
                    remove_tree(folder, name)
                else:
                    os.unlink(name, dir_fd=folder)
                os.fsync(folder)
            _forget(folder, name)


def _exists(folder: int, name: str) -> bool:
    try:
        os.lstat(name, dir_fd=folder)
    except FileNotFoundError:
        return False
    return True


def _record(folder: int, name: str) -> Record | None:
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with contextlib.suppress(FileNotFoundError), open_folder(RECORDS, folder) as records:
        deleting = _exists(records, f"{name}.deleting")
        file = f"{name}.deleting" if deleting else f"{name}.json"
        with open(os.open(file, flags, dir_fd=records), "rb") as content:
            return Record.decode(content.read(4096), f"{RECORDS}/{file}").model_copy(update={"deleting": deleting})
    return None


def _own_record(folder: int, name: str) -> Record:
    if record := _record(folder, name):
        return record
    raise HostfitError(f"hostfit has no record of making {name}, and leaves it alone")


def _foreign(folder: int, names: list[str]) -> str | None:
    for name in names:
        if name in (RECORDS, "lost+found"):
            with contextlib.suppress(OSError), open_folder(name, folder) as inner:
                if all(name == RECORDS and is_volume_name(file.partition(".")[0]) for file in os.listdir(inner)):
                    continue
        return f"it holds {name!r}, which hostfit did not put there"
    return None


def _make(folder: int, record: Record) -> None:
    _forget(folder, record.name)
    with contextlib.suppress(FileExistsError):
        os.mkdir(RECORDS, 0o700, dir_fd=folder)
    with open_folder(RECORDS, folder) as records:
        write_atomically(f"{record.name}.json", record.encode(), records)
        # Made aside, so that it never stands in its place with another mode.
        draft = f"{record.name}.draft"
        os.mkdir(draft, dir_fd=records)
        os.chmod(draft, 0o777, dir_fd=records)
        os.rename(draft, record.name, src_dir_fd=records, dst_dir_fd=folder)
    os.fsync(folder)


def _mark_deleting(folder: int, name: str) -> None:
    """By renaming, which works on a filesystem that the volume has filled."""
    with open_folder(RECORDS, folder) as records, contextlib.suppress(FileNotFoundError):
        os.rename(f"{name}.json", f"{name}.deleting", src_dir_fd=records, dst_dir_fd=records)
        os.fsync(records)


def _forget(folder: int, name: str) -> None:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), open_folder(RECORDS, folder) as records:
        for ending in ("draft", "json.new", "json", "deleting"):
            if _exists(records, f"{name}.{ending}"):
                (os.rmdir if ending == "draft" else os.unlink)(f"{name}.{ending}", dir_fd=records)
    with contextlib.suppress(OSError):  # It has other volumes' records.
        os.rmdir(RECORDS, dir_fd=folder)
