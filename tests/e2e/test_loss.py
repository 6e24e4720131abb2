"""Pods whose device goes away, or is not there in time after a reboot."""

import time

import pytest

from tests.e2e.dra_kit import APIS, UNTIL_STOPPED, holder, lost, restart_container
from tests.e2e.kit import deployment, device, pod
from tests.lab.namespace_lab import DEFAULT_NODES
from tests.lab.shell import wait_for

STICK = "/dev/lost-stick"
PLUG, UNPLUG = f"mknod {STICK} c 1 3", f"rm -f {STICK}"
ASKS = {"hostfit.io/stick": 1}


def replicas(lab, app, phase):
    return [item for item in lab.list("Pod", "default", f"app={app}") if item["status"]["phase"] == phase]


def untouched(lab, item):
    now = lab.get("Pod", item["metadata"]["name"])
    return now is not None and "deletionTimestamp" not in now["metadata"]


@pytest.mark.main_path
def test_a_holder_follows_its_device_to_another_node(lab, kit):
    first, second = map(lab.node, DEFAULT_NODES)
    for node in (first, second):
        kit.later(node.sh, UNPLUG)
    first.sh(PLUG)
    kit.ready(device("stick", {"path": STICK, "shares": 2}, onLoss={"action": "Evict", "after": "4s"}))
    bare = kit.start(pod("bare", ASKS))
    lab.apply(deployment(pod("owned", ASKS)))
    (owned,) = wait_for("the replica", lambda: replicas(lab, "owned", "Running"))

    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "owned"}}}
    lab.apply({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "b"}, "spec": budget})
    unplugged = time.monotonic()
    first.sh(UNPLUG)
    second.sh(PLUG)
    assert kit.wait_event(owned, "DeviceLost")["type"] == "Warning"
    kit.wait_allocatable(first.name, "hostfit.io/stick", 0, timeout=10)
    kit.wait_allocatable(second.name, "hostfit.io/stick", 2, timeout=10)
    assert "disruption budget" in kit.wait_event(owned, "EvictionBlocked")["message"]
    assert time.monotonic() - unplugged >= 4
    assert untouched(lab, owned)

    lab.delete("PodDisruptionBudget", "b")
    kit.wait_event(owned, "DeviceLossEviction")
    wait_for("the move", lambda: [p["spec"]["nodeName"] for p in replicas(lab, "owned", "Running")] == [second.name])
    assert untouched(lab, bare)
    (event,) = kit.events(bare, "DeviceLost")
    assert STICK in event["message"]


@pytest.mark.parametrize("api", APIS)
def test_a_replug_is_a_loss_until_the_container_restarts(lab, kit, api):
    node = kit.scratch("node-1", STICK)
    node.sh(PLUG)
    evicts = {"action": "Evict", "after": "3s"}
    kit.ready(device("replugs", {"path": STICK, "shares": 3}, node=node.name, api=api, onLoss=evicts))
    kit.start(holder(kit, api, "bare", "replugs", UNTIL_STOPPED, restartPolicy="Always"))
    lab.apply(deployment(holder(kit, api, "owned", "replugs")))
    (owned,) = wait_for("the replica", lambda: replicas(lab, "owned", "Running"))

    # The agent never sees the device absent, and the new node has the name and number of the old.
    thaw = kit.freeze_agent(node.name)
    node.sh(f"{UNPLUG}; {PLUG}")
    thaw()
    assert "was replugged" in kit.wait_event(owned, "DeviceLost")["message"]
    kit.wait_event(owned, "DeviceReplugged")
    kit.wait_event(owned, "DeviceLossEviction")
    wait_for(
        "a new replica", lambda: [p for p in replicas(lab, "owned", "Running") if p["metadata"] != owned["metadata"]]
    )

    kit.restart(kit.agents()[node.name])
    wait_for("only the bare pod", lambda: lost(kit, node.name, "replugs") == {"bare": "Replugged"})
    assert "was replugged" in kit.hostfit("doctor", check=False).stdout
    restart_container(kit, "bare")
    wait_for("no loss", lambda: lost(kit, node.name, "replugs") == {})


@pytest.mark.made_up_hardware
def test_pods_rejected_after_a_reboot_are_reported_and_tidied(lab, kit):
    leader = kit.leader("operator")["spec"]["nodeName"]
    node = min(DEFAULT_NODES, key=lambda name: name == leader)
    kit.later(lab.node(node).reset)
    entry = {"path": "/dev/null", "shares": 4}
    kit.ready(device("stick", entry, node=node, onLoss={"action": "Evict"}), device("quiet", entry, node=node))
    bare = kit.start(pod("bare", ASKS, restartPolicy="Always"))
    lab.apply(deployment(pod("owned", ASKS)), deployment(pod("kept", {"hostfit.io/quiet": 1})))
    (owned,) = wait_for("a replica", lambda: replicas(lab, "owned", "Running"))
    (kept,) = wait_for("a replica", lambda: replicas(lab, "kept", "Running"))

    # The kubelet admits its old pods before it starts any, so the agent is always late.
    lab.node(node).reboot()

    assert "hostfit.io/stick" in kit.wait_event(owned, "DeviceUnavailable")["message"]
    assert "create it again" in kit.wait_event(bare, "DeviceUnavailable")["message"]
    kit.wait_event(kept, "DeviceUnavailable")
    wait_for("the rejected replica to go", lambda: lab.get("Pod", owned["metadata"]["name"]) is None)
    wait_for(
        "one replica", lambda: len(replicas(lab, "owned", "Running")) == 1 and not replicas(lab, "owned", "Failed")
    )

    kit.restart_all("operator")
    kit.ready(device("later", "/dev/zero"))
    for item in (bare, kept):
        assert untouched(lab, item)
        assert len(kit.events(item, "DeviceUnavailable")) == 1
