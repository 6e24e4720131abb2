"""Derives a local pod's status from its remote pod's."""

import ipaddress
from typing import NamedTuple

from hostfit.api.base import Json
from hostfit.core.remote.pods import condition, is_deleting, is_finished, why_unschedulable

_MIRRORED = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady")
_LISTS = {"initContainerStatuses": "initContainers", "containerStatuses": "containers"}
_CONTAINER_FIELDS = (
    "name",
    "state",
    "lastState",
    "ready",
    "started",
    "restartCount",
    "image",
    "imageID",
    "containerID",
)


class RemoteFailure(NamedTuple):
    """Why the local pod fails, regardless of how its containers exited."""

    reason: str
    message: str


def mirrored(pod: Json, guest: Json, *, with_ips: bool = False) -> Json:
    """Without `with_ips` the pod has no IP here, so that no local Service routes to it."""
    status = guest["status"]
    wanted = {field: status.get(field) for field in ("phase", "reason", "message", "startTime")}
    ips = [{"ip": one["ip"]} for one in status.get("podIPs", ()) if with_ips and _is_routable(one["ip"])]
    if ips or pod["status"].get("podIP"):
        wanted |= {"podIP": ips[0]["ip"] if ips else None, "podIPs": ips or None}
    if cause := why_unschedulable(guest):
        wanted["message"] = f"waiting for a node in the other cluster: {cause}"
    for statuses, field in _LISTS.items():
        ours = {container["name"] for container in pod["spec"].get(field, ())}
        found = [item for item in status.get(statuses, ()) if item["name"] in ours]
        wanted[statuses] = [{key: item[key] for key in _CONTAINER_FIELDS if key in item} for item in found] or None
    if is_leaving := is_deleting(guest) and not (is_finished(guest) or is_deleting(pod)):
        wanted["message"] = "the pod is being deleted in the other cluster, and fails here once it has stopped"
    # Kubernetes removes DisruptionTarget from a pod that is neither finished nor being deleted.
    types = (*_MIRRORED, "DisruptionTarget") if is_finished(guest) or is_deleting(pod) else _MIRRORED
    theirs = {item["type"]: dict(item) for item in status.get("conditions", ()) if item["type"] in types}
    for item in theirs.values():
        item.pop("observedGeneration", None)
    gates = (condition(pod, gate["conditionType"]) for gate in pod["spec"].get("readinessGates", ()))
    if "Ready" in theirs and any(gate.get("status") != "True" for gate in gates):
        theirs["Ready"] |= {"status": "False", "reason": "ReadinessGatesNotReady"}
    # Services there have stopped using it. Those here cannot see that it is terminating.
    if "Ready" in theirs and is_leaving:
        theirs["Ready"] |= {"status": "False", "reason": "RemotePodTerminating"}
    return wanted | {"conditions": _with_conditions(pod, theirs)}


def _is_routable(text: str) -> bool:
    """Any other address means something else here, and would spoil the EndpointSlice for the Service's other pods."""
    try:
        ip = ipaddress.ip_address(text)
    except ValueError:
        return False
    return not (ip.is_unspecified or ip.is_loopback or ip.is_link_local or ip.is_multicast)


def out_of_sight(pod: Json, now: str) -> Json:
    """Marks a pod NotReady while its target is unreachable. The rest of its status stays as it was last seen."""
    if condition(pod, "Ready").get("status") != "True":
        return {}
    unready = {"type": "Ready", "status": "False", "reason": "TargetUnreachable", "lastTransitionTime": now}
    return {"conditions": _with_conditions(pod, {"Ready": unready})}


def failed(pod: Json, loss: RemoteFailure, now: str) -> Json:
    """The status of a failed pod, as a kubelet reports containers that it has lost.

    A Job's podFailurePolicy can recognise it by the condition DisruptionTarget.
    """
    wanted: Json = {"phase": "Failed", **loss._asdict()}
    ended = {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown", "finishedAt": now}}
    for statuses in _LISTS:
        wanted[statuses] = [
            item
            | {"ready": False, "started": False}
            | ({} if "terminated" in item.get("state", {}) else {"state": ended})
            for item in pod["status"].get(statuses) or ()
        ] or None
    changes = {"Ready": "False", "ContainersReady": "False", "DisruptionTarget": "True"}
    conditions = {
        type: {"type": type, "status": status, "lastTransitionTime": now, **loss._asdict()}
        for type, status in changes.items()
        if condition(pod, type).get("status") != status
    }
    return wanted | {"conditions": _with_conditions(pod, conditions)}


def ended_by(pod: Json, guest: Json, loss: RemoteFailure | None, now: str, *, with_ips: bool = False) -> Json:
    """The mirrored status. If the remote pod was stopped in the target, the pod fails even if it exited with 0."""
    status = mirrored(pod, guest, with_ips=with_ips)
    return status | failed(pod | {"status": status}, loss, now) if loss and is_finished(guest) else status


def _with_conditions(pod: Json, changes: dict[str, Json]) -> list[Json]:
    return list(({item["type"]: item for item in pod["status"].get("conditions") or ()} | changes).values())
