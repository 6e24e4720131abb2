"""The API server takes every example of the manual."""

from tests.lab import kubernetes
from tests.lab.api import ApiError
from tests.manual import examples

# Kinds of tools that the lab does not run.
FOREIGN = (
    "fluxcd.io/",
    "argoproj.io/",
    "monitoring.coreos.com/",
    ".config.k8s.io/",
    ".eks.aws/",
    ".openshift.io/",
    "snapshot.storage.k8s.io/",  # test_csi.py installs these kinds, and applies the guide that has them.
)


def test_every_example_passes_a_strict_dry_run(lab):
    namespaces = {item["metadata"]["name"] for item in lab.list("Namespace")}
    refusals, passed = [], set()
    unserved = FOREIGN if kubernetes.minor() >= 34 else (*FOREIGN, "resource.k8s.io/")
    for place, item in examples():
        if any(group in item["apiVersion"] for group in unserved):
            continue
        if item["metadata"].get("namespace", "default") not in namespaces:
            item["metadata"]["namespace"] = "default"
        try:
            lab.apply(item, dry_run=True)
            passed.add(item["kind"])
        except ApiError as error:
            refusals.append(f"{place}: {error}")
    assert not refusals
    assert passed >= {"HostPathDevice", "TopologyPolicy", "ClusterTarget", "StorageClass", "Pod"}
