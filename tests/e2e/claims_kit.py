"""Claims, classes and waits for the tests of local volumes."""

import json
import time

import pytest

from tests.e2e.kit import container, pod, policy
from tests.e2e.storage_kit import detach_volumes, mount_tmpfs, pool, storage
from tests.lab.api import ApiError
from tests.lab.shell import wait_for


def storage_class(name, pool=None, parameters=None, **fields):
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": name},
        "provisioner": "hostfit.io/local",
        "volumeBindingMode": "WaitForFirstConsumer",
        "parameters": {"pool": pool or name, **(parameters or {})},
        **fields,
    }


def claim(name, size, storage_class="scratch", **spec):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}, **spec}
    metadata = {"name": name, "namespace": "default"}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": metadata,
        "spec": {"storageClassName": storage_class, **spec},
    }


def clone(name, size, source, storage_class="scratch", **spec):
    return claim(name, size, storage_class, dataSource={"kind": "PersistentVolumeClaim", "name": source}, **spec)


def user(name, *claims, script="exec sleep 3600", limits=None, **spec):
    """A pod of our scheduler with each claim at /CLAIM."""
    mounts = [{"name": one, "mountPath": f"/{one}"} for one in claims]
    volumes = [{"name": one, "persistentVolumeClaim": {"claimName": one}} for one in claims]
    containers = [container("main", limits, script, volumeMounts=mounts)]
    return pod(name, **{"schedulerName": "hostfit", "containers": containers, "volumes": volumes, **spec})


def offer(kit, node, *pools, **spec):
    """Puts the pools on the node, each with a class of its name."""
    kit.lab.apply(*(storage_class(one["name"], allowVolumeExpansion=True) for one in pools))
    kit.ready(policy(f"disks-{node}", node, storagePools=list(pools), **spec))


def offer_scratch(kit, node="node-1", size="10G"):
    offer(kit, node, pool("scratch", "Directory", mount_tmpfs(kit, node, "/mnt/scratch", size)))


def volume_of(lab, name):
    return lab.get("pv", wait_for(f"{name} to be bound", lambda: lab.get("pvc", name)["spec"].get("volumeName"), 30))


def orders(lab, node="node-1"):
    spec = lab.get("ts", node)["spec"]
    return [order["action"] for field in ("volumeOrders", "moreVolumeOrders") for order in spec.get(field, [])]


def ask_for(lab, name, size):
    return lab.patch("pvc", name, {"spec": {"resources": {"requests": {"storage": size}}}})


def wait_capacity(lab, name, size, pod=None, timeout=30):
    """A kubelet looks at a pod's volumes about once a minute, and whenever the pod changes."""

    def reached():
        status = lab.get("pvc", name)["status"]
        if pod and any(one["type"] == "FileSystemResizePending" for one in status.get("conditions", [])):
            lab.patch("Pod", pod, {"metadata": {"annotations": {"test/looked-at": str(int(time.time()))}}})
        assert status.get("capacity") == {"storage": size}, status
        assert not {"conditions", "allocatedResourceStatuses"} & status.keys(), status
        return True

    wait_for(f"{name} to have {size}", reached, timeout)


def listed(kit, *arguments):
    """What `hostfit volumes` says, by claim name."""
    entries = map(json.loads, kit.hostfit("volumes", "-o", "json", *arguments).stdout.splitlines())
    return {entry["claim"].partition("/")[2]: entry for entry in entries}


def volumes(kit, node="node-1"):
    return [volume["name"] for volume in storage(kit, node).get("volumes", [])]


def discard(lab, *names):
    """Deletes the pods and claims of these names."""
    for kind in ("Pod", "pvc"):
        for name in names:
            lab.delete(kind, name, wait=False)


def wait_nothing_left(kit, node="node-1"):
    def reached():
        left = (kit.lab.list("pv"), volumes(kit, node), orders(kit.lab, node))
        assert left == ([], [], [])
        return True

    wait_for("every volume to go", reached, 30)


def remove_volumes(lab):
    # Otherwise the provisioner could order a deletion after the orders were cleared.
    patch_all(lab, "pv", {"spec": {"persistentVolumeReclaimPolicy": "Retain"}})
    for kind in ("pvc", "pv", "sc"):
        for item in lab.list(kind):
            lab.delete(kind, item["metadata"]["name"], item["metadata"].get("namespace"), wait=kind != "pvc")
    # An order to delete waits for its pool to come back, and these never will.
    patch_all(lab, "ts", {"spec": {"volumeOrders": None, "moreVolumeOrders": None}})
    for node in lab.default_nodes if lab.made_up_hardware else ():
        detach_volumes(lab.node(node))


def patch_all(lab, kind, patch):
    for item in lab.list(kind):
        try:
            lab.patch(kind, item["metadata"]["name"], patch)
        except ApiError as error:
            # hostfit may delete it meanwhile.
            if error.status != 404:
                raise


@pytest.fixture(autouse=True)
def no_volumes_after(lab, kit):
    remove_volumes(lab)
    kit.later(remove_volumes, lab)
