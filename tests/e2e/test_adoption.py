"""Workloads that cannot name a scheduler get ours: by `adoptPods`, by kustomize or by Helm."""

import json
import os
import shutil

import pytest
import yaml

from tests.e2e.doctor_kit import wait_findings
from tests.e2e.kit import condition, daemon_set, deployment, pod, policy
from tests.e2e.scheduling import fill, pinned, wait_empty, wait_outcome
from tests.lab import kubernetes
from tests.lab.install import NAMESPACE
from tests.lab.paths import CHECKOUT
from tests.lab.shell import run, wait_for
from tests.lab.tools import helm_program

pytestmark = pytest.mark.made_up_hardware

STOCK = "default-scheduler"
GATE = ("--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true")
EXAMPLE = CHECKOUT / "examples/scheduler-name"
NODE_1 = {"kubernetes.io/hostname": "node-1"}


def adopting(name="adopter", node=None, **selectors):
    return policy(name, node, scheduling={"adoptPods": selectors})


def restart_api_server(lab, *flags):
    lab.stop_api_server()
    lab.start_api_server(*flags)


def our_policies(lab):
    kinds = "mutatingadmissionpolicies,mutatingadmissionpolicybindings"
    return lab.kubectl("get", kinds, "--selector=app.kubernetes.io/name=hostfit", "-o", "name").stdout.split()


def test_a_policy_says_that_the_api_is_missing_and_adopts_pods_once_it_is_served(lab, kit):
    wait_empty(lab)
    kit.ready(adopting(podSelector={"matchLabels": {"app": "chart"}}))
    if kubernetes.minor() < 36:
        assert "MutatingAdmissionPolicy" in condition(lab.get("tp", "adopter"), "PodsNotAdopted")["message"]
        wait_findings(kit, PodsNotAdopted="topologypolicy/adopter")
        if kubernetes.minor() < 34:
            return
        kit.later(restart_api_server, lab)
        restart_api_server(lab, *GATE)
        wait_for("the warning to go", lambda: not condition(lab.get("tp", "adopter"), "PodsNotAdopted"), 60)
    kit.wait_condition("tp", "adopter")

    chart = deployment(pinned("chart", 5), replicas=6)
    (answer,) = map(
        json.loads, kit.hostfit("explain", "-o", "json", "-f", "-", text=json.dumps(chart)).stdout.splitlines()
    )
    assert answer["replicas"] == {"wanted": 6, "placed": 0, "fit": 4} and "adopts" in answer["notes"][0]
    lab.apply(chart)
    wait_outcome(lab, 4, 2)

    def scheduler(item, daemon=False):
        if daemon:
            owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "1", "controller": True}
            item["metadata"]["ownerReferences"] = [owner]
        return lab.apply(item, dry_run=True)[0]["spec"]["schedulerName"]

    assert scheduler(pod("other")) == STOCK
    kit.ready(adopting(node="node-1"))
    assert scheduler(pod("other")) == scheduler(pod("confined", nodeSelector=NODE_1), daemon=True) == "hostfit"
    assert scheduler(pod("own", schedulerName="another")) == "another"
    for spared in (pod("a", namespace="kube-system"), pod("b", namespace=NAMESPACE), pod("c", nodeName="node-1")):
        assert scheduler(spared) == STOCK
    for spared in (pod("everywhere"), pod("elsewhere", node="node-2"), pod("cni", node="node-1", hostNetwork=True)):
        assert scheduler(spared, daemon=True) == STOCK

    lab.apply(adopting("typo", namespaceSelector={"matchLabels": {"team": "not a label's value"}}))
    refused = kit.wait_condition("tp", "typo", "Stalled", reason="AdoptionRefused")
    assert "not a label's value" in condition(refused)["message"]
    kit.ready(adopting(namespaceSelector={"matchLabels": {"team": "numa"}}))
    assert scheduler(pod("other")) == STOCK
    lab.delete("tp", "typo")
    wait_for("one policy and its binding to be left", lambda: len(our_policies(lab)) == 2, 20)
    kit.ready(policy("adopter"))
    wait_for("its admission policy to go", lambda: not our_policies(lab), 20)


def test_the_doctor_names_the_workloads_whose_pods_are_rejected(lab, kit):
    wait_empty(lab)
    fill(kit, "node-1", pinned("first", 5), pinned("second", 5))
    kit.later(lab.request, "DELETE", "/api/v1/namespaces/default/events", query={"fieldSelector": "type=Warning"})
    lab.apply(daemon_set(pinned("daemon", 4, node="node-1")))
    wait_for("a pod to be replaced", lambda: lab.list("Event", "default", field_selector="reason=FailedDaemonPod"), 20)
    wait_findings(kit, OtherScheduler="daemonset/default/daemon")
    lab.delete("DaemonSet", "daemon", "default")
    lab.apply(deployment(pinned("chart", 4, node="node-1")))
    wait_for("a rejection", lambda: lab.list("Pod", "default", "app=chart", "status.phase=Failed"), 20)
    lab.patch("Deployment", "chart", {"spec": {"replicas": 0}}, "default")
    wait_findings(kit, OtherScheduler="deployment/default/chart")
    wait_findings(kit, OtherScheduler="scheduling.adoptPods")


@pytest.mark.parametrize("tool", ["kustomize", "helm"])
def test_the_example_gives_a_charts_workloads_our_scheduler(lab, tmp_path, tool):
    web, template = deployment(pod("web")), {"spec": pod("job")["spec"]}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"}, "spec": {"template": template}}
    cron = job | {"kind": "CronJob", "spec": {"schedule": "@daily", "jobTemplate": {"spec": job["spec"]}}}
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/all.yaml").write_text(yaml.safe_dump_all([web, job, cron, daemon_set(pod("daemon"))]))
    if tool == "kustomize":
        shutil.copytree(EXAMPLE, tmp_path / EXAMPLE.name)
        (tmp_path / "kustomization.yaml").write_text("resources: [templates/all.yaml]\ncomponents: [scheduler-name]\n")
        rendered = lab.kubectl("kustomize", tmp_path).stdout
    else:
        (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: chart, version: 1.0.0}")
        path = os.pathsep.join([str(CHECKOUT / ".lab/bin"), os.environ["PATH"]])
        helm = ["env", f"PATH={path}", f"HELM_DATA_HOME={tmp_path}", helm_program()]
        run(*helm, "plugin", "install", EXAMPLE)
        (tmp_path / ".helmignore").write_text("plugins/\n")
        rendered = run(*helm, "template", tmp_path, "--post-renderer", "hostfit").stdout
    stored = {item["kind"]: item["spec"] for item in lab.apply(rendered, dry_run=True)}
    stored["CronJob"] = stored["CronJob"]["jobTemplate"]["spec"]
    schedulers = {kind: spec["template"]["spec"]["schedulerName"] for kind, spec in stored.items()}
    assert schedulers == {"Deployment": "hostfit", "Job": "hostfit", "CronJob": "hostfit", "DaemonSet": STOCK}
