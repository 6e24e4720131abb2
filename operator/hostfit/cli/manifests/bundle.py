"""The install's objects, read from manifests/ and crds/ as kustomize reads them."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from hostfit.api import names
from hostfit.api.base import Json
from hostfit.cli.support.files import read_documents
from hostfit.errors import HostfitError

IMAGE_NAME = "localhost/hostfit"
MULTICLUSTER = "components/multicluster"
CSI = "components/csi/objects"
NODES_PROXY = "components/nodes-proxy"

_PACKAGE = Path(__file__).resolve().parents[2]
# kubectl apply fails an object whose namespace is missing, and goes on. Workloads come last, after their RBAC objects.
_RANKS = {"Namespace": 0, "CustomResourceDefinition": 1, "Deployment": 3}


def manifests_folder() -> Path:
    """The wheel and the image have both directories inside the package. A checkout has them at its root."""
    for root in (_PACKAGE / "bundled", _PACKAGE.parents[1]):
        if (root / "manifests/kustomization.yaml").is_file():
            return root / "manifests"
    raise HostfitError(f"the package in {_PACKAGE} lacks its manifests: install it again with pip")


def build(folder: Path) -> list[Json]:
    """The objects of a kustomization, in an order that one `kubectl apply` can follow."""
    return _in_order(_objects(folder))


def install_objects(
    image: str | None = None,
    *,
    multicluster: bool = False,
    nodes_proxy: bool = False,
    replicas: int = names.REPLICAS,
    variables: Mapping[str, str] | None = None,
    csi: bool = False,
) -> list[Json]:
    """`variables` are set in the operator's environment."""
    folder = manifests_folder()
    components = [name for name, is_on in ((MULTICLUSTER, multicluster), (CSI, csi)) if is_on]
    objects = _in_order(item for name in (".", *components) for item in build(folder / name))
    variables = {**(variables or {}), **({names.CSI_VARIABLE: "true"} if csi else {})}
    if nodes_proxy:
        (patch,) = _read(folder / NODES_PROXY / "rule.yaml")
        find(objects, "ClusterRole", names.AGENT)["rules"] += [step["value"] for step in patch]
    deployment = find(objects, "Deployment", names.OPERATOR)["spec"]
    deployment["replicas"] = replicas
    (container,) = deployment["template"]["spec"]["containers"]
    container["image"] = image or container["image"]
    env = {variable["name"]: variable for variable in container["env"]}
    for name, value in {**variables, "HOSTFIT_REPLICAS": str(replicas)}.items():
        env[name] = {"name": name, "value": value}
    container["env"] = list(env.values())
    return objects


def find(objects: Iterable[Json], kind: str, name: str) -> Json:
    (found,) = (item for item in objects if (item["kind"], item["metadata"]["name"]) == (kind, name))
    return found


def _in_order(objects: Iterable[Json]) -> list[Json]:
    return sorted(objects, key=lambda item: _RANKS.get(item["kind"], 2))


def _read(path: Path) -> list[Any]:
    return [document.value for document in read_documents(str(path))]


def _objects(folder: Path) -> Iterator[Json]:
    path = folder / "kustomization.yaml"
    (settings,) = _read(path)
    labels = settings.get("labels", ())
    # Ignoring a setting would produce different objects than kustomize does.
    unknown = settings.keys() - {"apiVersion", "kind", "resources", "labels"}
    if unknown := unknown | {key for entry in labels for key in entry if key != "pairs"}:
        raise HostfitError(f"{path} uses {', '.join(sorted(unknown))}, which only `kubectl kustomize` reads")
    for name in settings["resources"]:
        source = folder / name
        for item in _objects(source) if source.is_dir() else _read(source):
            for entry in labels:
                item["metadata"]["labels"] = item["metadata"].get("labels", {}) | entry["pairs"]
            yield item
