"""Every way to install renders the objects of kustomize."""

import os
import sys

import pytest

from tests.e2e.install_kit import CHART, by_name, helm, installed, repository
from tests.e2e.kit import pod
from tests.lab.api import documents
from tests.lab.build import IMAGE
from tests.lab.install import NAMESPACE
from tests.lab.paths import CHECKOUT
from tests.lab.shell import run
from tests.manual import tokens

OPERATOR = ("Deployment", NAMESPACE, "hostfit-operator")


@pytest.fixture(scope="module")
def kustomized(lab):
    """The install, and the same with the multi-cluster component."""
    plain, component = (
        by_name(lab.kubectl("kustomize", CHECKOUT / "manifests" / name).stdout)
        for name in ("", "components/multicluster")
    )
    return plain, plain | component


def template(lab, *flags, **options):
    return helm(lab, "template", "hostfit", CHART, *flags, **options)


def test_the_package_from_git_prints_them(kustomized, tmp_path):
    manifests = installed(f"git+file://{repository(tmp_path / 'repository')}", tmp_path / "site")
    text = manifests()
    assert (by_name(text), by_name(manifests("--multicluster"))) == kustomized
    assert manifests() == text


def test_the_image_prints_them(kit, kustomized):
    printer = pod("printer", containers=[{"name": "main", "image": IMAGE, "args": ["manifests"]}])
    assert by_name(kit.run(printer)) == kustomized[0]


def test_the_chart_renders_them(lab, kustomized):
    helm(lab, "lint", "--strict", CHART)
    text = template(lab).stdout
    assert (by_name(text), by_name(template(lab, values={"multicluster": True}).stdout)) == kustomized
    assert template(lab).stdout == text
    inside = by_name(template(lab, f"--namespace={NAMESPACE}").stdout)
    assert inside == {key: item for key, item in kustomized[0].items() if key[0] != "Namespace"}


def test_each_value_reaches_the_operator(lab):
    (values,) = documents(CHECKOUT / "examples/values.yaml")
    digest = values["image"]["digest"] = "sha256:" + "0" * 64
    plugins = values["kubelet"]["devicePluginDir"] = '/odd "folder": {{ x }}'
    deployment = by_name(template(lab, values=values).stdout)[OPERATOR]
    lab.apply(deployment, dry_run=True)

    spec = deployment["spec"]["template"]["spec"]
    (container,) = spec["containers"]
    assert (spec["tolerations"], spec["imagePullSecrets"]) == (values["tolerations"], [{"name": "registry"}])
    assert container["image"] == f"registry.example.com/hostfit:1.10@{digest}"
    assert spec["nodeSelector"] == {"kubernetes.io/os": "linux", "node-role.kubernetes.io/control-plane": ""}
    assert container["imagePullPolicy"] == "Always"
    assert (container["resources"]["requests"]["cpu"], container["resources"]["limits"]["memory"]) == ("50m", "1Gi")
    assert {variable["name"]: variable.get("value") for variable in container["env"]}.items() >= {
        "HOSTFIT_KUBELET_ROOT": "/var/lib/k0s/kubelet",
        "HOSTFIT_DEVICE_PLUGIN_DIR": plugins,
        "HOSTFIT_SCHEDULER_IMAGE": "registry.example.com/kube-scheduler:v1.34.3",
        "HOSTFIT_PODRESOURCES_GROUP": "1000000",
        "HOSTFIT_LOG_LEVEL": "debug",
        "HOSTFIT_REPLICAS": "3",
    }.items()
    assert deployment["spec"]["replicas"] == 3


def test_each_way_sets_the_same_settings(lab, tmp_path):
    """The kustomization is the manual's."""
    blocks = [token.content for token in tokens(CHECKOUT / "docs/guides/install.md") if token.type == "fence"]
    (example,) = [block for block in blocks if "HOSTFIT_REPLICAS" in block]
    closed = {"HOSTFIT_LOGS_ROUTE": "false", "HOSTFIT_SERVING_SIGNER": "none"}
    example += "".join(f'{" " * 18}- {{name: {name}, value: "{value}"}}\n' for name, value in closed.items())
    text = (
        example
        + "components: [path/to/hostfit/manifests/components/nodes-proxy, path/to/hostfit/manifests/components/csi]\n"
    )
    (tmp_path / "kustomization.yaml").write_text(text.replace("path/to/hostfit", os.path.relpath(CHECKOUT, tmp_path)))
    root = "/var/lib/k0s/kubelet"
    flags = (
        "--replicas=1",
        f"--kubelet-root={root}",
        "--nodes-proxy",
        "--no-logs-route",
        "--serving-signer=none",
        "--csi",
    )
    values = {
        "replicas": 1,
        "kubelet": {"root": root},
        "nodesProxy": True,
        "logsRoute": False,
        "servingSigner": "none",
        "csi": True,
    }
    texts = (
        lab.kubectl("kustomize", tmp_path).stdout,
        template(lab, values=values).stdout,
        run(sys.executable, "-m", "hostfit", "manifests", *flags).stdout,
    )
    first, *others = installs = [by_name(text) for text in texts]
    for install in installs:
        install[OPERATOR]["spec"]["template"]["spec"]["containers"][0]["env"].sort(key=lambda one: one["name"])
    assert others == [first, first]
    assert first[OPERATOR]["spec"]["replicas"] == 1 and root in str(first[OPERATOR])
    assert first["ClusterRole", None, "hostfit-agent"]["rules"][-1]["resources"] == ["nodes/proxy"]


@pytest.mark.parametrize(
    ("version", "is_accepted"),
    [("v1.31.0-eks-a737599", True), ("v1.31.4-gke.1256000", True), ("v1.36.1+k3s1", True), ("v1.30.14-gke.1", False)],
)
def test_the_chart_needs_a_supported_kubernetes(lab, version, is_accepted):
    result = template(lab, f"--kube-version={version}", check=False)
    assert (result.returncode == 0, "kubeVersion" in result.stderr) == (is_accepted, not is_accepted), result.stderr


@pytest.mark.parametrize(
    ("values", "place"),
    [
        ({"multiCluster": True}, "multiCluster"),
        ({"multicluster": "false"}, "/multicluster"),
        ({"replicas": 0}, "/replicas"),
        ({"replicas": 1.5}, "/replicas"),
        ({"image": {"tag": 1.1}}, "/image/tag"),
        ({"image": {"repository": "example.com/hostfit:1"}}, "/image/repository"),
        ({"imagePullSecrets": ["registry"]}, "/imagePullSecrets/0"),
        ({"kubelet": {"root": "var/lib/kubelet"}}, "/kubelet/root"),
        ({"kubelet": {"root": None}}, "/kubelet"),
        ({"resources": {"limits": {"memory": "1GB"}}}, "/resources/limits/memory"),
        ({"tolerations": [{"effect": "noschedule"}]}, "/tolerations/0/effect"),
    ],
)
def test_a_bad_value_is_named(lab, values, place):
    result = template(lab, values=values, check=False)
    assert result.returncode and place in result.stderr
