"""What open-local's extender needs in order to place one LVM claim on the fleet."""

import random

from tests.bench.fleet import GIB, pod
from tests.bench.loading import in_parallel

STORAGES = "/apis/csi.aliyun.com/v1alpha1/nodelocalstorages"
POD = pod(
    "database",
    {"containers": [{"name": "main"}], "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]},
)


def _definition(group, version, kind, plural, scope="Cluster"):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


def load(cluster, machines):
    snapshots = ("snapshot.storage.k8s.io", "v1")
    cluster.apply(
        _definition("csi.aliyun.com", "v1alpha1", "NodeLocalStorage", "nodelocalstorages"),
        _definition(*snapshots, "VolumeSnapshot", "volumesnapshots", "Namespaced"),
        _definition(*snapshots, "VolumeSnapshotContent", "volumesnapshotcontents"),
        _definition(*snapshots, "VolumeSnapshotClass", "volumesnapshotclasses"),
        {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": {"name": "open-local"},
            "provisioner": "local.csi.aliyun.com",
            "parameters": {"volumeType": "LVM"},
            "volumeBindingMode": "WaitForFirstConsumer",
        },
        {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": "data"},
            "spec": {
                "storageClassName": "open-local",
                "accessModes": ["ReadWriteOnce"],
                "resources": {"requests": {"storage": "150Gi"}},
            },
        },
    )
    cluster.host.wait_for("NodeLocalStorage", lambda: cluster.request("GET", STORAGES))
    in_parallel(lambda machine: cluster.request("POST", STORAGES, _storage(machine.name)), machines)


def _storage(node):
    size = random.Random(node).randint(100, 1000) * GIB
    group = {"name": "pool", "total": size, "available": size, "allocatable": size}
    return {
        "apiVersion": "csi.aliyun.com/v1alpha1",
        "kind": "NodeLocalStorage",
        "metadata": {"name": node},
        "spec": {"nodeName": node},
        "status": {"nodeStorageInfo": {"volumeGroups": [group]}, "filteredStorageInfo": {"volumeGroups": ["pool"]}},
    }
