"""Runs the soak, and prints what it did and found."""

import argparse
import contextlib
import itertools
import random
import sys
import time

from tests.bench.cluster import lab_kit
from tests.bench.machine import describe_hardware
from tests.bench.table import AtMost, Row, render
from tests.e2e.claims_kit import remove_volumes
from tests.e2e.csi_kit import csi_component, stop_users
from tests.lab.install import pod_logs
from tests.lab.shell import LabError, say, wait_for
from tests.soak import checks, faults, operations
from tests.soak.workload import EXITS, REJECTED, Workload

STEP_SECONDS = 0.5
FAULT_SECONDS = 20
# Shares of the run. Growth shows only in a process that lives, so ours are killed and replaced only in the first.
KILLING, SETTLING, MEASURING = 0.6, 0.1, 0.3
MOST_GROWTH_MIB = 3
NEVER = (*EXITS.values(), "copies harmed", "overbooked", REJECTED, "pods evicted needlessly")


def churn(workload, seconds, all_operations, all_faults, fault_seconds, at_least=1):
    """Runs whole operations until the time is over, and `at_least` of them, with faults falling in between."""
    rng, counts, end = workload.rng, workload.counts, time.monotonic() + seconds
    next_faults, next_fault = faults.in_turn(rng, all_faults), time.monotonic() + fault_seconds / 2
    for done, (name, operation) in enumerate(faults.in_turn(rng, all_operations)):
        if done >= at_least and time.monotonic() > end:
            return
        say(f"{time.strftime('%X')} {name}; {counts['pods']} pods so far")
        counts[name] += 1
        for _ in itertools.chain(operation(workload), range(2)):
            workload.step()
            # A fault or an operation can thus fall in any stage of the step's pod.
            time.sleep(rng.uniform(0, 2 * STEP_SECONDS))
            counts["overbooked"] += checks.is_overbooked(workload.lab)
            if time.monotonic() > next_fault:
                fault_name, fault = next(next_faults)
                if fault(workload):
                    counts[fault_name] += 1
                    say(f"{time.strftime('%X')}   {fault_name}")
                next_fault = time.monotonic() + fault_seconds * rng.uniform(0.5, 1.5)


def drain(workload):
    """Reads each signed volume once more, then deletes everything."""
    workload.delete_pods()
    for name in workload.signed_volumes():
        workload.use(name)
    wait_for("the last readers", lambda: not workload.harvest(), 180)
    for name in list(workload.volumes):
        workload.discard(name)

    def is_released():
        # A volume that was made while its controller's watch was down is not even Bound yet.
        phases = {volume["status"]["phase"] for volume in workload.lab.list("pv")}
        return not workload.lab.list("pvc") and phases <= {"Released", "Failed"}

    # This is kube-controller-manager's work, and its watches back off for a minute or more after API server restarts.
    wait_for("Kubernetes to release the volumes", is_released, 180)


def soak(kit, seed, seconds):
    workload = Workload(kit, random.Random(seed))
    kit.later(remove_volumes, kit.lab)
    workload.prepare()
    every = operations.REPLACING | operations.OTHERS
    churn(workload, seconds * KILLING, every, faults.KILLS | faults.RESTARTS, FAULT_SECONDS, at_least=len(every))
    gentle = operations.OTHERS, faults.RESTARTS, 2 * FAULT_SECONDS
    churn(workload, seconds * SETTLING, *gentle)
    early = wait_for("all our processes", lambda: checks.memory(kit), 120, ignore=(LabError, OSError))
    churn(workload, seconds * MEASURING, *gentle)
    late = checks.memory(kit)
    if died := sorted(name for name, _ in early.keys() - late.keys()):
        say(f"These died by themselves: {', '.join(died)}\n{pod_logs(kit.lab)}")
    drain(workload)
    began, counts = time.monotonic(), workload.counts
    checks.wait_converged(kit)
    yield Row("Status converged after the last deletion", "s", AtMost(60), time.monotonic() - began)
    print(", ".join(f"{name}: {number}" for name, number in sorted(counts.items())))
    through_both = counts["radios held through DRA"] and counts["radios held through DevicePlugin"]
    if not (
        counts["signatures read back"]
        and counts["clones read back"]
        and counts["snapshot restored"]
        and counts["pods that ran to their end"]
        and (through_both or not workload.has_dra)
    ):
        raise LabError("Nothing ran, so the soak shows nothing.")
    for name in NEVER:
        yield Row(name[0].upper() + name[1:], "times", AtMost(0), counts[name])
    yield Row("Processes that died by themselves", "times", AtMost(0), len(died))
    for container in sorted({name for name, _ in early}):
        growth = [late[key] - early[key] for key in early.keys() & late.keys() if key[0] == container]
        yield Row(f"Memory growth: {container}", "MiB", AtMost(MOST_GROWTH_MIB), max(growth, default=0))


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description="Exits with 1 if a check fails.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=15)
    arguments = parser.parse_args()
    with lab_kit() as kit, csi_component(kit), contextlib.ExitStack() as cleanup:
        cleanup.callback(kit.clear)
        cleanup.callback(stop_users, kit.lab)
        try:
            rows = list(soak(kit, arguments.seed, arguments.minutes * 60))
        except (LabError, AssertionError):
            print(pod_logs(kit.lab))
            raise
    print(f"{render(rows)}\n\nSeed {arguments.seed}. Hardware: {describe_hardware()}")
    sys.exit(any(row.met is False for row in rows))


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(f"soak: {error}")
