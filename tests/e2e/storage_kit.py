"""Disks for the lab's nodes. Each is removed when the test ends."""

import shlex
import uuid

from tests.lab import loops
from tests.lab.shell import wait_for
from tests.lab.tools import lvm_command

MI = 2**20
IMAGES = "/var/lib/test-disks"
LVM_HOME = "/run/test-lvm"


def pool(name, type, *places, **fields):
    return {"name": name, "type": type, "volumeGroups" if type == "LVM" else "paths": list(places), **fields}


def storage(kit, node):
    return (kit.lab.get("ts", node) or {}).get("status", {}).get("storage", {})


def wait_disk(kit, node, path, timeout=30, **expected):
    """Waits until the node reports the disk with these fields, and returns it."""

    def reached():
        disks = storage(kit, node).get("disks", [])
        found = next((disk for disk in disks if disk["path"] == path), None)
        assert found and {key: found.get(key) for key in expected} == expected, found or disks
        return found

    return wait_for(f"{path} on {node} to have {expected}", reached, timeout)


def mount(kit, node, path, *arguments):
    host, quoted = kit.lab.node(node), shlex.quote(path)
    kit.later(host.sh, f"while umount --lazy {quoted} 2>/dev/null; do :; done; rmdir {quoted} 2>/dev/null || true")
    host.run("mkdir", "-p", path)
    host.run("mount", *arguments, path)
    return path


def mount_tmpfs(kit, node, path, size="64M"):
    """It takes memory only for what is written, so any size will do."""
    return mount(kit, node, path, "-t", "tmpfs", "-o", f"size={size}", "tmpfs")


def attach_loop(kit, node, size="32M", link=None):
    """Attaches a new sparse file, and returns the device, or `link`, which then leads to it."""
    host, image = kit.lab.node(node), f"{IMAGES}/{uuid.uuid4().hex}"
    # By file, since the number may be somebody else's by then.
    kit.later(host.sh, f"losetup -nO NAME -j {image} | xargs -r losetup -d; rm -f {image}")
    device = host.sh(f"mkdir -p {IMAGES}; truncate -s {size} {image}; losetup --find --show {image}").stdout.strip()
    if link:
        kit.later(host.run, "rm", "-f", link)
        host.sh(f"mkdir -p $(dirname {link}); ln -sfn {device} {link}")
    return link or device


def mount_ext4(kit, node, path, size="32M"):
    """Returns the loop device."""
    device = attach_loop(kit, node, size)
    kit.lab.node(node).run("mkfs.ext4", "-q", device)
    mount(kit, node, path, device)
    return device


def mount_xfs(kit, node, path, size="2G"):
    """Returns the loop device. XFS has reflinks."""
    device = attach_loop(kit, node, size)
    kit.lab.node(node).run("mkfs.xfs", "-q", device)
    mount(kit, node, path, device)
    return device


def mount_btrfs(kit, node, path, size="256M"):
    device = attach_loop(kit, node, size)
    kit.lab.node(node).run("mkfs.btrfs", "-q", device)
    mount(kit, node, path, device)


def detach_volumes(node):
    """Takes the loop devices of the node's File volumes away, as a reboot does."""
    if attached := loops.of_volumes(node.host):
        loops.detach(attached)
        node.sh("rm -f /dev/hostfit/pvc-* /dev/hostfit/snap-*")


def make_volume_group(kit, node, name, size="64M"):
    """Returns its loop device. The node gets an lvm that sees only this function's devices."""
    host, device = kit.lab.node(node), attach_loop(kit, node, size)
    if host.run("test", "-d", LVM_HOME, check=False).returncode:
        # The node's mounts are its own, while its /usr and /etc are the machine's.
        kit.later(host.sh, f"umount --lazy /usr/local/sbin; rm -rf {LVM_HOME}")
        script = f'#!/bin/sh\nLVM_SYSTEM_DIR={LVM_HOME} exec {lvm_command()} "$@"\n'
        host.sh(f"mkdir -p {LVM_HOME}/bin; cd {LVM_HOME}; cat > bin/lvm; chmod +x bin/lvm", stdin=script)
        host.run("mount", "--bind", f"{LVM_HOME}/bin", "/usr/local/sbin")
    devices = host.sh(f"echo {device} >> {LVM_HOME}/accepted; cat {LVM_HOME}/accepted").stdout.split()
    accepted = "".join(f'"a|^{path}$|", ' for path in devices)
    settings = f'global_filter = [{accepted}"r|.*|"]\nobtain_device_list_from_udev = 0\nhints = "none"'
    host.sh(f"cat > {LVM_HOME}/lvm.conf", stdin=f"devices {{\n{settings}\n}}\n")
    lvm(kit, node, "vgcreate", name, device)
    return device


def lvm(kit, node, command, *arguments):
    return kit.lab.node(node).run(f"{LVM_HOME}/bin/lvm", command, "--driverloaded", "n", *arguments).stdout
