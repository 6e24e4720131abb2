"""What open-local's extender needs in order to place one LVM claim on the fleet."""

from tests.bench.groups import claim, group_size, pod_with_claim, storage_class
from tests.bench.loading import in_parallel

STORAGES = "/apis/csi.aliyun.com/v1alpha1/nodelocalstorages"
POD = pod_with_claim("data")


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
        storage_class("open-local", "local.csi.aliyun.com", volumeType="LVM"),
        claim("data", "open-local"),
    )
    cluster.host.wait_for("NodeLocalStorage", lambda: cluster.request("GET", STORAGES))
    in_parallel(lambda machine: cluster.request("POST", STORAGES, _storage(machine.name)), machines)


def _storage(node):
    size = group_size(node)
    group = {"name": "pool", "total": size, "available": size, "allocatable": size}
    return {
        "apiVersion": "csi.aliyun.com/v1alpha1",
        "kind": "NodeLocalStorage",
        "metadata": {"name": node},
        "spec": {"nodeName": node},
        "status": {"nodeStorageInfo": {"volumeGroups": [group]}, "filteredStorageInfo": {"volumeGroups": ["pool"]}},
    }
