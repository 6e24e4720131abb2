"""Hardware has one owner, whatever is edited while it is held."""

import contextlib
import json
import os
import random
import shutil
import stat
import time

import pytest

from hostfit.agent.deviceplugin import allocate
from hostfit.agent.deviceplugin.allocate import UnavailableError
from hostfit.agent.state.allocation_files import RECORDS_DIR
from hostfit.api.disks import Disk, Storage, Volume
from hostfit.api.topologystatus import TopologyStatus
from hostfit.disks.backends.device_records import DeviceRecords
from hostfit.disks.observation import VolumeRecord
from hostfit.host.block.sysfs import BlockDevices
from hostfit.host.block.uses import read_block_uses
from hostfit.host.fs.birth_time import birth_of
from hostfit.host.fs.root import HostRoot
from tests.lab.sysfs import put
from tests.lab.usb import UsbBus
from tests.unit.agent.kit import World

A, B, LINK, HARD = "/dev/st/a", "/dev/st/b", "/dev/by-id/x", "/dev/hard"
STICK = {"vendor": "1a86", "product": "7523"}
TTY = {"usb": {**STICK, "subsystem": "tty"}}


@pytest.fixture
def world(tmp_path, monkeypatch):
    made = World(tmp_path, monkeypatch)
    made.make(A, B, f"{LINK} -> ../st/a", f"{HARD} = {A}")
    yield made
    made.close()


@pytest.fixture
def mknod(world, monkeypatch):
    """Has a plain file pass for a device node, which takes no root."""
    nodes, lstat = {}, os.lstat

    def seen(path, **options):
        status = lstat(path, **options)
        if status.st_ino not in nodes:
            return status
        kind, number = nodes[status.st_ino]
        return os.stat_result((kind | 0o660, *status[1:]), {"st_rdev": number})

    def make(path, kind, major, minor):
        world.make(path)
        nodes[lstat(world.root / path[1:]).st_ino] = kind, os.makedev(major, minor)

    monkeypatch.setattr(os, "lstat", seen)
    return make


@pytest.fixture
def disks(world, mknod):
    """sda with two partitions, and sdb."""
    for name, minor, files in (
        ("sda", 0, {"wwid": "eui.1"}),
        ("sda/sda1", 1, {"partition": 1, "start": 8}),
        ("sda/sda2", 2, {"partition": 2, "start": 16}),
        ("sdb", 16, {"wwid": "eui.2"}),
    ):
        put(world.root / "sys/devices/pci/block" / name, dev=f"8:{minor}", size=8, **files)
        folder, base = f"/sys/devices/pci/block/{name}", os.path.basename(name)
        world.make(f"/sys/dev/block/8:{minor} -> {folder}", f"/sys/class/block/{base} -> {folder}")
        mknod(f"/dev/{base}", stat.S_IFBLK, 8, minor)


def withheld(world, name):
    return {device.path: device.reason for device in world.report(name).devices if not device.healthy}


def upset(world, how):
    if how == "upgrade":
        shutil.rmtree(world.run / RECORDS_DIR)
    if how != "nothing":
        world.restart_agent(reboot=how == "reboot")


@pytest.mark.parametrize("how", ["nothing", "restart", "upgrade", "reboot"])
@pytest.mark.parametrize(
    ("before", "after"),
    [([A], [LINK, B]), ([LINK], [B, A]), ([A], [B, HARD]), ([LINK], ["/dev/st/*", HARD]), ([A, B], [B, LINK, A])],
)
def test_a_holder_keeps_its_device_under_another_name(world, before, after, how):
    world.apply(r=before)
    assert world.admit("first", "r") == [A]
    world.apply(r=after)
    upset(world, how)
    assert (world.admit("second", "r"), world.admit("third", "r")) == ([B], None)
    assert world.start("first") in ([A], [HARD])
    assert world.report("r").lost_holders == ()
    world.delete("first")
    assert world.admit("third", "r") in ([A], [HARD])


def test_a_moved_id_is_in_the_first_list_after_a_reboot(world):
    world.apply(r=[LINK])
    world.admit("first", "r")
    world.apply(r=[A])
    share, world._write_allocations = world.pods.pop("first").share, lambda: None
    upset(world, "reboot")
    assert world.free("r") == [share]


def test_an_edit_while_the_first_release_is_replaced_is_followed_by_its_links(world):
    world.apply(r=[LINK])
    world.admit("first", "r")
    shutil.rmtree(world.run / RECORDS_DIR)
    world.entries = {"r": [A, B]}
    world.restart_agent()
    assert (world.admit("second", "r"), world.start("first")) == ([B], [A])


def test_a_link_that_leads_elsewhere_takes_no_holder_with_it(world):
    world.apply(r=[LINK, "/dev/st/*"])
    assert (world.admit("first", "r"), world.admit("second", "r")) == ([A], [B])
    world.make(f"{LINK} -> ../st/b")
    world.scan()
    assert (world.start("first"), world.start("second"), world.admit("third", "r")) == ([A], [B], None)


@pytest.mark.parametrize(("number", "devices"), [((188, 0), 1), ((1, 3), 2)])
def test_nodes_of_one_number_are_one_device_unless_it_has_no_state(world, mknod, number, devices):
    for name in ("one", "two"):
        mknod(f"/dev/tty/{name}", stat.S_IFCHR, *number)
    world.apply(r=["/dev/tty/*"])
    assert len(world.free("r")) == devices


@pytest.mark.parametrize("how", ["nothing", "restart"])
@pytest.mark.parametrize(
    ("before", "edit"),
    [
        ([A], {"r": None, "other": [LINK]}),
        ([A], {"r": ["/dev/none"], "other": [{"path": HARD, "shares": 5}]}),
        ([{"path": A, "shares": 5}], {"r": None, "other": [A]}),
        ([A], {"r": None, "other": ["/dev/st"]}),
        (["/dev/st"], {"r": None, "other": [B]}),
        ([{"path": A, "with": [{"path": B}]}], {"r": [A], "other": [B]}),
        ([A], {"r": None, "other": [{"path": B, "with": [{"path": A}]}]}),
    ],
)
def test_what_is_held_is_withheld_from_the_resource_that_it_moves_to(world, before, edit, how):
    world.apply(r=before)
    world.admit("first", "r")
    world.apply(**edit)
    upset(world, how)
    assert list(withheld(world, "other").values()) == ["HeldElsewhere"]
    (share,) = {item.ID for item in world.served["other"].inventory.listing.devices if item.ID.endswith("-0")}
    with pytest.raises(UnavailableError, match="while ns/first holds"):
        world.served["other"].allocator.allocate([share])
    world.delete("first")
    assert world.admit("second", "other")


def test_a_file_that_gets_the_inode_number_of_a_deleted_one_is_not_its_holders(world, monkeypatch):
    world.make("/srv/a", "/srv/b")
    if birth_of(str(world.root / "srv/a")) is None:
        pytest.skip("the filesystem keeps no birth times")
    world.apply(r=["/srv/*"])
    assert [world.admit(name, "r") for name in ("first", "second")] == [["/srv/a"], ["/srv/b"]]
    number, lstat = (world.root / "srv/a").stat().st_ino, os.lstat
    time.sleep(0.02)  # A tick of the filesystem's clock.
    world.remove("/srv/a")
    world.make("/srv/b")

    def reused(path, **options):
        status = lstat(path, **options)
        if not str(path).endswith("/srv/b"):
            return status
        return os.stat_result((status.st_mode, number, *status[2:]), {"st_rdev": 0})

    monkeypatch.setattr(os, "lstat", reused)
    world.scan()
    assert world.start("second") == ["/srv/b"]
    with pytest.raises(UnavailableError, match="absent"):
        world.start("first")


def test_a_restart_gains_nothing_that_another_pod_holds(world):
    world.apply(r=[LINK], other=[B])
    world.admit("first", "r")
    world.admit("second", "other")
    world.make(f"{LINK} -> ../st/b")
    world.apply(other=None)
    with pytest.raises(UnavailableError, match="while ns/second holds /dev/st/b"):
        world.start("first")
    world.delete("second")
    assert world.start("first") == [B]


def test_a_shared_device_moves_freely(world):
    world.apply(r=[{"path": A, "shares": 2}])
    world.admit("first", "r")
    world.apply(r=None, other=[{"path": A, "shares": 2}])
    assert world.admit("second", "other") == [A]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["/dev/st"], ["/dev/st/*"]),
        ([A], ["/dev/st"]),
        ([{"path": A, "with": [{"path": B}]}], [A, B]),
        ([A, B], [{"path": B, "with": [{"path": A}]}]),
    ],
)
def test_a_regrouped_device_stays_with_its_holder(world, before, after):
    world.apply(r=before)
    files = world.admit("first", "r")
    world.apply(r=after)
    assert (world.admit("second", "r"), world.start("first")) == (None, files)
    assert world.report("r").lost_holders == ()


def test_a_resource_that_is_made_anew_serves_its_old_holder(world):
    world.apply(r=[A])
    world.admit("first", "r")
    world.apply(r=None)
    world.apply(r=[LINK, B])
    assert (world.admit("second", "r"), world.admit("third", "r"), world.start("first")) == ([B], None, [A])


def test_shares_count_the_holders_of_the_old_name(world):
    world.apply(r=[{"path": A, "shares": 3}])
    for name in ("first", "second"):
        world.admit(name, "r")
    world.apply(r=[LINK])
    world.delete("first")
    assert world.admit("third", "r") is None
    world.apply(r=[{"path": HARD, "shares": 2}])
    assert (world.admit("third", "r"), world.admit("fourth", "r")) == ([HARD], None)


def test_a_grant_counts_before_the_books_show_it(world, monkeypatch):
    monkeypatch.setattr(allocate, "PENDING_SECONDS", 60)
    world.apply(r=[A])
    world.served["r"].allocator.allocate(world.free("r"))
    world.apply(r=None, other=[A])
    assert "a starting pod" in world.report("other").devices[0].problem


@pytest.mark.parametrize("how", ["nothing", "restart", "reboot"])
@pytest.mark.parametrize(("before", "after"), [(TTY, "/dev/ttyUSB0"), ("/dev/ttyUSB0", TTY)])
def test_a_usb_selector_and_a_path_name_one_device(world, before, after, how):
    UsbBus(world.root).plug("1-1", serial="A", tty="ttyUSB0")
    world.apply(r=[before])
    world.admit("first", "r")
    world.apply(r=[after, B])
    upset(world, how)
    assert (world.admit("second", "r"), world.admit("third", "r")) == ([B], None)
    assert world.start("first") == ["/dev/ttyUSB0"]


def test_a_raw_usb_node_contains_its_tty(world):
    UsbBus(world.root).plug("1-1", tty="ttyUSB0")
    world.apply(r=[TTY, {"usb": STICK}])
    (warning,) = world.report("r").warnings
    assert (len(world.free("r")), warning.reason) == (1, "DeviceOverlap")
    assert "/dev/bus/usb/001/002 is not offered, since it overlaps /dev/ttyUSB0" in warning.message


@pytest.mark.parametrize(("serials", "kept"), [((None, None), True), (("A", "A"), True), (("A", "B"), False)])
def test_a_stick_that_changes_its_ids_stays_with_its_holder(world, serials, kept):
    bus = UsbBus(world.root)
    bus.plug("1-1", "1a6e", "089a", serials[0])
    world.apply(r=[{"usb": {"vendor": "1a6e", "product": "089a"}}, {"usb": {"vendor": "18d1", "product": "9302"}}])
    world.admit("first", "r")
    os.link(world.root / "dev/bus/usb/001/002", world.root / "trash/node")
    bus.unplug("1-1")
    world.scan()
    bus.plug("1-1", "18d1", "9302", serials[1])
    world.scan()
    (lost,) = world.report("r").lost_holders
    assert (not world.free("r"), lost.reason == "Replugged") == (kept, kept)
    assert not kept or (world.start("first"), world.report("r").lost_holders) == (["/dev/bus/usb/001/003"], ())


@pytest.mark.parametrize(("shares", "warned"), [((1, 1), True), ((1, 9), True), ((9, 9), False)])
def test_two_resources_offer_one_device_and_say_so(world, shares, warned):
    world.apply(r=[{"path": A, "shares": shares[0]}], other=[{"path": LINK, "shares": shares[1]}])
    assert world.admit("first", "r") == world.admit("second", "other") == [A]
    assert [bool(world.report(name).warnings) for name in ("r", "other")] == [warned] * 2
    assert not warned or f"the HostPathDevice other, as {LINK}" in world.report("r").warnings[0].message
    world.apply(other=None)
    assert world.report("r").warnings is None


@pytest.mark.parametrize(
    ("entry", "remedy"),
    [
        ({"path": "/dev/node", "readOnly": True}, "write permissions: r"),
        ({"path": B, "readOnly": True, "with": [{"path": "/dev/node"}]}, "write permissions: r"),
        ({"path": B, "permissions": "r"}, "write readOnly: true"),
        ({"path": "/dev/node", "readOnly": True, "permissions": "r"}, None),
        ({"path": B, "readOnly": True}, None),
    ],
)
def test_a_field_without_effect_is_warned_of(world, mknod, entry, remedy):
    mknod("/dev/node", stat.S_IFCHR, 240, 0)
    world.apply(r=[entry])
    found = [(one.reason, one.message.rpartition("can write: ")[2]) for one in world.report("r").warnings or ()]
    assert found == ([("FieldHasNoEffect", remedy)] if remedy else [])


def test_a_disk_and_its_partitions_are_not_offered_together(world, disks):
    world.apply(r=["/dev/sda?"])
    assert (world.admit("first", "r"), world.admit("second", "r")) == (["/dev/sda1"], ["/dev/sda2"])
    world.apply(r=["/dev/sd*"])
    assert (world.admit("third", "r"), world.admit("fourth", "r")) == (["/dev/sdb"], None)
    world.apply(r=["/dev/sda"])
    assert (world.start("first"), world.start("second")) == (["/dev/sda1"], ["/dev/sda2"])
    world.delete("first")
    assert world.admit("fourth", "r") is None
    world.delete("second")
    assert world.admit("fourth", "r") == ["/dev/sda"]


def record(world, identity):
    records = DeviceRecords(BlockDevices(HostRoot(str(world.root))), str(world.state))
    records.put(
        identity, VolumeRecord(name="pvc-00000000-0000-0000-0000-000000000000", size=1, claim="a/b", disk=identity)
    )


@pytest.mark.parametrize(
    ("volume", "taken"), [("wwid:eui.1", ["sda", "sda1", "sda2"]), ("wwid:eui.1@4096", ["sda", "sda1"])]
)
def test_a_disk_that_overlaps_a_volume_is_withheld(world, disks, volume, taken):
    record(world, volume)
    world.apply(r=[{"path": "/dev/sd*", "shares": 2}], companion=[{"path": A, "with": [{"path": "/dev/sda"}]}])
    assert withheld(world, "r") == {f"/dev/{name}": "IsVolume" for name in taken}
    assert withheld(world, "companion") == {A: "IsVolume"}


def test_a_volume_that_is_recorded_after_the_list_was_sent_is_not_granted(world, disks):
    world.apply(r=["/dev/sdb"])
    record(world, "wwid:eui.2")
    with pytest.raises(UnavailableError, match="/dev/sdb holds a volume"):
        world.admit("first", "r")
    world.scan()
    assert [use.holder for use in read_block_uses(HostRoot(str(world.root)))] == [None]


@pytest.mark.parametrize(("how", "starts"), [("restart", True), ("upgrade", True), ("reboot", False)])
def test_only_who_has_had_a_volumes_disk_in_this_boot_restarts_with_it(world, disks, how, starts):
    world.apply(r=["/dev/sdb"])
    world.admit("first", "r")
    record(world, "wwid:eui.2")
    upset(world, how)
    with contextlib.nullcontext() if starts else pytest.raises(UnavailableError, match="holds a volume"):
        world.start("first")
    assert (withheld(world, "r"), world.report("r").lost_holders) == ({"/dev/sdb": "IsVolume"}, ())


def test_a_partitions_holder_does_not_get_its_disk_after_a_reboot(world, disks):
    world.apply(r=["/dev/sda1"])
    world.admit("first", "r")
    world.apply(r=["/dev/sda"])
    upset(world, "reboot")
    with pytest.raises(UnavailableError, match="absent"):
        world.start("first")


def test_the_disk_under_a_reported_volume_is_withheld(world, disks):
    disk = Disk(pool="p", type="Directory", path="/mnt/d", id="fs", healthy=True, devices=("8:2",))
    volume = Volume(name="pvc-1", disk="fs", path="/mnt/d/pvc-1", size=1, claim="a/b")
    storage = Storage(podUID="u", pools_digest="", disks=(disk,), volumes=(volume,)).model_dump(by_alias=True)
    pools = [{"name": "p", "type": "Directory", "paths": ["/mnt/d"]}]
    taken = {"/dev/sda": "IsVolume", "/dev/sda2": "IsVolume"}
    world.apply(r=[{"path": "/dev/sd*", "shares": 2}])
    for spec, status, expected in ((pools, storage, taken), (pools, None, taken), ([], None, {})):
        item = {"metadata": {"name": "n"}, "spec": {"storagePools": spec}, "status": {"storage": status}}
        world.parts.hardware.disks.follow(TopologyStatus.model_validate_json(json.dumps(item)))
        world.scan()
        assert withheld(world, "r") == expected


def report_volume_on(world, **fields):
    disk = Disk(pool="p", path="d", id="d", healthy=True, **fields)
    volume = Volume(name="pvc-1", disk="d", path="/d/pvc-1", size=1, claim="a/b")
    storage = Storage(podUID="u", pools_digest="", disks=(disk,), volumes=(volume,)).model_dump(by_alias=True)
    item = {"metadata": {"name": "n"}, "spec": {}, "status": {"storage": storage}}
    world.parts.hardware.disks.follow(TopologyStatus.model_validate_json(json.dumps(item)))
    world.scan()


@pytest.mark.parametrize(("type", "taken"), [("LVM", ["dm-1", "sdb"]), ("Device", ["dm-0", "dm-1", "sdb"])])
def test_another_logical_volume_of_a_pools_group_is_not_withheld(world, disks, mknod, type, taken):
    for minor, name in enumerate(("data-guest", "data-pvc--1")):
        folder = f"/sys/devices/virtual/block/dm-{minor}"
        put(world.root / folder[1:], dev=f"253:{minor}", size=8)
        put(world.root / folder[1:] / "dm", name=name, uuid=f"LVM-{name}")
        world.make(f"/sys/dev/block/253:{minor} -> {folder}", f"/sys/class/block/dm-{minor} -> {folder}")
        world.make(f"{folder}/slaves/sdb -> /sys/devices/pci/block/sdb")
        mknod(f"/dev/dm-{minor}", stat.S_IFBLK, 253, minor)
    world.apply(r=[{"path": "/dev/dm-*", "shares": 2}, {"path": "/dev/sdb", "shares": 2}])
    report_volume_on(world, type=type, devices=("8:16",))
    assert withheld(world, "r") == {f"/dev/{name}": "IsVolume" for name in taken}


@pytest.mark.parametrize(
    ("hardware", "is_taken"), [(("wwid:eui.1|fs",), False), (("wwid:eui.2|fs",), True), ((), True)]
)
def test_a_disk_that_has_only_got_the_number_of_a_volumes_disk_is_not_withheld(world, disks, hardware, is_taken):
    world.apply(r=["/dev/sdb"])
    report_volume_on(world, type="Directory", devices=("8:16",), hardware=hardware)
    assert bool(withheld(world, "r")) == is_taken


def test_the_disks_pod_is_told_of_a_held_disk_until_its_holder_has_gone(world, disks):
    def uses():
        return [(use.identity, use.holder) for use in read_block_uses(HostRoot(str(world.root)))]

    world.apply(r=["/dev/sdb"])
    assert uses() == [("wwid:eui.2", None)]
    world.admit("first", "r")
    world.apply(r=None)
    world.parts.hardware.erase()
    world.restart_agent()
    assert uses() == [("wwid:eui.2", "ns/first")]
    world.delete("first")
    assert uses() == []


def test_links_come_back_in_an_emptied_state_directory(world):
    world.apply(r=[{"path": A, "with": [{"path": B, "optional": True}]}])
    world.admit("first", "r")
    world.remove(B)
    world.scan()
    assert world.start("first") == ["/dev/null", A]
    shutil.rmtree(world.state / "links")
    world.restart_agent()
    assert world.start("first") == ["/dev/null", A]


def test_devices_are_unhealthy_while_no_link_can_be_written(world):
    world.apply(r=["/dev/st/*"])
    world.parts.state.listeners.append(world.served["r"].state_changed)
    (world.state / "links").touch()
    world.parts.state.check()
    assert (world.free("r"), world.report("r").unavailable.rpartition(": ")[2]) == ([], "Not a directory")
    (world.state / "links").unlink()
    world.parts.state.check(thoroughly=False)
    assert (world.admit("first", "r"), world.report("r").unavailable) == ([A], None)


@pytest.mark.parametrize("seed", range(12))
def test_random_edits_never_give_a_file_two_holders(world, seed):
    chance = random.Random(seed)
    for group in "gh":
        for name in "12":
            file = f"/dev/{group}/{name}"
            world.make(file, f"/dev/link-{group}{name} -> {file}", f"/dev/hard-{group}{name} = {file}")

    def entries(group):
        names = [f"/dev/{form}{name}" for form in (f"{group}/", f"link-{group}", f"hard-{group}") for name in "12*"]
        return chance.sample([*names, f"/dev/{group}"], chance.randint(1, 3))

    def inodes(paths):
        files = [world.root / path[1:] for path in paths if path not in ("/dev/null", ".")]
        files += [member for folder in files if folder.is_dir() for member in folder.iterdir()]
        return {file.stat().st_ino for file in files}

    held, admitted = {}, 0
    for step in range(60):
        action = chance.choice(["edit", "edit", "admit", "admit", "admit", "delete", "start", "restart"])
        if action == "edit":
            wanted = {"r": [], "other": []}
            for group in "gh":
                wanted[chance.choice(["r", "r", "other"])] += entries(group)
            world.apply(**{name: found or None for name, found in wanted.items()})
        elif action == "restart":
            world.restart_agent()
        elif action == "admit" and world.served:
            if files := world.admit(f"p{step}", chance.choice(sorted(world.served)), chance.choice):
                held[f"p{step}"], admitted = inodes(files), admitted + 1
        elif action == "delete" and held:
            world.delete(name := chance.choice(sorted(held)))
            del held[name]
        elif held and world.pods[name := chance.choice(sorted(held))].resource in world.served:
            lost = [one.name for one in world.report(world.pods[name].resource).lost_holders]
            if name not in lost:
                now = inodes(world.start(name))
                assert now == held[name], (step, name)
                held[name] = now
        assert sum(map(len, held.values())) == len(set().union(*held.values())), (step, held)
    assert admitted


def test_a_restart_keeps_nothing_from_the_next_pod(world, monkeypatch):
    bus = UsbBus(world.root)
    bus.plug("1-1", serial="A", tty="ttyUSB0")
    world.apply(r=[TTY])
    world.admit("first", "r")
    monkeypatch.setattr(allocate, "PENDING_SECONDS", 60)
    world.start("first")
    world.delete("first")
    world.apply(r=None)
    world.apply(r=["/dev/ttyUSB*"])
    assert len(world.free("r")) == 1
    world.apply(r=None, other=[TTY])
    assert world.admit("second", "other") == ["/dev/ttyUSB0"]
