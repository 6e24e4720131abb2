"""Sharing filesystems out among paths and pools."""

import random

import pytest

from hostfit.api.disks import Volume
from hostfit.api.pools import StoragePool
from hostfit.disks.budgets import disks_of, why_no_room
from hostfit.disks.findings import Finding
from tests.unit.disks_kit import order


def found(pool, path, *sizes, type="Directory", capacity=None, store="fs", problem=None):
    volumes = tuple(Volume(name=f"{path}{n}", disk=path, path="", size=s, claim="") for n, s in enumerate(sizes))
    declared = StoragePool(name=pool, type=type, capacity=capacity)
    return Finding(declared, path, problem, id=path, store=store, readable=True, size=100, volumes=volumes)


@pytest.mark.parametrize(
    ("findings", "expected"),
    [
        ([found("a", "/1", 50, capacity=80)], [(80, 30)]),
        ([found("a", "/1", capacity="1Gi")], [(100, 100)]),
        ([found("a", "/1", 50, capacity=20)], [(20, 0)]),
        ([found("a", "/1", 10), found("a", "/2", 20)], [(100, 70), None]),
        ([found("a", "/1"), found("a", "/2", store="other")], [(100, 100), (100, 100)]),
        ([found("a", "/1", 10, problem="read-only"), found("a", "/2")], [None, (100, 90)]),
        ([found("a", "/1", capacity=70), found("b", "/2", capacity=70), found("c", "/3")], [(70, 70), (30, 30), None]),
        ([found("a", "/1"), found("b", "/2", 60)], [(100, 40), None]),
        ([found("a", "/1", 10, capacity=50), found("b", "/1", 10)], [(50, 40), None]),
        ([found("a", "/1", capacity=10), found("b", "/2", type="MountPoint")], [(10, 10), None]),
        ([found("a", "/1", type="MountPoint"), found("b", "/2", 1)], [(100, 0), None]),
        ([found("a", "/1", 1, type="Device")], [(100, 0)]),
    ],
)
def test_sizes_and_free_budgets(findings, expected):
    disks = disks_of(findings)
    assert [(disk.size, disk.free) if disk.healthy else None for disk in disks] == expected
    assert all(disk.problem and disk.size == disk.free == 0 for disk in disks if not disk.healthy)


def test_no_series_of_volumes_overfills_a_filesystem_however_the_pools_change():
    for seed in range(100):
        chance, made = random.Random(seed), {path: [] for path in ("/1", "/2", "/3")}
        for _ in range(20):
            paths = chance.sample(sorted(made), 3)
            disks = disks_of([found(chance.choice("ab"), p, *made[p], capacity=chance.randint(1, 120)) for p in paths])
            assert sum(disk.size for disk in disks) <= 100
            disk, size = chance.choice(disks), chance.randint(-1, 40)
            if not why_no_room(disk, order("Create", 1, disk.id, size)):
                made[disk.path].append(size)
        assert sum(map(sum, made.values())) <= 100
