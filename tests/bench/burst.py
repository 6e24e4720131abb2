"""The `burst` suite: how soon a pod that does not fit here is bound in another cluster."""

import time
from statistics import median

from tests.bench.cluster import two_kits
from tests.bench.table import AtMost, Row
from tests.e2e.burst_kit import guests, needy, offer_gadgets, target, wait_nothing_there
from tests.e2e.kit import BASELINE
from tests.lab.shell import step, wait_for

PODS = 9
BURST_AFTER = 1
POLL_SECONDS = 0.02


def measure(_peers):
    with two_kits() as (kit, there):
        east = there.lab
        offer_gadgets(there)
        yield Row("End of burstAfter to the remote binding", "ms", AtMost(1000), _median(kit, east, "Candidates"))
        east.delete("tp", BASELINE)
        yield Row("The same, without hostfit's scheduler there", "ms", AtMost(1000), _median(kit, east, "NodeByNode"))


def _median(kit, east, placement):
    kit.ready(target(burstAfter=f"{BURST_AFTER}s"))
    wait_for(placement, lambda: kit.lab.get("ct", "east")["status"].get("placement") == placement)
    with step(f"Sending {PODS} pods"):
        return 1000 * median(_delay(kit, east, f"bench-{number}") for number in range(PODS))


def _delay(kit, east, name):
    """The clock starts before the pod is created, so the time to find it unschedulable counts too."""
    started = time.perf_counter()
    kit.lab.apply(needy(name))
    wait_for("the binding", lambda: any("nodeName" in g["spec"] for g in guests(east, name)), interval=POLL_SECONDS)
    delay = time.perf_counter() - started - BURST_AFTER
    kit.wait_phase(name, "Running")
    kit.lab.delete("Pod", name)
    wait_nothing_there(east)
    return delay
