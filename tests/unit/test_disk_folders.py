"""Directory pools, on real folders."""

import pytest

from tests.unit.disks_kit import driving, folder_pool, name, order


@pytest.fixture
async def node(tmp_path):
    (tmp_path / "a").mkdir()
    async with driving(tmp_path, tmp_path / "state", folder_pool("/a", capacity=2500)) as driver:
        driver.disk = (await driver.until()).disks[0].id
        driver.folder = tmp_path / "a"
        yield driver


async def test_a_burst_never_overfills_and_deleting_leaves_nothing(node):
    assert not list(node.folder.iterdir())
    report = await node.do(*(order("Create", number, node.disk) for number in range(3)))
    assert [result.error for result in report.results] == [None, None, "/a: it has 500 free, and the volume needs 1000"]
    assert [volume.path for volume in report.volumes] == [f"/a/{name(0)}", f"/a/{name(1)}"]
    assert (node.folder / name(0)).stat().st_mode & 0o777 == 0o777
    (node.folder / name(0) / "x/y").mkdir(parents=True)
    report = await node.do(order("Delete", 0, node.disk), order("Undo", 1, node.disk), order("Undo", 2, node.disk))
    assert not any(result.error for result in report.results)
    assert (report.volumes, report.disks[0].free) == ((), 2500)
    assert not list(node.folder.iterdir())
