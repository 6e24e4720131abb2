"""Claims beside a device plugin's holders: whatever is edited or restarted, no device has more holders than shares."""

import asyncio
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
    claims.is_api_down = True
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


@pytest.mark.parametrize("upset", ["resource made again", "state emptied"])
async def test_a_holder_of_a_directory_gets_its_link_back(world, upset):
    claims = Claims(world)
    world.make("/mnt/models/x")
    world.apply(r=["/mnt/models"])
    await claims.admit("c", "r")
    if upset == "state emptied":
        for one in world.state.iterdir():
            shutil.rmtree(one) if one.is_dir() else one.unlink()
        world.served["r"].state_changed()
    else:
        world.apply(r=None)
        world.apply(r=["/mnt/models"])
    assert claims.files("c") == ["/mnt/models"]


@pytest.mark.parametrize("api", ["DRA", "DevicePlugin"])
async def test_what_a_pod_has_through_cdi_outlasts_an_agent_that_leaves_the_node(world, api):
    claims, entries = Claims(world), [{"path": A, "mountPropagation": "HostToContainer"}]
    world.api = api
    world.apply(r=entries)
    await claims.admit("holder", "r")
    specs = {file.name: file.read_text() for file in world.cdi.iterdir()}
    world.leave()
    assert list(world.cdi.iterdir()) == []
    world.api, world.entries = "DevicePlugin", {"r": entries}
    world.restart_agent()
    assert {file.name: file.read_text() for file in world.cdi.iterdir()} == specs != {}
    assert world.admit("second", "r") is None


async def test_an_agent_that_leaves_keeps_no_record_of_a_claim_that_has_ended(world):
    claims = Claims(world)
    world.apply(r=[A])
    await claims.admit("c", "r")
    claims.delete("c")
    world.leave()
    assert not {"claims", "cdi-devices"} & {one.name for folder in (world.state, world.run) for one in folder.iterdir()}


@pytest.mark.parametrize("is_first_gone", [False, True])
async def test_a_claim_that_was_allocated_anew_while_the_node_was_down_gets_its_new_device(world, is_first_gone):
    claims = Claims(world)
    world.apply(r=[A, B])
    first, second = claims.free()
    claims.allocate("c", first)
    assert await claims.prepare("c") == [A]
    specs = list(world.cdi.iterdir())
    if is_first_gone:
        world.remove(A)
    world.restart_agent(reboot=True)
    claims.allocate("c", second)
    assert await claims.prepare("c") == [B]
    assert list(world.cdi.iterdir()) == specs
    assert await claims.admit("next", "r") == (None if is_first_gone else [A])


async def test_a_forgotten_claim_gives_way_to_a_new_one_of_its_name(world):
    claims = Claims(world)
    world.apply(r=[A])
    await claims.admit("c", "r")
    world.restart_agent(reboot=True)
    claims.uids["c"] = "second-uid"
    checkpoint = world.root / "k/dra_manager_state"
    checkpoint.parent.mkdir()
    checkpoint.write_text('{"ClaimUID": "c"}')
    with pytest.raises(UnavailableError, match="still held"):
        await claims.prepare("c")
    checkpoint.unlink()
    assert await claims.prepare("c") == [A]


async def test_a_pod_whose_device_goes_before_its_claim_is_prepared_has_lost_it(world):
    claims = Claims(world)
    world.apply(r=[A, B])
    claims.allocate("c", claims.free()[0])
    world.remove(A)
    world.scan()
    with pytest.raises(UnavailableError, match="absent"):
        await claims.prepare("c")

    def lost():
        resource = world.served["r"]
        resource.inventory.waiting = claims.preparer.waiting_pods(resource)
        return [(one.name, one.problem) for one in world.report("r").lost_holders]

    assert lost() == [("c", "is absent from the node")]
    world.make(A)
    world.scan()
    assert lost() == []


@pytest.mark.parametrize("api", ["DRA", "DevicePlugin"])
async def test_a_glob_past_its_limit_loses_only_the_devices_that_are_gone(world, api):
    world.api = api
    world.apply(r=["/dev/st/*"])
    await Claims(world).admit("holder", "r")
    world.make(*(f"/dev/st/x{number}" for number in range(1030)))
    world.scan()
    assert world.report("r").refused and not world.report("r").lost_holders
    world.remove(A)
    world.scan()
    assert [one.name for one in world.report("r").lost_holders] == ["holder"]


async def test_a_glob_past_its_limit_hides_no_loss_of_another_entry(world):
    world.make("/mnt/models")
    world.apply(r=["/mnt/models", "/dev/many/*"])
    await Claims(world).admit("holder", "r")
    world.remove("/mnt/models")
    world.make(*(f"/dev/many/{number}" for number in range(1030)))
    world.scan()
    assert [one.name for one in world.report("r").lost_holders] == ["holder"]


async def test_a_call_that_missed_the_new_allocation_does_not_prepare_an_empty_claim(world, monkeypatch):
    claims = Claims(world)
    world.apply(r=[A, B])
    first, second = claims.free()
    claims.allocate("c", first)
    await claims.prepare("c")
    world.remove(A)
    world.remove(B)
    world.restart_agent(reboot=True)
    claims.allocate("c", second)
    monkeypatch.setattr(prepare, "PATIENCE_SECONDS", 0.3)
    claims.is_api_down = True
    uninformed = asyncio.create_task(claims.prepare("c"))
    await asyncio.sleep(0)
    claims.is_api_down = False
    with pytest.raises(UnavailableError, match="absent"):
        await claims.prepare("c")
    with pytest.raises(UnavailableError, match="allocated anew"):
        await uninformed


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
