"""The operator's process on a real API server, with simulated agents on 100 nodes and on 1,000."""

import asyncio
import contextlib
import sys
import time
from collections import Counter
from dataclasses import dataclass

import msgspec
import uvloop

from hostfit.api import kinds
from hostfit.api.names import AGENT, OPERATOR, SCHEDULER
from hostfit.controller.operator import NODE_WORKERS
from hostfit.kube.access import find_access
from hostfit.kube.client import Client
from hostfit.kube.informer import Informer
from tests.bench import agents
from tests.bench.fleet import Machine
from tests.bench.journal import Journal, replay
from tests.bench.loading import check_alive, free_port, in_parallel, running
from tests.bench.machine import cpu_seconds, peak_mib
from tests.bench.table import AtMost, Row, TimesPeer
from tests.e2e.kit import device, policy
from tests.lab.api import has_condition
from tests.lab.control_plane import ControlPlane
from tests.lab.install import NAMESPACE
from tests.lab.paths import CHECKOUT
from tests.lab.shell import LabError, say

FEW, MANY = 100, 1000
DEVICES, POLICIES = 50, 10
ROUNDS = 3
# Longer than a watch lasts, and than the time between two lists.
IDLE_SECONDS = 65
POOL = "example.com/pool"


@dataclass
class Figures:
    seconds: float = 0
    bare_seconds: float = 0
    empty_mib: float = 0
    peak_mib: float = 0
    idle_writes: int = 0
    change_writes: float = 0
    change_cpu_ms: float = 0
    strangers_written: int = 0


def _resources():
    """Every device selects every node, and a tenth are guarded. Each policy governs a tenth of the nodes."""
    for number in range(DEVICES):
        name, guards = f"device-{number:02}", {} if number % 10 else {"namespaces": ["default"]}
        yield kinds.HOST_PATH_DEVICE, device(name, {"path": f"/dev/{name}", "shares": agents.SHARES}, **guards)
    for number in range(POLICIES):
        yield kinds.TOPOLOGY_POLICY, policy(f"pool-{number}", nodeSelector={"matchLabels": {POOL: str(number)}})


@contextlib.contextmanager
def _cluster(machines):
    def store(number):
        node = machines[number].node()
        node["metadata"]["labels"][POOL] = str(number % POLICIES)
        node["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
        cluster.request("POST", "/api/v1/nodes", node)

    with ControlPlane("scale", scheduler=False, controller_manager=False) as cluster:
        cluster.kubectl("apply", "--server-side", "-k", CHECKOUT / "crds")
        cluster.apply(CHECKOUT / "manifests/namespace.yaml")
        for name in (AGENT, SCHEDULER):
            cluster.apply(
                {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": NAMESPACE}}
            )
        cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
        in_parallel(store, range(len(machines)))
        yield cluster


class Trial:
    """One cluster, from the first resource to an operator with nothing to do."""

    def __init__(self, journal, client, machines):
        self._journal, self._client, self._nodes = journal, client, len(machines)
        self._agents = agents.Agents(client, machines)
        self._devices = Informer(client, kinds.HOST_PATH_DEVICE, msgspec.json.decode)
        self._policies = Informer(client, kinds.TOPOLOGY_POLICY, msgspec.json.decode)
        self._process = None
        self.figures = Figures()

    async def run(self, idle_seconds):
        """Returns the writes that it took to converge."""
        async with asyncio.TaskGroup() as tasks:
            helpers = [tasks.create_task(part.run()) for part in (self._agents, self._devices, self._policies)]
            async with self._operator():
                self.figures.empty_mib = peak_mib(self._process.pid)
                writes = await self._converge()
                await self._change_one_node()
            # One that starts on a full cluster reads it all at once, and must find nothing to do.
            start = len(self._journal.entries)
            async with self._operator():
                await asyncio.sleep(idle_seconds)
            idle = self._written_since(start)
            # A new leader sends each child once, since only the server can tell whether that changes it.
            self.figures.idle_writes = len(idle) - len({write.path for write in idle if write.method == "PUT"})
            for helper in helpers:
                helper.cancel()
        return writes

    @contextlib.asynccontextmanager
    async def _operator(self):
        flags = [f"--kubeconfig={self._journal.kubeconfig}", f"--port={free_port()}", f"--grpc-port={free_port()}"]
        command = [sys.executable, "-m", "hostfit", "operator", "--image=localhost/hostfit", "--log-level=warning"]
        with running(*command, *flags, stderr=None) as self._process:
            while not await self._has_leader():
                check_alive(self._process)
                await asyncio.sleep(0.2)
            yield
            check_alive(self._process)
            self.figures.peak_mib = max(self.figures.peak_mib, peak_mib(self._process.pid))
            self._process.terminate()  # It gives up the lease.
            await asyncio.to_thread(self._process.wait, 30)

    async def _has_leader(self):
        lease = await self._client.get(kinds.LEASE, OPERATOR, NAMESPACE)
        return lease and msgspec.json.decode(lease)["spec"].get("holderIdentity")

    def _written_since(self, start):
        return [write for write in self._journal.entries[start:] if write.author == OPERATOR]

    async def _until_status(self, nodes_down=0, unplugged=0):
        """Until both kinds count what they should, and are Ready if they should be."""

        def agrees(informer, expected, devices):
            items = informer.items.values()
            return (
                len(items) == expected
                and sum(item.get("status", {}).get("devices", 0) for item in items) == devices
                and (nodes_down or all(has_condition(item, "Ready") for item in items))
            )

        devices, deadline = (self._nodes - nodes_down) * DEVICES - unplugged, time.monotonic() + 60 + self._nodes
        while not (agrees(self._devices, DEVICES, devices) and agrees(self._policies, POLICIES, devices)):
            check_alive(self._process)
            if time.monotonic() > deadline:
                raise LabError(f"The status of the resources never came to {devices:,} devices.")
            await asyncio.sleep(0.05)

    async def _until_quiet(self):
        seen = None
        while seen != (seen := len(self._journal.entries)):
            await asyncio.sleep(1)

    async def _converge(self):
        started, cpu = time.perf_counter(), cpu_seconds(self._process.pid)
        for kind, manifest in _resources():
            await self._client.apply(kind, manifest)
        await self._until_status()
        self.figures.seconds = time.perf_counter() - started
        writes, cpu = self._journal.entries[:], cpu_seconds(self._process.pid) - cpu
        ours = Counter(
            next(k for k in reversed(w.path.split("/")[2:]) if k in _PLURALS) for w in self._written_since(0)
        )
        say(f"{self._nodes:,} nodes: {self.figures.seconds:.1f} s and {len(writes):,} writes")
        say(f"the operator took {cpu:.1f} s of CPU, and wrote {dict(ours.most_common())}")
        await self._until_quiet()
        return writes

    async def _change_one_node(self):
        """A device is unplugged and comes back, and then the node's agent fails and recovers."""
        node = Machine(self._nodes // 2).name
        start, cpu = len(self._journal.entries), cpu_seconds(self._process.pid)
        for _ in range(ROUNDS):
            for unplugged in ("device-01", None):
                self._agents.unplug(node, unplugged)
                await self._until_status(unplugged=bool(unplugged))
            for ready in (False, True):
                await self._agents.set_ready(f"{AGENT}-{node}", ready)
                await self._until_status(nodes_down=not ready)
        await self._until_quiet()
        writes, figures = self._written_since(start), self.figures
        figures.change_cpu_ms = (cpu_seconds(self._process.pid) - cpu) * 1000 / (4 * ROUNDS)
        figures.change_writes = len(writes) / (4 * ROUNDS)
        figures.strangers_written = sum("/node-" in write.path and node not in write.path for write in writes)


_PLURALS = {kind.plural for kind in vars(kinds).values() if isinstance(kind, kinds.Kind)}


def converge(nodes, idle_seconds):
    async def run():
        async with Client(find_access(str(journal.kubeconfig)), "bench") as client:
            trial = Trial(journal, client, machines)
            return trial.figures, await trial.run(idle_seconds)

    machines = list(map(Machine, range(nodes)))
    with _cluster(machines) as cluster, Journal(cluster, cluster.folder) as journal:
        return uvloop.run(run())


def bare_seconds(nodes, writes):
    with _cluster(list(map(Machine, range(nodes)))) as cluster:
        return replay(cluster, writes, NODE_WORKERS + agents.WORKERS)


def rows(few, many):
    yield Row(f"Operator's peak memory, {MANY:,} nodes", "MiB", AtMost(300), many.peak_mib)
    yield Row("Writes but leases, restarted and idle", "writes", AtMost(0), many.idle_writes)
    yield Row("One node changes: writes to other nodes", "writes", AtMost(0), many.strangers_written)
    yield Row(
        f"One node changes: writes, beside {FEW} nodes", "writes", TimesPeer(1.1), many.change_writes, few.change_writes
    )
    yield Row(f"One node changes: CPU, beside {FEW} nodes", "ms", TimesPeer(1.5), many.change_cpu_ms, few.change_cpu_ms)
    yield Row(f"Time to converge, beside {FEW} nodes", "s", TimesPeer(MANY / FEW), many.seconds, few.seconds)
    growths = (figures.peak_mib - figures.empty_mib for figures in (many, few))
    yield Row(f"Memory for the resources, beside {FEW} nodes", "MiB", TimesPeer(MANY / FEW), *growths)
    yield Row("Time to converge, beside the bare writes", "s", TimesPeer(3), many.seconds, many.bare_seconds)


def measure(_):
    few, _ = converge(FEW, idle_seconds=1)
    many, writes = converge(MANY, IDLE_SECONDS)
    many.bare_seconds = bare_seconds(MANY, writes)
    yield from rows(few, many)
