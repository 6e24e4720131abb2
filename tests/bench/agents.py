"""Stands in for the DaemonSet controller, the kubelets and the agents of a made-up fleet."""

import asyncio
from functools import cache

import msgspec

from hostfit import __version__
from hostfit.api import kinds
from hostfit.api.builtin import Meta, View, decode_node, decode_pod
from hostfit.api.names import AGENT, AGENT_NODE_LABEL, SCHEDULER
from hostfit.api.resourcereport import DeviceReport, ResourceReport
from hostfit.api.topologystatus import AgentInfo, NodeReport, Summary
from hostfit.api.zones import LooseDevices
from hostfit.kube.informer import Informer
from hostfit.kube.queue import WorkQueue
from hostfit.kube.status import replace_fields
from tests.lab.install import NAMESPACE

WORKERS = 8
SHARES = 4


class _Assignment(View, frozen=True):
    name: str
    uid: str
    generation: int
    resource_name: str


class _Spec(View, frozen=True):
    resources: tuple[_Assignment, ...] = ()


class _Duties(View, frozen=True):
    metadata: Meta
    spec: _Spec


@cache
def _resource(assignment, present):
    path, shares = f"/dev/{assignment.name}", SHARES * present
    found = DeviceReport(id=assignment.name, path=path, healthy=True, shares=SHARES, mode="0660", group=20)
    return ResourceReport(
        name=assignment.name,
        uid=assignment.uid,
        observed_generation=assignment.generation,
        resource_name=assignment.resource_name,
        registered=True,
        healthy_devices=present,
        shares=shares,
        free_shares=shares,
        devices=(found,) if present else (),
        unmatched=() if present else (f"{path} matches nothing",),
    )


def _report(machine, pod_uid, assignments, unplugged):
    bare = NodeReport.model_validate(machine.report()["status"])
    resources = tuple(_resource(item, int(item.name != unplugged)) for item in assignments)
    loose = (
        LooseDevices(name=r.resource_name, capacity=SHARES, allocatable=r.shares, free=r.shares) for r in resources
    )
    shares = sum(resource.shares for resource in resources)
    summary = Summary(
        alignment=machine.kubelet.topology_manager_policy,
        zones=machine.zones,
        free_cpu=" ".join(f"{zone.cpus.free}/{zone.cpus.allocatable}" for zone in bare.zones),
        devices=f"{shares}/{shares}",
    )
    agent = AgentInfo(pod_uid=pod_uid, version=__version__)
    return bare.model_copy(update={"agent": agent, "summary": summary, "resources": resources, "devices": tuple(loose)})


class Agents:
    """A labelled node gets its pod, which reports whenever its duties change, and is Ready after its first report."""

    def __init__(self, client, machines):
        self._client = client
        self._machines = {machine.name: machine for machine in machines}
        self._queue = WorkQueue("agent", self._act, WORKERS)
        self._nodes = Informer(client, kinds.NODE, decode_node, self._changed)
        self._duties = Informer(client, kinds.TOPOLOGY_STATUS, msgspec.json.Decoder(_Duties).decode, self._changed)
        self._templates, self._pods, self._reported, self._unplugged, self._ready = {}, {}, {}, {}, set()

    async def run(self):
        await asyncio.gather(self._nodes.run(), self._duties.run(), self._queue.run(), self._start_scheduler())

    def unplug(self, node, device):
        """With None, every device is back."""
        self._unplugged[node] = device
        self._queue.add(node)

    async def set_ready(self, pod, ready):
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]}
        await self._client.patch(kinds.POD, pod, {"status": status}, NAMESPACE, "status")

    def _changed(self, _, new):
        if new:
            self._queue.add(new.metadata.name)

    async def _start_pod(self, kind, owner, node):
        while owner not in self._templates:
            if body := await self._client.get(kind, owner, NAMESPACE):
                self._templates[owner] = msgspec.json.decode(body)["spec"]["template"]
            else:
                await asyncio.sleep(0.2)
        template = self._templates[owner]
        metadata = template["metadata"] | {"name": f"{owner}-{node}", "namespace": NAMESPACE}
        manifest = kinds.POD.manifest(metadata, spec=template["spec"] | {"nodeName": node})
        return decode_pod(await self._client.create(kinds.POD, manifest)).metadata

    async def _start_scheduler(self):
        pod = await self._start_pod(kinds.DEPLOYMENT, SCHEDULER, min(self._machines))
        await self.set_ready(pod.name, True)

    async def _act(self, name):
        node = self._nodes.items.get(name)
        if not (node and AGENT_NODE_LABEL in node.metadata.labels and name in self._duties.items):
            return
        if name not in self._pods:
            self._pods[name] = await self._start_pod(kinds.DAEMON_SET, AGENT, name)
        pod, duties = self._pods[name], self._duties.items[name]
        facts = (duties.spec.resources, self._unplugged.get(name))
        if self._reported.get(name) != facts:
            patch = replace_fields(duties.metadata.uid, "/status", _report(self._machines[name], pod.uid, *facts))
            await self._client.patch(kinds.TOPOLOGY_STATUS, name, patch, subresource="status")
            self._reported[name] = facts
        if name not in self._ready:
            await self.set_ready(pod.name, True)
            self._ready.add(name)
