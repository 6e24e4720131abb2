"""Finds the devices that one entry of a HostPathDevice matches. It blocks, so the agent calls it from a thread."""

import hashlib
import os
import posixpath
import re
import stat

from hostfit.api.hostpathdevice import DeviceEntry, FileType
from hostfit.host.devices import Device, Scan
from hostfit.host.grants import grants_for
from hostfit.host.mounts import mount_points
from hostfit.host.patterns import expand
from hostfit.host.root import HostRoot

_TYPES = {
    stat.S_IFCHR: "CharDevice",
    stat.S_IFBLK: "BlockDevice",
    stat.S_IFDIR: "Directory",
    stat.S_IFREG: "File",
    stat.S_IFSOCK: "Socket",
    stat.S_IFIFO: "named pipe",
}


def scan_entry(root: HostRoot, entry: DeviceEntry) -> Scan:
    devices, unmatched = [], []
    for path in expand(root, entry.path or "/"):
        try:
            devices.append(_device(root, entry, path))
        except FileNotFoundError:
            unmatched.append(f"{path} does not exist")
        except OSError as error:
            unmatched.append(f"{path} cannot be read: {error.strerror}")
    if not devices and not unmatched:
        unmatched.append(f"{entry.path} matches nothing")
    return Scan(tuple(devices), tuple(unmatched))


def _device(root: HostRoot, entry: DeviceEntry, path: str) -> Device:
    real = root.resolve(path)
    container_path = entry.container_path or path
    if container_path.endswith("/"):
        container_path += posixpath.basename(path)
    grants = tuple(grants_for(root, real, container_path, entry.permissions, entry.read_only))
    problem = _type_problem(root, real, entry.type) or (None if grants else "holds no device node")
    label = re.sub("[^A-Za-z0-9]", "", posixpath.basename(path))[:12]
    digest = hashlib.sha256(os.fsencode(path)).hexdigest()[:10]
    return Device(f"{label}.{digest}", path, entry.shares, grants, problem)


def _type_problem(root: HostRoot, real: str, wanted: FileType | None) -> str | None:
    if wanted == "MountPoint":
        return None if (root.inside(real).rstrip("/") or "/") in mount_points() else "is not a mount point"
    found = _TYPES[stat.S_IFMT(os.lstat(root.inside(real)).st_mode)]
    return None if wanted in (None, found) else f"is a {found}, not a {wanted}"
