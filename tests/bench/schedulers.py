"""Runs the real kube-scheduler over the made-up fleet, with the extender or without."""

import contextlib
import itertools
import json
import subprocess
import time
from typing import NamedTuple

from hostfit.api.names import EXTENDER_PORT, SCHEDULER_NAME
from hostfit.controller.workloads.scheduler_manifests import scheduler_config
from hostfit.core.admission import Verdict
from tests.bench.extender import extender_command
from tests.bench.fleet import pod
from tests.bench.loading import PODS, in_parallel, running
from tests.lab.control_plane import SERVER
from tests.lab.paths import KUBERNETES
from tests.lab.shell import LabError, run

# What each changes in hostfit's configuration of kube-scheduler. A percentage of 0 is kube-scheduler's default.
HOSTFIT = {}
EVERY_NODE = {"extenders": [], "percentageOfNodesToScore": 100}
AS_SHIPPED = {"extenders": [], "percentageOfNodesToScore": 0}
_SELECTOR = "labelSelector=burst"


class Bound(NamedTuple):
    at: float
    node: str
    verdict: Verdict


def create(cluster, name, spec):
    manifest = pod(name, spec | {"schedulerName": SCHEDULER_NAME})
    manifest["metadata"]["labels"] = {"burst": ""}
    cluster.request("POST", PODS, manifest)


def delete_all(cluster):
    cluster.request("DELETE", f"{PODS}?{_SELECTOR}", {"gracePeriodSeconds": 0})


@contextlib.contextmanager
def scheduling(cluster, settings):
    """Yields an iterator over the pods that `create` made, as they are bound."""
    inside, folder = cluster.host.in_network(), cluster.folder
    kubeconfig = cluster.authority.write_kubeconfig(folder / "inside.kubeconfig", SERVER, "bench", "system:masters")
    kubectl = [*inside, cluster.kubectl_program, f"--kubeconfig={kubeconfig}"]
    config = scheduler_config("default") | {"leaderElection": {"leaderElect": False}} | settings
    config["clientConnection"]["kubeconfig"] = str(kubeconfig)
    (folder / "scheduler.json").write_text(json.dumps(config))
    with contextlib.ExitStack() as stack:
        if config["extenders"]:
            stack.enter_context(running(*inside, *extender_command(kubeconfig, EXTENDER_PORT), stderr=None))
            ask = [*kubectl, f"--server=http://127.0.0.1:{EXTENDER_PORT}", "get", "--raw=/cache?nodeName=node-00000"]
            cluster.host.wait_for("the extender", lambda: run(*ask))
        bound = f"--raw={PODS}?watch=true&timeoutSeconds=120&{_SELECTOR}&fieldSelector=spec.nodeName!%3D"
        watch = stack.enter_context(running(*kubectl, "get", bound, stdout=subprocess.PIPE))
        scheduler = [KUBERNETES / "kube-scheduler", f"--config={folder}/scheduler.json", "--secure-port=0"]
        stack.enter_context(running(*inside, *scheduler))
        yield (json.loads(line)["object"] for line in watch.stdout if line.startswith(b'{"type":"ADDED"'))


def bind_burst(cluster, agents, settings, specs):
    """The pods wait, and then kube-scheduler starts. Afterwards the fleet is as it was."""
    in_parallel(lambda number: create(cluster, f"burst-{number:04}", specs[number]), range(len(specs)))
    with agents.reporting(), scheduling(cluster, settings) as pods:
        first = itertools.islice(pods, len(specs))
        bound = [Bound(time.perf_counter(), item["spec"]["nodeName"], agents.admit(item)) for item in first]
    if len(bound) < len(specs):
        raise LabError(f"Only {len(bound)} of {len(specs)} pods were bound in two minutes.")
    delete_all(cluster)
    return bound
