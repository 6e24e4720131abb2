"""A home cluster that runs the real TargetManager, and targets with a scheduler and a kubelet of a few lines."""

import asyncio
import base64
import json

from hostfit.api import kinds, names
from hostfit.api.clustertarget import ClusterTarget
from hostfit.multicluster.targets import TargetManager
from tests.fakes.api_server import ApiServer
from tests.fakes.network import address_of, client_of
from tests.fakes.store import key_of, timestamp

NAMESPACE = "hostfit-system"
NODE = "worker"


def scheduled(reason, message):
    condition = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
    return {"status": {"conditions": [condition | {"lastTransitionTime": timestamp()}]}}


def add_namespaces(api):
    for name in ("kube-system", "default"):
        api.create(kinds.NAMESPACE, {"metadata": {"name": name}})


class Target:
    """Another cluster, with one node of two CPUs. Without hostfit, its scheduler sees no candidates."""

    def __init__(self, network, name, *, has_hostfit=True):
        self.name, self.api = name, network.add(ApiServer(name))
        self.has_room = True
        self.answer_seconds = 0.1
        self.started = []
        """The UID of each pod that has ever run here."""
        add_namespaces(self.api)
        if has_hostfit:
            self.api.create(kinds.TOPOLOGY_POLICY, {"metadata": {"name": "all"}})
        status = {"allocatable": {"cpu": "2", "pods": "110"}, "conditions": [{"type": "Ready", "status": "True"}]}
        self.api.create(kinds.NODE, {"metadata": {"name": NODE}, "spec": {}, "status": status})
        self.api.listeners.append(self._changed)

    @property
    def pods(self):
        return self.api.all(kinds.POD)

    def kubeconfig(self):
        return {
            "clusters": [{"name": "it", "cluster": {"server": address_of(self.api)}}],
            "users": [{"name": "it", "user": {"token": "hostfit"}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        }

    def _changed(self, change):
        if change.kind is kinds.POD and change.new:
            asyncio.get_running_loop().call_later(self.answer_seconds, self._advance, key_of(change.new))

    def _advance(self, key):
        pod = self.api.objects[kinds.POD].get(key)
        if pod and "deletionTimestamp" in pod["metadata"]:
            self.api.delete(kinds.POD, key)
        elif not pod or pod["spec"].get("nodeName") or pod["spec"].get("schedulingGates"):
            return
        elif self.has_room and names.HOLD not in pod["metadata"]["annotations"]:
            self.started.append(pod["metadata"]["uid"])
            running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            self.api.patch(kinds.POD, key, {"spec": {"nodeName": NODE}, "status": running})
        elif "conditions" not in pod["status"]:
            answer = (names.HELD, NODE) if self.has_room else ("Unschedulable", f"{self.name} is full")
            self.api.patch(kinds.POD, key, scheduled(*answer))


class Home:
    """The cluster that has no room for its pods."""

    def __init__(self, api, start):
        self.api, self._start = api, start
        self._targets = {}
        add_namespaces(api)

    def add_target(self, target, priority, **spec):
        data = {"config": base64.b64encode(json.dumps(target.kubeconfig()).encode()).decode()}
        self.api.create(kinds.SECRET, {"metadata": {"name": target.name, "namespace": NAMESPACE}, "data": data})
        spec |= {"kubeconfigSecret": {"name": target.name}, "namespaces": ["default"], "priority": priority}
        manifest = self.api.create(kinds.CLUSTER_TARGET, {"metadata": {"name": target.name}, "spec": spec})
        self._targets[target.name] = ClusterTarget.model_validate_json(json.dumps(manifest))

    def start_operator(self):
        self._operator = self._start(self._run_operator())

    def kill_operator(self):
        self._operator.cancel()

    async def _run_operator(self):
        manager = TargetManager(client_of(self.api), NAMESPACE, "v1.34.0", lambda: self._targets, lambda name: None)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(manager.nodes.run())
            await manager.nodes.synced.wait()
            await manager.run()

    def create_pod(self, name="job", cpus="1", **spec):
        """It is unschedulable here, and reads a ConfigMap of its own name."""
        metadata = {"name": name, "namespace": "default"}
        if f"default/{name}" not in self.api.objects[kinds.CONFIG_MAP]:
            self.api.create(kinds.CONFIG_MAP, {"metadata": metadata, "data": {"key": "value"}})
        container = {
            "name": "main",
            "image": "app:1",
            "resources": {"requests": {"cpu": cpus}},
            "envFrom": [{"configMapRef": {"name": name}}],
        }
        labelled = metadata | {"labels": {names.BURST_LABEL: "true"}}
        self.api.create(kinds.POD, {"metadata": labelled, "spec": {"containers": [container], **spec}})
        return self.api.patch(kinds.POD, f"default/{name}", scheduled("Unschedulable", "home is full"))

    def pod(self, name="job"):
        return self.api.get(kinds.POD, f"default/{name}")
