"""Formats, mounts and grows a volume with the node's own programs, so that no mount depends on this pod.

Every call may block, and is safe to repeat. All paths are the node's.
"""

import contextlib
import errno
import logging
import os
import stat
from collections.abc import Sequence
from typing import NamedTuple

from grpc import StatusCode

from hostfit.core.storage.requests import FILESYSTEMS
from hostfit.errors import HostfitError
from hostfit.host.block.wiping import signatures
from hostfit.host.fs.mounts import Mounted, node_mounts
from hostfit.host.fs.remove import opened
from hostfit.host.fs.root import HostRoot
from hostfit.host.outliving import ON_NODE, run_outliving
from hostfit.host.programs import ProgramError

log = logging.getLogger(__name__)

# This pod's own view of the node gets mounts, but not their being read-only.
NODE = HostRoot("/proc/1/root")
_MKFS_OPTIONS = {"ext4": ("-q", "-m0"), "xfs": ("-q",)}


class CsiError(HostfitError):
    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


class VolumeFigures(NamedTuple):
    size: int
    filesystem: os.statvfs_result | None = None
    problem: str | None = None


def stage(device: str, staging: str, fs_type: str, options: Sequence[str]) -> None:
    """An empty `fs_type` accepts the filesystem that is there."""

    def mount_as(found: str) -> None:
        # A snapshot or a clone has its source's UUID.
        flags = ",".join([*options, *(["nouuid"] if found == "xfs" else [])]) or "defaults"
        _run("mount", "-t", found, "-o", flags, "--", device, staging)

    if not _mount_at(staging):
        found, is_new = _with_filesystem(device, fs_type, may_format="ro" not in options)
        mount_as(found)
        if is_new:
            return
    mount = _mount_at(staging)
    if not mount or mount.device != _number(device) or fs_type not in ("", mount.type):
        raise CsiError(StatusCode.ALREADY_EXISTS, f"another volume or filesystem is mounted at {staging}")
    if _try_to_grow(device, mount) or mount.type != "ext4" or _other_mounts(mount):
        return
    # Some kernels let ext4 grow only while it is not mounted, and nobody uses it yet.
    _run("umount", "--", staging)
    try:
        _run("e2fsck", "-f", "-p", device, accept=(0, 1), locking=device)
        _run("resize2fs", device, locking=device)
    except ProgramError as error:
        log.warning("%s keeps its size: %s", device, error)
    mount_as(mount.type)


def _other_mounts(staged: Mounted) -> list[Mounted]:
    """Where the kubelet's directory is a bind mount, the staged mount shows twice, under the same last names."""
    last_names = staged.point.split("/")[-2:]
    return [one for one in node_mounts() if one.device == staged.device and one.point.split("/")[-2:] != last_names]


def _with_filesystem(device: str, fs_type: str, may_format: bool) -> tuple[str, bool]:
    """Returns the device's filesystem, and whether it is new. Only a device without any signature is formatted."""
    found = signatures(NODE.local(device))
    if not found and may_format:
        fs_type = fs_type or FILESYSTEMS[0]
        _run(f"mkfs.{fs_type}", *_MKFS_OPTIONS[fs_type], device, locking=device)
        return fs_type, True
    if len(found) == 1 and found[0] in ((fs_type,) if fs_type else FILESYSTEMS):
        return found[0], False
    holds, wanted = " and ".join(found) or "no filesystem", fs_type or " or ".join(FILESYSTEMS)
    raise CsiError(StatusCode.FAILED_PRECONDITION, f"{device} holds {holds}, not {wanted}, and is left as it is")


def _try_to_grow(device: str, mount: Mounted) -> bool:
    """A restored volume may be larger than its filesystem. Its data must be usable even if that cannot grow."""
    try:
        if not _is_read_only(mount.point):
            _grow(device, mount)
    except ProgramError as error:
        log.info("%s cannot grow while it is mounted: %s", device, error)
        return False
    return True


def _grow(device: str, mount: Mounted) -> None:
    _run(*(("xfs_growfs", "-d", mount.point) if mount.type == "xfs" else ("resize2fs", device)))


def publish(device: str, staging: str | None, target: str, *, read_only: bool, is_exclusive: bool) -> None:
    """Without `staging`, it publishes the raw device."""
    if _mount_at(target):
        wanted = read_only or _is_read_only(staging or device)
        if not _shows(target, device) or _is_read_only(target) != wanted:
            raise CsiError(StatusCode.ALREADY_EXISTS, f"{target} has another volume, or other options")
        return
    if staging:
        if not ((staged := _mount_at(staging)) and staged.device == _number(device)):
            raise CsiError(StatusCode.FAILED_PRECONDITION, f"the volume is not staged at {staging}")
        if is_exclusive and (others := _other_mounts(staged)):
            raise CsiError(StatusCode.FAILED_PRECONDITION, f"the volume is already published at {others[0].point}")
    parent, name = os.path.split(target.rstrip("/"))
    with contextlib.suppress(FileExistsError):
        (os.mkdir if staging else os.mknod)(f"{NODE.local(parent)}/{name}", 0o750 if staging else 0o600)
    _run("mount", "--bind", *(("-o", "ro") if read_only else ()), "--", staging or device, target)


def unstage(staging: str) -> None:
    while _mount_at(staging):
        _run("umount", "--", staging)


def unpublish(target: str) -> None:
    """It removes only an empty directory or file, so a failed unmount costs no data."""
    unstage(target)
    with contextlib.suppress(FileNotFoundError):
        path = NODE.local(target)
        if stat.S_ISDIR((status := os.lstat(path)).st_mode):
            os.rmdir(path)
        elif stat.S_ISREG(status.st_mode) and not status.st_size:
            os.unlink(path)


def expand(device: str, path: str, required: int) -> int:
    mount = _published(device, path)
    if (size := _size_of(device)) < required:
        raise CsiError(StatusCode.OUT_OF_RANGE, f"{device} has {size} bytes, and {required} are required")
    if mount.device == _number(device):
        # The first mount is the staged one. A pod's may be read-only.
        _grow(device, next(one for one in node_mounts() if one.device == mount.device))
    return size


def figures(device: str | None, path: str) -> VolumeFigures:
    """`device` is None for a volume that its disk no longer shows."""
    mount = _published(device, path)
    try:
        if stat.S_ISBLK(os.stat(NODE.local(path)).st_mode):
            return VolumeFigures(_size_of(path))
        filesystem = os.statvfs(NODE.local(path))
        _check_answers(path)
    except OSError as error:
        return VolumeFigures(0, problem=f"it cannot be read: {error.strerror}")
    staged = next((one for one in node_mounts() if one.device == mount.device), mount)
    problem = "its filesystem has turned read-only" if staged.has_turned_read_only else None
    return VolumeFigures(filesystem.f_blocks * filesystem.f_frsize, filesystem, problem)


def _check_answers(path: str) -> None:
    """An ext4 that has shut down still gives its statistics, and fails to read an attribute."""
    try:
        os.getxattr(NODE.local(path), "user.hostfit")
    except OSError as error:
        if error.errno == errno.EIO:
            raise


def _published(device: str | None, path: str) -> Mounted:
    if (mount := _mount_at(path)) and (device is None or mount.device == _number(device) or _shows(path, device)):
        return mount
    raise CsiError(StatusCode.NOT_FOUND, f"the volume is not at {path}")


def _mount_at(path: str) -> Mounted | None:
    """It does not look at the mount point itself, which fails once a filesystem has shut down."""
    parent, name = os.path.split(path.rstrip("/"))
    try:
        real = os.path.join(NODE.resolve(parent), name)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not (mounts := node_mounts()):
        raise HostfitError("the node's mounts cannot be read")
    return next((mount for mount in reversed(mounts) if mount.point == real), None)


def _shows(path: str, device: str) -> bool:
    status = os.stat(NODE.local(path))
    return os.stat(NODE.local(device)).st_rdev == (status.st_rdev if stat.S_ISBLK(status.st_mode) else status.st_dev)


def _number(device: str) -> str:
    number = os.stat(NODE.local(device)).st_rdev
    return f"{os.major(number)}:{os.minor(number)}"


def _size_of(device: str) -> int:
    with opened(NODE.local(device), os.O_RDONLY) as descriptor:
        return os.lseek(descriptor, 0, os.SEEK_END)


def _is_read_only(path: str) -> bool:
    return bool(os.statvfs(NODE.local(path)).f_flag & os.ST_RDONLY)


def _run(program: str, *arguments: str, accept: Sequence[int] = (0,), locking: str | None = None) -> None:
    """A format or a resize that is cut short would leave a filesystem that nobody may touch again.

    No snapshot or clone is taken of the device `locking` meanwhile.
    """
    lock = ("flock", NODE.local(locking)) if locking else ()
    run_outliving(*lock, *ON_NODE, program, *arguments, name=program, accept=accept)
