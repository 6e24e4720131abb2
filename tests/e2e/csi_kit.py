"""Classes, snapshots and waits for the tests of the CSI driver.

With SNAPSHOT_CONTROLLER and SNAPSHOT_CRDS in the environment, the real snapshot controller runs. Otherwise `Snapshots`
writes the objects that it would write, on CRDs without a schema.
"""

import contextlib
import os
from pathlib import Path

from hostfit.api.snapshots import BEING_DELETED, BOUND_FINALIZER, GROUP
from tests.e2e.claims_kit import claim, storage_class, volume_of
from tests.lab.api import ApiError, has_condition
from tests.lab.control_plane import SERVER
from tests.lab.install import NAMESPACE, switch_csi
from tests.lab.shell import wait_for

DRIVER = "csi.hostfit.io"
CONTROLLER = os.environ.get("SNAPSHOT_CONTROLLER")
_KINDS = {"VolumeSnapshot": "Namespaced", "VolumeSnapshotContent": "Cluster", "VolumeSnapshotClass": "Cluster"}


def csi_class(name, pool=None, parameters=None, **fields):
    return storage_class(name, pool, parameters, **{"provisioner": DRIVER, "allowVolumeExpansion": True, **fields})


def restore(name, size, snapshot, storage_class, **spec):
    source = {"apiGroup": GROUP, "kind": "VolumeSnapshot", "name": snapshot}
    return claim(name, size, storage_class, dataSource=source, **spec)


@contextlib.contextmanager
def csi_component(kit):
    """Adds the component to the lab's install, if that lacks it."""

    def wait_scheduler(is_on):
        def reached():
            pods = kit.pods_of("scheduler")
            has_flag = [("--csi" in one["spec"]["containers"][0]["args"]) == is_on for one in pods]
            return len(pods) == 2 and all(has_flag) and all(has_condition(one, "Ready") for one in pods)

        wait_for("the scheduler's pods", reached, 90)

    lab = kit.lab
    env = lab.get("Deployment", "hostfit-operator", NAMESPACE)["spec"]["template"]["spec"]["containers"][0]["env"]
    was_on = lab.get("CSIDriver", DRIVER) and any(one["name"] == "HOSTFIT_CSI" for one in env)
    try:
        switch_csi(lab, True)
        kit.keep_agents()
        wait_scheduler(True)
        yield
    finally:
        remove_crds(lab)
        if not was_on:
            switch_csi(lab, False)
            wait_scheduler(False)


def stop_users(lab):
    """Call it before the disks and the component go."""
    for kind in ("StatefulSet", "Pod"):
        for item in lab.list(kind, "default"):
            lab.delete(kind, item["metadata"]["name"], grace=0, wait=False)
    for node in map(lab.node, lab.default_nodes):
        wait_for(
            "the unmounts", lambda node=node: "kubernetes.io/csi" not in node.run("cat", "/proc/mounts").stdout, 20
        )


def _crd(kind, scope):
    plural = kind.lower() + ("es" if kind.endswith("s") else "s")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}", "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {"group": GROUP, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [version]},
    }


def install_crds(lab):
    real = Path(os.environ["SNAPSHOT_CRDS"]).glob("*snapshot.storage.k8s.io_*.yaml") if CONTROLLER else ()
    stored = lab.apply(*(list(real) or [_crd(kind, scope) for kind, scope in _KINDS.items()]))
    for name in (one["metadata"]["name"] for one in stored):
        wait_for(name, lambda name=name: has_condition(lab.get("crd", name), "Established"))
    wait_for(
        "their discovery",
        lambda: "volumesnapshotclasses" in str(lab.request("GET", f"/apis/{GROUP}/v1")),
        ignore=[ApiError],
    )
    if CONTROLLER and not lab.host.wants("snapshot-controller"):
        identity = lab.authority.write_kubeconfig(lab.folder / "snapshots.kubeconfig", SERVER, "snap", "system:masters")
        lab.host.start("snapshot-controller", [CONTROLLER, f"--kubeconfig={identity}", "--kube-api-qps=100"])


def remove_crds(lab):
    if lab.host.wants("snapshot-controller"):
        lab.host.stop("snapshot-controller")
    for crd in lab.list("crd"):
        if crd["spec"]["group"].endswith(GROUP):
            lab.delete("crd", crd["metadata"]["name"], wait=False)


class Snapshots:
    def __init__(self, kit):
        self.lab = lab = kit.lab
        install_crds(lab)
        kit.later(self._clear)
        for policy in ("Delete", "Retain"):
            lab.apply(_object("VolumeSnapshotClass", policy.lower(), driver=DRIVER, deletionPolicy=policy))

    def take(self, name, claim_name, policy="Delete"):
        spec = {"volumeSnapshotClassName": policy.lower(), "source": {"persistentVolumeClaimName": claim_name}}
        (snapshot,) = self.lab.apply(_object("VolumeSnapshot", name, spec=spec))
        if not CONTROLLER:
            volume = volume_of(self.lab, claim_name)["spec"]
            source = {"volumeHandle": volume["csi"]["volumeHandle"]}
            self._bind(snapshot, source=source, sourceVolumeMode=volume["volumeMode"], deletionPolicy=policy)

    def adopt(self, name, handle):
        """As an administrator or a backup program imports a snapshot that exists."""
        spec = {"source": {"volumeSnapshotContentName": f"content-{name}"}}
        (snapshot,) = self.lab.apply(_object("VolumeSnapshot", name, spec=spec))
        self._bind(snapshot, source={"snapshotHandle": handle}, deletionPolicy="Delete")

    def _bind(self, snapshot, **spec):
        owner = {key: snapshot["metadata"][key] for key in ("name", "namespace", *(() if CONTROLLER else ["uid"]))}
        spec |= {"driver": DRIVER, "volumeSnapshotRef": owner}
        content = _object("VolumeSnapshotContent", f"content-{owner['name']}", spec=spec)
        content["metadata"]["finalizers"] = [] if CONTROLLER else [BOUND_FINALIZER]
        self.lab.apply(content)
        if not CONTROLLER:
            status = {"boundVolumeSnapshotContentName": content["metadata"]["name"]}
            self.lab.patch("VolumeSnapshot", owner["name"], {"status": status}, subresource="status")

    def content(self, name):
        contents = self.lab.list("VolumeSnapshotContent")
        return next((one for one in contents if one["spec"]["volumeSnapshotRef"]["name"] == name), {})

    def wait_ready(self, name, timeout=40, interval=0.1):
        def reached():
            status = self.content(name).get("status", {})
            assert status.get("readyToUse"), status
            assert not CONTROLLER or self.lab.get("VolumeSnapshot", name).get("status", {}).get("readyToUse")
            return status

        return wait_for(f"the snapshot {name}", reached, timeout, interval=interval)

    def wait_error(self, name, text):
        def reached():
            assert text in self.content(name).get("status", {}).get("error", {}).get("message", ""), self.content(name)
            return True

        wait_for(f"the snapshot {name} to fail", reached, 30)

    def delete(self, name):
        content = self.content(name)
        self.lab.delete("VolumeSnapshot", name, wait=False)
        own = content["metadata"]["name"]
        if not CONTROLLER:
            self.lab.patch("VolumeSnapshotContent", own, {"metadata": {"annotations": {BEING_DELETED: "yes"}}})
        if not CONTROLLER or content["spec"]["deletionPolicy"] == "Retain":
            wait_for("the VolumeSnapshot to go", lambda: not self.lab.get("VolumeSnapshot", name))
            self.lab.delete("VolumeSnapshotContent", own, wait=False)

    def wait_gone(self, name, timeout=30):
        wait_for(f"the snapshot {name} to go", lambda: not self.content(name), timeout)

    def _clear(self):
        for kind in ("VolumeSnapshot", "VolumeSnapshotContent"):
            for item in self.lab.list(kind):
                self.lab.delete(kind, item["metadata"]["name"], wait=False)
                with contextlib.suppress(ApiError):
                    self.lab.patch(kind, item["metadata"]["name"], {"metadata": {"finalizers": None}})


def _object(kind, name, **body):
    metadata = {"name": name} | ({"namespace": "default"} if _KINDS[kind] == "Namespaced" else {})
    return {"apiVersion": f"{GROUP}/v1", "kind": kind, "metadata": metadata, **body}
