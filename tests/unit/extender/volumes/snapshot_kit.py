"""A fake cluster with a CSI volume, for the tests of snapshots and clones."""

import asyncio
import uuid

from hostfit.api import kinds
from hostfit.api.names import CSI_DRIVER
from hostfit.api.snapshots import BEING_DELETED, BOUND_FINALIZER, GROUP
from tests.fakes.store import timestamp
from tests.unit.extender.volumes.cluster_kit import Cluster, volume_name


class SnapshotCluster(Cluster):
    """The claim `data` has 3 of the 10 bytes of the node m. It also plays the snapshot controller."""

    def __init__(self, api):
        super().__init__(api)
        api.patch(kinds.STORAGE_CLASS, "local", {"provisioner": CSI_DRIVER})
        self.disks = self.nodes["m"]
        self.create_claim("data", 3)
        self.select("data", "m")

    async def settle(self, rounds=8):
        for _ in range(rounds):
            await asyncio.sleep(1)
            self.step()

    def step(self):
        self.disks.reconcile()
        self.bind_and_release()
        for content in self.api.all(kinds.SNAPSHOT_CONTENT):
            if "deletionTimestamp" in content["metadata"] and not content["metadata"]["finalizers"]:
                self.api.delete(kinds.SNAPSHOT_CONTENT, content["metadata"]["name"])

    def take(self, name, policy="Delete", **source):
        metadata = {"name": name, "namespace": "default"}
        status = {"boundVolumeSnapshotContentName": name}
        uid = self.api.create(kinds.SNAPSHOT, {"metadata": metadata, "status": status})["metadata"]["uid"]
        spec = {"driver": CSI_DRIVER, "deletionPolicy": policy, "volumeSnapshotRef": metadata | {"uid": uid}}
        spec["source"] = source or {"volumeHandle": volume_name(self.claim("data"))}
        own = {"name": name, "uid": str(uuid.UUID(int=self.api.version)), "finalizers": [BOUND_FINALIZER]}
        self.api.create(kinds.SNAPSHOT_CONTENT, {"metadata": own, "spec": spec, "status": {}})

    def delete(self, name):
        going = {"deletionTimestamp": timestamp(), "annotations": {BEING_DELETED: "yes"}}
        self.api.patch(kinds.SNAPSHOT_CONTENT, name, {"metadata": going})

    def restore(self, name, snapshot, size=3, namespace="default"):
        source = {"apiGroup": GROUP, "kind": "VolumeSnapshot", "name": snapshot}
        spec = {"storageClassName": "local", "resources": {"requests": {"storage": size}}, "dataSource": source}
        metadata = {"name": name, "namespace": namespace, "annotations": {"volume.kubernetes.io/selected-node": "m"}}
        self.api.create(kinds.CLAIM, {"metadata": metadata, "spec": spec})

    def status(self, name):
        return self.api.get(kinds.SNAPSHOT_CONTENT, name)["status"]

    def snapshots(self):
        return {name for name in self.disks.volumes if name.startswith("snap-")}

    def events(self):
        return " ".join(event["message"] for event in self.api.all(kinds.EVENT))
