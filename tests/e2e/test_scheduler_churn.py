"""Random pods that come, go and preempt on nodes of mixed policies, under our scheduler and under the stock one.

CHURN_SEED in the environment gives other pods. Without it, the stock scheduler's run ends at its first rejection.
"""

import os
import random
from collections import Counter

import msgspec
import pytest
from kubernetes.utils import parse_quantity

from hostfit.api.builtin import PodSpec
from hostfit.api.topologystatus import TopologyStatus
from hostfit.core.admission import demand_of, node_state, outcomes
from tests.e2e.kit import container, pod
from tests.e2e.scheduling import NIC, names, on_both_nodes, priority_classes, wait_free, wait_nics, why_pending
from tests.lab import kubernetes
from tests.lab.shell import wait_for
from tests.lab.sysfs import GIB, NodeSpec
from tests.random_pods import MIB, Appetite, random_spec

pytestmark = pytest.mark.made_up_hardware

SEED = os.environ.get("CHURN_SEED", "1")
WAVES, WAVE = 15, 20
APPETITE = Appetite(8, 512 * MIB, 0, (NIC,))
NICS = [0] * 6 + [1] * 6
CLASSES = (["low", "middle", "high"], [15, 4, 1])
PINNED_MEMORY = {"memoryManagerPolicy": "Static", "reservedMemory": [{"numaNode": 0, "limits": {"memory": "100Mi"}}]}
NODES = [
    NodeSpec(cores=24, memory=3 * GIB, kubelet={"topologyManagerPolicy": "single-numa-node", **PINNED_MEMORY}),
    NodeSpec(cores=12, threads=2, kubelet={"topologyManagerPolicy": "restricted", "topologyManagerScope": "pod"}),
]


def never_starting(name, spec, scheduler):
    """The kubelet admits a pod that lacks a volume but starts nothing of it, which is many times quicker."""
    inits, apps = ([container() | own for own in spec[key]] for key in ("initContainers", "containers"))
    apps[0]["volumeMounts"] = [{"name": "absent", "mountPath": "/absent"}]
    volumes = [{"name": "absent", "configMap": {"name": "absent"}}]
    if kubernetes.minor() < 32:  # It has no pod-level resources.
        spec.pop("resources", None)
    return pod(name, schedulerName=scheduler, volumes=volumes, **spec | {"initContainers": inits, "containers": apps})


def has_verdict(item):
    return item["status"]["phase"] == "Failed" or "containerStatuses" in item["status"]


def is_rejected(item):
    """A victim fails too, but without a reason."""
    return item["status"]["phase"] == "Failed" and "reason" in item["status"]


class Churn:
    def __init__(self, lab, scheduler):
        self.lab, self.scheduler = lab, scheduler
        self.verdicts, self.sent = {}, 0

    def run(self, until=None):
        arrivals, departures = random.Random(SEED), random.Random(SEED)
        ranks = random.Random(SEED)
        for wave in range(WAVES):
            pods = self.look() if wave else []
            if until in self.verdicts.values():
                return
            leaving = [item for item in pods if has_verdict(item) and departures.random() < 0.7]
            if wave % 5 == 3 and self.scheduler == "hostfit":
                self.preempt(f"hostfit-{wave:02}")
                leaving = []
            for number in range(WAVE):
                name = f"{self.scheduler}-{wave:02}-{number}"
                spec = random_spec(arrivals, APPETITE) | {"priorityClassName": ranks.choices(*CLASSES)[0]}
                self.lab.apply(never_starting(name, spec, self.scheduler))
                self.sent += 1
                # Between the arrivals, so that deletions race with binds.
                for name in names(leaving[number::WAVE]):
                    self.lab.delete("Pod", name, grace=0, wait=False)

    def preempt(self, prefix):
        """Fills over half of each zone, and sends pods that only the totals fit. A wave races with their victims."""

        def send(name, cpus, rank):
            main = {"name": "main", "resources": {"limits": {"cpu": str(cpus), "memory": "64Mi"}}}
            spec = {"initContainers": [], "containers": [main], "priorityClassName": rank}
            self.lab.apply(never_starting(f"{prefix}-{name}", spec, self.scheduler))
            self.sent += 1

        self.lab.request("DELETE", "/api/v1/namespaces/default/pods", {"gracePeriodSeconds": 0})
        for number in range(4):
            send(f"half-{number}", 13, "low")
        wait_for("a pod in each zone", lambda: all(map(has_verdict, self.look())), 30)
        before = len(events(self.lab, "Preempting"))
        for number in range(2):
            send(f"large-{number}", 16, "high")
        wait_for("a zone preemption", lambda: len(events(self.lab, "Preempting")) > before, 30, interval=0.02)

    def look(self):
        """Waits until each pod has been tried, and notes the kubelets' verdicts."""

        def tried():
            pods = self.lab.list("Pod", "default")
            assert not names(item for item in pods if not (has_verdict(item) or why_pending(item)))
            return pods

        pods = wait_for("each pod to be tried", tried, 30)
        for item in filter(has_verdict, pods):
            self.verdicts[item["metadata"]["name"]] = item["status"]["reason"] if is_rejected(item) else "admitted"
        return pods


def events(lab, reason):
    found = lab.list("Event", "default", field_selector=f"reason={reason}")
    return [event["message"] for event in found if event["involvedObject"]["name"].startswith("hostfit-")]


def requested(item, resource):
    """As kube-scheduler counts it."""

    def of(part):
        return parse_quantity(part.get("resources", {}).get("requests", {}).get(resource, 0))

    sidecars = peak = 0
    for init in item["spec"].get("initContainers", []):
        peak = max(peak, sidecars + of(init))
        sidecars += of(init) if "restartPolicy" in init else 0
    return of(item["spec"]) or max(peak, sidecars + sum(map(of, item["spec"]["containers"])))


def fitting(lab):
    """The unbound pods for which a node has room, both in total and by zone."""
    pods, found = [item for item in lab.list("Pod") if item["status"]["phase"] != "Failed"], set()
    for node in lab.list("Node"):
        name, allocatable = node["metadata"]["name"], node["status"]["allocatable"]
        state = node_state(TopologyStatus.model_validate(lab.get("ts", name)).status)
        there = [item for item in pods if item["spec"].get("nodeName") == name]
        room = {
            resource: parse_quantity(allocatable[resource]) - sum(requested(item, resource) for item in there)
            for resource in ("cpu", "memory", NIC)
        }
        for item in pods:
            if "nodeName" not in item["spec"] and all(requested(item, key) <= free for key, free in room.items()):
                demand = demand_of(msgspec.convert(item["spec"], PodSpec))
                if all(verdict.admitted for verdict in outcomes(state, demand)):
                    found.add((item["metadata"]["name"], name, why_pending(item)))
    return found


def test_kubelets_reject_none_of_our_random_pods_and_some_of_the_stock_schedulers(lab, kit):
    def prepare(node, spec):
        lab.node(node).reconfigure(spec)
        kit.foreign_plugin(node, NIC, NICS)
        wait_nics(kit, node, [6, 6])
        wait_free(lab, node, "23/23 24/24")

    priority_classes(kit)
    lab.request("DELETE", "/api/v1/namespaces/default/events")
    kit.later(on_both_nodes, lambda node: lab.node(node).reset())
    on_both_nodes(prepare, NODES)

    ours, stock = Churn(lab, "hostfit"), Churn(lab, "default-scheduler")
    ours.run()

    def settled():
        assert not fitting(lab)
        return ours.look()

    wait_for("each pod that fits to be bound", settled, 30)
    lab.request("DELETE", "/api/v1/namespaces/default/pods", {"gracePeriodSeconds": 0})
    stock.run(until=None if "CHURN_SEED" in os.environ else "TopologyAffinityError")
    stock.look()

    counts = {run.scheduler: Counter(run.verdicts.values()) for run in (ours, stock)}
    for run in (ours, stock):
        verdicts = counts[run.scheduler]
        rejected = verdicts.total() - verdicts["admitted"]
        print(f"{run.scheduler}: kubelets rejected {rejected} of {run.sent} pods, seed {SEED}: {dict(verdicts)}")
    print(f"{len(events(lab, 'Preempting'))} zone preemptions, and {len(events(lab, 'Preempted'))} victims in all")
    # These also tell of a rejected pod that was preempted before anyone looked.
    assert events(lab, "PredictionFailed") == events(lab, "TopologyAffinityError") == []
    assert {name: verdict for name, verdict in ours.verdicts.items() if verdict != "admitted"} == {}
    assert counts["hostfit"]["admitted"] > WAVES * WAVE / 2
    assert counts["default-scheduler"]["TopologyAffinityError"] > 0
