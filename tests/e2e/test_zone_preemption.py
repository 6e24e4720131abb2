"""A pod that fits the nodes' totals and no NUMA zone gets one, from the fewest and least important pods."""

import json

import pytest

from tests.e2e.kit import BASELINE, daemon_set, deployment, policy
from tests.e2e.scheduling import (
    fill,
    names,
    on_both_nodes,
    ours,
    pinned,
    priority_classes,
    survivors,
    wait_empty,
    wait_free,
    wait_outcome,
    wait_refused,
)
from tests.lab.shell import wait_for

pytestmark = pytest.mark.made_up_hardware


@pytest.fixture(autouse=True)
def ranks(lab, kit):
    wait_empty(lab)
    priority_classes(kit)


def wait_full(lab):
    """Five CPUs of each node are free, in two zones."""
    on_both_nodes(lambda node: wait_free(lab, node, "2/7 3/8"))


def explain(kit, item):
    return json.loads(kit.hostfit("explain", "-o", "json", "-f", "-", text=json.dumps(item)).stdout)


def terminating(lab):
    return names(item for item in lab.list("Pod", "default") if "deletionTimestamp" in item["metadata"])


@pytest.mark.main_path
def test_the_victim_that_explain_names_goes_and_its_replacement_does_not_get_the_zone(lab, kit):
    lab.apply(deployment(ours("low", 5, priorityClassName="low", terminationGracePeriodSeconds=1), replicas=3))
    wait_outcome(lab, 3, 0)
    kit.start(ours("middle", 5, priorityClassName="middle"))
    before = {item["metadata"]["name"]: item for item in lab.list("Pod", "default")}
    wait_full(lab)

    urgent = ours("urgent", 5, priorityClassName="high")
    (foretold,) = explain(kit, urgent)["preemption"]["victims"]
    lab.apply(urgent)
    running = kit.wait_phase("urgent", "Running", timeout=30)
    (victim,) = before.keys() - survivors(lab, 4, 1)
    assert victim.startswith("low") and foretold["priority"] == 1
    assert before[victim]["status"]["startTime"] == before[foretold["name"]]["status"]["startTime"]
    assert f"default/{victim} (priority 1)" in kit.wait_event(running, "Preempting")["message"]
    assert "default/urgent (priority 3)" in kit.wait_event(before[victim], "Preempted")["message"]


def test_a_critical_daemon_set_gets_a_zone_on_each_node(lab, kit):
    on_both_nodes(lambda node: fill(kit, node, *(pinned(f"{node}-{n}", 5) for n in (0, 1))))
    wait_full(lab)
    lab.apply(daemon_set(ours("daemon", 4, priorityClassName="system-node-critical")))
    wait_for("its pods", lambda: lab.get("DaemonSet", "daemon", "default")["status"].get("numberReady") == 2, 30)
    assert sorted(name[:6] for name in survivors(lab, 4, 0)) == ["daemon", "daemon", "node-1", "node-2"]


def test_nobody_is_evicted_against_a_budget_the_pods_own_policy_or_the_nodes(lab, kit):
    guarded = [pinned(f"guarded-{n}", 5) for n in (0, 1)]
    for item in guarded:
        item["metadata"]["labels"] = {"app": "guarded"}
    spec = {"minAvailable": 2, "selector": {"matchLabels": {"app": "guarded"}}}
    lab.apply({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "guard"}, "spec": spec})
    fill(kit, "node-1", *guarded)
    fill(kit, "node-2", *(pinned(f"exempt-{n}", 5) for n in (0, 1)))
    kit.ready(policy("calm", "node-2", scheduling={"zonePreemption": False}))
    assert lab.get("ts", "node-2")["spec"]["scheduling"]["zonePreemption"] is False
    wait_full(lab)

    urgent = ours("urgent", 5, priorityClassName="middle")
    lab.apply(ours("patient", 5, priorityClassName="patient"), urgent)
    for name in ("patient", "urgent"):
        wait_refused(lab, name, "needs 5 cpu")
    assert explain(kit, urgent)["preemption"]["blocked"]
    assert "preemption" not in explain(kit, ours("patient", 5, priorityClassName="patient"))
    assert len(survivors(lab, 4, 2)) == 4

    lab.delete("Pod", "patient")
    lab.patch("PodDisruptionBudget", "guard", {"spec": {"minAvailable": 1}}, "default")
    kit.wait_phase("urgent", "Running", timeout=30)
    lab.apply(ours("second", 5, priorityClassName="middle"))
    wait_refused(lab, "second", "needs 5 cpu")
    lab.delete("tp", "calm")
    kit.wait_condition("tp", BASELINE)
    kit.wait_phase("second", "Running", timeout=30)
    assert sorted(name[:6] for name in survivors(lab, 4, 0)) == ["exempt", "guarde", "second", "urgent"]


def test_a_scheduler_that_starts_in_the_middle_evicts_nobody_else_and_keeps_the_zone(lab, kit):
    slow = pinned("slow", 5, priorityClassName="low", terminationGracePeriodSeconds=300)
    fill(kit, "node-1", slow, pinned("middle", 5, priorityClassName="middle"))
    fill(kit, "node-2", *(pinned(f"middle-{n}", 5, priorityClassName="middle") for n in (0, 1)))
    wait_full(lab)
    lab.apply(ours("urgent", 5, priorityClassName="high"))
    wait_for("the eviction", lambda: terminating(lab) == {"slow"}, 20)
    assert lab.get("Pod", "urgent")["status"]["nominatedNodeName"] == "node-1"

    # The nomination is only a hint, which kube-scheduler may take back.
    taken_back = '{"status": {"nominatedNodeName": null}}'
    lab.kubectl("patch", "pod", "urgent", "--subresource=status", "--type=merge", "--patch", taken_back)
    kit.restart_all("scheduler")
    lab.apply(ours("replacement", 3, node="node-1", priorityClassName="low"))
    wait_refused(lab, "replacement", "kept for a pod of higher priority", timeout=40)
    lab.delete("Pod", "slow", grace=0)
    kit.wait_phase("urgent", "Running", timeout=30)
    kit.wait_phase("replacement", "Running", timeout=30)
    assert survivors(lab, 5, 0) == {"middle", "middle-0", "middle-1", "urgent", "replacement"}
