"""Removes clusters, however far their start got, and checks that nothing stays."""

import contextlib
import shutil
from pathlib import Path

from tests.lab import cgroups, loops
from tests.lab.host import Host
from tests.lab.paths import LAB_ID, STATE
from tests.lab.shell import LabError, wait_for


def power_off_node(host):
    attached = loops.of_node(host)
    host.power_off()
    loops.detach(attached)
    cgroups.remove(cgroups.name_for(host.folder))


def remove_cluster(folder):
    if not folder.exists():
        return
    for node in folder.glob("nodes/*"):
        power_off_node(Host(node))
    Host(folder / "control-plane").power_off()
    shutil.rmtree(folder)


def remove_all():
    """Remove every cluster of this checkout."""
    folders = list(STATE.glob(f"{LAB_ID}-*"))
    hosts = [Host(path) for folder in folders for path in (folder / "control-plane", *folder.glob("nodes/*"))]
    namespaces = {name for host in hosts if (pid := host.pid) for name in _namespaces(Path(f"/proc/{pid}"))}
    attached = {name: file for host in hosts for name, file in loops.of_node(host).items()}
    for folder in folders:
        remove_cluster(folder)
    for cgroup in cgroups.find(f"{LAB_ID}-*"):
        cgroups.remove(cgroup.name)
    with contextlib.suppress(LabError):
        wait_for("the last processes", lambda: not leftovers(namespaces), 5)
    left = leftovers(namespaces)
    if attached:
        left += [f"loop device {name}" for name, _ in attached.items() & loops.attached().items()]
    if left:
        raise LabError("The lab is down, but these remain:\n  " + "\n  ".join(left))


def leftovers(namespaces=frozenset()):
    """What is left of this checkout's clusters. Their namespaces have no names: only a process can keep one."""
    mark = f"{STATE}/{LAB_ID}-"
    left = [f"folder {folder}" for folder in STATE.glob(f"{LAB_ID}-*")]
    left += [f"cgroup {cgroup}" for cgroup in cgroups.find(f"{LAB_ID}-*")]
    left += [f"mount {line}" for line in Path("/proc/self/mounts").read_text().splitlines() if mark in line]
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            command = (process / "cmdline").read_bytes().decode(errors="replace").replace("\0", " ")
            # The kernel reuses the numbers of namespaces, so another checkout's new lab may have them by now.
            if f"tests.lab.init {mark}" in command or (namespaces & _namespaces(process) and not _in_a_lab(process)):
                left.append(f"process {process.name}: {command}")
    return left


def _namespaces(process):
    return {str((process / "ns" / kind).readlink()) for kind in ("net", "mnt", "pid")}


def _in_a_lab(process):
    return b"tests.lab.init" in (process / "root/proc/1/cmdline").read_bytes()
