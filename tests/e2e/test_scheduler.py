"""The scheduler `hostfit`, judged by what the kubelets do with its pods."""

from collections import Counter

import pytest

from tests.e2e.kit import pod
from tests.lab.shell import wait_for

pytestmark = pytest.mark.made_up_hardware


def ours(name, cpus, **options):
    return pod(name, {"cpu": cpus, "memory": "64Mi"}, schedulerName="hostfit", **options)


def why_pending(item):
    conditions = item["status"].get("conditions", [])
    return next((c.get("message", "") for c in conditions if (c["type"], c["status"]) == ("PodScheduled", "False")), "")


def wait_outcome(lab, running, waiting):
    """Until so many pods run and the scheduler has turned all others down. Returns both lists."""

    def reached():
        pods = lab.list("Pod", "default")
        phases = Counter(item["status"]["phase"] for item in pods)
        refused = [item for item in pods if why_pending(item)]
        assert phases["Failed"] or (phases["Running"], len(refused)) == (running, waiting), phases
        return pods, refused

    pods, refused = wait_for(f"{running} pods to run and {waiting} to wait", reached, 60)
    assert [item["status"] for item in pods if item["status"]["phase"] == "Failed"] == []
    return [item for item in pods if item["status"]["phase"] == "Running"], refused


def test_of_a_burst_those_that_fit_run_and_the_others_wait_for_room(lab, kit):
    lab.apply(*(ours(f"burst-{number}", 5) for number in range(12)))
    running, waiting = wait_outcome(lab, 4, 8)
    places = {
        (item["spec"]["nodeName"], item["metadata"]["annotations"]["hostfit.io/predicted-zones"]) for item in running
    }
    assert places == {(node, f"main={zone}") for node in ("node-1", "node-2") for zone in (0, 1)}

    def reason():
        return why_pending(lab.get("Pod", waiting[0]["metadata"]["name"]))

    wait_for("the reason", lambda: "needs 5 cpu (zone 0 has 2, zone 1 has 3)" in reason())
    lab.delete("Pod", running[0]["metadata"]["name"])
    wait_outcome(lab, 4, 7)
