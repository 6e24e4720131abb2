"""An API server without kubelets, filled with a made-up fleet, and the programs that run against it."""

import contextlib
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import yaml

from tests.lab.control_plane import ControlPlane
from tests.lab.paths import CHECKOUT
from tests.lab.shell import LabError

PODS = "/api/v1/namespaces/default/pods"
REPORTS = "/apis/hostfit.io/v1alpha1/topologystatuses"
_given_ports = set()


@contextlib.contextmanager
def empty_cluster(name="bench"):
    with ControlPlane(name, scheduler=False, controller_manager=False) as cluster:
        definition = yaml.safe_load((CHECKOUT / "crds/topologystatuses.yaml").read_text())
        # One write then stores both spec and status, which halves the time to load. Watchers see no difference.
        del definition["spec"]["versions"][0]["subresources"]
        cluster.apply(definition)
        cluster.host.wait_for("TopologyStatus", lambda: cluster.request("GET", REPORTS))
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}
        cluster.host.wait_for("the namespace default", lambda: cluster.apply(account))
        yield cluster


def in_parallel(work, items):
    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(work, items))


def load(cluster, machines, schedulable=False):
    """Stores each machine's Node, pods and report."""

    def store(machine):
        cluster.request("POST", "/api/v1/nodes", machine.node())
        if schedulable:
            # A new Node is tainted as not ready, until a controller that does not run here says otherwise.
            cluster.request(
                "PATCH",
                f"/api/v1/nodes/{machine.name}",
                {"spec": {"taints": None}},
                content_type="application/merge-patch+json",
            )
        for resident in machine.residents:
            resident.uid = cluster.request("POST", PODS, machine.pod(resident))["metadata"]["uid"]
        cluster.request("POST", REPORTS, machine.report())

    in_parallel(store, machines)


def free_port():
    """Never the same one twice, since the first may not be in use yet."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            if (port := listener.getsockname()[1]) not in _given_ports:
                _given_ports.add(port)
                return port


@contextlib.contextmanager
def running(*command, **streams):
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | streams
    with subprocess.Popen([str(word) for word in command], **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def check_alive(process):
    if process.poll() is not None:
        raise LabError(f"`{' '.join(process.args)}` exited with {process.returncode}.")
