"""`hostfit explain`, held to what the scheduler and the kubelets then do."""

import json

import pytest
import yaml

from hostfit.api.cpuset import parse_cpuset
from tests.e2e.kit import BASELINE, deployment, device, pod, policy
from tests.e2e.scheduling import ours, wait_outcome, why_pending
from tests.e2e.storage_kit import MI, mount_tmpfs, pool, wait_disk
from tests.lab import kubernetes
from tests.lab.shell import wait_for

pytestmark = pytest.mark.made_up_hardware


def explain(kit, *arguments, text=None):
    return [
        json.loads(line) for line in kit.hostfit("explain", "-o", "json", *arguments, text=text).stdout.splitlines()
    ]


def wait_reported(lab, pods):
    def reached():
        reports = [item["status"].get("pods", []) for item in lab.list("ts")]
        return {one["uid"] for report in reports for one in report if one.get("cpus")} == {
            item["metadata"]["uid"] for item in pods
        }

    wait_for("the nodes to report exactly these pods", reached, 20)


@pytest.mark.main_path
def test_a_dry_run_foretells_what_runs_and_a_waiting_pod_is_told_what_is_short(lab, kit):
    wait_reported(lab, [])
    web = deployment(ours("web", 5), replicas=5)
    picky = pod("picky", {"cpu": 900, "memory": "64Mi"}, node="node-1")
    picky["spec"]["topologySpreadConstraints"] = [{"topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}]
    fitting, refused = explain(kit, "-f", "-", text=yaml.safe_dump_all([web, picky]))
    assert fitting["replicas"] == {"wanted": 5, "placed": 0, "fit": 4} and fitting["notes"] == []
    (group,) = fitting["groups"]
    assert (group["nodes"], group["containers"]) == (["node-1", "node-2"], [{"name": "main", "zones": [0]}])
    assert not refused["fits"]
    for group in refused["groups"]:
        assert group["shortages"][0]["needed"] == group["refusal"]["shortfalls"][0]["needed"] == 900
        assert ("nodeSelector" in group["reasons"][0]) == (group["nodes"] == ["node-2"])
    assert "default-scheduler" in refused["notes"][0] and "topology spread" in refused["notes"][1]

    lab.apply(web)
    running, (waiting,) = wait_outcome(lab, 4, 1)
    wait_reported(lab, running)
    text = kit.hostfit("explain", waiting["metadata"]["name"]).stdout
    assert "fits on 0 of 2 nodes" in text and "needs 5 cpu (zone 0 has 2, zone 1 has 3)" in text
    assert explain(kit, "deployment/web")[0]["replicas"] == {"wanted": 5, "placed": 4, "fit": 0}
    metadata = running[0]["metadata"]
    text = kit.hostfit("explain", f"pod/{metadata['name']}", "-n", "default").stdout
    # Two replicas that reach the kubelet in the other order swap their predicted zones, so ask the report.
    reported = lab.get("ts", running[0]["spec"]["nodeName"])["status"]["pods"]
    (cpus,) = (one["cpus"] for one in reported if one["uid"] == metadata["uid"])
    zone = min(parse_cpuset(cpus)) // 8
    assert f"is bound to {running[0]['spec']['nodeName']} (Running)" in text
    assert f"It holds 5 cpu ({cpus}) in zone {zone}." in text
    assert "has no Pod" in kit.hostfit("explain", metadata["name"], "-n", "kube-system", check=False).stderr


def test_it_refuses_where_the_stock_filters_do(lab, kit):
    kit.later(lab.patch, "Node", "node-2", {"spec": {"unschedulable": None}})
    lab.patch("Node", "node-2", {"spec": {"unschedulable": True}})
    lab.apply(pod("hungry", {"cpu": "99500m"}, schedulerName="hostfit"))
    reason = wait_for("the scheduler's reason", lambda: why_pending(lab.get("Pod", "hungry")), 20)
    assert "1 Insufficient cpu" in reason
    first, second = explain(kit, "hungry")[0]["groups"]
    assert [shortage["resource"] for shortage in first["shortages"]] == ["cpu"] and len(first["reasons"]) == 1
    assert (second["nodes"], second["reasons"][0]) == (["node-2"], "the node is cordoned")


def test_claims_get_disks_or_their_shortfall_and_a_volume_ties_its_pod(lab, kit):
    path = mount_tmpfs(kit, "node-1", "/mnt/explained", "100M")
    lab.apply(policy("explained", node="node-1", priority=10, storagePools=[pool("scratch", "Directory", path)]))
    wait_disk(kit, "node-1", path, free=100 * MI)
    local = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "explained"}}
    local |= {"provisioner": "hostfit.io/local", "volumeBindingMode": "WaitForFirstConsumer"}
    local["parameters"] = {"pool": "scratch"}
    spec = {"storageClassName": "explained", "accessModes": ["ReadWriteOnce"]}
    spec["resources"] = {"requests": {"storage": "60Mi"}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec}
    user = pod("user", schedulerName="hostfit", volumes=[{"name": "a", "persistentVolumeClaim": {"claimName": "data"}}])
    own = [{"name": "a", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}}]
    web = deployment(pod("web", schedulerName="hostfit", volumes=own), replicas=3)
    text = yaml.safe_dump_all([local, claim, user, web])
    single, several = wait_for("a fit", lambda: (a := explain(kit, "-f", "-", text=text))[0]["fits"] and a, 15)
    here, there = single["groups"]
    assert (here["nodes"], here["claims"][0]["disk"], single["notes"]) == (["node-1"], path, [])
    assert there["reasons"] == ["the node has no storage pool scratch"] and several["replicas"]["fit"] == 1

    for manifest in (local, claim, user):
        lab.apply(manifest)
    kit.later(lab.delete, "StorageClass", "explained")
    kit.later(lab.delete, "PersistentVolumeClaim", "data")
    kit.wait_phase("user", "Running", timeout=30)
    # Once the pool is gone, nothing else deletes it.
    kit.later(
        lab.delete, "PersistentVolume", lab.get("PersistentVolumeClaim", "data")["spec"]["volumeName"], wait=False
    )
    output = kit.hostfit("explain", "-f", "-", text=text).stdout
    assert f"claim data is on {path} of pool scratch" in output and "the claim data ties the pod to node-1" in output
    assert f"needs 60Mi ({path} has 40Mi)" in output


def test_devices_alone_a_stalled_update_an_infeasible_resize_and_a_misspelt_resource(lab, kit):
    resizes = kubernetes.minor() >= 33  # Before that, it needs a gate.
    kit.ready(device("zigbee", "/dev/null", node="node-1"))
    kit.later(lab.apply, policy(BASELINE, priority=-1000))
    lab.delete("tp", BASELINE)
    wait_for("the policy to go", lambda: "policy" not in lab.get("ts", "node-1")["spec"], 20)
    kit.wait_allocatable("node-1", "hostfit.io/zigbee", 1)
    web = deployment(pod("web", {"hostfit.io/zigbee": 1}))
    del web["spec"]["strategy"]
    text = yaml.safe_dump_all([web, pod("typo", {"hostfit.io/zigbe": 1})])
    fitting, typo = explain(kit, "-f", "-", text=text)
    assert fitting["replicas"]["fit"] == 1 and "an update would stall" in fitting["notes"][0]
    assert typo["notes"][0] == "no node offers hostfit.io/zigbe. The nearest name is hostfit.io/zigbee"

    lab.apply(web, pod("grown", {"cpu": 2, "memory": "64Mi"}, node="node-1"))
    wait_outcome(lab, 2, 0)
    lab.patch("Deployment", "web", {"spec": {"template": {"metadata": {"annotations": {"version": "2"}}}}})
    more = {"name": "main", "resources": {"limits": {"cpu": 12}, "requests": {"cpu": 12}}}
    if resizes:
        lab.patch("Pod", "grown", {"spec": {"containers": [more]}}, type="strategic", subresource="resize")
    _, (surge,) = wait_outcome(lab, 2, 1)
    (stalled,) = explain(kit, "deployment/web")
    assert stalled["replicas"] == {"wanted": 1, "placed": 0, "fit": 0, "earlier": 1}
    for answer in (stalled, *explain(kit, surge["metadata"]["name"])):
        assert "the update stalls" in answer["notes"][0] and "strategy: Recreate" in answer["notes"][0]

    if resizes:
        wait_for("the kubelet's no", lambda: "Infeasible" in str(lab.get("Pod", "grown")["status"]["conditions"]), 20)
    wide = pod("wide", {"cpu": "10500m"}, node="node-1")
    assert explain(kit, "-f", "-", text=yaml.safe_dump(wide))[0]["fits"]
    kit.start(wide)
    lab.patch("Deployment", "web", {"spec": {"strategy": {"type": "Recreate", "rollingUpdate": None}}})
    kit.wait_phase(surge["metadata"]["name"], "Running")
