"""The scheduler while its parts are frozen, killed or wrong."""

import pytest

from tests.e2e.kit import BASELINE, condition, pod, policy
from tests.e2e.scheduling import (
    NIC,
    burst,
    extender_metric,
    names,
    ours,
    wait_empty,
    wait_nics,
    wait_outcome,
    wait_refused,
)
from tests.lab.install import NAMESPACE
from tests.lab.namespace_lab import DEFAULT_NODES
from tests.lab.shell import wait_for

pytestmark = pytest.mark.made_up_hardware


@pytest.fixture(autouse=True)
def empty_nodes(lab, kit):
    wait_empty(lab)


def restart_extender(kit, scheduler):
    def status():
        statuses = kit.lab.get("Pod", scheduler["metadata"]["name"], NAMESPACE)["status"]["containerStatuses"]
        return next(status for status in statuses if status["name"] == "extender")

    restarts = status()["restartCount"]
    kit.signal("scheduler", "extender", "SIGKILL", only=scheduler)
    wait_for("a new extender", lambda: (now := status())["restartCount"] > restarts and now["ready"], 90)


def test_stale_reports_let_no_pod_too_many_through_even_after_a_restart(lab, kit):
    # The operator would soon close the nodes of frozen agents, and then the accounts would not matter.
    kit.stop_operator()
    thaws = [kit.freeze_agent(node) for node in DEFAULT_NODES]
    lab.apply(*burst(10))
    running, _ = wait_outcome(lab, 4, 6)

    restart_extender(kit, kit.leader("scheduler"))
    lab.apply(*burst(1, first=10))
    wait_refused(lab, "burst-10", "needs 5 cpu (zone 0 has 2, zone 1 has 3)")
    assert extender_metric(kit, "hostfit_extender_pods_in_flight") == 4

    for thaw in thaws:
        thaw()
    wait_for("the reports", lambda: extender_metric(kit, "hostfit_extender_pods_in_flight") == 0, 20)
    assert names(wait_outcome(lab, 4, 7)[0]) == names(running)


def test_a_rejection_is_recorded_and_rests_the_node(lab, kit):
    series = 'hostfit_kubelet_rejections_total{reason="TopologyAffinityError"}'
    before = extender_metric(kit, series)
    stop_plugin = kit.foreign_plugin("node-1", NIC, [0, 0, 0])
    wait_nics(kit, "node-1", [3, 0])
    kit.stop_operator()

    # The devices move to other zones behind the agent's back.
    thaw = kit.freeze_agent("node-1")
    stop_plugin()
    kit.foreign_plugin("node-1", NIC, [0, 0, 1, 1])
    kit.wait_allocatable("node-1", NIC, 4)
    lab.apply(pod("misled", {NIC: 3}, schedulerName="hostfit"))
    event = kit.wait_event(kit.wait_phase("misled", "Failed", timeout=20), "PredictionFailed", 10)
    assert event["type"] == "Warning"
    assert "node-1 would admit the pod (zones: main=0)" in event["message"]
    assert "its kubelet answered TopologyAffinityError" in event["message"]
    assert extender_metric(kit, series) == before + 1

    lab.apply(ours("next", 1, node="node-1"))
    wait_refused(lab, "next", "waiting for the node to report")
    thaw()
    kit.wait_phase("next", "Running", timeout=15)


def test_the_scheduler_exists_while_a_policy_does_and_the_policy_waits_for_it(lab, kit):
    def parts():
        return [lab.get(kind, "hostfit-scheduler", NAMESPACE) for kind in ("Deployment", "ConfigMap")]

    assert all(parts())
    lab.delete("tp", BASELINE)
    wait_for("the scheduler to go", lambda: not any(parts()) and not kit.pods_of("scheduler"), 30)

    # Agents tolerate a cordon, and the scheduler does not.
    def cordon(value):
        for node in DEFAULT_NODES:
            lab.patch("Node", node, {"spec": {"unschedulable": value}})

    kit.later(cordon, None)
    cordon(True)
    lab.apply(policy(BASELINE, priority=-1000), ours("early", 1))
    waiting = kit.wait_condition("tp", BASELINE, status="False", reason="SchedulerNotReady", timeout=30)
    assert "no pod of the Deployment hostfit-scheduler is ready" in condition(waiting)["message"]
    cordon(None)
    kit.wait_condition("tp", BASELINE)
    kit.wait_phase("early", "Running", timeout=30)


def test_a_burst_outlives_a_hung_extender_and_ordinary_pods_do_not_need_it(lab, kit):
    lab.apply(*burst(2))
    leader = kit.leader("scheduler")
    kit.signal("scheduler", "extender", "SIGSTOP", only=leader)
    lab.apply(*burst(5, first=2))
    kit.start(pod("ordinary"))
    assert "nodeName" not in lab.get("Pod", "burst-6")["spec"]
    lab.apply(*burst(5, first=7))
    wait_outcome(lab, 5, 8, timeout=28)
    assert kit.leader("scheduler")["metadata"]["uid"] != leader["metadata"]["uid"]
    kit.signal("scheduler", "extender", "SIGKILL", only=leader)
    kit.wait_pods("scheduler", 2)
