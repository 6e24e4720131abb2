"""A holder has lost a replugged device until its container restarts."""

import time

import pytest

from hostfit.agent.devices.replugs import Moment
from hostfit.api.node_pod import RunningContainer
from tests.unit.agent.dra.kit import Claims
from tests.unit.agent.kit import World

A, B, FILE = "/dev/st/a", "/dev/st/b", "/mnt/file"


@pytest.fixture(params=["DevicePlugin", "DRA"])
def world(tmp_path, monkeypatch, request):
    made = World(tmp_path, monkeypatch)
    made.api, made.kubelet = request.param, Claims(made)
    made.make(A, B, FILE, "/dev/link -> st/a")
    yield made
    made.close()


def lost(world):
    return {one.name: one.reason for one in world.report("r").lost_holders}


@pytest.mark.parametrize(
    ("started", "was_seen", "is_dead"),
    [(9, False, True), (10, True, True), (10, False, False), (11, True, False), (11, False, False)],
)
def test_within_the_second_of_the_replug_only_a_container_that_was_seen_running_is_dead(started, was_seen, is_dead):
    container = RunningContainer("main", "id", started)
    assert Moment(10.5).settled([container] if was_seen else [], 20).follows(container) == is_dead


@pytest.mark.parametrize("agent", ["sees it absent", "sees it back", "is down", "restarts afterwards"])
@pytest.mark.parametrize(
    "entry", [{"path": A}, {"path": "/dev/st"}, {"path": B, "with": [{"path": A, "optional": True}]}]
)
async def test_each_holder_heals_with_its_own_restart(world, entry, agent):
    world.apply(r=[entry | {"shares": 3}])
    for name in ("first", "second"):
        await world.kubelet.admit(name, "r")
    world.remove(A)
    if agent == "sees it absent":
        world.scan()
    world.make(A)
    world.restart_agent() if agent == "is down" else world.scan()
    if agent == "restarts afterwards":
        world.restart_agent()
    await world.kubelet.admit("later", "r")
    assert lost(world) == {"first": "Replugged", "second": "Replugged"}
    world.kubelet.start("first")
    assert lost(world) == {"second": "Replugged"}
    world.make(A)
    world.scan()
    assert lost(world) == dict.fromkeys(["first", "second", "later"], "Replugged")


@pytest.mark.parametrize(
    ("path", "change"),
    [
        (A, lambda world: (world.root / A[1:]).chmod(0o600)),
        (A, lambda world: world.make(B)),
        (A, lambda world: world.apply(r=["/dev/link"])),
        ("/dev/link", lambda world: world.make("/dev/link -> st/b")),
        ("/dev/st", lambda world: world.make("/dev/st/c")),
        (FILE, lambda world: world.make(FILE)),
    ],
)
async def test_a_change_that_leaves_the_containers_node_alive_is_no_loss(world, path, change):
    world.apply(r=[path])
    await world.kubelet.admit("holder", "r")
    change(world)
    world.scan()
    assert lost(world) == {}


async def test_a_node_never_seems_older_than_it_is_by_the_kernels_coarse_clock(world):
    world.apply(r=[A])
    before = time.time()
    world.make(A)
    assert before <= world.served["r"]._replugs._made_at(A) <= time.time()


async def test_a_clock_that_is_set_back_does_not_make_later_containers_look_old(world, monkeypatch):
    world.apply(r=[A])
    await world.kubelet.admit("holder", "r")
    world.make(A)
    world.scan()
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now - 3600)
    world.kubelet.start("holder")
    assert lost(world) == {}


@pytest.mark.parametrize("entry", [{"path": "/dev/st"}, {"path": B, "with": [{"path": A, "optional": True}]}])
async def test_only_the_containers_that_had_a_node_lose_it(world, entry):
    world.remove(A)
    world.apply(r=[entry | {"shares": 4}])
    for name, change in (("before", world.make), ("during", world.remove), ("without", world.make), ("after", id)):
        await world.kubelet.admit(name, "r")
        change(A)
        world.scan()
    assert lost(world) == {"during": "Replugged"}
