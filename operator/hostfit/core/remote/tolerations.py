"""Keeps a pod on its virtual node during an outage.

Kubernetes evicts pods from a NotReady node. The remote pod may still be running, so its replacement would be a
duplicate.
"""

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


def is_for_outages(toleration: Json) -> bool:
    return any(_tolerates(toleration, taint) for taint in _OUTAGES)


def lifting(pod: Json) -> Json | None:
    """The patch that removes the time limits from the pod's outage tolerations, or None if there are none.

    It records each limit in an annotation, under the toleration's index.
    """
    tolerations, limits = original_tolerations(pod), {}
    for taint in _OUTAGES:
        if not any(_tolerates(toleration, taint) for toleration in tolerations):
            # A toleration can never be removed again, but restoring a limit of 0 seconds has the same effect.
            tolerations.append({"key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0})
    for index, toleration in enumerate(tolerations):
        if "tolerationSeconds" in toleration and is_for_outages(toleration):
            limits[index] = toleration.pop("tolerationSeconds")
    if tolerations == pod["spec"].get("tolerations"):
        return None
    return _patch(pod, tolerations, msgspec.json.encode(limits).decode())


def restoring(pod: Json) -> Json | None:
    """The patch that restores the time limits, for a pod that was scheduled locally after all."""
    return _patch(pod, original_tolerations(pod), None) if annotation(pod, LIFTED_LIMITS) else None


def original_tolerations(pod: Json) -> list[Json]:
    tolerations: list[Json] = copy.deepcopy(pod["spec"].get("tolerations", []))
    with contextlib.suppress(msgspec.DecodeError):
        limits = msgspec.json.decode(annotation(pod, LIFTED_LIMITS), type=dict[int, int])
        for index, toleration in enumerate(tolerations):
            if index in limits and toleration.get("effect") == "NoExecute":
                toleration["tolerationSeconds"] = limits[index]
    return tolerations


def _patch(pod: Json, tolerations: list[Json], limits: str | None) -> Json:
    metadata = {"uid": pod["metadata"]["uid"], "annotations": {LIFTED_LIMITS: limits}}
    return {"metadata": metadata, "spec": {"tolerations": tolerations}}
