"""Local volumes while hostfit's processes die, and nodes go."""

import json

import pytest

from tests.e2e.claims_kit import (
    claim,
    discard,
    no_volumes_after,  # noqa: F401
    offer_scratch,
    orders,
    user,
    volume_of,
    volumes,
    wait_nothing_left,
)
from tests.e2e.doctor_kit import wait_findings
from tests.e2e.monitoring_kit import scrape, total
from tests.e2e.scheduling import ours, wait_empty
from tests.lab.install import NAMESPACE
from tests.lab.shell import wait_for

pytestmark = pytest.mark.made_up_hardware

POST = """
import sys, urllib.error, urllib.request
try:
    reply = urllib.request.urlopen("http://127.0.0.1:23000" + sys.argv[1], sys.argv[2].encode())
except urllib.error.HTTPError as error:
    reply = error
print(reply.status, reply.read().decode(), end="")
"""


def post(kit, path, body=""):
    scheduler = kit.leader("scheduler")["metadata"]["name"]
    command = ["exec", "-n", NAMESPACE, scheduler, "-c", "extender", "--", "python", "-c", POST, path, body]
    status, _, answer = kit.lab.kubectl(*command).stdout.partition(" ")
    return int(status), answer


def folders(lab):
    return lab.node("node-1").run("ls", "/mnt/scratch").stdout.split()


def crash_everything(kit):
    """The next ones are there when this returns."""
    doomed = {component: kit.pods_of(component) for component in ("disks", "scheduler", "operator")}
    kit.signal("disks", "disks", "SIGKILL")
    kit.signal("scheduler", "extender", "SIGKILL")
    for item in (item for pods in doomed.values() for item in pods):
        kit.lab.delete("Pod", item["metadata"]["name"], NAMESPACE, wait=False)
    for component, pods in doomed.items():
        kit.wait_pods(component, len(pods))


def stop_when_ordered(kit, action, carried_out):
    """Call it with the disks pod frozen. Leaves the order given, and perhaps carried out, but never followed up."""
    wait_for(f"the order to {action}", lambda: orders(kit.lab) == [action], 20)
    kit.signal("scheduler", "extender", "SIGSTOP")
    if carried_out:
        kit.signal("disks", "disks", "SIGCONT")
        wait_for("the disks pod", lambda: bool(volumes(kit)) == (action == "Create"), 20)


@pytest.mark.parametrize("carried_out", [pytest.param(False, marks=pytest.mark.extra), True])
def test_a_crash_at_any_step_leaks_and_doubles_no_volume(lab, kit, carried_out):
    offer_scratch(kit)
    kit.signal("disks", "disks", "SIGSTOP")
    lab.apply(claim("data", "6Gi"), user("data", "data"))
    stop_when_ordered(kit, "Create", carried_out)
    crash_everything(kit)
    kit.wait_phase("data", "Running")
    assert folders(lab) == volumes(kit) == [item["metadata"]["name"] for item in lab.list("pv")] != []

    wait_for("the order to end", lambda: not orders(lab), 20)
    kit.signal("disks", "disks", "SIGSTOP")
    discard(lab, "data")
    stop_when_ordered(kit, "Delete", carried_out)
    crash_everything(kit)
    wait_nothing_left(kit)
    assert folders(lab) == []


def test_a_reservation_holds_the_pods_cpus_and_ends_with_its_claim(lab, kit):
    offer_scratch(kit)
    wait_empty(lab)
    # Without the operator, the node stays open while its disks pod is frozen.
    kit.stop_operator()
    kit.signal("disks", "disks", "SIGSTOP")
    lab.apply(claim("data", "6Gi"), user("data", "data", limits={"cpu": 8, "memory": "64Mi"}))
    wait_for("the order", lambda: orders(lab) == ["Create"], 20)
    kit.restart_all("scheduler")
    (rival,) = lab.apply(ours("rival", 8, node="node-1"))
    _, answer = post(kit, "/scheduler/predicates", json.dumps({"Pod": rival, "NodeNames": ["node-1"]}))
    assert "needs 8 cpu (zone 0 has 7, zone 1 has 0)" in json.loads(answer)["FailedNodes"]["node-1"]

    stop_when_ordered(kit, "Create", carried_out=True)
    discard(lab, "data")
    wait_for("the claim to go", lambda: not lab.list("pvc"), 20)
    kit.signal("scheduler", "extender", "SIGCONT")
    kit.wait_phase("rival", "Running")
    wait_nothing_left(kit)
    assert folders(lab) == []


def test_the_route_reserves_once_however_often_it_is_called(lab, kit):
    offer_scratch(kit)
    lab.apply(claim("first", "6Gi"), claim("second", "6Gi"))

    def reserve(name, query=""):
        return post(kit, f"/apis/scheduling/default/persistentvolumeclaims/{name}{query}")

    assert reserve("first") == (400, "the claim has selected no node: give ?nodeName=\n")
    assert reserve("absent", "?nodeName=node-1")[0] == 404
    assert reserve("first", "?nodeName=node-2") == (409, "node-2: the node has no storage pool scratch\n")
    status, body = reserve("first", "?nodeName=node-1")
    assert (status, json.loads(body)["disk"], json.loads(body)["node"]) == (200, "/mnt/scratch", "node-1")
    volume_of(lab, "first")
    assert reserve("first", "?nodeName=node-1") == reserve("first") == (status, body)
    status, body = reserve("second", "?nodeName=node-1")
    assert status == 409 and "needs 6Gi (/mnt/scratch has 4Gi)" in body
    assert len(folders(lab)) == 1


def test_a_lost_node_flags_its_claims_and_releases_nothing(lab, kit):
    offer_scratch(kit)
    stored, _ = lab.apply(claim("data", "1Gi"), user("data", "data", script="echo kept > /data/file"))
    kit.wait_phase("data", "Succeeded")
    node = lab.node("node-1")
    node.stop_kubelet()
    try:
        lab.delete("Node", "node-1")
        assert "the node node-1 with this volume is gone" in kit.wait_event(stored, "NodeLost")["message"]
        assert "delete this claim" in lab.get("pvc", "data")["metadata"]["annotations"]["hostfit.io/recovery"]
        assert volume_of(lab, "data")["status"]["phase"] == "Bound"
        assert total(scrape(lab, kit.leader("scheduler")), "hostfit_claims_stranded", reason="NodeLost") == 1
        wait_findings(kit, NodeLost="pvc/default/data")
    finally:
        node.start_kubelet()
    wait_for("the flag to go", lambda: "hostfit.io/recovery" not in lab.get("pvc", "data")["metadata"]["annotations"])
    assert kit.run(user("reader", "data", script="cat /data/file")) == "kept\n"
