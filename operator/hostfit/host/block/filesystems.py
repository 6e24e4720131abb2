"""Describes the filesystem that an open directory is on."""

import contextlib
import fcntl
import os
import uuid
from typing import NamedTuple

from hostfit.api.disks import MediaType
from hostfit.errors import HostfitError
from hostfit.host.block.sysfs import BlockDevices
from hostfit.host.fs.mounts import mount_of, node_mounts
from hostfit.host.fs.remove import open_directory
from hostfit.host.fs.root import HostRoot
from hostfit.host.programs import run_program

FS_IOC_GETFSUUID = 0x80111500
IN_MEMORY = ("tmpfs", "ramfs")
DELETED_SUFFIX = "//deleted"


class Filesystem(NamedTuple):
    device: str
    name: str
    """The filesystem's UUID, or its type if it has no stable UUID."""
    mount_point: str
    """The mount point as this process sees it."""
    size: int
    read_only: bool
    media_type: MediaType | None
    zone: int | None
    room: int = 0
    """The bytes that an unprivileged user may still write."""
    block_device: str | None = None
    mount_root: str = "/"

    def within(self, path: str) -> str:
        """Converts a path of this process to a path within the filesystem, which is the same through any bind mount."""
        return os.path.normpath(os.path.join(self.mount_root, os.path.relpath(path, self.mount_point)))


def filesystem_of(root: HostRoot, folder: int) -> Filesystem:
    mount = mount_of(folder)
    if mount is None:
        raise HostfitError("it has just been unmounted")
    blocks = BlockDevices(root)
    # btrfs reports a virtual device number, so fall back to the mount's source.
    device = blocks.numbered(mount.device) or (blocks.at(mount.source) if mount.source.startswith("/dev/") else None)
    media, zone = blocks.traits(device)
    figures = os.fstatvfs(folder)
    out_of_inodes = figures.f_files and not figures.f_favail
    return Filesystem(
        device=mount.device,
        name=(device and _uuid(blocks, device, folder)) or mount.type,
        mount_point=mount.point,
        size=figures.f_blocks * figures.f_frsize,
        read_only=bool(figures.f_flag & os.ST_RDONLY),
        media_type="ssd" if mount.type in IN_MEMORY else media,
        zone=zone,
        room=0 if out_of_inodes else figures.f_bavail * figures.f_frsize,
        block_device=device,
        mount_root=mount.root,
    )


def mounts_within(filesystem: Filesystem, path: str) -> list[str]:
    """Returns where the node has mounted this directory or a part of it, as the kubelet does for a pod."""
    within = filesystem.within(path)
    return [
        mount.point
        for mount in node_mounts()
        if mount.device == filesystem.device
        and f"{mount.root}/".startswith(f"{within}/")
        and not mount.root.endswith(DELETED_SUFFIX)
    ]


def mount_of_device(blocks: BlockDevices, folder: str) -> str | None:
    """Returns this process's path to the filesystem on a block device, if the node has mounted that."""
    number = blocks.read(folder, "dev")
    return next((blocks.root.inside(mount.point) for mount in node_mounts() if mount.device == number), None)


def bytes_in_use(folder: int) -> int:
    figures = os.fstatvfs(folder)
    return (figures.f_blocks - figures.f_bfree) * figures.f_frsize


def usage_of_devices(blocks: BlockDevices, paths: dict[str, str]) -> dict[str, int]:
    """For each key whose device the node has mounted, the bytes in use in its filesystem."""
    points = {mount.device: mount.point for mount in reversed(node_mounts())} if paths else {}
    found = {}
    for key, path in paths.items():
        with contextlib.suppress(OSError, KeyError):
            number = os.stat(blocks.root.local(path)).st_rdev
            with open_directory(blocks.root.inside(points[f"{os.major(number)}:{os.minor(number)}"])) as folder:
                if os.fstat(folder).st_dev == number:  # It may have been unmounted meanwhile.
                    found[key] = bytes_in_use(folder)
    return found


def _uuid(blocks: BlockDevices, device: str, dir_fd: int) -> str | None:
    try:
        answer = fcntl.ioctl(dir_fd, FS_IOC_GETFSUUID, bytes(17))
        if answer[0] == 16 and any(answer[1:]):
            return str(uuid.UUID(bytes=answer[1:]))
    except OSError:
        pass  # Linux has this ioctl only since 6.9.
    if node := blocks.node_of(device):
        return run_program("blkid", "-p", "-s", "UUID", "-o", "value", blocks.root.local(node), accept=(0, 2)).strip()
    return None
