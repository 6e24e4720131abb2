"""Decides what a holder gets for one path. Device nodes are granted as devices, and everything else as mounts."""

import os
import stat
from collections.abc import Callable, Iterator

from hostfit.host.devices.device import Grant, Hardware
from hostfit.host.fs.globs import names_in
from hostfit.host.fs.root import HostRoot

# These filesystems under /dev contain data or other people's terminals, and no hardware.
_NOT_HARDWARE = ("/dev/shm", "/dev/mqueue", "/dev/hugepages", "/dev/pts")
# containerd skips these names when it is given a directory as a device.
_RUNTIME_SKIPS = frozenset({"pts", "shm", "fd", "mqueue", ".lxc", ".lxd-mounts", ".udev", "console"})

Identify = Callable[[str, os.stat_result], Hardware]


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def in_dev(real_path: str) -> bool:
    return within(real_path, "/dev") and not any(within(real_path, directory) for directory in _NOT_HARDWARE)


def is_device_node(mode: int) -> bool:
    return stat.S_ISCHR(mode) or stat.S_ISBLK(mode)


def grants_for(root: HostRoot, wanted: Grant, identify: Identify = lambda *_: Hardware()) -> Iterator[Grant]:
    """Decides which kind of grant a path needs, and expands a directory under /dev into its members."""
    real = wanted.host_path
    status = os.lstat(root.inside(real))
    found = wanted._replace(
        hardware=identify(real, status), user=status.st_uid, group=status.st_gid, mode=stat.S_IMODE(status.st_mode)
    )
    if not (stat.S_ISDIR(status.st_mode) and in_dev(real)):
        yield found._replace(is_device_node=is_device_node(status.st_mode))
        return
    # /dev itself is never passed as a directory, because some runtimes would include the terminals in /dev/pts.
    if wanted.folder is None and real != "/dev":
        wanted = wanted._replace(folder=found._replace(slot=f"{wanted.slot}/"))
    # A mount of the directory would show its device nodes, but the device cgroup would not let the pod open them.
    for name in filter(str.isprintable, names_in(root, real)):
        try:
            member = root.resolve(f"{real}/{name}")
            is_linked_directory = member != f"{real}/{name}" and os.path.isdir(root.inside(member))
            if in_dev(member) and not is_linked_directory:
                inside = f"{wanted.container_path.rstrip('/')}/{name}"
                slot = f"{wanted.slot}/{name}"
                inner = wanted._replace(slot=slot, host_path=member, container_path=inside)
                yield from grants_for(root, inner, identify)
        except OSError:
            continue  # The link dangles, or the file has just been removed.


def comes_with_folder(grant: Grant) -> bool:
    """Whether a runtime that is given the directory as a device finds this member by itself. It follows no symlinks."""
    if not (grant.folder and grant.is_device_node):
        return False
    name = grant.slot.removeprefix(grant.folder.slot)
    return grant.host_path == f"{grant.folder.host_path}/{name}" and _RUNTIME_SKIPS.isdisjoint(name.split("/"))
