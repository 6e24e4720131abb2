"""The scheduler `hostfit`, judged by what the kubelets do with its pods."""

import pytest

from hostfit.api.names import RETRY_ANNOTATION
from tests.e2e.kit import pod, policy
from tests.e2e.scheduling import (
    burst,
    fill,
    names,
    ours,
    pinned,
    priority_classes,
    wait_empty,
    wait_free,
    wait_outcome,
    wait_refused,
)
from tests.lab.shell import wait_for

pytestmark = pytest.mark.made_up_hardware


@pytest.fixture(autouse=True)
def empty_nodes(lab, kit):
    wait_empty(lab)


@pytest.mark.main_path
def test_of_a_burst_those_that_fit_run_and_the_others_wait_for_room(lab):
    lab.apply(*burst(12))
    running, waiting = wait_outcome(lab, 4, 8)
    places = {
        (item["spec"]["nodeName"], item["metadata"]["annotations"]["hostfit.io/predicted-zones"]) for item in running
    }
    assert places == {(node, f"main={zone}") for node in ("node-1", "node-2") for zone in (0, 1)}

    wait_refused(lab, waiting[0]["metadata"]["name"], "needs 5 cpu (zone 0 has 2, zone 1 has 3)")
    lab.delete("Pod", running[0]["metadata"]["name"])
    wait_outcome(lab, 4, 7)


def test_a_pod_that_fits_the_total_and_no_zone_waits_until_a_report_shows_room(lab, kit):
    fill(kit, "node-1", pinned("first", 4), pinned("second", 5))
    wait_free(lab, "node-1", "3/7 3/8")

    # The scheduler hears of the deletion before the pod exists, so only the report is left to wake it.
    thaw = kit.freeze_agent("node-1")
    lab.delete("Pod", "second", grace=0)
    lab.apply(ours("waiter", 4, node="node-1"))
    waiter = wait_refused(lab, "waiter", "needs 4 cpu (zone 0 has 3, zone 1 has 3)")
    assert "zone 0 has 3, zone 1 has 3" in kit.wait_event(waiter, "FailedScheduling")["message"]
    thaw()
    assert RETRY_ANNOTATION in kit.wait_phase("waiter", "Running", timeout=15)["metadata"]["annotations"]


def test_completed_pods_hold_nothing(lab, kit):
    lab.apply(*(ours(f"job-{number}", 5, script="true", node="node-1") for number in range(4)))
    for number in range(4):
        kit.wait_phase(f"job-{number}", "Succeeded", timeout=30)
    lab.apply(ours("seven", 7, node="node-1"))
    kit.wait_phase("seven", "Running", timeout=20)
    kit.start(ours("eight", 7, node="node-1"))
    wait_free(lab, "node-1", "0/7 1/8")


def test_pods_of_another_scheduler_count_before_any_report_has_them(lab, kit):
    thaw = kit.freeze_agent("node-1")
    lab.apply(pinned("stock-0", 5, node="node-1"), pinned("stock-1", 5, node="node-1"))
    wait_for("both to be bound", lambda: all("nodeName" in item["spec"] for item in lab.list("Pod", "default")))
    lab.apply(ours("large", 4, node="node-1"))
    wait_refused(lab, "large", "needs 4 cpu")
    lab.apply(ours("small", 2, node="node-1"))
    thaw()
    assert names(wait_outcome(lab, 3, 1)[1]) == {"large"}


@pytest.mark.main_path
def test_preemption_takes_the_victims_that_free_a_zone(lab, kit):
    priority_classes(kit)
    # The end of the two low pods would free enough in total, but only 3 CPUs in each zone.
    sizes = [("keeper", 4, "high"), ("low-0", 3, "low"), ("middle", 5, "middle"), ("low-1", 3, "low")]
    fill(kit, "node-1", *(pinned(name, cpus, priorityClassName=rank) for name, cpus, rank in sizes))
    wait_free(lab, "node-1", "0/7 0/8")

    lab.apply(ours("urgent", 5, node="node-1", priorityClassName="high"))
    kit.wait_phase("urgent", "Running", timeout=30)
    assert names(lab.list("Pod", "default")) == {"keeper", "low-0", "low-1", "urgent"}

    # Here too the low pods would do in total, and no pod of lower priority stands between it and a zone.
    lab.apply(ours("hopeless", 6, node="node-1", priorityClassName="high"))
    wait_refused(lab, "hopeless", "Insufficient cpu")
    kit.start(pod("later", schedulerName="hostfit"))
    assert names(wait_outcome(lab, 5, 1)[0]) == {"keeper", "low-0", "low-1", "urgent", "later"}


def test_the_strategy_steers_a_pod_and_its_own_preference_counts_for_more(lab, kit):
    # Equal totals, so that the stock scores tie. The next pod would fill a zone of node-1, or start one of node-2.
    fill(kit, "node-1", pinned("pinned", 5))
    fill(kit, "node-2", pod("shared", {"cpu": "4999m", "memory": "64Mi"}))
    wait_free(lab, "node-1", "2/7 8/8")

    def placed(name, **spec):
        lab.apply(ours(name, 2, **spec))
        node = wait_for("its node", lambda: lab.get("Pod", name)["spec"].get("nodeName"), 20)
        kit.wait_phase(name, "Running")
        lab.delete("Pod", name, grace=0)
        wait_free(lab, "node-1", "2/7 8/8")
        wait_free(lab, "node-2", "7/7 8/8")
        return node

    def use(strategy):
        kit.ready(policy("steering", scheduling={"strategy": strategy}))
        wait_for(strategy, lambda: all(strategy in str(ts["spec"]) for ts in lab.list("ts")))

    use("LeastAllocated")
    assert placed("spread") == "node-2"
    use("MostAllocated")
    assert placed("packed") == "node-1"
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["node-2"]}]}
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": term}]}
    assert placed("wilful", affinity={"nodeAffinity": preferred}) == "node-2"
