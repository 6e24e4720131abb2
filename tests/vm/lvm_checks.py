"""Runs in the guest: `python -m tests.vm.lvm_checks CHECK`. The group `data` is on /dev/vda, and /dev/vdb is blank."""

import contextlib
import subprocess
import sys
from pathlib import Path

from hostfit.disks import copying, executor, poller
from tests.e2e import disks_on_node
from tests.e2e.disks_cases import MI, NodeDisks
from tests.unit.disks.kit import clone_order, name, order, snapshot_order

ONE = name(1)
VOLUME, CLONE = f"/dev/data/{ONE}", f"/dev/data/{name(2)}"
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


@contextlib.contextmanager
def thin_pool():
    """It has 24 MiB, and offers 72."""
    sh("lvm lvcreate --type thin-pool -L 24M --poolmetadatasize 4M -n pool0 data")
    try:
        fields = {"volumeGroups": ["data"], "thinPool": "pool0", "overprovisionRatio": 3}
        yield Forked(None, {"name": "thin", "type": "LVM", **fields})
    finally:
        sh("umount -q /mnt || true; lvm lvremove -y data/pool0")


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


def check_thin():
    with thin_pool() as disks:
        (disk,) = disks.ids()
        report = done(disks.do(order("Create", 1, disk, 28 * MI)))
        assert (report["disks"][0]["size"], report["disks"][0]["free"]) == (72 * MI, 44 * MI), report
        sh(f"mkfs.ext4 -q {VOLUME}; mount {VOLUME} /mnt; yes {MARK} | head -c 4M > /mnt/data")
        done(disks.do(clone_order(2, disk, report["volumes"][0], 32 * MI)))
        done(disks.do(order("Grow", 1, disk, 32 * MI)))
        sh(f"echo later > /mnt/data; resize2fs {VOLUME}; umount /mnt; e2fsck -fn {CLONE}")
        assert sh(f"mount {CLONE} /mnt; head -n 1 /mnt/data; umount /mnt; blockdev --getsize64 {CLONE}").split() == [
            MARK,
            str(32 * MI),
        ]
        print("A thin volume may be larger than its pool. It is cloned and grown while it is mounted.")

        done(disks.do(order("Delete", 2, disk)))
        sh(f"dd if=/dev/urandom of={VOLUME} bs=1M count=22 conv=fsync status=none")
        report = disks.do(order("Create", 3, disk, 4 * MI))
        assert report["disks"][0]["reason"] == "ThinPoolFull" and "90% full" in report["errors"][0], report
        done(disks.do(order("Delete", 1, disk)))
        done(disks.do(order("Create", 1, disk, 24 * MI)))
        sh(f"printf x | dd of={VOLUME} conv=fsync status=none; cmp -i 1 -n 20M {VOLUME} /dev/zero")
        print("A nearly full thin pool takes no volume until one is deleted, and a new one shows no old data.")


def check_thin_copy():
    copying.FLUSH_BYTES = MI
    with thin_pool() as disks:
        disks.pools += group().pools
        thin, thick = disks.ids()
        done(disks.do(order("Create", 3, thin, 16 * MI)))
        source = done(disks.do(order("Create", 1, thick, 16 * MI)))["volumes"][0]
        sh(f"for n in {ONE} {name(3)}; do dd if=/dev/urandom of=/dev/data/$n bs=1M count=16 conv=fsync; done")
        report = disks.do(clone_order(2, thin, source))
        assert "90% full" in report["errors"][0] and report["disks"][0]["thinPool"]["dataPercent"] < 100, report
        assert disks.do(order("Undo", 2, thin), order("Delete", 1, thick))["errors"] == [None, None]
        print("A copy into a thin pool stops before it has filled the pool.")


def kill_while_cloning(disks):
    (disk,) = disks.ids()
    (source,) = done(disks.do(order("Create", 1, disk, 8 * MI)))["volumes"]
    sh(f"dd if=/dev/urandom of={VOLUME} bs=1M seek=1 count=3 conv=fsync status=none")
    before = sh(f"cksum < {VOLUME}")
    scripts = f"cmp -n 8M {VOLUME} {CLONE}", f"test $(blockdev --getsize64 {CLONE}) = {12 * MI}", f"! ls {CLONE}* 2>&-"
    print("Steps killed at:", disks.crash_while_cloning(disk, source, *scripts))
    assert sh(f"cksum < {VOLUME}") == before
    done(disks.do(order("Delete", 1, disk)))


def check_thin_kills():
    with thin_pool() as disks:
        kill_while_cloning(disks)


def check_thin_snapshot():
    with thin_pool() as disks:
        (disk,) = disks.ids()
        (source,) = done(disks.do(order("Create", 1, disk, 8 * MI)))["volumes"]
        sh(f"mkfs.ext4 -q {VOLUME}; mount {VOLUME} /mnt; echo {MARK} > /mnt/data")
        _, snapshot = done(disks.do(snapshot_order(3, source)))["volumes"]
        sh("echo later > /mnt/data; umount /mnt")
        done(disks.do(order("Delete", 1, disk)))
        restored, _ = done(disks.do(clone_order(2, disk, snapshot, 12 * MI)))["volumes"]
        assert snapshot["takenAt"] and "takenAt" not in restored, (snapshot, restored)
        sh(f"e2fsck -fn {CLONE}")
        assert sh(f"mount {CLONE} /mnt; cat /mnt/data; umount /mnt").split() == [MARK]
        done(disks.do(order("Delete", 2, disk)))
        assert not done(disks.do(order("Delete", snapshot["name"], disk)))["volumes"]
        print("A snapshot of a mounted thin volume outlives its source, and is restored and mounted.")


CHECKS = {
    "life": check_life,
    "late-activation": check_late_activation,
    "device": check_device,
    "kills": check_kills,
    "thin": check_thin,
    "thin-snapshot": check_thin_snapshot,
    "thin-copy": check_thin_copy,
    "clone-kills": lambda: kill_while_cloning(group()),
    "thin-kills": check_thin_kills,
}

if __name__ == "__main__":
    # Emulated, a few lvm commands take longer than a disk is given to answer.
    poller.SCAN_TIMEOUT_SECONDS = executor.SCAN_TIMEOUT_SECONDS = 120
    CHECKS[sys.argv[1]]()
