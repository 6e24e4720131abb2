"""Builders and waits that the end-to-end tests share."""

import json
import os
import re
import subprocess
import sys

from tests.lab import kubernetes
from tests.lab.api import has_condition
from tests.lab.install import NAMESPACE
from tests.lab.paths import CHECKOUT
from tests.lab.shell import wait_for

API = "hostfit.io/v1alpha1"
BUSYBOX = "localhost/busybox:1"
BASELINE = "baseline"


def device(name, *entries, node=None, **spec):
    """An entry may be just its path."""
    spec["devices"] = [{"path": entry} if isinstance(entry, str) else entry for entry in entries]
    return _resource("HostPathDevice", name, node, spec)


def policy(name, node=None, **spec):
    return _resource("TopologyPolicy", name, node, spec)


def _resource(kind, name, node, spec):
    if node:
        spec["nodeSelector"] = {"matchLabels": {"kubernetes.io/hostname": node}}
    return {"apiVersion": API, "kind": kind, "metadata": {"name": name}, "spec": spec}


def container(name="main", limits=None, script="exec sleep 3600", **fields):
    limits = {key: str(value) for key, value in (limits or {}).items()}
    return {"name": name, "image": BUSYBOX, "command": ["sh", "-c", script], "resources": {"limits": limits}, **fields}


def pod(name, limits=None, script="exec sleep 3600", node=None, namespace="default", **spec):
    spec = {
        "containers": [container("main", limits, script)],
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        **spec,
    }
    if node:
        spec["nodeSelector"] = {"kubernetes.io/hostname": node}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": namespace}, "spec": spec}


def deployment(template, replicas=1):
    """Makes a Deployment of a pod."""
    labels = {"app": template["metadata"]["name"]}
    spec = {
        "replicas": replicas,
        "strategy": {"type": "Recreate"},
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {**template["spec"], "restartPolicy": "Always"}},
    }
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": template["metadata"], "spec": spec}


def daemon_set(template):
    """Makes a DaemonSet of a pod."""
    made = deployment(template)
    return made | {"kind": "DaemonSet", "spec": {key: made["spec"][key] for key in ("selector", "template")}}


def condition(item, kind="Ready"):
    """The condition, if it is of the object's present generation, or else {}."""
    status = (item or {}).get("status", {})
    if item is None or status.get("observedGeneration") != item["metadata"]["generation"]:
        return {}
    return next((found for found in status.get("conditions", []) if found["type"] == kind), {})


def settings_source():
    """Where the agent reads the kubelet's settings. Before 1.33, /configz needs a right that it lacks by default."""
    return "configz" if kubernetes.minor() >= 33 else "files"


class Kit:
    def __init__(self, lab):
        self.lab = lab
        self._undo = []

    def later(self, function, *args, **options):
        """Calls the function when the test has ended and its objects are gone."""
        self._undo.append(lambda: function(*args, **options))

    def wait_condition(self, kind, name, type="Ready", status="True", reason=None, timeout=60):
        def reached():
            item = self.lab.get(kind, name)
            found = condition(item, type)
            assert found.get("status") == status and reason in (None, found["reason"]), found
            return item

        return wait_for(f"{kind} {name} to have {type}={status} {reason or ''}", reached, timeout)

    def ready(self, *resources):
        """Applies the resources, waits until each is Ready, and returns the last."""
        stored = self.lab.apply(*resources)
        return [self.wait_condition(item["kind"], item["metadata"]["name"]) for item in stored][-1]

    def wait_phase(self, name, *phases, namespace=None, timeout=60):
        def reached():
            found = self.lab.get("Pod", name, namespace)
            assert found and found["status"]["phase"] in (*phases, "Succeeded", "Failed"), found and found["status"]
            return found

        found = wait_for(f"the pod {name} to be {' or '.join(phases)}", reached, timeout)
        assert found["status"]["phase"] in phases, found["status"]
        return found

    def run(self, manifest, phase="Succeeded"):
        """Runs a pod to its end, and returns its output."""
        name, namespace = manifest["metadata"]["name"], manifest["metadata"]["namespace"]
        self.lab.apply(manifest)
        self.wait_phase(name, phase, namespace=namespace)
        return self.lab.logs(name, namespace)

    def start(self, *manifests):
        self.lab.apply(*manifests)
        return [self.wait_phase(item["metadata"]["name"], "Running") for item in manifests][-1]

    def wait_allocatable(self, node, resource, amount, timeout=30):
        def reached():
            found = self.lab.get("Node", node)["status"]["allocatable"].get(resource, "0")
            assert int(found.replace("k", "000")) == amount, found
            return True

        wait_for(f"{node} to offer {amount} {resource}", reached, timeout)

    def report(self, node, name):
        """What a node's TopologyStatus says of a HostPathDevice, or {}."""
        reports = (self.lab.get("ts", node) or {}).get("status", {}).get("resources", [])
        return next((report for report in reports if report["name"] == name), {})

    def events(self, item, reason=None):
        events = self.lab.list("Event", field_selector=f"involvedObject.uid={item['metadata']['uid']}")
        # Kubernetes' volume controller reports a write conflict of its own as ProvisioningFailed, and then tries again.
        events = [event for event in events if not event.get("message", "").startswith("Error saving claim:")]
        return [event for event in events if reason in (None, event["reason"])]

    def wait_event(self, item, reason, timeout=30):
        return wait_for(f"the Event {reason}", lambda: self.events(item, reason), timeout)[-1]

    def pods_of(self, component):
        return self.lab.list("Pod", NAMESPACE, f"app.kubernetes.io/component={component}")

    def leader(self, component):
        """The pod that leads the operator or the scheduler."""

        def found():
            holder = self.lab.get("Lease", f"hostfit-{component}", NAMESPACE)["spec"].get("holderIdentity", "")
            return next((p for p in self.pods_of(component) if p["metadata"]["name"] == holder.split("_")[0]), None)

        return wait_for(f"a leading {component}", found, 30)

    def agents(self):
        return {item["spec"].get("nodeName"): item for item in self.pods_of("agent")}

    def agent_lives(self):
        """Changes when any agent is replaced or restarted."""
        return {
            node: (item["metadata"]["uid"], item["status"]["containerStatuses"][0]["restartCount"])
            for node, item in self.agents().items()
        }

    def restart(self, item):
        """Deletes a pod of hostfit, and waits for its successor."""
        component = item["metadata"]["labels"]["app.kubernetes.io/component"]
        wanted = len(self.pods_of(component))
        self.lab.delete("Pod", item["metadata"]["name"], NAMESPACE)
        self.wait_pods(component, wanted)

    def restart_all(self, component):
        doomed = self.pods_of(component)
        for wait in (False, True):
            for item in doomed:
                self.lab.delete("Pod", item["metadata"]["name"], NAMESPACE, wait=wait)
        self.wait_pods(component, len(doomed))

    def wait_pods(self, component, number):
        def reached():
            pods = self.pods_of(component)
            ready = [p for p in pods if has_condition(p, "Ready") and "deletionTimestamp" not in p["metadata"]]
            return len(pods) == len(ready) == number

        wait_for(f"{number} {component} pods", reached, 90)

    def scale_operator(self, replicas):
        self.lab.patch("Deployment", "hostfit-operator", {"spec": {"replicas": replicas}}, NAMESPACE)
        self.wait_pods("operator", replicas)

    def stop_operator(self):
        replicas = self.lab.get("Deployment", "hostfit-operator", NAMESPACE)["spec"]["replicas"]
        self.later(self.scale_operator, replicas)
        self.scale_operator(0)
        return replicas

    def label_node(self, node, key, value):
        self.later(self.lab.patch, "Node", node, {"metadata": {"labels": {key: None}}})
        self.lab.patch("Node", node, {"metadata": {"labels": {key: value}}})

    def scratch(self, node, *paths):
        """Returns the node, and removes these paths or globs from it after the test."""
        self.later(self.lab.node(node).sh, f"rm -rf {' '.join(paths)}")
        return self.lab.node(node)

    def foreign_plugin(self, node, resource, zones, *cdi_devices):
        """Runs another vendor's device plugin, with a device in each listed zone. Returns what stops it."""
        host, name = self.lab.node(node).host, "plugin-" + resource.replace("/", "-")
        program = CHECKOUT / "tests/e2e/foreign_plugin.py"
        host.start(name, [sys.executable, program, resource, json.dumps(zones), *cdi_devices])
        self.later(host.stop, name)
        return lambda: host.stop(name)

    def freeze_agent(self, node):
        """Returns what thaws it."""
        (pid,) = self.lab.node(node).run("pgrep", "-f", "hostfit agent$").stdout.split()
        self.lab.node(node).run("kill", "-STOP", pid)
        self.later(self.lab.node(node).run, "kill", "-CONT", pid, check=False)
        return lambda: self.lab.node(node).run("kill", "-CONT", pid)

    def signal(self, component, container, signal, only=None):
        """Signals that container in each pod of the component. One that is stopped is continued after the test."""
        for item in [only] if only else self.pods_of(component):
            status = next(status for status in item["status"]["containerStatuses"] if status["name"] == container)
            node, task = self.lab.node(item["spec"]["nodeName"]), status["containerID"].removeprefix("containerd://")
            kill = ("ctr", "--namespace=k8s.io", "task", "kill", "--signal")
            node.run(*kill, signal, task)
            if signal == "SIGSTOP":
                self.later(node.run, *kill, "SIGCONT", task, check=False)

    def hostfit(self, *arguments, text=None, check=True):
        """Runs the command line against the lab."""
        command = [sys.executable, "-m", "hostfit", *map(str, arguments)]
        environment = {**os.environ, "KUBECONFIG": str(self.lab.kubeconfig)}
        result = subprocess.run(command, input=text, env=environment, capture_output=True, text=True, timeout=90)
        assert "Traceback" not in result.stderr and not (check and result.returncode), result.stderr
        return result

    def exec(self, name, script):
        return self.lab.kubectl("exec", name, "--", "sh", "-c", script).stdout

    def tell_to_stop(self, name, path="/stop"):
        """Makes the file that the container waits for. Its end may kill `touch` before that has exited."""
        result = self.lab.kubectl("exec", name, "--", "touch", path, check=False)
        assert result.returncode in (0, 137), result.stderr

    def writes(self):
        """How many writes the API server has taken, by resource, leases and access checks aside."""
        totals = {}
        pattern = r'^apiserver_request_total\{.*,resource="([^"]+)".*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\d+)$'
        for resource, number in re.findall(pattern, self.lab.request("GET", "/metrics"), re.MULTILINE):
            if resource not in ("leases", "subjectaccessreviews", "tokenreviews"):
                totals[resource] = totals.get(resource, 0) + int(number)
        return totals

    def keep_agents(self):
        """Keeps an agent on each node between tests, which saves each of them a start."""
        self.ready(policy(BASELINE, priority=-1000))
        for node in self.lab.default_nodes:
            self.wait_condition("ts", node)

    def clear(self, keep=(BASELINE,)):
        lab = self.lab
        for kind in ("Deployment", "DaemonSet", "StatefulSet", "Job", "ReplicaSet", "PodDisruptionBudget", "Pod"):
            for item in lab.list(kind, "default"):
                lab.delete(kind, item["metadata"]["name"], grace=0 if kind == "Pod" else None, wait=False)
        for kind in ("hpd", "tp", "ct"):
            for item in lab.list(kind):
                if item["metadata"]["name"] not in keep:
                    lab.patch(kind, item["metadata"]["name"], {"metadata": {"finalizers": None}})
                    lab.delete(kind, item["metadata"]["name"])
        while self._undo:
            self._undo.pop()()
        wait_for("the test's pods to go", lambda: not lab.list("Pod", "default"))
        wait_for("the virtual nodes to go", lambda: not lab.list("Node", selector="hostfit.io/target"))
