"""Removing hostfit while it is in use, and installing it again."""

import random

import pytest
import yaml

from tests.e2e.claims_kit import claim, no_volumes_after, offer_scratch, user, volume_of  # noqa: F401
from tests.e2e.install_kit import CHART, by_name, helm, installed, wheel
from tests.e2e.kit import API, device, pod, policy
from tests.lab.build import IMAGE
from tests.lab.east import COMPONENT
from tests.lab.install import NAMESPACE, install
from tests.lab.shell import wait_for

pytestmark = pytest.mark.made_up_hardware

OURS = "app.kubernetes.io/name=hostfit"
RELEASE = ("hostfit", "--namespace=kube-system")
APPLY = ("--server-side", "--filename=-")
CLUSTER_WIDE = (
    "crd",
    "ClusterRole",
    "ClusterRoleBinding",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
)
FILES = "find /var/lib/hostfit /run/hostfit /var/lib/kubelet/device-plugins/hostfit-* ! -type d 2>/dev/null || true"


@pytest.fixture
def restored(lab, kit):
    """Puts the lab's own install back, however far the test came."""
    had_component = lab.get("ClusterRole", "hostfit-multicluster")
    secrets = lab.list("Secret", NAMESPACE)
    yield
    helm(lab, "uninstall", *RELEASE, "--ignore-not-found", "--wait", check=False)

    def is_settled():
        items = [lab.get("Namespace", NAMESPACE), *lab.list("crd")]
        return not any("deletionTimestamp" in item["metadata"] for item in items if item)

    wait_for("the deletions to end", is_settled, 120)
    lab.delete("Pod", "far-away", grace=0)
    lab.delete("Node", "hostfit-nowhere")
    install(lab, restart_pods=False)
    lab.notice_new_kinds()
    lab.kubectl(*(["apply"] if had_component else ["delete", "--ignore-not-found"]), "--kustomize", COMPONENT)
    lab.apply(*(item | {"metadata": {"name": item["metadata"]["name"], "namespace": NAMESPACE}} for item in secrets))


def traces(lab):
    found = [
        item
        for kind in (*CLUSTER_WIDE, "Node", "Pod", "Role", "RoleBinding", "ResourceQuota")
        for item in lab.list(kind, None, OURS)
    ]
    found += [
        item for kind in ("Namespace", "Lease") for item in lab.list(kind) if "hostfit" in item["metadata"]["name"]
    ]
    names = [f"{item['kind']} {item['metadata']['name']}" for item in found]
    return names + [key for node in lab.list("Node") for key in node["metadata"]["labels"] if "hostfit.io" in key]


def test_everything_is_pruned_at_once_and_installed_again(lab, kit, restored, tmp_path):
    manifests = installed(wheel(tmp_path), tmp_path / "site")("--multicluster", f"--image={IMAGE}")
    lab.kubectl("apply", "--kustomize", COMPONENT)
    target = {"kubeconfigSecret": {"name": "absent"}, "namespaces": ["default"]}
    lab.apply({"apiVersion": API, "kind": "ClusterTarget", "metadata": {"name": "nowhere"}, "spec": target})
    lab.apply(device("fuse", "/dev/fuse", protect=True, namespaces=["default"]))
    offer_scratch(kit)
    kit.wait_condition("hpd", "fuse")
    script = "echo kept > /data/file; exec sleep 3600"
    lab.apply(claim("data", "1Mi"))
    running = kit.start(user("writer", "data", script=script, limits={"hostfit.io/fuse": 1}))
    path = volume_of(lab, "data")["spec"]["local"]["path"]
    virtual = [
        wait_for("the virtual node", lambda: lab.get("Node", "hostfit-nowhere")),
        wait_for("its Lease", lambda: lab.get("Lease", "hostfit-nowhere", "kube-node-lease")),
    ]
    assert "the operator still exists" in kit.hostfit("cleanup", check=False).stderr
    assert lab.list("ValidatingAdmissionPolicy", None, "app.kubernetes.io/component=guard")

    # One agent is killed, and so tidies nothing.
    kit.freeze_agent("node-2")
    everything = [*by_name(manifests).values(), *(item for kind in ("hpd", "tp", "ct") for item in lab.list(kind))]
    random.Random(8).shuffle(everything)
    # kubectl must know our kinds already, since it cannot discover one whose CRD it has just deleted.
    lab.kubectl("api-resources")
    lab.kubectl("delete", "--ignore-not-found", "--filename=-", stdin=yaml.safe_dump_all(everything))

    # The operator leaves these only if it goes before the resources.
    lab.patch("Node", "node-1", {"metadata": {"labels": {"hostfit.io/agent": "true"}}})
    for item in virtual:
        metadata = {key: value for key, value in item["metadata"].items() if key in ("name", "namespace", "labels")}
        if not lab.get(item["kind"], metadata["name"], metadata.get("namespace")):
            lab.apply(item | {"metadata": metadata})
    away = pod("far-away", nodeName="hostfit-nowhere", tolerations=[{"operator": "Exists"}])
    away["metadata"]["annotations"] = {"hostfit.io/target": "nowhere"}
    lab.apply(away)
    assert "would remove the label hostfit.io/agent" in kit.hostfit("cleanup", "--dry-run", check=False).stdout
    assert "hostfit.io/agent" in traces(lab)
    partial = kit.hostfit("cleanup", check=False)
    assert partial.returncode and "1 pod may still run in the cluster nowhere: default/far-away" in partial.stderr
    assert sorted(traces(lab)) == ["Lease hostfit-nowhere", "Node hostfit-nowhere", "hostfit.io/target"]
    assert ".sock" in lab.node("node-2").sh(FILES).stdout
    assert "warning: 1 pod may still run" in kit.hostfit("cleanup", "--abandon-remote-pods", f"--image={IMAGE}").stdout
    wait_for("the last trace", lambda: not traces(lab), 10)
    for node in lab.default_nodes:
        assert [name for name in lab.node(node).sh(FILES).stdout.split() if "/hostfit/disks/" not in name] == []
    assert lab.node("node-1").run("cat", f"{path}/file").stdout == "kept\n"
    assert volume_of(lab, "data")["status"]["phase"] == "Bound"

    install_and_upgrade_with_helm(lab, kit)

    lab.kubectl("apply", *APPLY, stdin=manifests)
    lab.kubectl("wait", "--for=condition=Established", "crd", "--all")
    lab.apply(device("fuse", {"path": "/dev/fuse", "shares": 2}, node="node-1"))
    kit.run(pod("after", {"hostfit.io/fuse": 1}, "exec 3<>/dev/fuse"))
    assert lab.kubectl("diff", *APPLY, stdin=manifests).stdout == ""
    assert lab.get("Pod", "writer")["status"]["containerStatuses"] == running["status"]["containerStatuses"]
    assert kit.exec("writer", "cat /data/file") == "kept\n"


def install_and_upgrade_with_helm(lab, kit):
    toleration = {"key": "example.com/system", "operator": "Exists"}
    values = {"tolerations": [toleration], "nodeSelector": {"kubernetes.io/hostname": "node-1"}}
    helm(lab, "install", *RELEASE, CHART, "--wait", values=values)
    assert lab.get("Deployment", "hostfit-operator", NAMESPACE)["status"]["availableReplicas"]
    lab.apply(policy("none", nodeSelector={"matchLabels": {"example.com/absent": "yes"}}))
    scheduler = wait_for("the scheduler", lambda: lab.get("Deployment", "hostfit-scheduler", NAMESPACE))
    assert toleration in scheduler["spec"]["template"]["spec"]["tolerations"]
    assert scheduler["spec"]["template"]["spec"]["nodeSelector"]["kubernetes.io/hostname"] == "node-1"

    # As if the last release had had a CRD without short names.
    lab.patch("crd", "hostpathdevices.hostfit.io", {"spec": {"names": {"shortNames": None}}})
    helm(lab, "upgrade", *RELEASE, CHART, "--wait", values=values | {"multicluster": True})
    assert "hpd" in lab.get("crd", "hostpathdevices.hostfit.io")["spec"]["names"]["shortNames"]
    assert lab.get("ClusterRole", "hostfit-multicluster")

    helm(lab, "uninstall", *RELEASE, "--wait")
    assert traces(lab) == []
