"""Turns a private copy of the machine's mounts into a node's. Runs once in each boot, inside the node."""

import ctypes
import os
import stat
import uuid
from pathlib import Path

from tests.lab import cgroups

MS_BIND, MS_REC, MS_SHARED = 0x1000, 0x4000, 0x100000
CLONE_NEWCGROUP = 0x2000000

# Folder of the node's state: where the node sees it.
DISK_FOLDERS = {"var-lib": "/var/lib", "var-log": "/var/log", "mnt": "/mnt"}
HARDWARE = ["sys/devices/system/node", "sys/devices/system/cpu", "sys/kernel/mm/hugepages", "proc/cpuinfo"]

# These belong to the whole machine, and a kubelet overwrites each one that does not have this value.
KUBELET_SYSCTLS = {
    "kernel/keys/root_maxbytes": 25000000,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}
CHARACTER_DEVICES = {
    "null": (1, 3, 0o666),
    "zero": (1, 5, 0o666),
    "full": (1, 7, 0o666),
    "random": (1, 8, 0o666),
    "urandom": (1, 9, 0o666),
    "kmsg": (1, 11, 0o644),
    "tty": (5, 0, 0o666),
    "net/tun": (10, 200, 0o666),
    "fuse": (10, 229, 0o666),
    "loop-control": (10, 237, 0o660),
}
DEVICE_LINKS = {
    "fd": "/proc/self/fd",
    "stdin": "/proc/self/fd/0",
    "stdout": "/proc/self/fd/1",
    "stderr": "/proc/self/fd/2",
    "ptmx": "pts/ptmx",
}
LOOP_DEVICES = 32

_libc = ctypes.CDLL(None, use_errno=True)


def set_up(folder):
    os.umask(0)
    _make_dev()
    os.umask(0o022)
    _mount("tmpfs", "/run", "tmpfs", options="mode=755")
    for name, target in DISK_FOLDERS.items():
        (folder / name).mkdir(exist_ok=True)
        _mount(folder / name, target, flags=MS_BIND)
    for path in HARDWARE:
        if Path("/", path).exists():
            _mount(folder / "hardware" / path, f"/{path}", flags=MS_BIND)
    _mask_sysctls({**KUBELET_SYSCTLS, "kernel/random/boot_id": uuid.uuid4()})
    if cgroups.is_v2():
        _enter_cgroup_namespace(cgroups.name_for(folder))
    _mount("none", "/", flags=MS_REC | MS_SHARED)


def _make_dev():
    dev = Path("/dev")
    _mount("tmpfs", dev, "tmpfs", options="mode=755")
    for name in ("net", "pts", "shm"):
        (dev / name).mkdir(0o755)
    for name, (major, minor, mode) in CHARACTER_DEVICES.items():
        os.mknod(dev / name, stat.S_IFCHR | mode, os.makedev(major, minor))
    for number in range(LOOP_DEVICES):
        os.mknod(dev / f"loop{number}", stat.S_IFBLK | 0o660, os.makedev(7, number))
    for name, target in DEVICE_LINKS.items():
        (dev / name).symlink_to(target)
    _mount("devpts", dev / "pts", "devpts", options="newinstance,ptmxmode=0666")
    _mount("tmpfs", dev / "shm", "tmpfs")


def _mask_sysctls(values):
    masks = Path("/run/sysctl-masks")
    masks.mkdir()
    for name, value in values.items():
        mask = masks / name.replace("/", ".")
        mask.write_text(f"{value}\n")
        _mount(mask, f"/proc/sys/{name}", flags=MS_BIND)


def _enter_cgroup_namespace(name):
    """Show the node only its own cgroup. With the real root in reach, a kubelet switches on every controller."""
    (cgroups.ROOT / name / "cgroup.procs").write_text("0")
    _check(_libc.unshare(CLONE_NEWCGROUP), "unshare the cgroup namespace")
    _check(_libc.umount2(bytes(cgroups.ROOT), 2), f"unmount {cgroups.ROOT}")
    _mount("cgroup2", cgroups.ROOT, "cgroup2")
    # A cgroup that hands controllers down may hold no process itself.
    (cgroups.ROOT / "system").mkdir()
    (cgroups.ROOT / "system/cgroup.procs").write_text("0")
    controllers = (cgroups.ROOT / "cgroup.controllers").read_text().split()
    (cgroups.ROOT / "cgroup.subtree_control").write_text(" ".join(f"+{controller}" for controller in controllers))
    (cgroups.ROOT / name).mkdir()


def _mount(source, target, kind="", flags=0, options=""):
    result = _libc.mount(
        os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), options.encode() or None
    )
    _check(result, f"mount {source} on {target}")


def _check(result, action):
    if result:
        raise OSError(ctypes.get_errno(), f"Cannot {action}: {os.strerror(ctypes.get_errno())}")
