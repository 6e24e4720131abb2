"""Builders and waits for the tests of other clusters."""

import subprocess

from tests.e2e.kit import API, device, pod
from tests.lab.api import has_condition
from tests.lab.shell import wait_for

BURST = {"hostfit.io/burst": "true"}
GADGET = "hostfit.io/gadget"
OURS = "hostfit.io/source"


def target(name="east", **spec):
    spec = {"kubeconfigSecret": {"name": name}, "namespaces": ["default"], "burstAfter": "0s", **spec}
    return {"apiVersion": API, "kind": "ClusterTarget", "metadata": {"name": name}, "spec": spec}


def keep(kit, kind, name, namespace="default", **body):
    kit.later(kit.lab.delete, kind, name, namespace)
    return kit.lab.apply(
        {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, **body}
    )[0]


def offer_gadgets(kit, shares=10):
    """On one node of that cluster."""
    node = kit.lab.default_nodes[0]
    kit.ready(device("gadget", {"path": "/dev/null", "containerPath": "/dev/gadget", "shares": shares}, node=node))
    kit.wait_allocatable(node, GADGET, shares)


def labelled(item, **labels):
    item["metadata"]["labels"] = BURST | labels
    return item


def needy(name, script="exec sleep 3600", **options):
    return labelled(pod(name, {GADGET: 1}, script, **options))


def job(template, **spec):
    spec = {"backoffLimit": 0, "template": {"metadata": {"labels": BURST}, "spec": template["spec"]}, **spec}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": template["metadata"]["name"]}, "spec": spec}


def wait_job(lab, name, outcome):
    wait_for(f"the Job {name} to be {outcome}", lambda: has_condition(lab.get("Job", name), outcome), 40)
    return lab.list("Pod", "default", f"job-name={name}")


def guests(east, name=None):
    found = east.list("Pod", selector=OURS)
    return [item for item in found if name in (None, item["metadata"]["annotations"]["hostfit.io/source-pod"])]


def copies(east):
    return [item for kind in ("ConfigMap", "Secret") for item in east.list(kind, selector=OURS)]


def wait_nothing_there(east):
    def reached():
        assert [item["metadata"]["name"] for item in (*guests(east), *copies(east))] == []
        return True

    wait_for("east to hold nothing of ours", reached, 30)


def wait_refusal(kit, item, *texts):
    def reached():
        messages = [event["message"] for event in kit.events(item, "TargetRefused")]
        assert any(all(text in message for text in texts) for message in messages), messages
        return True

    wait_for(f"a refusal with {texts}", reached, 30)


def popen_kubectl(kit, *arguments, **options):
    """A kubectl that keeps running, and is killed after the test."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [kit.lab.kubectl_program, f"--kubeconfig={kit.lab.kubeconfig}", *arguments]
    process = subprocess.Popen(command, **pipes | options)
    kit.later(process.__exit__, None, None, None)
    kit.later(process.kill)
    return process


def limits_of(item):
    return [toleration.get("tolerationSeconds") for toleration in item["spec"]["tolerations"]]
