"""`explain`, held to the scheduler that each pod names, with random nodes, pods and claims.

EXPLAIN_SEED and EXPLAIN_PODS in the environment draw other cases, and more of them.
"""

import os
import random
from collections import Counter

import pytest
import yaml

from hostfit.cli.explain.answers import answers_to
from hostfit.cli.explain.subjects import subjects_in
from hostfit.cli.support.cluster import with_cluster
from tests.e2e.claims_kit import claim, no_volumes_after, storage_class  # noqa: F401
from tests.e2e.kit import BASELINE, container, device, pod, policy
from tests.e2e.scheduling import wait_empty, why_pending
from tests.e2e.storage_kit import mount_tmpfs, pool, wait_disk
from tests.lab import kubernetes
from tests.lab.shell import wait_for
from tests.random_pods import Appetite, random_spec

pytestmark = pytest.mark.made_up_hardware

SEED, PODS = int(os.environ.get("EXPLAIN_SEED", "1")), int(os.environ.get("EXPLAIN_PODS", "32"))
NODES = ("node-1", "node-2")
STICK = "hostfit.io/stick"
APPETITE = Appetite(cpus=4, memory=128 * 2**20, devices=(STICK,), of_each_device=1)


def set_up_nodes(kit, rng):
    """One has a policy and disks. The other serves only devices, unless the draw gives it a policy too."""
    lab, (first, second) = kit.lab, rng.sample(NODES, 2)
    paths = [mount_tmpfs(kit, first, f"/mnt/drawn-{n}", f"{rng.randint(60, 120)}M") for n in range(2)]
    kit.later(lab.apply, policy(BASELINE, priority=-1000))
    lab.apply(storage_class("scratch"), policy("drawn", first, storagePools=[pool("scratch", "Directory", *paths)]))
    kit.ready(device("stick", {"path": "/dev/null", "shares": 4}))
    if rng.random() < 0.6:
        lab.delete("tp", BASELINE)
        wait_for("the policy to go", lambda: "policy" not in lab.get("ts", second)["spec"], 20)
    for node in NODES:
        kit.label_node(node, "rack", rng.choice("12"))
        kit.wait_allocatable(node, STICK, 4)
        kit.later(lab.patch, "Node", node, {"spec": {"taints": None, "unschedulable": None}})
    for path in paths:
        wait_disk(kit, first, path, healthy=True)
    wait_empty(lab)


def draw_case(rng, name):
    """A pod, and perhaps its claim."""
    spec = random_spec(rng, APPETITE)
    if rng.random() < 0.35:  # A node's totals often have room for this when no zone has.
        spec = {"initContainers": [], "containers": [container("main", {"cpu": rng.randint(5, 9), "memory": "64Mi"})]}
    for key in ("initContainers", "containers"):
        spec[key] = [container(script="true") | one for one in spec[key]]
        for one in spec[key]:
            if key == "containers" or "restartPolicy" in one:
                one["command"] = ["sleep", "3600"]
    main, beside = spec["containers"][0], []
    spec["schedulerName"] = rng.choice(["hostfit", "default-scheduler"])
    rack = {"key": "rack", "operator": rng.choice(["In", "NotIn", "Gt"]), "values": [rng.choice("12")]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [rack]}]}}
    for chance, fields in (
        (0.3, {"nodeSelector": {"kubernetes.io/hostname": rng.choice(NODES)}}),
        (0.1, {"affinity": {"nodeAffinity": required}}),
        (0.5, {"tolerations": [{"key": "drawn", "operator": "Exists"}]}),
    ):
        spec |= fields if rng.random() < chance else {}
    if rng.random() < 0.15:
        spec["hostNetwork"], main["ports"] = True, [{"containerPort": 18080}]
    if rng.random() < 0.05:
        main["resources"]["limits"]["hostfit.io/stik"] = "1"
    if rng.random() < 0.3:
        beside.append(claim(name, f"{rng.randint(10, 90)}Mi"))
        spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    return [*beside, pod(name, **spec)]


def ask(lab, file):
    subjects = subjects_in(str(file))
    return with_cluster(str(lab.kubeconfig), None, lambda client: answers_to(client, subjects, "default"))[0]


def wait_reported(lab):
    """Until each node's report has exactly the pods that hold something there."""

    def reached():
        reports = [one for item in lab.list("ts") for one in item["status"].get("pods", [])]
        pods = {item["metadata"]["uid"]: item for item in lab.list("Pod", "default")}
        assert all(item["status"]["phase"] == "Running" for item in pods.values())
        holding = {one.get("uid") for one in reports if one.get("cpus") or one.get("devices") or one.get("memory")}
        return holding <= pods.keys() and not any(item["spec"].get("volumeOrders") for item in lab.list("ts"))

    wait_for("the nodes to report", reached, 30)


def outcome_of(kit, manifests, file):
    """Asks `explain`, creates the objects, and holds what happens to the answer."""
    lab, name = kit.lab, manifests[-1]["metadata"]["name"]
    file.write_text(yaml.safe_dump_all(manifests))
    wait_reported(lab)

    def settled():
        answer = ask(lab, file)
        return not any(group.get("unsettled") for group in answer["groups"]) and answer

    answer = wait_for("a settled answer", settled, 20)
    groups = {node: group for group in answer["groups"] for node in group["nodes"]}
    case = f"seed {SEED}: {answer}\n{file.read_text()}"
    if kubernetes.minor() < 32:  # It does not know the field, and drops it only without strict validation.
        manifests[-1]["spec"].pop("resources", None)
    lab.apply(*manifests)

    def decided():
        found = lab.get("Pod", name)
        # A scheduler may refuse at first: for a claim that it has yet to see, or for a pod that has just gone.
        is_refused = not answer["fits"] and why_pending(found) and "not found" not in why_pending(found)
        assert found["spec"].get("nodeName") or is_refused, f"{why_pending(found)}\n{case}"
        return found

    if not (node := wait_for(f"a decision on {name}", decided, 40)["spec"].get("nodeName")):
        return "waits"
    assert groups[node]["fits"], f"bound to {node}\n{case}"
    status = kit.wait_phase(name, "Running", "Failed")["status"]
    if groups[node].get("predicted", True) or "refusal" in groups[node]:
        assert status.get("reason") == groups[node].get("refusal", {}).get("reason"), f"{node}: {status}\n{case}"
    return "runs" if status["phase"] == "Running" else "is rejected"


@pytest.mark.timeout(900)
@pytest.mark.extra
def test_explain_agrees_with_the_scheduler_that_the_pod_names(lab, kit, tmp_path):
    rng, running, outcomes = random.Random(SEED), [], Counter()
    set_up_nodes(kit, rng)
    for number in range(PODS):
        if number % 6 == 5:
            change = rng.choice([{"taints": [{"key": "drawn", "effect": "NoSchedule"}]}, {"unschedulable": True}])
            drawn = rng.choice([*NODES, None, None, None])
            for node in NODES:
                reset = {"taints": None, "unschedulable": None}
                lab.patch("Node", node, {"spec": reset | (change if node == drawn else {})})
        name = f"drawn-{number}"
        manifests = draw_case(rng, name)
        outcome = outcome_of(kit, manifests, tmp_path / "case.yaml")
        outcomes[manifests[-1]["spec"]["schedulerName"], outcome] += 1
        outcomes["with a claim", outcome] += len(manifests) > 1
        running += [name] * (outcome == "runs")
        for doomed in [name] * (outcome != "runs") + [running.pop(0) for _ in running[3:]]:
            lab.delete("Pod", doomed)
        if outcome == "waits":
            lab.delete("pvc", name)
    print(dict(outcomes))
    assert all(outcomes[one, outcome] for one in ("hostfit", "default-scheduler") for outcome in ("runs", "waits"))
    assert not outcomes["hostfit", "is rejected"]
