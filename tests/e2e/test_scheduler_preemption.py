"""Preemption evicts no more than is needed, once."""

import pytest

from hostfit.core.scheduling.fit import UNSETTLED, YIELDING
from tests.e2e.burst_kit import GADGET
from tests.e2e.kit import container, deployment, device, pod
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

pytestmark = pytest.mark.made_up_hardware


@pytest.fixture(autouse=True)
def ranks(lab, kit):
    wait_empty(lab)
    priority_classes(kit)


def test_each_preemptor_takes_one_victim_and_keeps_its_zone_from_the_replacement(lab, kit):
    slow = {"terminationGracePeriodSeconds": 1}
    lab.apply(deployment(ours("low", 5, node="node-1", priorityClassName="low", **slow), replicas=2))
    fill(kit, "node-2", *(pinned(f"middle-{n}", 5, priorityClassName="middle", **slow) for n in (0, 1)))
    before = names(wait_outcome(lab, 4, 0)[0])
    for node in ("node-1", "node-2"):
        wait_free(lab, node, "2/7 3/8")

    # The victim has gone, and the node has not said so.
    thaw = kit.freeze_agent("node-1")
    lab.apply(ours("first", 6, priorityClassName="high"))
    wait_refused(lab, "first", UNSETTLED.summary)
    thaw()
    kit.wait_phase("first", "Running", timeout=30)
    running = survivors(lab, 4, 1)
    assert running - before == {"first"} and {"middle-0", "middle-1"} < running

    lab.apply(*(ours(name, 6, priorityClassName="high") for name in ("second", "third")))
    for name in ("second", "third"):
        kit.wait_phase(name, "Running", timeout=30)
    running = survivors(lab, 4, 2)
    assert running - before == {"first", "second", "third"}
    began = lab.get("Pod", "first")["metadata"]["creationTimestamp"]
    events = lab.list("Event", "default", field_selector="reason=Preempted")
    victims = {event["involvedObject"]["name"] for event in events if event["metadata"]["creationTimestamp"] >= began}
    assert victims == before - running


def test_a_victim_that_holds_a_port_goes_and_one_that_only_frees_totals_is_spared(lab, kit):
    def serving(item, cpu):
        ports = [{"containerPort": 80, "hostPort": 18080}]
        item["spec"]["containers"] = [container("main", {"cpu": cpu, "memory": "64Mi"}, ports=ports)]
        return item

    # The scheduler picks these two, which frees 5 CPUs in total and no zone.
    port = serving(pod("port", priorityClassName="low"), "500m")
    shared = pod("shared", {"cpu": 4}, priorityClassName="low")
    fill(kit, "node-1", pinned("keeper", 5, priorityClassName="high"), pinned("middle", 5, priorityClassName="middle"))
    fill(kit, "node-1", port, shared)
    wait_free(lab, "node-1", "2/7 3/8")

    lab.apply(serving(ours("urgent", 5, node="node-1", priorityClassName="high"), 5))
    kit.wait_phase("urgent", "Running", timeout=30)
    assert survivors(lab, 3, 0) == {"keeper", "shared", "urgent"}


@pytest.mark.parametrize("obstacle", ["device", "anti-affinity"])
def test_a_slow_victim_is_outwaited_and_a_guarded_pod_is_passed_over(lab, kit, obstacle):
    holder = pod("holder", {"cpu": "100m"}, priorityClassName="low")
    urgent = ours("urgent", 6, priorityClassName="high")
    if obstacle == "device":
        kit.ready(device("gadget", "/dev/null"))
        on_both_nodes(kit.wait_allocatable, [GADGET] * 2, [1] * 2)
        for item in (holder, urgent):
            item["spec"]["containers"][0]["resources"]["limits"][GADGET] = "1"
    else:
        holder["metadata"]["labels"] = {"app": "holder"}
        term = {"labelSelector": {"matchLabels": {"app": "holder"}}, "topologyKey": "kubernetes.io/hostname"}
        urgent["spec"]["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    guarded = pinned("guarded", 4)
    guarded["metadata"]["labels"] = {"app": "guarded"}
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}}
    kit.later(lab.delete, "PodDisruptionBudget", "guard", "default")
    metadata = {"name": "guard", "namespace": "default"}
    lab.apply({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": budget})
    fill(kit, "node-1", guarded, pinned("slow", 4, priorityClassName="low", terminationGracePeriodSeconds=4), holder)
    fill(kit, "node-2", *(pinned(f"middle-{n}", 5, priorityClassName="middle") for n in (0, 1)))
    wait_free(lab, "node-1", "3/7 4/8")
    wait_free(lab, "node-2", "2/7 3/8")

    # The scheduler wants only the holder. Once that has gone the totals fit, while the zone is still held.
    kit.start(urgent)
    assert survivors(lab, 4, 0) == {"guarded", "middle-0", "middle-1", "urgent"}


def test_a_preemptor_that_is_deleted_gives_up_its_node(lab, kit):
    fill(kit, "node-1", *(pinned(f"low-{n}", 5, priorityClassName="low") for n in (0, 1)))
    fill(kit, "node-2", *(pinned(f"middle-{n}", 5, priorityClassName="middle") for n in (0, 1)))
    for node in ("node-1", "node-2"):
        wait_free(lab, node, "2/7 3/8")
    kit.freeze_agent("node-1")
    lab.apply(ours("urgent", 6, priorityClassName="high"))
    wait_refused(lab, "urgent", UNSETTLED.summary)
    # As the scheduler does when a bind fails.
    taken_back = '{"status": {"nominatedNodeName": null}}'
    lab.kubectl("patch", "pod", "urgent", "--subresource=status", "--type=merge", "--patch", taken_back)
    lab.apply(pod("lesser", node="node-1", schedulerName="hostfit"))
    wait_refused(lab, "lesser", YIELDING.summary)
    lab.delete("Pod", "urgent")
    kit.wait_phase("lesser", "Running", timeout=20)
