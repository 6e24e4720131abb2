"""Growing, cloning and measuring directories, and disks that are cordoned or removed."""

import random

import pytest

from hostfit.api.disks import Disk, Storage, Volume
from hostfit.api.pools import StoragePool
from hostfit.api.topologystatus import TopologyStatus
from hostfit.core.storage.disks import CROWDED, node_disks
from hostfit.disks import copying, executor, usage
from hostfit.disks.backends.thin_pools import as_thin_pool
from hostfit.disks.observation import Observation
from hostfit.host.block.lvm import LogicalVolume, VolumeGroup
from tests.unit.disks.kit import clone_order, driving, folder_pool, name, order

MI = 2**20


def two_disks(**fields):
    return folder_pool("/old", name="old", capacity=8 * MI, **fields), folder_pool("/new", name="new", capacity=8 * MI)


@pytest.fixture
async def node(tmp_path, monkeypatch):
    """It has the volume `source`, with a file, on the first of its two `disks`."""
    monkeypatch.setattr(usage, "INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr(usage, "REST_FACTOR", 0)
    monkeypatch.setattr(executor, "SOURCE_RECHECK_SECONDS", 0.01)
    for folder in ("old", "new"):
        (tmp_path / folder).mkdir()
    async with driving(tmp_path, tmp_path / "state", *two_disks(), node="n") as driver:
        driver.disks = [disk.id for disk in (await driver.until()).disks]
        driver.source = (await driver.do(order("Create", 1, driver.disks[0], MI))).volumes[0].to_json()
        driver.file = tmp_path / driver.source["path"].lstrip("/") / "file"
        driver.file.write_text("data")
        yield driver


async def test_a_cordoned_disk_takes_no_volume_and_lets_its_own_grow(node):
    node.pools = two_disks(cordoned=[{"path": "/old/", "node": "n"}])
    report = await node.do(order("Create", 2, node.disks[0]), order("Grow", 1, node.disks[0], 3 * MI))
    assert [result.error for result in report.results] == ["/old: it is cordoned", None]
    assert (report.disks[0].reason, report.disks[0].free, report.volumes[0].size) == ("Cordoned", 5 * MI, 3 * MI)
    assert "needs 6Mi more" in (await node.do(order("Grow", 1, node.disks[0], 9 * MI))).results[0].error
    assert (await node.do(order("Grow", 1, node.disks[0], MI))).volumes[0].size == 3 * MI
    node.pools = two_disks(cordoned=[{"path": "/old", "node": "another"}])
    assert (await node.do(order("Create", 2, node.disks[0]))).results[0].error is None


async def test_a_removed_path_is_listed_until_its_last_volume_is_deleted(node, tmp_path):
    node.pools = two_disks()[1:]
    node.give()
    report = await node.until(lambda report: report.disks[-1].reason == "Removed")
    async with driving(tmp_path, tmp_path / "state", node="n") as successor:
        successor.keeper.resume(report)
        successor.pools = node.pools
        assert (await successor.do(clone_order(2, node.disks[1], node.source))).results[0].error is None
        await successor.do(order("Delete", 1, node.disks[0], path=node.source["path"]))
        report = await successor.do()
    assert ([disk.path for disk in report.disks], [one.name for one in report.volumes]) == (["/new"], [name(2)])
    assert (tmp_path / "new" / name(2) / "volume/file").read_text() == "data" and not list((tmp_path / "old").iterdir())


@pytest.mark.parametrize("has_reported", [False, True])
async def test_the_last_deletion_on_a_removed_path_can_be_repeated_after_a_kill(node, tmp_path, has_reported):
    node.pools = two_disks()[1:]
    node.give()
    before = await node.until(lambda report: report.disks[-1].reason == "Removed")
    deletion = order("Delete", 1, node.disks[0], path=node.source["path"])
    after = await node.do(deletion)
    async with driving(tmp_path, tmp_path / "state", node="n") as successor:
        successor.keeper.resume(after if has_reported else before)
        successor.pools = node.pools
        assert (await successor.do(deletion)).results[0].error is None


async def test_a_path_that_is_removed_while_its_disk_is_away_is_listed_when_that_returns(node, tmp_path):
    node.give()
    (tmp_path / "old").rename(tmp_path / "away")
    await node.until(lambda report: not report.volumes)
    node.pools = two_disks()[1:]
    assert [disk.path for disk in (await node.do()).disks] == ["/new"]
    (tmp_path / "away").rename(tmp_path / "old")
    report = await node.until(lambda report: report.volumes)
    assert (report.disks[-1].reason, report.volumes[0].name) == ("Removed", name(1))


async def test_a_source_that_changes_during_the_copy_is_copied_again(node, tmp_path, monkeypatch):
    edits, copy = ["second", "third"], copying.run_while

    def copy_and_edit(*arguments):
        copy(*arguments)
        if edits:
            node.file.write_text(edits.pop(0))

    monkeypatch.setattr(copying, "run_while", copy_and_edit)
    assert (await node.do(clone_order(2, node.disks[1], node.source))).results[0].error is None
    assert (tmp_path / "new" / name(2) / "volume/file").read_text() == "third"


async def test_an_overrun_is_reported_and_cannot_be_cloned_into_as_little(node):
    node.file.write_bytes(bytes(2 * MI))
    report = await node.until(lambda report: report.volumes[0].is_overrun)
    assert 2 * MI <= report.volumes[0].used < 3 * MI
    assert "must ask for more" in (await node.do(clone_order(2, node.disks[1], node.source))).results[0].error


def test_reported_usage_stays_near_the_truth_and_on_its_side_of_the_size():
    rng, size, reported, measured, writes = random.Random(1), 500 * MI, None, 490 * MI, 0
    for _ in range(10_000):
        measured += rng.randint(-(2**16), 2**16 + 4096)
        before, reported = reported, usage.to_report(reported, measured, size)
        writes += before != reported
        assert abs(reported - measured) < 10 * MI and (reported > size) == (measured > size)
    assert measured > size and writes < 100


@pytest.mark.parametrize(
    ("attributes", "data", "metadata", "problem"),
    [
        ("twi-aotz--", 89.9, 79.9, None),
        ("twi---tz--", None, None, None),
        ("twi-aotz--", 90, 1, "the data of its thin pool"),
        ("twi-aotz--", 1, 80, "the metadata of its thin pool"),
        ("twi-aotzF-", 1, 1, "has failed"),
        ("twi-aot---", 1, 1, "lvchange --zero y g/t"),
        ("-wi-a-----", None, None, "has no thin pool t"),
    ],
)
def test_a_thin_pool_offers_its_ratio_less_foreign_volumes_until_it_is_nearly_full(attributes, data, metadata, problem):
    thin_pool = LogicalVolume("t", "", 100, (), True, False, None, attributes, data, metadata)
    group = VolumeGroup("g", "", 1, 0, None, (), (thin_pool, LogicalVolume("theirs", "", 30, (), True, False, "t")))
    declared = StoragePool(name="p", type="LVM", thin_pool="t", overprovision_ratio=2.5)
    found = as_thin_pool(Observation(declared, "g"), group, ())
    assert problem in found.problem if problem else (found.problem, found.size) == (None, 220)


@pytest.mark.parametrize(("count", "problem"), [(1000, None), (2000, CROWDED)])
def test_a_node_takes_a_thousand_volumes_and_stops_before_its_status_is_too_large(count, problem):
    disk = Disk(pool="p", type="File", path="/mnt/" + "d" * 60, id="i" * 100, healthy=True, size=9, free=9)
    alike = {"disk": disk.id, "size": 2**40, "used": 2**39, "claim": f"{'n' * 63}/{'c' * 200}"}
    volumes = [Volume(name=name(n), path=f"{disk.path}/{name(n)}/volume", **alike) for n in range(count)]
    storage = Storage(pod_uid="", pools_digest="", disks=(disk,), volumes=volumes).to_json()
    spec = {"storagePools": [{"name": "p", "type": "File"}]}
    status = TopologyStatus.model_validate({"metadata": {"name": "n"}, "spec": spec, "status": {"storage": storage}})
    assert node_disks(status).spaces[0].problem == problem
