"""Claims beside a device plugin's holders: whatever is edited or restarted, no device has more holders than shares."""

import random
import re
import shutil
from collections import Counter

import pytest

from hostfit.agent.deviceplugin.errors import UnavailableError
from hostfit.agent.dra import prepare
from hostfit.agent.dra.naming import device_name, pool_name, share_of, slice_name
from hostfit.agent.dra.prepare import RefusedClaimError
from hostfit.host.devices.device import device_id
from tests.unit.agent.dra.kit import Claims
from tests.unit.agent.kit import World

A, B = "/dev/st/a", "/dev/st/b"
LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"


@pytest.fixture
async def world(tmp_path, monkeypatch):
    monkeypatch.setattr(prepare, "PATIENCE_SECONDS", -1)
    made = World(tmp_path, monkeypatch)
    made.make(A, B, "/dev/link -> st/a")
    made.api = "DRA"
    yield made
    made.close()


@pytest.mark.parametrize("upset", ["nothing", "restart", "reboot", "state removed"])
async def test_prepare_can_be_repeated_without_the_api_server_and_unprepare_too(world, upset):
    claims = Claims(world)
    world.apply(r=[A])
    claims.allocate("c", *claims.free())
    assert await claims.prepare("c") == [A]
    claims.request = None
    if upset == "state removed":
        shutil.rmtree(world.state)
    if upset != "nothing":
        world.restart_agent(reboot=upset == "reboot")
    assert await claims.prepare("c") == [A]
    assert world.report("r").devices[0].holders == ("ns/c",)
    claims.delete("c")
    claims.preparer.unprepare("c")
    assert (list(world.cdi.iterdir()), world.parts.claims.all, world.report("r").free_shares) == ([], [], 1)


async def test_a_holder_cannot_restart_while_its_device_is_absent_or_another_pods(world):
    claims = Claims(world)
    world.apply(r=[A])
    claims.allocate("c", *claims.free())
    await claims.prepare("c")
    world.remove(A)
    world.scan()
    assert claims.files("c") == []
    world.make(A)
    world.scan()
    assert claims.files("c") == [A]
    world.apply(r=[B], other=[A])
    assert (claims.files("c"), claims.free("other")) == ([], [])


async def test_a_claim_that_cannot_be_served_is_told_why_and_still_keeps_the_driver(world):
    claims = Claims(world)
    world.apply(r=[A])
    (device,) = claims.free()
    claims.allocate("first", device)
    await claims.prepare("first")
    for name, result, error, cause in (
        ("forced", {"device": device}, UnavailableError, "still held by ns/first"),
        ("absent", {"device": "b-0000000000-0"}, UnavailableError, "absent from the node"),
        ("unknown", {"device": device, "resource": "gone"}, UnavailableError, "no HostPathDevice serves"),
        ("admin", {"device": device, "adminAccess": True}, RefusedClaimError, "adminAccess"),
    ):
        claims.allocate(name, **result)
        with pytest.raises(error, match=cause):
            await claims.prepare(name)
        assert world.parts.claims.get(name).shares == ()
    with pytest.raises(RefusedClaimError, match="deleted and made again"):
        await claims.preparer.prepare("older-uid", "ns", "first")
    claims.preparer.drop_forgotten()
    world.claiming.clear()
    world.write_pods()
    (world.root / "k").mkdir()
    (world.root / "k/dra_manager_state").write_text('{"ClaimUID": "first"}')
    claims.preparer.drop_forgotten()
    assert [claim.name for claim in world.parts.claims.all] == ["first"]


@pytest.mark.parametrize("seed", range(25))
async def test_no_device_has_more_holders_than_shares_under_either_api(world, seed):
    rng, claims, holders, shares, served = random.Random(seed), Claims(world), {}, 1, 0
    world.apply(r=[A, B])
    for step in range(60):
        name, action = f"p{step}", rng.choice(["admit"] * 5 + ["end"] * 3 + ["api", "edit", "restart"])
        got = None
        if action == "admit" and world.api != "DRA":
            got = world.admit(name, "r", rng.choice)
        elif action == "admit" and (free := claims.free()):
            claims.allocate(name, rng.choice(free))
            got = await claims.prepare(name)
        elif action == "end" and holders:
            del holders[gone := rng.choice(sorted(holders))]
            claims.delete(gone) if gone in claims.results else world.delete(gone)
        elif action == "restart":
            world.restart_agent(reboot=rng.random() < 0.3)
        elif action in ("api", "edit"):
            world.api = rng.choice(["DRA", "DevicePlugin"])
            shares = rng.choice([1, 1, 2, 3]) if action == "edit" else shares
            world.apply(r=[{"path": path, "shares": shares} for path in (rng.choice([A, "/dev/link"]), B)])
        if got:
            (holders[name],), served = got, served + 1
            assert Counter(holders.values())[got[0]] <= shares, (step, holders)
        room = sum(max(shares - Counter(holders.values())[path], 0) for path in (A, B))
        assert len(claims.free()) + len(world.free("r")) == room, step
    assert served > 5


@pytest.mark.parametrize("label", ["ttyUSB0", "", "é", "0", "A" * 99])
def test_a_share_has_a_name_that_the_api_takes_and_that_leads_back_to_it(label):
    own, other = device_id(label, "x"), device_id(label, "y")
    name = device_name(f"{own}-9999")
    assert re.fullmatch(LABEL, name) and len(name) <= 63
    assert share_of(name, [other, own]) == f"{own}-9999"


def test_pools_and_slices_have_valid_names_that_differ():
    resources = ["hostfit.io/a", "hostfit.io/A", "hostfit.io/a.b", "x.io/a", "x.io/_", f"{'d' * 244}/{'n' * 63}"]
    nodes = ["n", "n.a", f"{'n' * 148}.{'m' * 104}", f"{'n' * 148}.{'m' * 103}x"]
    names = [
        make(node, one) for node in nodes for one in resources for make in (pool_name, lambda *a: slice_name(*a, 390))
    ]
    assert len(set(names)) == len(names)
    assert all(len(name) <= 253 and re.fullmatch(f"{LABEL}([./]{LABEL})*", name) for name in names)


@pytest.mark.parametrize("api", ["DevicePlugin", "DRA"])
@pytest.mark.parametrize(
    ("entry", "change"),
    [
        ("/dev/link", lambda world: world.make("/dev/link -> st/b")),
        ({"path": B, "with": [{"path": A}]}, lambda world: world.apply(r=[B])),
    ],
)
async def test_hardware_that_a_running_container_has_stays_its_own_until_it_restarts(world, api, entry, change):
    world.api, claims = api, Claims(world)
    world.apply(r=[entry])
    assert A in await claims.admit("first", "r")
    change(world)
    world.apply(other=[A])
    world.restart_agent()
    assert await claims.admit("second", "other") is None
    assert A not in claims.start("first")
    world.scan()
    assert await claims.admit("second", "other") == [A]


@pytest.mark.parametrize("held_through", ["DevicePlugin", "DRA"])
async def test_a_restart_that_the_kubelet_does_not_ask_about_gains_nobody_elses_hardware(world, held_through):
    world.api, claims = held_through, Claims(world)
    world.apply(r=["/dev/link"], other=[B])
    await claims.admit("first", "r")
    await claims.admit("second", "other")
    world.api = "DRA"
    world.make("/dev/link -> st/b")
    world.apply(other=None)
    (link,) = (world.state / "links").glob("*/link.*/*")
    assert str(link.readlink()) == "absent"
