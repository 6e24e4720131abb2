"""Builders and waits for devices that pods get through either API."""

import json

import pytest

from tests.e2e.kit import pod
from tests.lab import kubernetes
from tests.lab.shell import wait_for

needs_dra = pytest.mark.needs_dra
APIS = ["DevicePlugin", pytest.param("DRA", marks=needs_dra)]
UNTIL_STOPPED = "until [ -e /dev/shm/stop ]; do sleep 0.1; done; rm /dev/shm/stop"


def has_extended_resources():
    return kubernetes.minor() >= 36


def request(device, name="it", count=1, **attributes):
    """For a device of the HostPathDevice with these attributes."""
    terms = (f'device.attributes["hostfit.io"].{key} == {json.dumps(value)}' for key, value in attributes.items())
    selectors = [{"cel": {"expression": term}} for term in terms]
    return {
        "name": name,
        "exactly": {"deviceClassName": f"{device}.hostfit.io", "count": count, "selectors": selectors},
    }


def claim_of(name, *requests, namespace="default", template=False):
    spec = {"devices": {"requests": list(requests)}}
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaimTemplate" if template else "ResourceClaim",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"spec": spec} if template else spec,
    }


def create(kit, manifest):
    kit.later(kit.lab.delete, manifest["kind"], manifest["metadata"]["name"], manifest["metadata"]["namespace"])
    kit.lab.apply(manifest)


def claim(kit, name, device, template=False, **attributes):
    create(kit, claim_of(name, request(device, **attributes), template=template))


def claiming(item, *names, template=False):
    """Gives each of the pod's containers these claims."""
    field = "resourceClaimTemplateName" if template else "resourceClaimName"
    item["spec"]["resourceClaims"] = [{"name": name, field: name} for name in names]
    for container in item["spec"]["containers"]:
        container["resources"]["claims"] = [{"name": name} for name in names]
    return item


def holder(kit, api, name, device, script="exec sleep 3600", **spec):
    """A pod with one share of the HostPathDevice."""
    if api == "DevicePlugin":
        return pod(name, {f"hostfit.io/{device}": 1}, script, **spec)
    claim(kit, device, device, template=True)
    return claiming(pod(name, script=script, **spec), device, template=True)


def restart_container(kit, name):
    """The pod must run UNTIL_STOPPED."""

    def running():
        (status,) = kit.lab.get("Pod", name)["status"]["containerStatuses"]
        return "running" in status["state"] and status["containerID"]

    before = wait_for("the container", running)
    kit.tell_to_stop(name, "/dev/shm/stop")
    wait_for("its restart", lambda: running() not in (before, False))


def lost(kit, node, device):
    return {one["name"]: one.get("reason") for one in kit.report(node, device).get("lostHolders", ())}


def slices(lab, node):
    return lab.list("ResourceSlice", field_selector=f"spec.nodeName={node},spec.driver=hostfit.io")


def wait_published(lab, node, *paths):
    """Waits until the node's slices have one device for each of these paths, and no others."""

    def reached():
        devices = (one for item in slices(lab, node) for one in item["spec"].get("devices") or ())
        found = sorted(one["attributes"]["path"]["string"] for one in devices)
        assert found == sorted(paths), found
        return True

    wait_for(f"the slices of {node}", reached, 30)
