"""Block devices in a made-up sysfs, and zeroing."""

import errno
import json
import os

import pytest

from hostfit.api.disks import Volume, overlap
from hostfit.api.resourcereport import BlockDeviceUse
from hostfit.disks.device_conflicts import AGENT_SILENT, DeviceConflicts
from hostfit.disks.observation import Observation
from hostfit.errors import HostfitError
from hostfit.host.block.hardware_names import contents_names, hardware_names
from hostfit.host.block.lvm import parse_group
from hostfit.host.block.sysfs import BlockDevices
from hostfit.host.block.uses import write_block_uses
from hostfit.host.block.volume_disks import VolumeDisks, reported_volumes
from hostfit.host.block.wiping import claimed, zero
from hostfit.host.fs.root import HostRoot


@pytest.fixture
def blocks(tmp_path):
    for folder in ("class/block", "devices/system/node/node0", "devices/system/node/node1"):
        (tmp_path / "sys" / folder).mkdir(parents=True)
    return BlockDevices(HostRoot(str(tmp_path)))


def add(blocks, path, files, *slaves):
    folder = f"/sys/devices/{path}"
    os.makedirs(blocks.root.inside(f"{folder}/slaves"))
    os.symlink(folder, blocks.root.inside(f"/sys/class/block/{os.path.basename(path)}"))
    for name, text in files.items():
        os.makedirs(os.path.dirname(file := blocks.root.inside(f"{folder}/{name}")), exist_ok=True)
        with open(file, "w") as content:
            content.write(f"{text}\n")
    for slave in slaves:
        os.symlink(slave, blocks.root.inside(f"{folder}/slaves/{os.path.basename(slave)}"))
    return folder


@pytest.mark.parametrize(
    ("files", "identity", "ambiguous_if_twice"),
    [
        ({"wwid": "eui.01ab", "device/serial": "S1"}, "wwid:eui.01ab", False),
        ({"device/wwid": "t10.ATA   Disk   7"}, "wwid:t10.ATA Disk 7", True),
        ({"wwid": "eui.0000", "device/serial": " S1 "}, "serial:S1", True),
        ({"dm/uuid": "mpath-36"}, "dm:mpath-36", False),
        ({"md/uuid": "ab-cd"}, "md:ab-cd", False),
        ({"loop/backing_file": "/a b", "loop/offset": 512}, "loop:/a b+512", False),
        ({"loop/backing_file": "/a (deleted)"}, None, False),
        ({"serial": "", "dm/uuid": ""}, None, False),
    ],
)
def test_identities(blocks, files, identity, ambiguous_if_twice):
    assert blocks.identity(add(blocks, "pci/block/sda", files)) == identity
    partition = add(blocks, "pci/block/sda/sda1", {"partition": 1, "start": 2048})
    assert blocks.identity(partition) == (identity and f"{identity}@1048576")
    assert not blocks.is_ambiguous(identity or "")
    add(blocks, "pci/block/sdb", files)
    assert blocks.is_ambiguous(identity or "") == ambiguous_if_twice


def test_media_and_zone_are_those_of_the_hardware_beneath(blocks):
    add(blocks, "p/0/block/sda", {"queue/rotational": 0, "../../numa_node": 1})
    fast = add(blocks, "p/0/block/sda/sda1", {"partition": 1})
    slow = add(blocks, "p/1/block/sdb", {"queue/rotational": 1, "../../numa_node": 0})
    assert blocks.traits(add(blocks, "virtual/block/dm-0", {"queue/rotational": 1}, fast)) == ("ssd", 1)
    assert blocks.traits(add(blocks, "virtual/block/md0", {}, fast, slow)) == ("hdd", None)
    assert blocks.traits(None) == (None, None)


def test_zeroing_falls_back_to_writing_and_keeps_to_its_range(tmp_path):
    (file := tmp_path / "disk").write_bytes(b"x" * 3_000_000)
    with file.open("r+b") as disk:
        zero(disk.fileno(), 0, 10)
        zero(disk.fileno(), -10)
        assert file.read_bytes() == bytes(10) + b"x" * 2_999_980 + bytes(10)
        zero(disk.fileno())
    assert file.read_bytes() == bytes(3_000_000)


@pytest.mark.parametrize("report", ["", "[]", '{"report": []}', '{"report": [{"vg": [{}], "lv": []}]}'])
def test_an_unreadable_report_of_lvm_is_an_error(report):
    with pytest.raises(HostfitError, match="cannot be read"):
        parse_group("data", report)


@pytest.fixture
def san(blocks):
    """One disk with two ways to it and two partitions, and two other disks. Each is numbered 8:NAME."""
    folders = {name: add(blocks, f"p/block/{name}", {"wwid": "naa.1"}) for name in ("sda", "sdb")}
    for number in (1, 2):
        folders[f"sda{number}"] = add(blocks, f"p/block/sda/sda{number}", {"partition": number, "start": 10**number})
    folders["multipath"] = add(blocks, "v/block/dm-0", {"dm/uuid": "mpath-31"}, folders["sda"], folders["sdb"])
    folders["lv"] = add(blocks, "v/block/dm-1", {"dm/uuid": "LVM-x"}, folders["sda2"])
    folders["other"] = add(blocks, "p/block/sdc", {"wwid": "naa.10"})
    folders["virtual"] = add(blocks, "p/block/vda", {"serial": "disk-0"})
    for folder in ("/sys/dev/block", "/run/hostfit"):
        os.makedirs(blocks.root.inside(folder))
    for name, folder in folders.items():
        os.symlink(folder, blocks.root.inside(f"/sys/dev/block/8:{name}"))
    return folders


def publish(blocks, name, **fields):
    use = BlockDeviceUse(number=f"8:{name}", path=f"/dev/{name}", resource_name="a/b", **fields)
    write_block_uses(blocks.root.inside("/run/hostfit"), [use])


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("sda", "sda", True),
        ("sda", "sdb", True),
        ("sdb", "sda1", True),
        ("sdb", "multipath", True),
        ("lv", "sdb", True),
        ("sda1", "sda2", False),
        ("sda1", "lv", False),
        ("sda", "other", False),
    ],
)
def test_overlap_is_seen_from_either_side_by_a_pool_and_by_another_node(blocks, san, one, other, expected):
    assert overlap(hardware_names(blocks, san[one]), hardware_names(blocks, san[other])) == expected
    for used, pooled in ((one, other), (other, one)):
        publish(blocks, used)
        assert bool(DeviceConflicts(blocks.root).why_offered(blocks.root, san[pooled])) == expected


def test_a_filesystem_is_not_known_by_what_machines_from_one_image_share(blocks, san):
    assert hardware_names(blocks, san["virtual"]) and not contents_names(blocks, [san["virtual"]], "uuid")
    assert overlap(contents_names(blocks, [san["sda1"]], "uuid", "a"), hardware_names(blocks, san["sdb"]))
    assert not overlap(*(contents_names(blocks, [san["sda1"]], "uuid", folder) for folder in ("a", "a|b")))


@pytest.mark.parametrize(
    ("files", "tells"),
    [
        ({"dm/uuid": "LVM-root"}, False),
        ({"dm/uuid": "CRYPT-LUKS2-root"}, False),
        ({"md/uuid": "ab-cd"}, False),
        ({"dm/uuid": "mpath-36"}, True),
    ],
)
def test_a_filesystem_on_a_nameless_disk_is_not_known_by_the_uuid_of_a_layer_between(blocks, san, files, tells):
    layer = add(blocks, "v/block/layer", files, add(blocks, "p/block/vdb", {}))
    assert bool(contents_names(blocks, [layer], "uuid")) == tells
    assert contents_names(blocks, [add(blocks, "v/block/named", files, san["other"])], "uuid")


@pytest.mark.parametrize(("used", "reason"), [("sda2", "Yielded"), ("sdb", "Yielded"), ("sda1", None), ("lv", None)])
def test_a_volume_group_yields_to_a_use_of_what_it_is_made_of(blocks, san, used, reason):
    publish(blocks, used)
    assert (
        DeviceConflicts(blocks.root).check_devices_beneath(blocks.root, Observation(None, "data"), [san["sda2"]]).reason
        == reason
    )


@pytest.mark.parametrize(("holder", "reason"), [(None, None), ("default/db", "Yielded")])
def test_a_disk_with_volumes_yields_only_to_a_holder(blocks, san, holder, reason):
    publish(blocks, "sda", holder=holder)
    found = Observation(None, "data", volumes=(Volume(name="v", disk="d", path="/", size=1, claim=""),))
    assert DeviceConflicts(blocks.root).check_devices_beneath(blocks.root, found, [san["sda2"]]).reason == reason


def test_a_logical_volume_of_another_provisioner_does_not_withhold_the_disk_beneath(blocks, san, tmp_path):
    with open(blocks.root.inside(f"{san['lv']}/dm/name"), "w") as file:
        file.write("openebs-pvc--1")
    disks = VolumeDisks(blocks.root, str(tmp_path), reported_volumes(None))
    assert disks.why_taken("8:lv") and not (disks.why_taken("8:sda") or disks.why_taken("8:sda2"))


def test_a_device_is_not_zeroed_while_a_pod_may_hold_it(blocks, san):
    yielding = DeviceConflicts(blocks.root)

    def why():
        return yielding.why_held(blocks.root, san["other"])

    assert why() is None
    yielding.has_resources = True
    assert why() == AGENT_SILENT
    publish(blocks, "other")
    assert why() is None
    publish(blocks, "unplugged", identity="wwid:naa.10", holder="default/db")
    assert why().problem.startswith("default/db holds it")
    with open(blocks.root.inside("/run/hostfit/block-devices.json"), "w") as file:
        file.write("{")
    assert "cannot be read" in why().problem


@pytest.mark.parametrize(("uuid", "clone"), [("ab-cd", "/dev/sdb"), ("ef-gh", None)])
def test_only_a_clone_of_its_own_physical_volume_stops_a_group(uuid, clone):
    group = {"vg_uuid": "x", "vg_attr": "wz--n-", "vg_extent_size": 4, "vg_free": 4}
    report = json.dumps({"report": [{"vg": [group], "lv": [], "pv": [{"pv_name": "/dev/sda", "pv_uuid": "ab-cd"}]}]})
    found = parse_group("data", report, f"  WARNING: Not using device /dev/sdb for PV {uuid}.\n")
    assert (found.clone, bool(found.problem)) == (clone, bool(clone))


@pytest.mark.parametrize(("refusals", "error"), [(2, "another disk is there now"), (9, "it is in use")])
def test_only_a_device_that_stays_busy_is_in_use(blocks, tmp_path, monkeypatch, refusals, error):
    (tmp_path / "plain").touch()
    left, real = iter(range(refusals)), os.open

    def busy_at_first(*arguments, **options):
        if next(left, None) is not None:
            raise OSError(errno.EBUSY, "busy")
        return real(*arguments, **options)

    monkeypatch.setattr(os, "open", busy_at_first)
    with pytest.raises(HostfitError, match=error), claimed(blocks, "/plain", "wwid:1", os.O_RDONLY):
        pass
