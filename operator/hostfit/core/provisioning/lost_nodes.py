"""What is stranded on a node, and whether it is certain enough that the node is gone."""

from collections.abc import Iterable
from typing import NamedTuple

from hostfit.api.claims import Claim, PersistentVolume
from hostfit.api.full_node import FullNode
from hostfit.api.full_pod import FullPod

OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"


class Stranded(NamedTuple):
    volume: PersistentVolume
    claim: Claim | None
    pods: tuple[FullPod, ...]


def stranded_on(
    node: str, volumes: Iterable[PersistentVolume], claims: Iterable[Claim], pods: Iterable[FullPod]
) -> list[Stranded]:
    by_key = {claim.metadata.key: claim for claim in claims}
    users: dict[str, list[FullPod]] = {}
    for pod in pods:
        for key in pod.claim_keys:
            users.setdefault(key, []).append(pod)
    found = []
    for volume in volumes:
        if volume.node == node:
            claim = by_key.get(volume.spec.claim_ref.key) if volume.spec.claim_ref else None
            if claim and volume.is_bound_to(claim):
                found.append(Stranded(volume, claim, tuple(users.get(claim.metadata.key, ()))))
            else:
                found.append(Stranded(volume, None, ()))
    return sorted(found, key=lambda one: (one.claim.metadata.key if one.claim else "~", one.volume.metadata.name))


def must_go(pod: FullPod, node: str) -> bool:
    """A pod on the node would keep its claim for ever. One that waits is replaced, so that its claim is made again."""
    return pod.spec.node_name == node or (not pod.spec.node_name and pod.replaceable)


def why_maybe_alive(name: str, node: FullNode | None, pods: Iterable[FullPod]) -> str | None:
    """A node that is merely cut off looks like a dead one, so an administrator must have said that it is gone."""
    if node is None:
        if ready := next((pod for pod in pods if pod.spec.node_name == name and pod.has("Ready")), None):
            return (
                f"its Node was deleted while {ready.subject} was Ready there. Make sure that the machine is off,"
                " and try again in a minute"
            )
        return None
    if any(one.type == "Ready" and one.status == "True" for one in node.status.conditions):
        return "it is Ready"
    if all(taint.key != OUT_OF_SERVICE for taint in node.spec.taints):
        return (
            "it is not Ready, but may only be cut off, and its pods may still run. Once the machine is off for good,"
            f" delete its Node, or run: kubectl taint node {name} {OUT_OF_SERVICE}=nodeshutdown:NoExecute"
        )
    return None


def why_moved(stranded: Iterable[Stranded], node: str) -> str | None:
    """A disk may have moved to a machine that took over the node's hostname label."""
    for one in stranded:
        if pod := next((pod for pod in one.pods if pod.spec.node_name not in ("", node)), None):
            return f"{pod.subject} uses one of its volumes on {pod.spec.node_name}"
    return None
