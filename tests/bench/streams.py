"""The `streams` suite: kubectl through a virtual node, beside the same kubectl against the other cluster."""

import filecmp
import random
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.bench.cluster import two_kits
from tests.bench.machine import peak_mib, process_of, resident_mib
from tests.bench.table import AtMost, Row, ShareOfPeer, TimesPeer
from tests.e2e.burst_kit import guests, needy, offer_gadgets, target
from tests.lab.shell import LabError, step

EXECS, COPIES, MIB = 31, 5, 100
MOST_GROWTH_MIB = 3


def measure(_peers):
    with two_kits() as (kit, there), tempfile.TemporaryDirectory() as scratch:
        offer_gadgets(there)
        kit.ready(target())
        kit.start(needy("far"))
        ways = ((kit.lab, "far"), (there.lab, guests(there.lab)[0]["metadata"]["name"]))
        with step(f"Running {EXECS} commands each way"):
            seconds = _medians(ways, EXECS, lambda cluster, pod: cluster.kubectl("exec", pod, "--", "true"))
        yield Row("kubectl exec POD -- true", "ms", TimesPeer(2), *(1000 * one for one in seconds))

        original, copy = Path(scratch, "original"), Path(scratch, "copy")
        original.write_bytes(random.Random(1).randbytes(MIB * 2**20))
        operator = process_of(kit.leader("operator"))
        Path(f"/proc/{operator}/clear_refs").write_text("5")  # starts the peak afresh
        before = resident_mib(operator)

        def download(cluster, pod):
            copy.unlink(missing_ok=True)
            cluster.kubectl("cp", f"{pod}:/data", copy)

        def compare():
            if not filecmp.cmp(original, copy, shallow=False):
                raise LabError("The file has changed on its way.")

        def upload(cluster, pod):
            cluster.kubectl("cp", original, f"{pod}:/data")

        # Buffers take their room in the first copy. Memory is flat if the later ones add nothing to that.
        upload(*ways[0])
        download(*ways[0])
        first_peak = peak_mib(operator)
        with step(f"Copying {MIB} MiB {COPIES} times each way"):
            up = _medians(ways, COPIES, upload)
            down = _medians(ways, COPIES, download, compare)
        yield Row(f"kubectl cp of {MIB} MiB, to the pod", "MiB/s", ShareOfPeer(0.5), *(MIB / one for one in up))
        yield Row("The same, from the pod", "MiB/s", ShareOfPeer(0.5), *(MIB / one for one in down))
        yield Row("The operator's peak growth in a first copy each way", "MiB", None, first_peak - before)
        yield Row(f"In {2 * COPIES} more copies", "MiB", AtMost(MOST_GROWTH_MIB), peak_mib(operator) - first_peak)


def _medians(ways, times, action, check=lambda: None):
    """The ways take turns, so that a busy moment slows both."""
    seconds = [[] for _ in ways]
    for _ in range(times):
        for way, taken in zip(ways, seconds, strict=True):
            started = time.perf_counter()
            action(*way)
            taken.append(time.perf_counter() - started)
            check()
    return [median(taken) for taken in seconds]
