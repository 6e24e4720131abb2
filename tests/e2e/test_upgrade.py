"""Upgrades and failovers, under running pods."""

import dataclasses

import pytest

from tests.e2e.kit import device, pod
from tests.e2e.scheduling import burst, wait_empty, wait_outcome
from tests.lab import build
from tests.lab.api import has_condition
from tests.lab.install import NAMESPACE
from tests.lab.shell import wait_for

pytestmark = pytest.mark.made_up_hardware

DEAD = "dead"


def add_dead_node(lab, kit):
    def remove():
        lab.delete("Node", DEAD)
        if stuck := kit.agents().get(DEAD):
            lab.delete("Pod", stuck["metadata"]["name"], NAMESPACE, grace=0)

    kit.later(remove)
    metadata = {"name": DEAD, "labels": {"kubernetes.io/os": "linux"}}
    # Kubernetes takes a moment to find a node dead, and would put an operator there meanwhile.
    spec, status = {"unschedulable": True}, {"capacity": {"pods": 9, "memory": "1Gi"}}
    lab.request("POST", "/api/v1/nodes", {"metadata": metadata, "spec": spec, "status": status})
    wait_for("its agent pod", lambda: DEAD in kit.agents())


def test_rolling_everything_to_a_new_image_passes_a_dead_node_and_disturbs_no_pod(lab, kit):
    def roll_to(name):
        def reached():
            pods = [item for component in ("operator", "agent", "scheduler") for item in kit.pods_of(component)]
            pods = [item for item in pods if item["spec"].get("nodeName") != DEAD and has_condition(item, "Ready")]
            return len(pods) == 6 and all(item["spec"]["containers"][0]["image"] == name for item in pods)

        lab.kubectl("set", "image", "-n", NAMESPACE, "deployment/hostfit-operator", f"operator={name}")
        wait_for(f"every pod to have {name}", reached, 90)

    old = build.hostfit_image()
    new = dataclasses.replace(old, name="localhost/hostfit:next")
    lab.load_image(new)
    kit.ready(device("zero", {"path": "/dev/zero", "containerPath": "/dev/held", "shares": 2}, node="node-1"))
    script = "while head -c1 /dev/held >/dev/null; do sleep 0.1; done"
    kit.start(pod("holder", {"hostfit.io/zero": 1, "cpu": 2, "memory": "64Mi"}, script, schedulerName="hostfit"))
    before = lab.get("Pod", "holder")

    kit.later(roll_to, old.name)
    add_dead_node(lab, kit)
    roll_to(new.name)
    kit.wait_condition("hpd", "zero")
    assert lab.get("Pod", "holder") == before
    assert kit.run(pod("next", {"hostfit.io/zero": 1}, "ls /dev/held", schedulerName="hostfit")) == "/dev/held\n"


def test_the_standby_scheduler_takes_over_with_the_reservations(lab, kit):
    wait_empty(lab)
    kit.stop_operator()
    for node in lab.default_nodes:
        kit.freeze_agent(node)
    lab.apply(*burst(3))
    wait_outcome(lab, 3, 0)
    leader = kit.leader("scheduler")
    kit.signal("scheduler", "kube-scheduler", "SIGSTOP", only=leader)
    lab.apply(*burst(5, first=3))
    wait_outcome(lab, 4, 4, timeout=30)
    assert kit.leader("scheduler")["metadata"]["uid"] != leader["metadata"]["uid"]
    kit.signal("scheduler", "kube-scheduler", "SIGCONT", only=leader)
    kit.restart(leader)
