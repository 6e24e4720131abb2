"""A holder has lost a replugged device until its container restarts."""

import time
from types import SimpleNamespace

import pytest

from hostfit.agent.devices.replugs import Replug
from hostfit.api.node_pod import RunningContainer
from tests.unit.agent.kit import World

A, B, FILE = "/dev/st/a", "/dev/st/b", "/mnt/file"


@pytest.fixture
def world(tmp_path, monkeypatch):
    made = World(tmp_path, monkeypatch)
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
    replug = Replug({}, 10.5).having_seen([SimpleNamespace(running_containers=[container] if was_seen else [])])
    assert replug.has_cut_off(container) == is_dead


@pytest.mark.parametrize("agent", ["sees it absent", "sees it back", "is down", "restarts afterwards"])
@pytest.mark.parametrize("entry", [{"path": A}, {"path": "/dev/st"}, {"path": B, "with": [{"path": A}]}])
def test_each_holder_heals_with_its_own_restart(world, entry, agent):
    world.apply(r=[entry | {"shares": 3}])
    for name in ("first", "second"):
        world.admit(name, "r")
    world.remove(A)
    if agent == "sees it absent":
        world.scan()
    world.make(A)
    world.restart_agent() if agent == "is down" else world.scan()
    if agent == "restarts afterwards":
        world.restart_agent()
    world.admit("later", "r")
    assert lost(world) == {"first": "Replugged", "second": "Replugged"}
    world.start("first")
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
def test_a_change_that_leaves_the_containers_node_alive_is_no_loss(world, path, change):
    world.apply(r=[path])
    world.admit("holder", "r")
    change(world)
    world.scan()
    assert lost(world) == {}


def test_a_clock_that_is_set_back_does_not_make_later_containers_look_old(world, monkeypatch):
    world.apply(r=[A])
    world.admit("holder", "r")
    world.make(A)
    world.scan()
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now - 3600)
    world.start("holder")
    assert lost(world) == {}
