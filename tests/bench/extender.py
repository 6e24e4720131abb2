"""The extender's time to answer and its memory, at 500 nodes and at 5,000."""

import contextlib
import http.client
import itertools
import json
import statistics
import sys
import time
from typing import NamedTuple

from tests.bench import open_local
from tests.bench.fleet import PODS_PER_NODE, Machine, pod, shapes
from tests.bench.loading import PODS, REPORTS, check_alive, empty_cluster, free_port, load, running
from tests.bench.machine import resident_mib
from tests.bench.table import AtMost, Row, TimesFaster
from tests.lab.shell import LabError, say, step, wait_for

NODES = 5000
SHAPES = 50


class Figures(NamedTuple):
    known_ms: float
    new_ms: float
    resident_mib: float
    peer_ms: float | None
    preferring_ms: float


class Caller:
    """In kube-scheduler's place."""

    def __init__(self, port, machines):
        self._port = port
        self._names = [machine.name for machine in machines]

    def send(self, path, body=None):
        """The reply, and the milliseconds until its last byte."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=60)) as connection:
            connection.connect()
            started = time.perf_counter()
            connection.request("POST", path, body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            reply = response.read()
            elapsed = time.perf_counter() - started
        if response.status != 200:
            raise LabError(f"{path} answered {response.status}: {reply[:200]!r}")
        return json.loads(reply), elapsed * 1000

    def _filter(self, manifest, names):
        return self.send("/scheduler/predicates", json.dumps({"Pod": manifest, "NodeNames": names}).encode())

    def fitting(self, manifest):
        """It asks for a few nodes at a time, since hostfit stops once enough of many nodes fit."""
        batches = (self._names[first : first + 50] for first in range(0, len(self._names), 50))
        return [name for names in batches for name in self._filter(manifest, names)[0]["NodeNames"] or ()]

    def place(self, manifest):
        """Milliseconds for the filter of all nodes, plus prioritize of those that it passed."""
        filtered, filter_ms = self._filter(manifest, self._names)
        if filtered.get("Error") or not (passed := filtered.get("NodeNames")):
            raise LabError(f"The extender placed no pod: {str(filtered)[:300]}")
        scores, score_ms = self.send(
            "/scheduler/priorities", json.dumps({"Pod": manifest, "NodeNames": passed}).encode()
        )
        if len(scores) != len(passed):
            raise LabError(f"The extender scored {len(scores)} of {len(passed)} nodes.")
        return filter_ms + score_ms

    def wait_for_sync(self, process, manifest):
        def answers():
            check_alive(process)
            with contextlib.suppress(LabError, OSError):
                return self.place(manifest)

        wait_for(f"{process.args[0]} to fill its caches", answers, 180, interval=1)


def extender_command(kubeconfig, port):
    listen = [f"--listen=127.0.0.1:{port}", f"--port={free_port()}"]
    return [sys.executable, "-m", "hostfit", "extender", f"--kubeconfig={kubeconfig}", *listen]


def _end_a_pod(cluster, caller, machine):
    """Deletes a pod that holds CPUs, reports that as an agent would, and waits until the extender knows."""
    gone = machine.residents.pop(0)
    cluster.request("DELETE", f"{PODS}/{gone.name}", {"gracePeriodSeconds": 0})
    patch = {"status": machine.report()["status"]}
    cluster.request("PATCH", f"{REPORTS}/{machine.name}", patch, content_type="application/merge-patch+json")

    def is_known():
        account = caller.send(f"/cache?nodeName={machine.name}")[0]
        return f"default/{gone.name}" not in account["Holders"] and not account["InFlight"]

    wait_for(f"the extender to see {gone.name} go", is_known, interval=0.005)


def _figures(cluster, machines, changing, peer_program):
    pods = (pod("waiting", spec) for spec in shapes())
    known = list(itertools.islice(pods, SHAPES))
    port, peer_port = free_port(), free_port()
    ours, peer = Caller(port, machines), Caller(peer_port, machines)
    with contextlib.ExitStack() as stack:
        process = stack.enter_context(running(*extender_command(cluster.kubeconfig, port), stderr=None))
        if peer_program:
            flags = [f"--kubeconfig={cluster.kubeconfig}", f"--port={peer_port}"]
            peer.wait_for_sync(stack.enter_context(running(peer_program, "scheduler", *flags)), open_local.POD)
        ours.wait_for_sync(process, known[0])

        def after_a_change(manifest):
            _end_a_pod(cluster, ours, next(changing))
            return ours.place(manifest)

        for manifest in known:
            after_a_change(manifest)
        known_ms, new_ms, peer_ms, preferring_ms = [], [], [], []
        for turn, manifest in enumerate(known):
            known_ms.append(after_a_change(manifest))
            new_ms.append(ours.place(next(pods)))
            preferring = next(pods)
            preferring["spec"]["topologySpreadConstraints"] = [{"whenUnsatisfiable": "ScheduleAnyway"}]
            preferring_ms.append(ours.place(preferring))
            if peer_program and turn % 3 == 0:
                peer_ms.append(peer.place(open_local.POD))
        say(f"the slowest new shape on {len(machines)} nodes took {max(new_ms):.0f} ms")
        medians = map(statistics.median, (known_ms, new_ms))
        theirs = statistics.median(peer_ms) if peer_ms else None
        return Figures(*medians, resident_mib(process.pid), theirs, statistics.median(preferring_ms))


def measure(peers):
    machines, tenth = [Machine(number) for number in range(NODES)], NODES // 10
    changing = iter(machines)
    with empty_cluster() as cluster:
        load(cluster, machines[:tenth])
        small = _figures(cluster, machines[:tenth], changing, None)
        with step(f"storing {NODES:,} nodes and their pods"):
            load(cluster, machines[tenth:])
            if peers.open_local:
                open_local.load(cluster, machines)
        large = _figures(cluster, machines, changing, peers.open_local)
    yield Row(f"Filter plus prioritize, {SHAPES} shapes in turn", "ms", TimesFaster(60), large.known_ms, large.peer_ms)
    yield Row("Filter plus prioritize, a new shape", "ms", TimesFaster(15), large.new_ms, large.peer_ms)
    yield Row("A new shape with preferences, for which all are judged", "ms", None, large.preferring_ms, large.peer_ms)
    yield Row(f"Resident, {NODES:,} nodes and {NODES * PODS_PER_NODE:,} pods", "MiB", AtMost(400), large.resident_mib)
    for name, after, before in zip(("known shapes' time", "new shapes' time", "memory"), large, small, strict=False):
        yield Row(f"Growth from a tenth of that: {name}", "times", AtMost(10), after / before)
