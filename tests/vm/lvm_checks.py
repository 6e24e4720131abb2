"""Runs in the guest: `python -m tests.vm.lvm_checks CHECK`. The group `data` is on /dev/vda, and /dev/vdb is blank."""

import subprocess
import sys
from pathlib import Path

from hostfit.disks import executor, poller
from tests.e2e import disks_on_node
from tests.e2e.disks_cases import MI, NodeDisks
from tests.unit.disks.kit import name, order

ONE = name(1)
VOLUME = f"/dev/data/{ONE}"
MARK = "SOMEBODYS-DATA"
NO_MARK = f"! grep -qa {MARK} /dev/vda"


class Forked(NodeDisks):
    """Python takes long to start under emulation."""

    def _send(self, request):
        if "scripts" in request:
            return disks_on_node.crash_everywhere(request)
        return disks_on_node.in_child(request, request["orders"])


def sh(script):
    return subprocess.run(["sh", "-euc", script], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def done(report):
    assert report["errors"] == [None], report
    return report


def group():
    return Forked(None, {"name": "thick", "type": "LVM", "volumeGroups": ["data"]})


def check_life():
    disks = group()
    (disk,) = disks.ids()
    sh(f"lvm lvcreate -L 16M -n old data; yes {MARK} | head -c 2M > /dev/data/old; lvm lvremove -y data/old")
    assert done(disks.do(order("Create", 1, disk, 15 * MI)))["volumes"][0]["size"] == 16 * MI
    sh(f"cmp -n 4M {VOLUME} /dev/zero")
    print("A new volume is active, and zeroed where old data was.")

    sh(f"mkfs.ext4 -q {VOLUME}; mount {VOLUME} /mnt; yes {MARK} | head -c 8M > /mnt/data")
    assert "in use" in disks.do(order("Delete", 1, disk))["errors"][0]
    sh("umount /mnt; lvm vgchange -an data")
    done(disks.do(order("Create", 1, disk, 15 * MI)))
    assert sh(f"mount {VOLUME} /mnt; head -n 1 /mnt/data; umount /mnt") == MARK
    print("It is formatted, mounted, not deleted while mounted, and keeps its data over a deactivation.")

    sh(f"lvm lvcreate -s -L 4M -n backup data/{ONE}")
    assert "snapshot" in disks.do(order("Delete", 1, disk))["errors"][0]
    sh(f"lvm lvremove -y data/backup; grep -qa {MARK} /dev/vda")
    assert not done(disks.do(order("Delete", 1, disk)))["volumes"]
    sh(NO_MARK)
    print("It is kept while it has a snapshot. Deleting it leaves none of its data on the physical volume.")

    sh("test ! -e /dev/data/foreign")
    print("Of the group that was deactivated, hostfit has activated only its own volume.")


def check_late_activation():
    disks = group()
    tags = "--addtag hostfit.io/volume --addtag hostfit.io/never-activated"
    sh(f"lvm lvcreate -L 8M -n old data; yes {MARK} | head -c 2M > /dev/data/old; lvm lvremove -y data/old")
    sh(f"lvm lvcreate --driverloaded n -an -Zn -ky {tags} -L 8M -n {ONE} data")
    (volume,) = disks.do()["volumes"]
    sh(f"cmp -n 4M {VOLUME} /dev/zero")
    done(disks.do(order("Delete", 1, volume["disk"])))
    print("A volume that was made without device-mapper is activated and zeroed.")


def check_device():
    disks = Forked(None, {"name": "raw", "type": "Device", "paths": ["/dev/vdb*"]})
    assert disks.ids() == ["serial:raw"]
    assert done(disks.do(order("Create", 1, "serial:raw")))["volumes"][0]["path"] == "/dev/disk/by-id/virtio-raw"
    sh(f"addpart /dev/vdb 1 2048 8192; echo {MARK} > /dev/vdb1; udevadm settle")
    assert disks.do()["disks"][1]["problem"] == "it overlaps a volume"
    done(disks.do(order("Delete", 1, "serial:raw")))
    sh("cmp -n 64M /dev/vdb /dev/zero")
    assert not Path("/sys/class/block/vdb1").exists()
    print("A disk is known by its serial number, and its user's partition is not offered and goes with the wipe.")


def check_kills():
    disks = group()
    (disk,) = disks.ids()
    use = f"cmp -n 4M {VOLUME} /dev/zero && yes {MARK} 2>/dev/null | head -c 8M > {VOLUME}"
    print("Steps killed at:", disks.crash_everywhere(disk, use, f"{NO_MARK} && test ! -e {VOLUME}"))


CHECKS = {"life": check_life, "late-activation": check_late_activation, "device": check_device, "kills": check_kills}

if __name__ == "__main__":
    # Emulated, a few lvm commands take longer than a disk is given to answer.
    poller.SCAN_TIMEOUT_SECONDS = executor.SCAN_TIMEOUT_SECONDS = 120
    CHECKS[sys.argv[1]]()
