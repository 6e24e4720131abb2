"""Generates charts/hostfit from manifests/: the objects, and the values with their defaults and schema."""

import json
from typing import Any, NamedTuple

import yaml

from hostfit import __version__
from hostfit.api import names
from hostfit.api.base import Json
from hostfit.api.version import format_release
from hostfit.api.yaml_text import to_documents
from hostfit.cli.manifests import bundle
from hostfit.cli.manifests.command import IMAGE_PATTERN, SIGNER_PATTERN
from hostfit.core.releases import OLDEST_SUPPORTED

HEADER = "# Generated from manifests/ by `make generate`. Do not edit.\n"
OWN_FILES = {"Namespace": "namespace", "CustomResourceDefinition": "crds", "Deployment": "operator"}


class Value(NamedTuple):
    default: Any
    description: str
    schema: Json


def _object(properties: Json, *required: str) -> Json:
    return {"type": "object", "additionalProperties": False, "properties": properties, "required": list(required)}


def _text(pattern: str) -> Json:
    return {"type": "string", "pattern": f"^({pattern})$"}


_AMOUNTS = {
    "type": ["object", "null"],
    "additionalProperties": _text(r"[0-9]*\.?[0-9]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?")
    | {"type": ["string", "number", "null"], "minimum": 0},
}
_TOLERATION = _object(
    {
        "key": {"type": "string"},
        "operator": {"enum": ["Exists", "Equal"]},
        "value": {"type": "string"},
        "effect": {"enum": ["", "NoSchedule", "PreferNoSchedule", "NoExecute"]},
        "tolerationSeconds": {"type": "integer"},
    }
)


def _values(deployment: Json) -> Json:
    container = deployment["spec"]["template"]["spec"]["containers"][0]
    env = {variable["name"]: variable.get("value") for variable in container["env"]}
    return {
        "image": {
            "repository": Value(
                bundle.IMAGE_NAME,
                "The image for all of hostfit's pods, without a tag.",
                _text(r"([^\s/@]+/)?[a-z0-9][-._/a-z0-9]*"),
            ),
            "tag": Value(
                "",
                "The image's tag. Empty means the chart's appVersion. Put a numeric tag in quotes.",
                _text(r"(\w[-.\w]{0,127})?"),
            ),
            "digest": Value("", "Pins the image to a digest, given as sha256:...", _text("(sha256:[0-9a-f]{64})?")),
            "pullPolicy": Value(
                container["imagePullPolicy"],
                "The image pull policy for hostfit's pods.",
                {"enum": ["Always", "IfNotPresent", "Never"]},
            ),
        },
        "imagePullSecrets": Value(
            [],
            "Image pull Secrets in hostfit-system, each given as {name: ...}.",
            {"type": "array", "items": _object({"name": {"type": "string", "minLength": 1}}, "name")},
        ),
        "replicas": Value(
            deployment["spec"]["replicas"],
            "The number of the operator's pods, and of the scheduler's. One works, and the others stand by.",
            {"type": "integer", "minimum": 1, "maximum": names.MAX_REPLICAS},
        ),
        "resources": Value(
            container["resources"],
            "The resource requests and limits of the operator's container.",
            _object({"requests": _AMOUNTS, "limits": _AMOUNTS}),
        ),
        "nodeSelector": Value(
            {},
            "The node selector for the operator's and the scheduler's pods.",
            {"type": "object", "additionalProperties": {"type": "string"}},
        ),
        "tolerations": Value(
            [],
            "The tolerations for the operator's and the scheduler's pods. Agents tolerate every taint.",
            {"type": "array", "items": _TOLERATION},
        ),
        "kubelet": {
            "root": Value(env["HOSTFIT_KUBELET_ROOT"], "The kubelet's --root-dir.", _text("/.+")),
            "devicePluginDir": Value(
                env["HOSTFIT_DEVICE_PLUGIN_DIR"],
                "The directory of the kubelet's device plugin socket. It does not move with --root-dir.",
                _text("/.+"),
            ),
        },
        "schedulerImage": Value(
            "",
            "The kube-scheduler image. Empty means the upstream image for the cluster's Kubernetes version.",
            _text(f"({IMAGE_PATTERN})?"),
        ),
        "podResourcesGroup": Value(
            None,
            "The GID of a group that may use the PodResources proxy's socket, in addition to root.",
            {"type": ["integer", "null"], "minimum": 0, "maximum": 2**31 - 1},
        ),
        "logFormat": Value("json", "The log format: json or text.", {"enum": ["json", "text"]}),
        "logLevel": Value(
            "info", "The log level: debug, info, warning or error.", {"enum": ["debug", "info", "warning", "error"]}
        ),
        "multicluster": Value(
            False,
            "Adds the RBAC permissions for sending pods to other clusters, which include reading all Secrets.",
            {"type": "boolean"},
        ),
        "csi": Value(False, f"Adds the provisioner {names.CSI_DRIVER}, for VolumeSnapshots.", {"type": "boolean"}),
        "logsRoute": Value(
            True,
            "Serves remote pods' logs at the operator's /logs without checking pods/log. kubectl does not need it.",
            {"type": "boolean"},
        ),
        "servingSigner": Value(
            "",
            f"The signer of the virtual nodes' certificate, or none. Empty means {names.KUBELET_SIGNER}.",
            _text(f"({SIGNER_PATTERN})?"),
        ),
        "nodesProxy": Value(
            False,
            "Lets the agent get nodes/proxy, for kubelets before 1.33. That equals root on every node.",
            {"type": "boolean"},
        ),
    }


def _schema(values: Json) -> Json:
    properties = {
        name: value.schema | {"description": value.description} if isinstance(value, Value) else _schema(value)
        for name, value in values.items()
    }
    return _object(properties, *(name for name, value in values.items() if _is_needed(value)))


def _is_needed(value: Value | Json) -> bool:
    """Whether the schema requires the value. Helm drops a null key, and the templates would render it as empty."""
    return not isinstance(value, Value) or (isinstance(value.default, str) and value.default != "")


def _defaults(values: Json) -> list[str]:
    lines = []
    for name, value in values.items():
        if isinstance(value, Value):
            lines += [f"# {value.description}", *yaml.safe_dump({name: value.default}).splitlines()]
        else:
            lines += [f"{name}:", *(f"  {line}" for line in _defaults(value))]
    return lines


def render() -> dict[str, str]:
    """Returns the contents of each generated file, keyed by its path in the chart."""
    directory = bundle.manifests_folder()
    groups: dict[str, list[Json]] = {"multicluster": bundle.build(directory / bundle.MULTICLUSTER)}
    groups["csi"] = bundle.build(directory / bundle.CSI)
    objects = bundle.build(directory)
    agent_role = bundle.find(objects, "ClusterRole", names.AGENT)
    for item in objects:
        file = "agent-role" if item is agent_role else OWN_FILES.get(item["kind"], "fixed")
        groups.setdefault(file, []).append(item)
    groups["agent-role-nodes-proxy"] = [
        bundle.find(bundle.install_objects(nodes_proxy=True), "ClusterRole", names.AGENT)
    ]
    (deployment,) = groups["operator"]
    values = _values(deployment)
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", **_schema(values)}
    # A parent chart passes these two values to its subcharts.
    schema["properties"] |= {"global": {"type": "object"}, "enabled": {"type": "boolean"}}
    chart = {
        "apiVersion": "v2",
        "name": "hostfit",
        "description": "Gives unprivileged pods a node's devices and disks, and schedules pods by NUMA zone.",
        "version": __version__,
        "appVersion": __version__,
        # Without the -0, a vendor's suffix such as -eks-113cf36 would count as a prerelease and never match.
        "kubeVersion": f">={format_release(OLDEST_SUPPORTED)}.0-0",
    }
    return {
        "Chart.yaml": HEADER + yaml.safe_dump(chart, sort_keys=False, width=116),
        "values.yaml": HEADER + "\n".join(_defaults(values)) + "\n",
        "values.schema.json": json.dumps(schema, indent=2) + "\n",
        **{f"generated/{name}.yaml": HEADER + to_documents(objects) for name, objects in groups.items()},
    }
