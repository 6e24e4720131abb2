"""How fast the real kube-scheduler binds pods, with the extender and without."""

import itertools
import statistics
import time

from hostfit.api.names import NOMINATED_CONDITION
from tests.bench.fleet import POLICY_LABEL, Machine, shapes
from tests.bench.fleet_agents import FleetAgents
from tests.bench.loading import empty_cluster, load
from tests.bench.schedulers import AS_SHIPPED, EVERY_NODE, HOSTFIT, bind_burst, create, delete_all, scheduling
from tests.bench.table import AtMost, Row, ShareOfPeer
from tests.lab.shell import LabError, say, step

NODES = BURST = 1000
MANY_NODES = 5000
WORKLOADS = 10
RUNS = 3
LONE_PODS = 9


def _rate(cluster, agents, settings):
    # As when several Deployments scale up, one after the other.
    specs = [spec for spec in itertools.islice(shapes(most_cpus=4), WORKLOADS) for _ in range(BURST // WORKLOADS)]
    bound = bind_burst(cluster, agents, settings, specs)
    rate, rejected = (BURST - 1) / (bound[-1].at - bound[0].at), sum(not one.verdict.admitted for one in bound)
    say(f"{rate:.1f} pods a second, {rejected} rejected by the model, with {settings or 'the extender'}")
    return rate


def _rates(cluster, machines, *schedulers):
    agents = FleetAgents(cluster, machines)
    runs = [[_rate(cluster, agents, settings) for settings in schedulers] for _ in range(RUNS)]
    return map(statistics.median, zip(*runs, strict=True))


def _seconds_to_the_lone_node(cluster, lone):
    """Each pod is of a new shape, and larger than any other node's zones. Many nodes' totals would take it."""
    seconds, nominated = [], 0
    with scheduling(cluster, HOSTFIT) as pods:
        # The first pod also waits for kube-scheduler to start.
        for number in range(LONE_PODS + 1):
            main = {"name": "main", "resources": {"limits": {"cpu": "33", "memory": f"{1024 + number}Mi"}}}
            spec = {"containers": [main], "nodeSelector": {POLICY_LABEL: "single-numa-node"}}
            # The last pod's deletion would make kube-scheduler try this one again, with another sample.
            time.sleep(1)
            started = time.perf_counter()
            create(cluster, f"lone-{number}", spec)
            if (bound := next(pods, {})).get("spec", {}).get("nodeName") != lone.name:
                raise LabError(f"The pod lone-{number} was not bound to {lone.name}.")
            seconds.append(time.perf_counter() - started)
            nominated += any(one["type"] == NOMINATED_CONDITION for one in bound["status"]["conditions"])
            delete_all(cluster)
    say(f"{nominated} of {LONE_PODS + 1} samples lacked the lone node")
    say(f"seconds to it: {', '.join(f'{one:.2f}' for one in seconds[1:])}")
    return statistics.median(seconds[1:])


def measure(_):
    machines = list(map(Machine, range(NODES)))
    with empty_cluster() as cluster:
        load(cluster, machines, schedulable=True)
        ours, every_node, shipped = _rates(cluster, machines, HOSTFIT, EVERY_NODE, AS_SHIPPED)
    yield Row(f"Pods bound, {NODES:,} nodes", "a second", ShareOfPeer(1), ours, every_node)
    yield Row("The same, beside the scheduler as shipped", "a second", ShareOfPeer(0.7), ours, shipped)


def measure_large(_):
    lone = Machine(MANY_NODES - 1, {"single-numa-node": 1}, threads=96)
    machines = [*map(Machine, range(MANY_NODES - 1)), lone]
    with empty_cluster() as cluster:
        with step(f"storing {MANY_NODES:,} nodes and their pods"):
            load(cluster, machines, schedulable=True)
        seconds = _seconds_to_the_lone_node(cluster, lone)
        yield Row(f"A pod that fits one node of {MANY_NODES:,}, creation to bind", "s", AtMost(2), seconds)
        ours, shipped = _rates(cluster, machines, HOSTFIT, AS_SHIPPED)
    yield Row(f"Pods bound, {MANY_NODES:,} nodes, beside it as shipped", "a second", ShareOfPeer(0.7), ours, shipped)
