"""The generated files of charts/hostfit: the objects of manifests/, and values whose defaults are read from them."""

import json
from typing import Any, NamedTuple

import yaml

from hostfit import __version__
from hostfit.api.base import Json
from hostfit.api.yaml_text import to_documents
from hostfit.cli import bundle
from hostfit.cli.manifests import IMAGE_PATTERN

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
                "The image of all hostfit's pods, without a tag.",
                _text(r"([^\s/@]+/)?[a-z0-9][-._/a-z0-9]*"),
            ),
            "tag": Value("", "Empty means the chart's appVersion. Quote a number.", _text(r"(\w[-.\w]{0,127})?")),
            "digest": Value("", "Pins the image, as sha256:...", _text("(sha256:[0-9a-f]{64})?")),
            "pullPolicy": Value(
                container["imagePullPolicy"], "When nodes pull it.", {"enum": ["Always", "IfNotPresent", "Never"]}
            ),
        },
        "imagePullSecrets": Value(
            [],
            "Secrets in hostfit-system, each as {name: ...}.",
            {"type": "array", "items": _object({"name": {"type": "string", "minLength": 1}}, "name")},
        ),
        "resources": Value(
            container["resources"], "The operator's.", _object({"requests": _AMOUNTS, "limits": _AMOUNTS})
        ),
        "nodeSelector": Value(
            {},
            "The labels of the nodes for the operator and the scheduler.",
            {"type": "object", "additionalProperties": {"type": "string"}},
        ),
        "tolerations": Value(
            [],
            "For the operator and the scheduler. Agents tolerate every taint.",
            {"type": "array", "items": _TOLERATION},
        ),
        "kubelet": {
            "root": Value(env["HOSTFIT_KUBELET_ROOT"], "The kubelet's --root-dir.", _text("/.+")),
            "devicePluginDir": Value(
                env["HOSTFIT_DEVICE_PLUGIN_DIR"],
                "The folder of the kubelet's registration socket. It does not follow --root-dir.",
                _text("/.+"),
            ),
        },
        "schedulerImage": Value(
            "", "kube-scheduler's image. Empty means the cluster's version of it.", _text(f"({IMAGE_PATTERN})?")
        ),
        "podResourcesGroup": Value(
            None,
            "The number of a group that may use the PodResources socket, besides root.",
            {"type": ["integer", "null"], "minimum": 0, "maximum": 2**31 - 1},
        ),
        "logFormat": Value("json", "json for programs, text for people.", {"enum": ["json", "text"]}),
        "logLevel": Value("info", "debug, info, warning or error.", {"enum": ["debug", "info", "warning", "error"]}),
        "multicluster": Value(
            False, "Adds the rights to send pods to other clusters, and to read Secrets.", {"type": "boolean"}
        ),
    }


def _schema(values: Json) -> Json:
    properties = {
        name: value.schema | {"description": value.description} if isinstance(value, Value) else _schema(value)
        for name, value in values.items()
    }
    return _object(properties, *(name for name, value in values.items() if _is_needed(value)))


def _is_needed(value: Value | Json) -> bool:
    """Helm drops a key that is set to null, and the templates would then put in an empty text."""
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
    """By path in the chart."""
    folder = bundle.manifests_folder()
    groups: dict[str, list[Json]] = {"multicluster": bundle.build(folder / bundle.MULTICLUSTER)}
    for item in bundle.build(folder):
        groups.setdefault(OWN_FILES.get(item["kind"], "fixed"), []).append(item)
    (deployment,) = groups["operator"]
    values = _values(deployment)
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", **_schema(values)}
    # A parent chart passes these on.
    schema["properties"] |= {"global": {"type": "object"}, "enabled": {"type": "boolean"}}
    chart = {
        "apiVersion": "v2",
        "name": "hostfit",
        "description": "Gives pods the hardware on a node without privileged, and puts them only where it fits.",
        "version": __version__,
        "appVersion": __version__,
    }
    return {
        "Chart.yaml": HEADER + yaml.safe_dump(chart, sort_keys=False, width=116),
        "values.yaml": HEADER + "\n".join(_defaults(values)) + "\n",
        "values.schema.json": json.dumps(schema, indent=2) + "\n",
        **{f"generated/{name}.yaml": HEADER + to_documents(objects) for name, objects in groups.items()},
    }
