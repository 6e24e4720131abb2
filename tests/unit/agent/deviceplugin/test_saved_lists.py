"""A list is sent before the agent has loaded only if nothing that it rests on has changed."""

import asyncio

import pytest

from hostfit.agent.deviceplugin import saved_lists
from hostfit.agent.deviceplugin.service import DevicePluginService
from hostfit.agent.state import saved_config
from hostfit.rpc import deviceplugin_pb2 as wire
from tests.unit.agent.kit import World


@pytest.fixture
async def world(tmp_path, monkeypatch):
    made = World(tmp_path, monkeypatch)
    monkeypatch.setattr(saved_lists, "CHECK_TIMEOUT_SECONDS", 10)
    made.make("/dev/a", "/dev/b", "/mnt/c")
    made.apply(r=["/dev/a", "/mnt/c"], other=["/dev/b"])
    save_config(made)
    for resource in made.served.values():
        saved_lists.save(made.options, resource.inventory)
    yield made
    made.close()


def save_config(world, node="n", **changes):
    first, second = (one.inventory.assignment for one in world.served.values())
    saved_config.save(str(world.state), node, [first.model_copy(update=changes), second])


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        (lambda world: None, ["r", "other"]),
        (lambda world: world.remove("/dev/a"), ["other"]),
        (lambda world: world.make("/dev/a"), ["other"]),
        (lambda world: world.make("/mnt/c"), ["other"]),
        (lambda world: save_config(world, generation=2), ["other"]),
        (lambda world: save_config(world, uid="new"), ["other"]),
        (lambda world: (world.run / "lists/a.io%2Fr").write_bytes(b"[\xff"), ["other"]),
        (lambda world: save_config(world, node="cloned"), []),
        (lambda world: (world.state / "config.json").write_text("[]"), []),
        (lambda world: world.restart_agent(reboot=True), []),
    ],
)
async def test_only_a_list_that_still_holds_is_loaded(world, change, kept):
    change(world)
    assert saved_lists.load(world.options) == {f"a.io/{name}": world.served[name].inventory.listing for name in kept}


async def test_allocate_waits_for_the_agent_and_is_then_judged_on_the_node_as_it_is(world):
    saved = saved_lists.load(world.options)["a.io/other"]
    service = DevicePluginService.with_saved_list(saved, lambda: None)
    request = wire.AllocateRequest(container_requests=[{"devices_ids": [saved.devices[0].ID]}])
    call = asyncio.create_task(service.Allocate(request, None))
    await asyncio.sleep(0.01)
    assert not call.done()
    service.take_over(world.served["other"].inventory, world.served["other"].allocator, lambda: None)
    assert [mount.container_path for mount in (await call).container_responses[0].mounts] == ["/dev/b"]
