"""A fake cluster around the real provisioner: disks pods, Kubernetes' volume controller, a scheduler and users."""

import asyncio

from hostfit.api import kinds
from hostfit.api.claims import PRE_RESIZE_CAPACITY, SELECTED_NODE
from hostfit.api.disks import CREATING, Action
from hostfit.api.names import DISKS_READY, VOLUME_NODE
from hostfit.api.pools import StoragePool, pools_digest
from hostfit.core.scheduling.score_cache import ScoreCache
from hostfit.extender.informers import ExtenderInformers
from hostfit.extender.volumes.main import provision
from tests.fakes.network import client_of
from tests.fakes.store import key_of, merged
from tests.unit.core.storage.kit import POOL, class_manifest
from tests.unit.extender.manifests_kit import condition, pod_manifest, topology_status

DISK_SIZE = 10


def volume_name(claim):
    return f"pvc-{claim['metadata']['uid']}"


def selected_node(claim):
    return claim["metadata"].get("annotations", {}).get(SELECTED_NODE)


def orders_in(status):
    return [*status["spec"].get("volumeOrders", []), *status["spec"].get("moreVolumeOrders", [])]


def is_pending(claim):
    return "volumeName" not in claim["spec"]


class Extender:
    """One extender process that runs the provisioner. It stands in for its own leader election."""

    def __init__(self, api, *, is_leader=True, csi_namespace=None):
        self.csi_namespace = csi_namespace
        self.is_leader = is_leader
        self.on_elected = []
        self.informers = ExtenderInformers(client_of(api, may_write=self.leads))

    def leads(self):
        return self.is_leader

    def elect(self):
        self.is_leader = True
        for listener in self.on_elected:
            listener()

    async def run(self):
        scores = ScoreCache(self.informers.accounts)
        async with asyncio.TaskGroup() as tasks:
            for informer in self.informers.informers:
                tasks.create_task(informer.run())
            for informer in self.informers.informers:
                await informer.synced.wait()
            await provision(self.informers, scores, self, csi_namespace=self.csi_namespace)


class DisksPod:
    """A node's disks pod and its disks. It reads its orders, carries them out and reports, each in its own step."""

    def __init__(self, api, node, disks):
        self.api, self.node, self.disks = api, node, disks
        self.volumes = {}
        """What is on the disks, by name."""
        self.orders, self.results = [], {}
        self.overflows = 0
        """How often it was ordered to create a volume that did not fit."""
        self.failed, self.has_retried_growth = set(), False
        """A retry may succeed just as its order is withdrawn. Only the node's own check then stops an overflow."""
        pool = StoragePool(name=POOL, type="LVM", volume_groups=tuple(disks))
        storage = {"podUID": node, "poolsDigest": pools_digest([pool])}
        status = {"conditions": [condition("Ready"), condition(DISKS_READY)], "storage": storage}
        with_pool = {"spec": {"storagePools": [pool.to_json()]}, "status": status}
        api.create(kinds.TOPOLOGY_STATUS, merged(topology_status(node), with_pool))
        self.report()

    def read(self):
        self.orders = orders_in(self.api.get(kinds.TOPOLOGY_STATUS, self.node))

    def restart(self):
        """Only the failures that it has reported survive."""
        self.read()
        reported = self.api.get(kinds.TOPOLOGY_STATUS, self.node)["status"]["storage"]["results"]
        self.results = {result["id"]: result["error"] for result in reported if result["error"]}

    def due_orders(self):
        """A failed removal or growth is retried, and a failed creation is not."""
        return [
            order
            for order in self.orders
            if order["id"] not in self.results or (self.results[order["id"]] and order["action"] not in CREATING)
        ]

    def carry_out(self, order):
        self.has_retried_growth |= order["action"] == Action.GROW and order["id"] in self.failed
        name, self.results[order["id"]] = order["volume"], None
        volume = self.volumes.get(name)
        if order["action"] in (Action.UNDO, Action.DELETE):
            self.volumes.pop(name, None)
        elif volume is None and order["action"] == Action.GROW:
            self.results[order["id"]] = "the volume is not there"
        elif volume and order["action"] != Action.GROW:
            self.finish_clone(order, volume)
        elif order["size"] - (volume["size"] if volume else 0) > self.free(order["disk"]):
            self.results[order["id"]] = "the disk is full"
            self.overflows += not self.has_retried_growth
        elif volume:
            volume["size"] = max(volume["size"], order["size"])
        else:
            copied = {field: order[field] for field in ("disk", "size", "claim")}
            self.volumes[name] = {"name": name, "path": f"/dev/{order['disk']}/{name}", **copied}
            if order["action"] in (Action.CLONE, Action.SNAPSHOT):  # It takes a second step.
                self.volumes[name]["cloning"] = "Copying"
                del self.results[order["id"]]

    def finish_clone(self, order, volume):
        if "cloning" in volume and order.get("source", {}).get("volume") not in self.volumes:
            self.results[order["id"]] = "its source is gone"
        else:
            volume.pop("cloning", None)

    def fail(self, order):
        self.results[order["id"]] = "I/O error"
        self.failed.add(order["id"])

    def free(self, disk):
        return DISK_SIZE - sum(volume["size"] for volume in self.volumes.values() if volume["disk"] == disk)

    def report(self):
        alike = {"pool": POOL, "type": "LVM", "healthy": True, "size": DISK_SIZE}
        answered = [order["id"] for order in self.orders if order["id"] in self.results]
        storage = {
            "disks": [{"id": disk, "path": disk, "free": self.free(disk), **alike} for disk in self.disks],
            "volumes": [dict(volume) for volume in self.volumes.values()],
            "results": [{"id": id, "error": self.results[id]} for id in answered],
        }
        self.api.patch(kinds.TOPOLOGY_STATUS, self.node, {"status": {"storage": storage}})

    def reconcile(self):
        self.read()
        for order in self.due_orders():
            self.carry_out(order)
        self.report()


class Cluster:
    """The nodes m and n, each with the given disks in one pool, and a StorageClass for that pool."""

    def __init__(self, api, disks="x"):
        self.api = api
        self.nodes = {node: DisksPod(api, node, disks) for node in "mn"}
        for node in self.nodes:
            api.create(kinds.NODE, {"metadata": {"name": node}})
        api.create(kinds.STORAGE_CLASS, class_manifest())

    def create_claim(self, name, size, source=None):
        spec = {"storageClassName": "local", "resources": {"requests": {"storage": size}}}
        if source:
            spec["dataSource"] = {"kind": "PersistentVolumeClaim", "name": source}
        return self.api.create(kinds.CLAIM, {"metadata": {"name": name, "namespace": "default"}, "spec": spec})

    def create_pod(self, name, claims, cpus="100m", **metadata):
        self.api.create(kinds.POD, pod_manifest(name, cpus, claims, **metadata))

    def claim(self, name):
        return self.api.get(kinds.CLAIM, f"default/{name}")

    def select(self, name, node):
        self.api.patch(kinds.CLAIM, f"default/{name}", {"metadata": {"annotations": {SELECTED_NODE: node}}})

    def orders(self, node):
        return orders_in(self.api.get(kinds.TOPOLOGY_STATUS, node))

    def published(self):
        """The node and name of each PersistentVolume."""
        volumes = self.api.objects[kinds.VOLUME].items()
        return {(volume["metadata"]["annotations"][VOLUME_NODE], name) for name, volume in volumes}

    def on_disks(self):
        return {(node, name) for node, disks_pod in self.nodes.items() for name in disks_pod.volumes}

    def ask_for(self, name, size):
        self.api.patch(kinds.CLAIM, f"default/{name}", {"spec": {"resources": {"requests": {"storage": size}}}})

    def grow_filesystems(self):
        """What a kubelet does."""
        for claim in self.api.all(kinds.CLAIM):
            status = claim.get("status", {})
            if status.get("allocatedResourceStatuses") == {"storage": "NodeResizePending"}:
                done = {"capacity": status["allocatedResources"], "allocatedResourceStatuses": None, "conditions": None}
                self.api.patch(kinds.CLAIM, key_of(claim), {"status": done})

    def bind_and_release(self):
        """What Kubernetes' volume controller does."""
        claims = {volume_name(claim): claim for claim in self.api.all(kinds.CLAIM)}
        for name in list(self.api.objects[kinds.VOLUME]):
            if name not in claims:
                self.api.patch(kinds.VOLUME, name, {"status": {"phase": "Released"}})
            elif is_pending(claims[name]):
                self.api.patch(kinds.VOLUME, name, {"status": {"phase": "Bound"}})
                volume = self.api.get(kinds.VOLUME, name)
                size = volume["metadata"]["annotations"].get(PRE_RESIZE_CAPACITY)
                status = {"capacity": {"storage": size} if size else volume["spec"]["capacity"]}
                self.api.patch(kinds.CLAIM, key_of(claims[name]), {"spec": {"volumeName": name}, "status": status})
