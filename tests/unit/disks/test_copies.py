"""What a node leaves alone: copies, volumes at other paths, other nodes' volumes and orders that it does not know."""

import json
import os
import shutil

import pytest

from hostfit.disks.backends.device_records import DeviceRecords
from hostfit.disks.observation import VolumeRecord
from hostfit.host.block.sysfs import BlockDevices
from hostfit.host.fs.remove import open_directory
from hostfit.host.fs.root import HostRoot
from hostfit.host.fs.usage import MAX_FILES, bytes_used
from tests.unit.disks.kit import driving, folder_pool, name, order

ONE = name(1)
POOLS = (folder_pool("/old", name="old", capacity=5000), folder_pool("/new", name="new", capacity=5000))


@pytest.fixture
async def node(tmp_path):
    """It has a volume with data in the pool `old`."""
    for folder in ("old", "new"):
        (tmp_path / folder).mkdir()
    async with driving(tmp_path, tmp_path / "state", *POOLS, node="n") as driver:
        driver.old, driver.new = (disk.id for disk in (await driver.until()).disks)
        driver.path = (await driver.do(order("Create", 1, driver.old))).volumes[0].path
        (tmp_path / driver.path[1:] / "data").touch()
        yield driver


def with_data(root):
    return sorted(path.relative_to(root).parts[0] for path in root.rglob("data"))


async def error_of(node, *arguments, **fields):
    return (await node.do(order(*arguments, **fields))).results[0].error


@pytest.mark.parametrize(("action", "has_path"), [("Delete", True), ("Delete", False), ("Undo", False)])
async def test_a_copy_outlives_its_volume_however_often_the_order_is_given(node, tmp_path, action, has_path):
    shutil.copytree(tmp_path / "old", tmp_path / "new", dirs_exist_ok=True)
    await node.until(lambda report: len(report.volumes) == 2)
    for _ in range(2):
        report = await node.do(order(action, 1, node.old, path=node.path if has_path else None))
        assert report.results[0].error is None
    assert with_data(tmp_path) == ["new"] and [disk.free for disk in report.disks] == [5000, 4000]


async def test_a_volume_stays_unless_both_its_disk_and_its_path_are_named(node, tmp_path):
    assert "correct the annotation" in await error_of(node, "Delete", 1, node.new, path=node.path)
    assert f"{node.path} on the disk {node.old} is kept" in await error_of(node, "Delete", 1, "gone")
    for path in (f"/new/{ONE}/volume", f"/old/{name(2)}/volume", f"{node.path}/sub", "/old", f"/absent/{ONE}", ""):
        assert "does not lead to" in await error_of(node, "Delete", 1, node.old, path=path)
    assert with_data(tmp_path) == ["old"]


@pytest.mark.parametrize(("target", "left"), [("/old", []), ("/new", ["old"])])
async def test_a_path_through_a_link_counts_by_where_it_leads(node, tmp_path, target, left):
    (tmp_path / "link").symlink_to(target)
    node.pools = (folder_pool("/link", "/old/", name="renamed"),)
    assert bool(await error_of(node, "Delete", 1, node.old, path=f"/link/{ONE}/volume")) == bool(left)
    assert with_data(tmp_path) == left


async def test_a_folder_with_the_record_of_another_volume_is_not_ours(node, tmp_path):
    (tmp_path / "old" / ONE).rename(tmp_path / "old" / name(2))
    (tmp_path / f"old/.hostfit/{ONE}.json").rename(tmp_path / f"old/.hostfit/{name(2)}.json")
    assert "no record" in await error_of(node, "Delete", 2, node.old)
    assert with_data(tmp_path) == ["old"]


async def test_an_unknown_action_does_nothing_and_holds_up_no_other(node, tmp_path):
    report = await node.do(order("Migrate", 1, node.old, path=node.path), order("Create", 2, node.old))
    assert "does not know the action 'Migrate'" in report.results[0].error and report.results[1].error is None
    assert with_data(tmp_path) == ["old"]


async def test_a_node_neither_takes_over_nor_undoes_a_volume_of_another_on_a_shared_folder(node, tmp_path):
    async with driving(tmp_path, tmp_path / "state", *POOLS, node="m") as other:
        assert "the node n has made" in await error_of(other, "Create", 1, node.old)
        assert await error_of(other, "Undo", 1, node.old) is None
    assert with_data(tmp_path) == ["old"]


@pytest.mark.parametrize(("other_files", "mode"), [([], 0o700), (["theirs"], 0o755)])
async def test_a_volume_that_lies_open_keeps_its_path_and_a_folder_of_our_own_is_closed(tmp_path, other_files, mode):
    pool = tmp_path / "old"
    for folder in (".hostfit", ONE, *other_files):
        (pool / folder).mkdir(parents=True)
    pool.chmod(0o755)
    (pool / f".hostfit/{ONE}.json").write_text(json.dumps({"name": ONE, "size": 10, "claim": "a/b"}))
    async with driving(tmp_path, tmp_path / "state", POOLS[0], node="n") as node:
        (volume,) = (await node.until()).volumes
        assert (volume.path, volume.made_on, pool.stat().st_mode & 0o777) == (f"/old/{ONE}", None, mode)
        assert await error_of(node, "Delete", 1, volume.disk, path=volume.path) is None
    assert os.listdir(pool) == other_files


def test_records_of_devices_come_back_with_their_folder_and_one_removed_by_hand_does_not(tmp_path):
    root, folder = HostRoot(str(tmp_path)), tmp_path / "state/disks"
    records = DeviceRecords(BlockDevices(root), str(folder.parent))
    records.put("wwid:1", VolumeRecord(name=ONE, size=1, claim="a/b", disk="wwid:1"))
    (given_up,) = folder.iterdir()
    records.put("wwid:2", VolumeRecord(name=name(2), size=1, claim="a/b", disk="wwid:2"))
    given_up.unlink()
    records.keep_links(root)
    shutil.rmtree(folder.parent)
    assert [record.disk for record in records.all()] == ["wwid:2"] and len(os.listdir(folder)) == 1
    records.drop("wwid:2", records.get("wwid:2"))
    assert not records.all() and not folder.exists()


def test_use_is_counted_only_where_that_is_cheap(tmp_path):
    (tmp_path / "v/sub").mkdir(parents=True)
    (tmp_path / "v/sub/file").write_bytes(os.urandom(2**20))
    (tmp_path / "v/link").symlink_to("sub")
    with open_directory(str(tmp_path)) as parent:
        assert 2**20 <= bytes_used(parent, "v", 2**30) < 2**21
        for number in range(MAX_FILES):
            (tmp_path / f"v/{number}").touch()
        assert bytes_used(parent, "v", 2**30) is None
