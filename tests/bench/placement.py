"""Where a burst of pods lands on 1,000 nodes: whether the strategies, topology spread and affinity count."""

import statistics
from collections import Counter

from hostfit.api.topologypolicy import Strategy
from hostfit.core.admission.cpus import cpus_in
from hostfit.core.admission.node import zone_mask
from tests.bench.fleet import RACK_LABEL, RACKS, Machine
from tests.bench.fleet_agents import FleetAgents
from tests.bench.loading import REPORTS, empty_cluster, in_parallel, load
from tests.bench.schedulers import HOSTFIT, bind_burst
from tests.bench.table import Row

NODES, BURST = 1000, 200
SPEC = {"containers": [{"name": "main", "resources": {"limits": {"cpu": "2", "memory": "2Gi"}}}]}
_SPREAD = {"maxSkew": 1, "topologyKey": RACK_LABEL, "whenUnsatisfiable": "ScheduleAnyway"}
_FIRST_RACK = {"matchExpressions": [{"key": RACK_LABEL, "operator": "In", "values": ["0"]}]}


def _set_strategy(cluster, machines, strategy):
    patch = {"spec": {"scheduling": {"strategy": strategy}}}

    def write(machine):
        cluster.request("PATCH", f"{REPORTS}/{machine.name}", patch, content_type="application/merge-patch+json")

    in_parallel(write, machines)


def _percent_in_use(verdict):
    """Of the CPUs in the pod's zones, with the pod."""
    state, (placement,) = verdict.running, verdict.placements
    cpus = cpus_in(state.layout.cpus, zone_mask(state.layout.zone_ids, placement.zones))
    return 100 * (cpus & ~state.free_cpus).bit_count() / cpus.bit_count()


def measure(_):
    machines = list(map(Machine, range(NODES)))
    racks = {machine.name: machine.rack for machine in machines}
    with empty_cluster() as cluster:
        load(cluster, machines, schedulable=True)
        agents = FleetAgents(cluster, machines)

        def burst(**more):
            return bind_burst(cluster, agents, HOSTFIT, [SPEC | more] * BURST)

        spread = burst(topologySpreadConstraints=[_SPREAD | {"labelSelector": {"matchLabels": {"burst": ""}}}])
        fullest = max(Counter(racks[one.node] for one in spread).values())
        yield Row(f"Spread over {RACKS} racks: the fullest rack", "pods", None, fullest)
        preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": _FIRST_RACK}]}
        there = sum(racks[one.node] == 0 for one in burst(affinity={"nodeAffinity": preferred}))
        yield Row("Affinity for one rack: pods in it", "%", None, 100 * there / BURST)
        for strategy in Strategy:
            _set_strategy(cluster, machines, strategy)
            in_use = statistics.mean(_percent_in_use(one.verdict) for one in burst())
            yield Row(f"`{strategy}`: CPUs in use in the pod's zone", "%", None, in_use)
