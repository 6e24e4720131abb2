"""Block devices in a made-up sysfs, and zeroing."""

import os

import pytest

from hostfit.errors import HostfitError
from hostfit.host.blocks import Blocks
from hostfit.host.lvm import parse_group
from hostfit.host.root import HostRoot
from hostfit.host.wiping import zero


@pytest.fixture
def blocks(tmp_path):
    for folder in ("class/block", "devices/system/node/node0", "devices/system/node/node1"):
        (tmp_path / "sys" / folder).mkdir(parents=True)
    return Blocks(HostRoot(str(tmp_path)))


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
