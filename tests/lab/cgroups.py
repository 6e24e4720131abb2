"""Each node's own cgroup, on cgroup v1 and v2."""

import os
from pathlib import Path

from tests.lab.shell import LabError, wait_for

ROOT = Path("/sys/fs/cgroup")


def is_v2():
    return (ROOT / "cgroup.controllers").exists()


def name_for(node_folder):
    return f"{node_folder.parents[1].name}-{node_folder.name}"


def create(name):
    if is_v2() and (missing := {"cpu", "memory", "pids"} - set((ROOT / "cgroup.subtree_control").read_text().split())):
        switches = " ".join(f"+{controller}" for controller in sorted(missing))
        raise LabError(
            "Pods need cgroup controllers that this machine has switched off, and the lab changes no machine-wide "
            f"setting. To switch them on: echo '{switches}' > {ROOT}/cgroup.subtree_control"
        )
    for hierarchy in _hierarchies():
        (hierarchy / name).mkdir(exist_ok=True)
        # A new v1 cpuset is empty, and takes no process until it is filled.
        for setting in ("cpuset.cpus", "cpuset.mems"):
            if not is_v2() and (hierarchy / setting).exists():
                (hierarchy / name / setting).write_text((hierarchy / setting).read_text())


def find(pattern):
    return [cgroup for hierarchy in _hierarchies() for cgroup in hierarchy.glob(pattern)]


def remove(name):
    def removed():
        for cgroup in find(name):
            for folder, _, _ in os.walk(cgroup, topdown=False):
                os.rmdir(folder)
        return True

    wait_for(f"the cgroup {name} to empty", removed, 30, ignore=(OSError,))


def _hierarchies():
    return [ROOT] if is_v2() else [path for path in ROOT.iterdir() if not path.is_symlink() and path.is_mount()]
