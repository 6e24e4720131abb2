"""TopologyStatus against the kubelet's own books."""

import json
import random

import pytest

from hostfit.api.cpuset import parse_cpuset
from tests.e2e.kit import container, pod
from tests.lab.shell import wait_for
from tests.lab.sysfs import GIB, NodeSpec

pytestmark = pytest.mark.made_up_hardware

NODE = "node-2"
NIC = "example.com/nic"
STATIC_MEMORY = {
    "topologyManagerPolicy": "best-effort",
    "memoryManagerPolicy": "Static",
    "reservedMemory": [{"numaNode": 0, "limits": {"memory": "100Mi"}}],
}


def random_pod(rng, name):
    def limits():
        wanted = {"cpu": rng.choice([1, 2, 3, "500m"]), "memory": rng.choice(["64Mi", "600Mi", "1200Mi"])}
        return wanted | ({NIC: rng.randint(1, 2)} if rng.random() < 0.4 else {})

    inits = [container("init", limits(), "true")] if rng.random() < 0.5 else []
    script = "true" if rng.random() < 0.3 else "exec sleep 3600"
    return pod(name, limits(), script, nodeName=NODE, initContainers=inits)


def kubelet_books(node, active):
    """Free CPUs, memory and devices from the checkpoints. Admitting a pod has made the kubelet tidy them."""

    def read(name):
        return json.loads(node.run("cat", f"/var/lib/kubelet/{name}").stdout)

    cpus, memory = read("cpu_manager_state"), read("memory_manager_state")
    devices = read("device-plugins/kubelet_internal_checkpoint")["Data"]["PodDeviceEntries"] or []
    held = {
        (zone, name) for e in devices if e["PodUID"] in active for zone, ids in e["DeviceIDs"].items() for name in ids
    }
    return {
        "cpus": parse_cpuset(cpus["defaultCpuSet"]) - {0},
        "memory": [zone["memoryMap"]["memory"]["free"] for _, zone in sorted(memory["machineState"].items())],
        "devices": [3 - sum(zone == own for own, _ in held) for zone in ("0", "1")],
    }


@pytest.mark.extra
def test_after_churn_the_status_equals_the_kubelets_checkpoints(lab, kit):
    node = lab.node(NODE)
    kit.later(node.reset)
    node.reconfigure(NodeSpec(memory=GIB, kubelet=STATIC_MEMORY))
    kit.foreign_plugin(NODE, NIC, [0, 0, 0, 1, 1, 1])
    kit.wait_allocatable(NODE, NIC, 6)
    rng = random.Random(4)
    busy = []

    def agrees():
        status = lab.get("ts", NODE)["status"]
        pods = lab.list("Pod", field_selector=f"spec.nodeName={NODE}")
        active = {item["metadata"]["uid"] for item in pods if item["status"]["phase"] not in ("Succeeded", "Failed")}
        assert {item["uid"] for item in status["pods"]} == active
        zones = status["zones"]
        assert kubelet_books(node, active) == {
            "cpus": frozenset().union(*(parse_cpuset(zone["cpus"]["freeCPUs"]) for zone in zones)),
            "memory": [zone["memory"][0]["free"] for zone in zones],
            "devices": [next(item["free"] for item in zone["devices"] if item["name"] == NIC) for zone in zones],
        }
        return status

    def settled():
        pods = lab.list("Pod", "default")
        brief = [item for item in pods if item["spec"]["containers"][0]["command"][-1] == "true"]
        return all(item["status"]["phase"] not in ("Pending", "Running" if item in brief else "") for item in pods)

    for turn in range(4):
        for item in lab.list("Pod", "default"):
            if rng.random() < 0.6:
                lab.delete("Pod", item["metadata"]["name"], grace=0, wait=False)
        lab.apply(*(random_pod(rng, f"churn-{turn}-{number}") for number in range(4)))
        wait_for("the pods to settle", settled)
        lab.apply(pod(f"tidier-{turn}", nodeName=NODE))
        busy += [item for item in wait_for("the status to agree", agrees, 15)["pods"] if "cpus" in item]
    assert any("devices" in item for item in busy)


def test_init_containers_keep_cpus_and_finished_pods_keep_none(lab, kit):
    def free_cpus():
        return lab.get("ts", NODE)["status"]["summary"]["freeCPU"]

    memory = {"memory": "32Mi"}
    kit.run(pod("done", {"cpu": 7} | memory, "true", node=NODE))
    wait_for("its CPUs to be free", lambda: free_cpus() == "7/7 8/8", 5)
    init = container("init", {"cpu": 5} | memory, "true")
    kit.start(pod("wide", {"cpu": 1} | memory, node=NODE, initContainers=[init]))
    wait_for("five CPUs to be held", lambda: free_cpus() == "2/7 8/8", 5)


def test_unusual_hardware_gives_a_valid_status(lab, kit):
    node = lab.node(NODE)
    kit.later(node.reset)
    node.reconfigure(NodeSpec(zones=(0, 2, 5), cores={0: 2, 5: 4}, memory={0: 4 * GIB, 2: GIB}))
    wait_for("the new zones", lambda: lab.get("ts", NODE)["status"]["summary"]["freeCPU"] == "1/1 0/0 4/4")
    zones = kit.wait_condition("ts", NODE)["status"]["zones"]
    assert [(zone["id"], zone["memory"][0]["capacity"]) for zone in zones] == [(0, 4 * GIB), (2, GIB), (5, 0)]


def test_a_frozen_agent_shows_as_not_ready(lab, kit):
    kit.freeze_agent(NODE)
    kit.wait_condition("ts", NODE, status="False", reason="AgentNotReady")


@pytest.mark.made_up_hardware
@pytest.mark.main_path
def test_a_snapshot_of_a_live_node_can_be_simulated(lab, kit, tmp_path):
    kit.start(pod("holder", {"cpu": 5, "memory": "64Mi"}, node="node-1"))
    wait_for("the report", lambda: lab.get("ts", "node-1")["status"]["summary"]["freeCPU"] == "2/7 8/8")
    (tmp_path / "pods.json").write_text(json.dumps([pod(name, {"cpu": 5, "memory": "64Mi"}) for name in "ab"]))
    for form in ("json", "yaml"):
        snapshot = kit.hostfit("snapshot", "node-1", "-o", form).stdout
        result = kit.hostfit("simulate", "-", "--pods", tmp_path / "pods.json", "-o", "json", text=snapshot)
        first, second = json.loads(result.stdout)["verdicts"]
        assert (first["freeCPUs"], second["reason"]) == ({"0": 2, "1": 3}, "TopologyAffinityError")
    assert "unknown node 'nowhere'" in kit.hostfit("snapshot", "nowhere", check=False).stderr
