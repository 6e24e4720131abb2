"""Kubernetes evicts pods from a NotReady node. From a virtual one, that would start a second copy of each."""

import contextlib
import copy

import msgspec

from hostfit.api.base import Json
from hostfit.api.names import LIFTED_LIMITS
from hostfit.core.remote.pods import annotation

_OUTAGES = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


def _tolerates(toleration: Json, taint: str) -> bool:
    takes_value = toleration.get("operator") == "Exists" or not toleration.get("value")
    return takes_value and toleration.get("key", taint) == taint and toleration.get("effect") in (None, "NoExecute")


def lifting(pod: Json) -> Json | None:
    """The patch that lets the pod stay through any outage, and notes each limit under its place in the list."""
    tolerations, limits = original_tolerations(pod), {}
    for taint in _OUTAGES:
        if not any(_tolerates(toleration, taint) for toleration in tolerations):
            # A toleration can never be removed, but one of no seconds is as good as none.
            tolerations.append({"key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0})
    for place, toleration in enumerate(tolerations):
        if "tolerationSeconds" in toleration and any(_tolerates(toleration, taint) for taint in _OUTAGES):
            limits[place] = toleration.pop("tolerationSeconds")
    if tolerations == pod["spec"].get("tolerations"):
        return None
    return _patch(pod, tolerations, msgspec.json.encode(limits).decode())


def restoring(pod: Json) -> Json | None:
    """The patch that puts the limits back, for a pod that found a node here after all."""
    return _patch(pod, original_tolerations(pod), None) if annotation(pod, LIFTED_LIMITS) else None


def original_tolerations(pod: Json) -> list[Json]:
    tolerations: list[Json] = copy.deepcopy(pod["spec"].get("tolerations", []))
    with contextlib.suppress(msgspec.DecodeError):
        limits = msgspec.json.decode(annotation(pod, LIFTED_LIMITS), type=dict[int, int])
        for place, toleration in enumerate(tolerations):
            if place in limits and toleration.get("effect") == "NoExecute":
                toleration["tolerationSeconds"] = limits[place]
    return tolerations


def _patch(pod: Json, tolerations: list[Json], limits: str | None) -> Json:
    metadata = {"uid": pod["metadata"]["uid"], "annotations": {LIFTED_LIMITS: limits}}
    return {"metadata": metadata, "spec": {"tolerations": tolerations}}
