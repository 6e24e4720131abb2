"""What a holder gets for one path of the node: device nodes as devices, and all else as mounts."""

import os
import stat
from collections.abc import Iterator

from hostfit.host.devices import Grant
from hostfit.host.patterns import names_in
from hostfit.host.root import HostRoot

# Filesystems under /dev that hold data, or other people's terminals, and no hardware.
_NOT_HARDWARE = ("/dev/shm", "/dev/mqueue", "/dev/hugepages", "/dev/pts")


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def in_dev(real_path: str) -> bool:
    return within(real_path, "/dev") and not any(within(real_path, folder) for folder in _NOT_HARDWARE)


def is_device_node(mode: int) -> bool:
    return stat.S_ISCHR(mode) or stat.S_ISBLK(mode)


def grants_for(root: HostRoot, wanted: Grant) -> Iterator[Grant]:
    """Settles what kind of grant a path needs, and opens a folder under /dev into its members."""
    real = wanted.host_path
    mode = os.lstat(root.inside(real)).st_mode
    if not (stat.S_ISDIR(mode) and in_dev(real)):
        yield wanted._replace(is_device_node=is_device_node(mode))
        return
    # Mounting the folder would show its nodes and open none, since the device cgroup would not list them.
    for name in filter(str.isprintable, names_in(root, real)):
        try:
            member = root.resolve(f"{real}/{name}")
            linked_folder = member != f"{real}/{name}" and os.path.isdir(root.inside(member))
            if in_dev(member) and not linked_folder:
                inside = f"{wanted.container_path.rstrip('/')}/{name}"
                slot = f"{wanted.slot}/{name}"
                yield from grants_for(root, wanted._replace(slot=slot, host_path=member, container_path=inside))
        except OSError:
            continue  # It dangles, or has just gone.
