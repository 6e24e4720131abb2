"""The virtual node that represents a target. Its pod capacity is 0, so only hostfit binds pods to it."""

from hostfit.api import kinds, names
from hostfit.api.base import Json
from hostfit.api.clustertarget import ClusterTargetSpec
from hostfit.core.remote.health import Fault, TargetInfo
from hostfit.core.remote.naming import virtual_node_name
from hostfit.core.remote.pods import annotation, condition

_TAINT = {"key": names.TARGET, "effect": "NoSchedule"}
# The node keeps a copy of the spec, because the remote pods must still be stopped after the ClusterTarget is deleted.
_LAST_SPEC = f"{names.GROUP}/target-spec"


def virtual_node(target: str, spec: ClusterTargetSpec) -> Json:
    """The Node's manifest.

    It has no owner. If the garbage collector deleted it, its pods would be replaced while they still run.
    """
    labels = names.child_labels("virtual-node") | {
        names.TARGET: target,
        "node-role.kubernetes.io/cluster-target": "",
        "node.kubernetes.io/exclude-from-external-load-balancers": "true",
        # Many DaemonSets that tolerate every taint stay away from this.
        "type": "virtual-kubelet",
    }
    annotations = {_LAST_SPEC: spec.model_dump_json(by_alias=True, exclude_none=True)}
    metadata = {"name": virtual_node_name(target), "labels": labels, "annotations": annotations}
    return kinds.NODE.manifest(metadata, spec={"taints": [_TAINT]})


def is_ready(node: Json) -> bool:
    return condition(node, "Ready").get("status") == "True"


def staying_ready(wanted: Json, state: TargetInfo | Fault, kubernetes_version: str, now: str) -> Json:
    """The manifest for a node that is Ready from its first moment, and stays so.

    Kubernetes deletes the pods of a node that it finds missing twice, 40 s apart, so one deletion is harmless and
    repeated ones are not. A providerID might deter some cloud controllers, but none of them touches a Ready node.
    """
    labels = wanted["metadata"]["labels"] | {names.STAYS_READY_LABEL: "true"}
    marked: Json = wanted | {"metadata": wanted["metadata"] | {"labels": labels}, "status": {}}
    return marked | (status_change(marked, state, kubernetes_version, now) or {})


def last_spec(node: Json) -> ClusterTargetSpec:
    """Raises ValueError."""
    return ClusterTargetSpec.model_validate_json(annotation(node, _LAST_SPEC))


def repair_patch(node: Json, wanted: Json) -> Json | None:
    """The patch that restores our labels, annotations and taint. It keeps the taints that Kubernetes adds."""
    taints, live, ours = node["spec"].get("taints", []), node["metadata"], wanted["metadata"]
    if _TAINT in taints and all(ours[field].items() <= live[field].items() for field in ("labels", "annotations")):
        return None
    others = [taint for taint in taints if taint["key"] != names.TARGET]
    return {"metadata": ours | {"resourceVersion": live["resourceVersion"]}, "spec": {"taints": [*others, _TAINT]}}


def status_change(node: Json, state: TargetInfo | Fault, kubernetes_version: str, now: str) -> Json | None:
    ready = {"type": "Ready", "status": "True", "reason": "Connected", "message": "the cluster answers"}
    if isinstance(state, Fault):
        status = "True" if node["metadata"]["labels"].get(names.STAYS_READY_LABEL) == "true" else "False"
        ready |= {"status": status, "reason": state.reason, "message": state.message}
    old, capacity = condition(node, "Ready"), {"pods": "0"}
    if ready.items() <= old.items() and node["status"].get("allocatable") == capacity:
        return None
    since = old.get("lastTransitionTime") if old.get("status") == ready["status"] else now
    conditions = [ready | {"lastHeartbeatTime": now, "lastTransitionTime": since}]
    # Upgrade tools refuse a node without a version.
    info = {"kubeletVersion": kubernetes_version}
    return {"status": {"conditions": conditions, "capacity": capacity, "allocatable": capacity, "nodeInfo": info}}


def endpoint_change(node: Json, address: str | None, port: int, address_type: str | None) -> Json | None:
    """The patch that tells the API server where the node serves the kubelet's API, or that it does not."""
    # Some network plugins route each node's podCIDR via its InternalIP. kindnet exits if that is a pod's IP.
    address_type = address_type or ("Hostname" if node["spec"].get("podCIDR") else "InternalIP")
    addresses = [{"type": address_type, "address": address}] if address else None
    endpoints = {"kubeletEndpoint": {"Port": port}}
    status = node["status"]
    if status.get("addresses") == addresses and (not address or status.get("daemonEndpoints") == endpoints):
        return None
    return {"status": {"addresses": addresses, "daemonEndpoints": endpoints}}
