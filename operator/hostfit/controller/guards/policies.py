"""The admission policies and bindings that a HostPathDevice needs. It does no I/O."""

import hashlib
import json
from collections.abc import Container, Iterable, Sequence

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.hostpathdevice import HostPathDevice
from hostfit.api.names import child_labels
from hostfit.controller.guards.paths import overlap_expressions, protected_paths

_HOST_PATHS = "has(object.spec.volumes) ? object.spec.volumes.filter(v, has(v.hostPath)).map(v, v.hostPath.path) : []"
_SEGMENTS = "path.split('/').map(s, s != '' && s != '.', s + '/').join()"
_CONTAINERS = "object.spec.containers + (has(object.spec.initContainers) ? object.spec.initContainers : [])"
# A pod's volumes and devices cannot change, so checking its creation is enough, and older pods stay editable.
_PODS = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
_CLAIMS = _PODS | {"apiGroups": ["resource.k8s.io"], "resources": ["resourceclaims", "resourceclaimtemplates"]}


def literal(value: str | Sequence[str]) -> str:
    """Formats text, or a list of texts, as a CEL literal. CEL reads all JSON escapes except surrogate pairs."""
    return json.dumps(value, ensure_ascii=False)


def has_guards(device: HostPathDevice) -> bool:
    return device.spec.protect or device.spec.namespaces is not None


def entitled(devices: Iterable[HostPathDevice], serving: Container[str]) -> list[HostPathDevice]:
    """The devices whose guards apply: each that serves a node, and the oldest with each resource name."""
    ranked = sorted(devices, key=lambda d: (d.metadata.creation_timestamp, d.name not in serving, d.name))
    oldest: dict[str, HostPathDevice] = {}
    for device in ranked:
        oldest.setdefault(device.resource_name, device)
    return [device for device in ranked if oldest[device.resource_name] is device or device.name in serving]


def admission_policies(device: HostPathDevice, own_namespace: str) -> list[Json]:
    policies = []
    if device.spec.protect:
        # Each policy has a CEL cost limit of its own, so a long list of paths is spread over several.
        expressions = overlap_expressions(list(protected_paths(device.spec)))
        exempt = sorted({own_namespace, "kube-system"})
        policies += [_protect(device, number, text, exempt) for number, text in enumerate(expressions)]
    if device.spec.namespaces is not None:
        policies.append(_namespaces(device, device.spec.namespaces))
        if device.spec.uses_dra:
            policies.append(_claims(device, device.spec.namespaces))
    return policies


def binding(policy: Json) -> Json:
    spec = {"policyName": policy["metadata"]["name"], "validationActions": ["Deny"], "matchResources": None}
    return kinds.ADMISSION_BINDING.manifest(policy["metadata"], spec=spec)


def _protect(device: HostPathDevice, number: int, expression: str, exempt: list[str]) -> Json:
    way = f"request {device.resource_name} in resources.limits"
    if device.spec.uses_dra:
        way = f"claim a device of the DeviceClass {device.device_class_name}"
    advice = f"is protected by the HostPathDevice {device.name}: remove the volume, and {way} instead"
    return _policy(
        device,
        f"protect-{number}",
        {
            "paths": _HOST_PATHS,
            "refused": f"variables.paths.filter(path, {_SEGMENTS}.matches({literal(expression)}))",
        },
        {
            "expression": "size(variables.refused) == 0",
            "messageExpression": f"'the hostPath ' + variables.refused[0] + {literal(' ' + advice)}",
            # This is used if the path is not allowed in a message, such as one with a line break.
            "message": f"a hostPath {advice}",
        },
        {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": exempt}]},
    )


def _namespaces(device: HostPathDevice, allowed: Sequence[str]) -> Json:
    # With DRA, the class's name gives a second name for the resource.
    implicit = [f"deviceclass.resource.kubernetes.io/{device.device_class_name}"] if device.spec.uses_dra else []
    # CEL sees a quantity as its canonical text, also from 1.37, where the API server hands it typed objects.
    asks = " || ".join(
        f"has(c.resources.{part}) && {name} in c.resources.{part} && c.resources.{part}[{name}] != '0'"
        for name in map(literal, [device.resource_name, *implicit])
        for part in ("requests", "limits")
    )
    return _policy(
        device,
        "namespaces",
        {"asks": f"dyn({_CONTAINERS}).exists(c, has(c.resources) && ({asks}))"},
        {
            "expression": f"request.namespace in {literal(allowed)} || !variables.asks",
            "message": f"this namespace may not request {device.resource_name}:"
            f" it is not in spec.namespaces of the HostPathDevice {device.name}",
        },
        {"matchExpressions": []},
    )


def _claims(device: HostPathDevice, allowed: Sequence[str]) -> Json:
    """The agent checks the namespace too, since a claim may be older, or name a class that somebody else has made."""
    spec = "request.resource.resource == 'resourceclaims' ? dyn(object).spec : dyn(object).spec.spec"
    ways = "has(r.exactly) ? [r.exactly] : r.?firstAvailable.orValue([])"
    names_ours = f"({ways}).exists(way, way.deviceClassName == {literal(device.device_class_name)})"
    return _policy(
        device,
        "claims",
        {"asks": f"({spec}).?devices.?requests.orValue([]).exists(r, {names_ours})"},
        {
            "expression": f"request.namespace in {literal(allowed)} || !variables.asks",
            "message": f"this namespace may not claim devices of the DeviceClass {device.device_class_name}:"
            f" it is not in spec.namespaces of the HostPathDevice {device.name}",
        },
        {"matchExpressions": []},
        _CLAIMS,
    )


def _policy(
    device: HostPathDevice, role: str, variables: dict[str, str], validation: Json, namespaces: Json, rule: Json = _PODS
) -> Json:
    digest = hashlib.sha256(device.name.encode()).hexdigest()[:8]
    metadata = {
        "name": f"hostfit-{device.name[:200].rstrip('.-')}-{digest}-{role}",
        "labels": child_labels("guard"),
        "ownerReferences": [kinds.HOST_PATH_DEVICE.reference(device.name, device.metadata.uid)],
    }
    spec = {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": namespaces},
        "matchConditions": [],
        "variables": [{"name": name, "expression": expression} for name, expression in variables.items()],
        "validations": [{**validation, "reason": "Forbidden"}],
    }
    return kinds.ADMISSION_POLICY.manifest(metadata, spec=spec)
