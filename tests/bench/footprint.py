"""The memory and idle CPU of the real agent pod, with the lab's kubelet, API server and probes."""

import contextlib
import threading
import time
from functools import partial
from pathlib import Path

from tests.bench.cluster import lab_kit
from tests.bench.kubelet import Stream
from tests.bench.machine import percent_of_a_core, process_of, resident_mib
from tests.bench.plugins import plug
from tests.bench.table import AtMost, Row
from tests.e2e.kit import device
from tests.e2e.monitoring_kit import scrape
from tests.lab.shell import LabError, step

NODE = "node-1"
FOLDER = "/dev/hostfit-bench"
NAMES = [f"bench-{number}" for number in range(10)]
SHARES = 1000
REPLUGS = 1000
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
        kit.restart(kit.agents()[NODE])  # So that earlier work does not count.
        kit.ready(*(device(name, {"path": f"{FOLDER}/{name}", "shares": SHARES}, node=NODE) for name in NAMES))
        agent = process_of(kit.agents()[NODE])
        scrape_agent = partial(scrape, kit.lab, kit.agents()[NODE])
        time.sleep(SETTLE_SECONDS)
        with step("Watching the idle agent"):
            for delay in range(1, IDLE_SECONDS, SCRAPE_SECONDS):
                threading.Timer(delay, scrape_agent).start()
            idle = percent_of_a_core(agent, IDLE_SECONDS)
        before = resident_mib(agent)
        with step(f"Replugging {REPLUGS} times"):
            _replug(paths, root / "var/lib/kubelet/device-plugins", scrape_agent)
        time.sleep(SETTLE_SECONDS)
        after = resident_mib(agent)
        yield Row(f"Resident, {len(NAMES)} resources of {SHARES:,} shares", "MiB", AtMost(70), before)
        yield Row(f"Resident after {REPLUGS:,} replugs", "MiB", AtMost(70), after)
        yield Row("Growth over those replugs", "MiB", AtMost(2), after - before)
        yield Row("Idle CPU", "% of a core", AtMost(0.5), idle)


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
