"""The memory and idle CPU of the real agent pod, with the lab's kubelet, API server and probes."""

import contextlib
import math
import threading
import time
from functools import partial
from pathlib import Path
from statistics import median

from hostfit.agent.dra.naming import slice_name
from hostfit.agent.dra.slices import DEVICES_PER_SLICE
from hostfit.api import kinds
from tests.bench.cluster import lab_kit
from tests.bench.kubelet import Stream
from tests.bench.machine import percent_of_a_core, process_of, resident_mib
from tests.bench.plugins import plug
from tests.bench.table import AtMost, Row
from tests.e2e.kit import device
from tests.e2e.monitoring_kit import scrape
from tests.lab import kubernetes
from tests.lab.shell import LabError, step, wait_for

NODE = "node-1"
FOLDER = "/dev/hostfit-bench"
NAMES = [f"bench-{number}" for number in range(10)]
SHARES = 1000
REPLUGS = 1000
NEW_DEVICES = 20
# One round of the agent's slow rescan.
IDLE_SECONDS = 30
SCRAPE_SECONDS = 15
SETTLE_SECONDS = 3


def measure_footprint():
    with lab_kit() as kit:
        node = kit.lab.node(NODE)
        root = Path(f"/proc/{node.host.pid}/root")
        node.run("mkdir", FOLDER)
        kit.later(node.run, "rm", "-r", FOLDER)
        paths = [Path(f"{root}{FOLDER}/{name}") for name in NAMES]
        for path in paths:
            plug(path)
        yield from _with_device_plugins(kit, paths, root / "var/lib/kubelet/device-plugins")
        if kubernetes.minor() >= 34:
            yield from _with_dra(kit, paths)


def _serve(kit, api):
    """Returns a new agent's process, and what scrapes its metrics."""
    kit.ready(*(device(name, {"path": f"{FOLDER}/{name}", "shares": SHARES}, node=NODE, api=api) for name in NAMES))
    kit.restart(kit.agents()[NODE])  # So that earlier work does not count.
    time.sleep(SETTLE_SECONDS)
    return process_of(kit.agents()[NODE]), partial(scrape, kit.lab, kit.agents()[NODE])


def _with_device_plugins(kit, paths, sockets):
    agent, scrape_agent = _serve(kit, "DevicePlugin")
    with step("Watching the idle agent"):
        for delay in range(1, IDLE_SECONDS, SCRAPE_SECONDS):
            threading.Timer(delay, scrape_agent).start()
        idle = percent_of_a_core(agent, IDLE_SECONDS)
    before = resident_mib(agent)
    with step(f"Replugging {REPLUGS} times"):
        _replug(paths, sockets, scrape_agent)
    time.sleep(SETTLE_SECONDS)
    after = resident_mib(agent)
    yield Row(f"Resident, {len(NAMES)} resources of {SHARES:,} shares", "MiB", AtMost(68), before)
    yield Row(f"Resident after {REPLUGS:,} replugs", "MiB", AtMost(68), after)
    yield Row("Growth over those replugs", "MiB", AtMost(2), after - before)
    yield Row("Idle CPU", "% of a core", AtMost(0.5), idle)


def _with_dra(kit, paths):
    agent, scrape_agent = _serve(kit, "DRA")
    with step(f"Replugging {REPLUGS} times with DRA"):
        for _ in range(REPLUGS // len(paths)):
            scrape_agent()
            for change, shares in ((Path.unlink, 0), (plug, SHARES)):
                for path in paths:
                    change(path)
                _wait_for_slices(kit, max(1, math.ceil(shares / DEVICES_PER_SLICE)) * len(paths))
    time.sleep(SETTLE_SECONDS)
    yield Row(f"Resident with DRA after {REPLUGS:,} replugs", "MiB", AtMost(75), resident_mib(agent))
    yield Row("New device to its ResourceSlice", "ms", AtMost(200), 1000 * median(_slice_delays(kit, paths[0].parent)))


def _wait_for_slices(kit, number):
    """It reads one slice and the count of the rest, since ten thousand devices would keep the machine busy."""

    def reached():
        listed = kit.lab.request("GET", kinds.RESOURCE_SLICE.path(), query={"limit": 1})
        return len(listed["items"]) + listed["metadata"].get("remainingItemCount", 0) == number

    wait_for(f"{number} slices", reached, interval=0.05)


def _slice_delays(kit, folder):
    """With the ten large resources still served, for one more whose devices have one share."""
    kit.ready(device("new", f"{FOLDER}/new-*", node=NODE, api="DRA"))
    name = slice_name(NODE, "hostfit.io/new", 0)
    for total in range(1, NEW_DEVICES + 1):
        time.sleep(0.25)
        plugged = time.perf_counter()
        plug(folder / f"new-{total}")
        wait_for(
            "the slice",
            lambda n=total: len(kit.lab.get("ResourceSlice", name)["spec"]["devices"] or ()) == n,
            interval=0.005,
        )
        yield time.perf_counter() - plugged


def _replug(paths, sockets, scrape_agent):
    """Listens beside the kubelet and waits for each list, or the agent could merge many replugs into none."""
    with contextlib.ExitStack() as cleanup:
        streams = [cleanup.enter_context(contextlib.closing(Stream(path))) for path in sockets.glob("hostfit-*.sock")]
        if len(streams) != len(paths):
            raise LabError(f"The agent serves {len(streams)} resources, not {len(paths)}.")
        for _ in range(REPLUGS // len(paths)):
            scrape_agent()
            for change, shares in ((Path.unlink, 0), (plug, SHARES)):
                for path in paths:
                    change(path)
                for stream in streams:
                    stream.next_list(shares.__eq__)
