"""Builds the remote pod, which runs in the target in place of the local pod."""

import copy
import re
from collections.abc import Iterator
from typing import Any

from hostfit.api import kinds, names
from hostfit.api.base import Json
from hostfit.core.remote.edits import LABELS_AS_TEXT, carried_annotations, carried_labels, labels_as_text, records_of
from hostfit.core.remote.naming import copy_name, remote_pod_label, remote_pod_name
from hostfit.core.remote.pods import annotation, containers
from hostfit.core.remote.references import is_token_volume, mentions
from hostfit.core.remote.tolerations import original_tolerations

_GATE = {"name": names.HOLD}
# The target's admission controllers set these fields themselves.
_NOT_CARRIED = (
    *("nodeName", "schedulerName", "schedulingGates", "priority", "priorityClassName", "preemptionPolicy"),
    *("serviceAccount", "serviceAccountName", "overhead", "readinessGates", "ephemeralContainers"),
)


def remote_pod_of(
    pod: Json, source: str, *, as_candidate: bool, with_class: bool, node: str = "", account: str | None = None
) -> Json:
    """The remote pod's manifest. It does not start until `release` is applied. `node` is the preferred node."""
    metadata = pod["metadata"]
    spec = {field: copy.deepcopy(value) for field, value in pod["spec"].items() if field not in _NOT_CARRIED}
    spec["tolerations"] = original_tolerations(pod)
    spec.setdefault("hostname", metadata["name"].partition(".")[0][:63].rstrip("-"))
    _leave_token_to_target(spec)
    for _, holder, field in mentions(spec):
        holder[field] = copy_name(source, holder[field])
    _rename_selected_labels(spec, source)

    annotations = carried_annotations(pod) | records_of(pod)
    annotations |= {names.SOURCE_POD: metadata["name"], names.SOURCE_UID: metadata["uid"]}
    if _redirect_downward_api(spec, source):
        annotations[LABELS_AS_TEXT] = labels_as_text(pod)
    if as_candidate:
        spec["schedulerName"], annotations[names.HOLD] = names.SCHEDULER_NAME, "true"
    else:
        spec["schedulingGates"] = [_GATE]
    if with_class:
        spec["priorityClassName"] = names.GUEST_CLASS
    if node:
        _prefer(spec, node)
    if account:
        spec["serviceAccountName"] = account
    labels = carried_labels(pod, source)
    identity = {"name": remote_pod_name(source, pod), "namespace": metadata["namespace"]}
    return kinds.POD.manifest(
        identity | {"labels": labels | {names.SOURCE_LABEL: source}, "annotations": annotations}, spec=spec
    )


def release(guest: Json) -> Json | None:
    """The patch that lets a remote pod start, or None if it already may."""
    gates = guest["spec"].get("schedulingGates", [])
    metadata = {"uid": guest["metadata"]["uid"]}
    if _GATE in gates:
        return {"metadata": metadata, "spec": {"schedulingGates": [gate for gate in gates if gate != _GATE]}}
    return {"metadata": metadata | {"annotations": {names.HOLD: None}}} if annotation(guest, names.HOLD) else None


def _leave_token_to_target(spec: Json) -> None:
    volumes = spec.get("volumes", [])
    added = {volume["name"] for volume in volumes if is_token_volume(volume)}
    spec["volumes"] = [volume for volume in volumes if volume["name"] not in added]
    for container in containers(spec):
        container["volumeMounts"] = [mount for mount in container.get("volumeMounts", ()) if mount["name"] not in added]
    if not added:
        spec["automountServiceAccountToken"] = False


def _objects(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
        yield from _objects(list(value.values()))
    elif isinstance(value, list):
        for child in value:
            yield from _objects(child)


def _rename_selected_labels(spec: Json, source: str) -> None:
    """Makes affinity and spread constraints apply among the remote pods from this cluster."""
    for term in list(_objects([spec.get("affinity"), spec.get("topologySpreadConstraints")])):
        if "topologyKey" not in term or (selector := term.get("labelSelector")) is None:
            continue
        selector["matchLabels"] = {remote_pod_label(source, k): v for k, v in selector.get("matchLabels", {}).items()}
        for expression in selector.get("matchExpressions", ()):
            expression["key"] = remote_pod_label(source, expression["key"])
        # The local API server has already merged these into the selector.
        for field in ("matchLabelKeys", "mismatchLabelKeys"):
            term.pop(field, None)


def _redirect_downward_api(spec: Json, source: str) -> bool:
    """Makes the containers see the local pod's name, UID and labels. Returns whether one asks for all labels."""
    as_annotation = {"metadata.name": names.SOURCE_POD, "metadata.uid": names.SOURCE_UID}
    as_annotation["metadata.labels"] = LABELS_AS_TEXT
    selectors = [item["fieldRef"] for item in _objects(spec) if isinstance(item.get("fieldRef"), dict)]
    wants_all = any(selector["fieldPath"] == "metadata.labels" for selector in selectors)
    for selector in selectors:
        if label := re.fullmatch(r"metadata\.labels\['(.*)'\]", selector["fieldPath"]):
            selector["fieldPath"] = f"metadata.labels['{remote_pod_label(source, label[1])}']"
        elif key := as_annotation.get(selector["fieldPath"]):
            selector["fieldPath"] = f"metadata.annotations['{key}']"
    return wants_all


def _prefer(spec: Json, node: str) -> None:
    """It is only a preference, so that the pod can still run if another pod takes the node first."""
    term = {
        "weight": 100,
        "preference": {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]},
    }
    affinity = spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
    affinity.setdefault("preferredDuringSchedulingIgnoredDuringExecution", []).append(term)
