"""The `status` suite: how soon a node's TopologyStatus follows its pods."""

import time
from statistics import median

from tests.bench.cluster import lab_kit
from tests.bench.table import AtMost, Row
from tests.e2e.kit import pod
from tests.lab.shell import step, wait_for

NODE = "node-1"
PODS = 9
CPUS = 2
POLL_SECONDS = 0.02
# Longer than the agent's pauses, so that no sample starts with a read already due.
QUIET_SECONDS = 0.5


def measure(_peers):
    admissions, removals = [], []
    with lab_kit() as kit, step(f"Starting and deleting {PODS} pods"):
        lab = kit.lab
        wait_for("a status without test pods", lambda: not _seen(lab)[0])
        _, free = _seen(lab)
        for number in range(PODS):
            name = f"bench-{number}"
            manifest = pod(name, {"cpu": CPUS, "memory": "64Mi"}, nodeName=NODE)
            admissions.append(_delay(lab, ([name], free - CPUS), lab.apply, manifest))
            kit.wait_phase(name, "Running")
            removals.append(_delay(lab, ([], free), lab.delete, "Pod", name, wait=False))
    yield Row("Pod's admission to TopologyStatus", "ms", AtMost(1000), 1000 * median(admissions))
    yield Row("Pod's removal to TopologyStatus", "ms", AtMost(1000), 1000 * median(removals))


def _seen(lab):
    """The status's test pods and free CPUs."""
    status = lab.get("ts", NODE)["status"]
    pods = [item["name"] for item in status.get("pods", []) if item["namespace"] == "default"]
    return pods, sum(zone["cpus"]["free"] for zone in status["zones"])


def _delay(lab, expected, change, *args, **options):
    """The clock starts before the request, so the API server's and the kubelet's own time count too."""
    time.sleep(QUIET_SECONDS)
    started = time.perf_counter()
    change(*args, **options)
    wait_for(f"the pods and free CPUs {expected}", lambda: _seen(lab) == expected, 45, interval=POLL_SECONDS)
    return time.perf_counter() - started
