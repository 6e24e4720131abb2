"""The admission model against real kubelets, with settings that the recorded verdicts lack.

MODEL_SEED and MODEL_PODS in the environment give other pods, and more of them for each kubelet.
"""

import json
import os
import random
from collections import Counter
from dataclasses import dataclass

import msgspec
import pytest

from hostfit.api.builtin import PodSpec
from hostfit.api.names import child_labels
from hostfit.api.topologystatus import TopologyStatus
from hostfit.api.version import parse_version
from hostfit.core.admission import Reason, demand_of, node_state, outcomes, release
from tests.e2e.kit import container, pod
from tests.e2e.scheduling import NIC, on_both_nodes
from tests.lab.shell import wait_for
from tests.lab.sysfs import GIB, NodeSpec
from tests.random_pods import MIB, Appetite, random_spec

pytestmark = pytest.mark.made_up_hardware

SEED = os.environ.get("MODEL_SEED", "1")
PODS = int(os.environ.get("MODEL_PODS", "40"))
# The kubelet admits a pod that lacks this volume but starts nothing of it, which is many times quicker.
NEVER_MOUNTED = [{"name": "absent", "configMap": {"name": "absent"}}]


@dataclass(frozen=True)
class Trial:
    node: NodeSpec
    nics: list
    appetite: Appetite
    since: tuple = (1, 31)
    openers: tuple = ()  # the CPUs of pods that each get the node to themselves, before the random ones


def kubelet(policy, scope="container", **more):
    return {
        "topologyManagerPolicy": policy,
        "topologyManagerScope": scope,
        "memoryManagerPolicy": "Static",
        "reservedMemory": [{"numaNode": 0, "limits": {"memory": "100Mi"}}],
        **more,
    }


def cpu_option(*names):
    """Each option was alpha in some supported release. The gate is harmless in the others."""
    options = dict.fromkeys(names, "true")
    return {"cpuManagerPolicyOptions": options, "featureGates": {"CPUManagerPolicyAlphaOptions": True}}


def cpus_only(policy, *options):
    return kubelet(policy, memoryManagerPolicy="None", **cpu_option(*options))


def kubelet_version(lab, node):
    return lab.get("Node", node)["status"]["nodeInfo"]["kubeletVersion"]


SPREAD = "distribute-cpus-across-cores"
UNCORE, ACROSS_ZONES = "prefer-align-cpus-by-uncorecache", "distribute-cpus-across-numa"
CLOSEST = {"topologyManagerPolicyOptions": {"prefer-closest-numa-nodes": "true"}}
# The closest pairs are not those with the lowest IDs.
FOUR_ZONES = {
    "zones": (0, 1, 2, 3),
    "distances": ((10, 32, 21, 12), (32, 10, 11, 21), (21, 11, 10, 32), (12, 21, 32, 10)),
}
PAGES = {2048: 64}
TRIALS = {
    "none": Trial(
        NodeSpec(cores=4, threads=2, memory=GIB, hugepages=PAGES, kubelet=kubelet("none")),
        [0, 0, 1, 1, None],
        Appetite(5, 640 * MIB, 48, (NIC,)),
    ),
    "sparse": Trial(
        NodeSpec((0, 2, 5), {0: 6, 2: 4, 5: 8}, 1, GIB, {2048: {0: 32, 5: 64}}, kubelet=kubelet("single-numa-node")),
        [0, 2, 2, 5, 5, [2, 5]],
        Appetite(6, 640 * MIB, 48, (NIC,)),
    ),
    "closest-restricted": Trial(
        NodeSpec(cores=4, **FOUR_ZONES, kubelet=kubelet("restricted", "pod", **CLOSEST, memoryManagerPolicy="None")),
        [0, 1, 2, 3],
        Appetite(6, 64 * MIB, 0, (NIC,)),
    ),
    "closest-best-effort": Trial(
        NodeSpec(cores=5, memory=GIB, hugepages=PAGES, **FOUR_ZONES, kubelet=kubelet("best-effort", **CLOSEST)),
        [0, 1, 1, 2, 3, 3],
        Appetite(9, 1536 * MIB, 96, (NIC,), 3),
    ),
    "whole-cores": Trial(
        NodeSpec((0, 1, 3), 4, 2, GIB, PAGES, kubelet=kubelet("restricted", "pod", **cpu_option("full-pcpus-only"))),
        [0, 1, 1, 3, None],
        Appetite(8, 1024 * MIB, 64, (NIC,)),
    ),
    "spread": Trial(
        NodeSpec((0, 1), 6, 2, GIB, PAGES, kubelet=kubelet("best-effort", "pod", **cpu_option(SPREAD))),
        [0, 0, 1, [0, 1]],
        Appetite(8, 768 * MIB, 48, (NIC,)),
    ),
    "uncore-threads": Trial(
        NodeSpec(cores=12, threads=2, cores_per_cache=4, kubelet=cpus_only("restricted", UNCORE)),
        [],
        Appetite(14, 64 * MIB),
        since=(1, 32),
    ),
    "uncore-uneven": Trial(
        NodeSpec(cores={0: 14, 1: 11}, cores_per_cache=4, kubelet=cpus_only("none", UNCORE)),
        [],
        Appetite(8, 64 * MIB),
        since=(1, 32),
    ),
    "distribute": Trial(
        NodeSpec(tuple(range(6)), 5, memory=GIB, kubelet=cpus_only("none", ACROSS_ZONES)),
        [],
        Appetite(20, 64 * MIB),
        openers=(16, 19, 23),
    ),
    "distribute-whole-cores": Trial(
        NodeSpec((0, 1, 2), 4, 2, kubelet=cpus_only("best-effort", ACROSS_ZONES, "full-pcpus-only")),
        [0, 1, 1],
        Appetite(16, 64 * MIB, 0, (NIC,), cpu_step=2),
    ),
}
PAIRS = [
    ("none", "sparse"),
    ("closest-restricted", "closest-best-effort"),
    pytest.param(("whole-cores", "spread"), marks=pytest.mark.extra),
    pytest.param(("uncore-threads", "uncore-uneven"), marks=pytest.mark.extra),
    pytest.param(("distribute", "distribute-whole-cores"), marks=pytest.mark.extra),
]


@pytest.fixture(scope="module", autouse=True)
def restored_nodes(lab):
    yield
    on_both_nodes(lambda name: lab.node(name).reset())


def free_nics(state):
    """The agent may still be withdrawing an earlier test's devices, which no pod here asks for."""
    return dict(zip(state.layout.device_names, state.free_devices, strict=True)).get(NIC)


def figures(state):
    return bin(state.free_cpus), state.free_memory, state.memory_groups, state.memory_holders, free_nics(state)


def totals(state):
    return bin(state.free_cpus), list(map(sum, state.free_memory)), state.memory_holders, free_nics(state)


class Witness:
    """Sends pods to one kubelet, and holds the model to all that follows."""

    def __init__(self, kit, name, spec, nics=()):
        self.kit, self.lab, self.name = kit, kit.lab, name
        self.lab.node(name).reconfigure(spec)
        version = kubelet_version(self.lab, name)
        self.release = parse_version(version).release
        if nics:
            kit.foreign_plugin(name, NIC, nics)
            kit.wait_allocatable(name, NIC, len(nics))

        def describes_the_new_node():
            status = self.status()
            assert [(zone.id, zone.cpus.capacity) for zone in status.zones] == [
                (zone, len(spec.cpus(zone))) for zone in spec.zones
            ]
            assert status.kubelet.topology_manager_policy == spec.kubelet["topologyManagerPolicy"]
            assert status.kubelet.topology_manager_scope == spec.kubelet.get("topologyManagerScope", "container")
            assert status.kubelet.cpu_manager_policy_options == spec.kubelet.get("cpuManagerPolicyOptions", {})
            assert status.kubelet.version == version
            assert not status.unmodelled and not status.agent.problem
            assert not [item for item in status.pods if item.namespace == "default"]
            devices = [*status.devices, *(item for zone in status.zones for item in zone.devices)]
            assert sum(item.free or 0 for item in devices if item.name == NIC) == len(nics)
            return node_state(status)

        self.state = wait_for(f"the status of {name} to follow", describes_the_new_node, 30)
        self.held = {}

    def status(self):
        return TopologyStatus.model_validate(self.lab.get("ts", self.name)).status

    def send(self, name, spec, run):
        """Returns the reason of the kubelet's refusal, or None."""
        if self.release < (1, 34):  # The API server would drop or refuse the field.
            spec = {key: value for key, value in spec.items() if key != "resources"}
        predicted = outcomes(self.state, demand_of(msgspec.convert(spec, PodSpec)))
        story = f"seed {SEED}, pod {name}: {json.dumps(spec)} on {figures(self.state)}"
        self.lab.apply(self._manifest(name, spec, run))

        def judged():
            status = self.lab.get("Pod", name)["status"]
            # A kubelet that has just started reports a refused pod as Pending at first, but without containers.
            return (status["phase"] == "Failed" or "containerStatuses" in status) and status

        status = wait_for(f"the verdict on {name}", judged, interval=0.03)
        reason = status.get("reason")
        # The kubelet checks the node's totals only after its managers have agreed. That check is the scheduler's.
        of_managers = None if (reason or "").startswith("OutOf") else reason
        matching = [verdict for verdict in predicted if verdict.reason == of_managers]
        assert matching, f"{story}: expected {[str(verdict.refusal) for verdict in predicted]}, but got {status}"
        if reason:
            self._forget_refused(name, story)
        else:
            self.held[name] = None
            if run:
                self.kit.wait_phase(name, "Running")
            self._expect([verdict.running if run else verdict.node for verdict in matching], story)
        return reason

    def remove(self, *names):
        expected = self.state
        for name in names:
            expected = release(expected, self.held.pop(name))
            self.lab.delete("Pod", name, grace=0, wait=False)
        self._expect([expected], f"seed {SEED}, removal of {names} from {figures(self.state)}")

    def _forget_refused(self, name, story):
        """The kubelet may have given its first containers memory, and frees that in the lowest zones of their group.

        So the amounts stay but can move. Once the status includes a later pod, it shows where they ended up.
        """
        self.lab.delete("Pod", name, grace=0, wait=False)
        self.lab.apply(self._manifest(f"after-{name}", {"initContainers": [], "containers": [{}]}, run=False))
        self.held[f"after-{name}"] = None
        self._expect([self.state], story, totals)

    def _expect(self, states, story, seen_as=figures):
        def reached():
            status = self.status()
            held = {item.name: item for item in status.pods if item.namespace == "default"}
            assert held.keys() == self.held.keys()
            state = node_state(status)
            found, expected = seen_as(state), list(map(seen_as, states))
            assert found in expected, f"{found} is none of {expected}"
            return state, held

        self.state, self.held = wait_for(f"the state after {story}", reached, 15, interval=0.03)

    def _manifest(self, name, spec, run):
        def complete(own, ends):
            return container(script="true" if ends else "exec sleep 3600") | own

        inits = [complete(own, "restartPolicy" not in own) for own in spec["initContainers"]]
        apps = [complete(own, False) for own in spec["containers"]]
        if not run:
            apps[0]["volumeMounts"] = [{"name": "absent", "mountPath": "/absent"}]
        spec = spec | {"initContainers": inits, "containers": apps, "volumes": [] if run else NEVER_MOUNTED}
        return pod(name, nodeName=self.name, **spec)


@pytest.mark.parametrize("names", PAIRS, ids="+".join)
def test_random_pods_get_the_predicted_verdicts_and_leave_the_predicted_state(kit, names):
    since = max(TRIALS[name].since for name in names)
    if parse_version(version := kubelet_version(kit.lab, "node-1")).release < since:
        pytest.skip(f"kubelet {version} lacks the option")

    def churn(node, name):
        trial, rng, reasons = TRIALS[name], random.Random(f"{SEED} {name}"), Counter()
        witness = Witness(kit, node, trial.node, trial.nics)
        for cpus in trial.openers:
            spec = {"initContainers": [], "containers": [container("main", {"cpu": cpus, "memory": "32Mi"})]}
            assert witness.send(f"{name}-of-{cpus}", spec, run=False) is None
            witness.remove(f"{name}-of-{cpus}")
        for number in range(PODS):
            reason = witness.send(f"{name}-{number}", random_spec(rng, trial.appetite), run=number % 10 == 0)
            reasons[reason] += 1
            # Its own generator, so that the kubelet's random choice of devices never changes the pods to come.
            leaving = random.Random(rng.random())
            if gone := [held for held in sorted(witness.held) if leaving.random() < (0.5 if reason else 0.15)]:
                witness.remove(*gone)
        print(name, dict(reasons))
        return reasons

    for reasons in on_both_nodes(churn, names):
        assert reasons[None] and any(reasons[reason] for reason in Reason), reasons


def test_an_init_container_ties_its_pod_to_a_full_zone_and_a_sidecar_does_not(kit):
    def twice(node, first):
        witness = Witness(kit, node, NodeSpec(cores=32, kubelet={"topologyManagerPolicy": "single-numa-node"}))
        spec = {
            "initContainers": [container("first", {"cpu": 1, "memory": "32Mi"}, "true") | first],
            "containers": [container("main", {"cpu": 26, "memory": "32Mi"})],
        }
        reasons = [witness.send(f"{node}-{number}", spec, run=True) for number in range(2)]
        return reasons, witness.state.free_cpus_by_zone()

    sidecar = {"restartPolicy": "Always", "command": ["sleep", "3600"]}
    assert on_both_nodes(twice, [{}, sidecar]) == [
        ([None, "TopologyAffinityError"], {0: 5, 1: 32}),
        ([None, None], {0: 3, 1: 6}),
    ]


def test_a_snapshot_has_the_kubelets_version(kit):
    def snapshot():
        return json.loads(kit.hostfit("snapshot", "node-1").stdout)

    assert wait_for("a snapshot", snapshot)["node"]["kubeletVersion"] == kubelet_version(kit.lab, "node-1")


def test_a_node_with_a_later_option_is_unmodelled_while_a_scheduler_of_the_first_release_exists(kit):
    witness = Witness(kit, "node-1", NodeSpec(kubelet=cpus_only("restricted", ACROSS_ZONES)))
    older = pod("older-scheduler", schedulerName="nobody")
    older["metadata"] |= {"namespace": "hostfit-system", "labels": child_labels("scheduler")}
    kit.lab.apply(older)
    try:
        listed = wait_for("the option to be listed", lambda: witness.status().unmodelled)
    finally:
        kit.lab.delete("Pod", "older-scheduler", "hostfit-system", grace=0)
    assert listed == (f"cpuManagerPolicyOptions: {ACROSS_ZONES}=true",)
    wait_for("the option to be dropped", lambda: not witness.status().unmodelled)
