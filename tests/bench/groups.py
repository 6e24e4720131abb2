"""The fleet's volume groups and the claims on them, alike for both extenders."""

import random

from tests.bench.fleet import GIB, pod

CLAIM_GIB = 150


def group_size(node):
    return random.Random(node).randint(100, 1000) * GIB


def storage_class(name, provisioner, **parameters):
    header = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name}}
    return header | {"provisioner": provisioner, "parameters": parameters, "volumeBindingMode": "WaitForFirstConsumer"}


def claim(name, class_name, gib=CLAIM_GIB):
    spec = {"storageClassName": class_name, "accessModes": ["ReadWriteOnce"]}
    spec["resources"] = {"requests": {"storage": f"{gib}Gi"}}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}


def pod_with_claim(name):
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": name}}
    return pod("database", {"containers": [{"name": "main"}], "volumes": [volume]})
