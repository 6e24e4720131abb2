"""The node's side of File volumes, growth and clones, on real filesystems and loop devices."""

import pytest

from tests.e2e.disks_cases import STATE, NodeDisks
from tests.e2e.storage_kit import (
    MI,
    attach_loop,
    detach_volumes,
    lvm,
    make_volume_group,
    mount,
    mount_btrfs,
    mount_ext4,
    mount_tmpfs,
    mount_xfs,
    pool,
)
from tests.unit.disks.kit import clone_order, name, order, snapshot_order

pytestmark = pytest.mark.made_up_hardware

NODE = "node-1"
ONE, TWO = name(1), name(2)
FIRST, SECOND = f"/dev/hostfit/{ONE}", f"/dev/hostfit/{TWO}"


@pytest.fixture
def node(kit):
    node = kit.scratch(NODE, STATE, "/dev/hostfit")
    kit.later(detach_volumes, node)
    return node


def out(node, script):
    return node.sh(script).stdout.strip()


def with_volume(node, type, *paths, size=8 * MI):
    """Returns the disks, their IDs, and volume 1 on the first."""
    disks = NodeDisks(node.run, pool("p", type, *paths))
    ids = disks.ids()
    return disks, ids, disks.do(order("Create", 1, ids[0], size))["volumes"][0]


def test_a_file_volume_keeps_its_space_and_its_name(kit, node):
    mount_ext4(kit, NODE, "/mnt/a", "64M")
    disks, (disk,), volume = with_volume(node, "File", "/mnt/a", size=8 * MI - 1)
    assert (volume["path"], volume["size"]) == (FIRST, 8 * MI)
    disks.do(order("Create", 2, disk, 8 * MI))
    node.sh(f"mkfs.ext4 -q {FIRST}; blkdiscard -f {SECOND} || true; echo two | dd of={SECOND} conv=fsync")
    assert int(out(node, f"du -B1 /mnt/a/{TWO}/image").split()[0]) >= 8 * MI

    # Somebody else fills the disk. The volume can still be written to its end, and not beyond.
    node.sh("cat /dev/zero > /mnt/a/filler || true")
    written = node.sh(f"dd if=/dev/urandom of={SECOND} bs=1M seek=1 oflag=direct", check=False).stderr
    assert "No space left" in written and "7+0 records out" in written
    assert "full" in disks.do(order("Grow", 2, disk, 9 * MI))["errors"][0]
    node.run("rm", "/mnt/a/filler")

    # After a reboot, the other volume gets this one's device.
    number = out(node, f"stat -c %T {SECOND}")
    detach_volumes(node)
    node.sh(f"mv /mnt/a/{ONE} /mnt/a/away")
    disks.do()
    assert out(node, f"ls /dev/hostfit; head -n 1 {SECOND}").split() == [TWO, "two"]
    node.sh(f"mv /mnt/a/away /mnt/a/{ONE}")
    disks.do()
    assert out(node, f"stat -c %T {SECOND}") != number
    assert out(node, f"blkid -p -o value -s TYPE {FIRST}; head -n 1 {SECOND}").split() == ["ext4", "two"]

    mount(kit, NODE, "/mnt/user", FIRST)
    assert "in use" in disks.do(order("Delete", 1, disk, path=FIRST))["errors"][0]
    node.run("umount", "/mnt/user")
    assert disks.do(order("Delete", 1, disk, path=FIRST), order("Delete", 2, disk))["errors"] == [None, None]
    assert out(node, "ls -A /mnt/a; ls -A /dev/hostfit; losetup -a | grep -c pvc- || true").split() == [
        "lost+found",
        "0",
    ]


def test_a_copy_of_a_file_volume_never_takes_its_name(kit, node):
    for path in ("/mnt/a", "/mnt/b"):
        mount_tmpfs(kit, NODE, path)
    disks, (a, b), _ = with_volume(node, "File", "/mnt/a", "/mnt/b")
    node.sh(f"cp -a /mnt/a/. /mnt/b; echo original | dd of={FIRST} conv=fsync")
    detach_volumes(node)
    disks.pools[0]["paths"].reverse()
    problems = {volume["disk"]: volume.get("problem") for volume in disks.do()["volumes"]}
    assert problems == {a: None, b: "it was made at /mnt/a, and is attached only there"}
    assert disks.do(order("Delete", 1, b))["errors"] == [None]
    assert out(node, f"head -n 1 {FIRST}") == "original"


def test_on_btrfs_a_volume_is_rewritten_on_a_full_disk_and_cloned_while_it_is_mounted(kit, node):
    mount_btrfs(kit, NODE, "/mnt/a")
    disks, (disk,), source = with_volume(node, "File", "/mnt/a", size=32 * MI)
    rewrite = f"dd if=/dev/urandom of={FIRST} bs=1M count=32 oflag=direct conv=fsync"
    node.sh(f"{rewrite}; for n in 1 2; do cat /dev/zero >> /mnt/a/filler || sync -f /mnt/a; done; {rewrite}")
    node.sh(f"rm /mnt/a/filler; sync -f /mnt/a; mkfs.ext4 -q {FIRST}")
    mount(kit, NODE, "/mnt/user", FIRST)
    node.sh("echo kept > /mnt/user/f; sync /mnt/user/f")
    taking = snapshot_order(3, source)
    assert disks.do(clone_order(2, disk, source, 32 * MI), taking)["errors"] == [None, None]
    node.sh("echo later > /mnt/user/f; sync /mnt/user/f")
    mount(kit, NODE, "/mnt/clone", SECOND)
    mount(kit, NODE, "/mnt/snapshot", "-o", "ro", f"/dev/hostfit/{taking.volume}")
    assert out(node, "cat /mnt/clone/f /mnt/snapshot/f").split() == ["kept", "kept"]


def test_a_directory_with_a_subvolume_is_refused_and_not_cloned_in_part(kit, node):
    mount_btrfs(kit, NODE, "/mnt/a")
    disks, (disk,), source = with_volume(node, "Directory", "/mnt/a")
    node.sh(f"cd {source['path']}; mkdir data; btrfs subvolume create data/inner; echo kept > data/inner/f")
    assert "a mount or a subvolume at 'data/inner'" in disks.do(clone_order(2, disk, source))["errors"][0]


def test_a_disks_pod_that_has_just_started_keeps_room_for_shared_blocks(kit, node):
    mount_xfs(kit, NODE, "/mnt/a", "400M")
    disks, _, source = with_volume(node, "File", "/mnt/a", size=64 * MI)
    node.sh(f"dd if=/dev/urandom of={FIRST} bs=1M count=64 conv=fsync; fallocate -l 60M /mnt/a/foreign")
    before = disks.do()["disks"][0]["free"]
    assert disks.do(snapshot_order(2, source))["errors"] == [None]
    # The figure is rounded down by up to 6%.
    assert disks.do()["disks"][0]["free"] <= before * 1.07 - 64 * MI


def test_a_clone_is_never_larger_than_it_was_ordered(kit, node):
    mount_xfs(kit, NODE, "/mnt/a")
    disks, (disk,), source = with_volume(node, "File", "/mnt/a")
    disks.do(order("Grow", 1, disk, 9 * MI))
    assert "has grown to 9Mi" in disks.do(clone_order(2, disk, source))["errors"][0]


def test_a_directory_clone_keeps_owners_modes_links_holes_and_attributes(kit, node):
    for path in ("/mnt/a", "/mnt/b"):
        mount_ext4(kit, NODE, path)
    disks, (_, b), source = with_volume(node, "Directory", "/mnt/a", "/mnt/b")
    attribute = "import os; os.setxattr('data', 'user.mark', b'kept')"
    node.sh(
        f"""cd {source["path"]}; echo x > data; chown 7:8 data; chmod 4750 data; ln data hard; ln -s /etc/passwd soft
        truncate -s 1G sparse; echo end >> sparse; mkfifo pipe; mkdir -m 2770 'odd\n name'; chown 9:9 .; chmod 750 .
        python3 -c "{attribute}" """
    )
    report = disks.do(clone_order(2, b, source))
    assert report["errors"] == [None]
    describe = """find . -printf '%p %y %U:%G %m %n %l %T@ %k\\n' | sort; tail -c 4 sparse
        python3 -c "import os; print(os.getxattr('data', 'user.mark'))" """
    original, copy = (out(node, f"cd {volume['path']}; {describe}") for volume in report["volumes"])
    assert copy == original and "4750 2" in copy and "b'kept'" in copy


def test_a_clone_that_fills_its_disk_leaves_nothing_and_can_be_made_later(kit, node):
    mount_tmpfs(kit, NODE, "/mnt/a")
    mount(kit, NODE, "/mnt/b", "-t", "tmpfs", "-o", "size=64M,nr_inodes=20", "tmpfs")
    disks, (_, b), source = with_volume(node, "Directory", "/mnt/a", "/mnt/b")
    node.sh(f"cd {source['path']}; seq 40 | xargs touch")
    report = disks.do(clone_order(2, b, source))
    assert "No space left" in report["errors"][0] and report["volumes"][1]["cloning"]
    assert disks.do(order("Undo", 2, b))["errors"] == [None] and out(node, "ls -A /mnt/b") == ""
    node.run("mount", "-o", "remount,nr_inodes=200", "/mnt/b")
    assert out(node, f"ls {disks.do(clone_order(2, b, source))['volumes'][1]['path']} | wc -l") == "40"


def test_a_device_is_cloned_whole_and_a_logical_volume_grows(kit, node):
    devices = attach_loop(kit, NODE), attach_loop(kit, NODE, "40M")
    disks, (first, second), source = with_volume(node, "Device", *devices)
    node.sh(f"dd if=/dev/urandom of={FIRST} bs=1M count=3 seek=20; echo old | dd of={devices[1]} bs=1M seek=10")
    assert disks.do(clone_order(2, second, source))["errors"] == [None]
    node.sh(f"cmp -n 32M {FIRST} {SECOND}")
    assert disks.do(order("Undo", 2, second).model_copy(update={"published": True}))["disks"][1]["free"] == 40 * MI
    node.sh(f"cmp -n 40M {devices[1]} /dev/zero")
    assert "whole disk" in disks.do(order("Grow", 1, first, 33 * MI))["errors"][0]

    make_volume_group(kit, NODE, "data")
    disks, (group,), _ = with_volume(node, "LVM", "data")
    assert "needs 56Mi more" in disks.do(order("Grow", 1, group, 61 * MI))["errors"][0]
    assert disks.do(order("Grow", 1, group, 9 * MI))["disks"][0]["free"] == 48 * MI
    assert lvm(kit, NODE, "lvs", "--noheadings", "-o", "lv_size").split() == ["12.00m"]


@pytest.mark.parametrize("way", ["reflink", pytest.param("blocks", marks=pytest.mark.extra), "files"])
def test_a_kill_at_each_step_of_cloning_and_growing_loses_nothing(kit, node, way):
    (mount_xfs if way == "reflink" else mount_tmpfs)(kit, NODE, "/mnt/a")
    disks, (disk,), source = with_volume(node, "Directory" if way == "files" else "File", "/mnt/a")
    is_gone = f"! find /mnt/a /dev/hostfit 2>&1 | grep -q {TWO} && ! losetup -a | grep -q {TWO}"
    if way == "files":
        node.sh(f"cd {source['path']}; mkdir d; seq 1000 > d/data")
        scripts = f"diff -r {source['path']} /mnt/a/{TWO}/volume", "true", is_gone
    else:
        node.sh(f"dd if=/dev/urandom of={FIRST} bs=1M count=6 seek=1")
        scripts = f"cmp -n 8M {FIRST} {SECOND}", f"test $(blockdev --getsize64 {SECOND}) = {12 * MI}", is_gone
    before = out(node, f"find /mnt/a/{ONE} -type f | xargs -I@ sh -c 'sync {source['path']}; cksum @'")
    assert disks.crash_while_cloning(disk, source, *scripts) >= 8
    assert out(node, f"find /mnt/a/{ONE} -type f | xargs cksum") == before


def test_a_kill_at_each_step_of_a_snapshot_leaks_nothing_and_leaves_nothing_frozen(kit, node):
    mount_xfs(kit, NODE, "/mnt/a")
    disks, _, source = with_volume(node, "File", "/mnt/a")
    node.run("mkfs.ext4", "-q", FIRST)
    mount(kit, NODE, "/mnt/user", FIRST)
    kit.later(node.run, "fsfreeze", "--unfreeze", "/mnt/user", check=False)
    taking = snapshot_order(2, source)
    device = f"/dev/hostfit/{taking.volume}"
    # Only a frozen ext4 has no journal to replay. A write would hang if the source were still frozen.
    is_clean = f"e2fsck -fn {device} >&- 2>&- && ! dumpe2fs -h {device} 2>&- | grep -q needs_recovery"
    is_thawed = "timeout -s KILL 5 touch /mnt/user/written"
    is_gone = "test -z \"$(find /mnt/a /dev/hostfit -name '*snap-*')\""
    assert disks.crash_while_snapshotting(taking, f"{is_clean} && {is_thawed}", is_gone) > 15

    # A backup program's hook may have frozen it, and will thaw it.
    node.run("fsfreeze", "--freeze", "/mnt/user")
    assert disks.do(taking)["errors"] == [None]
    node.run("fsfreeze", "--unfreeze", "/mnt/user")
