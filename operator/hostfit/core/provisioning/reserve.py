"""Reserves all of a pod's claims on a node, or none."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from hostfit.api.claims import Claim
from hostfit.api.disks import Action, CloneSource, VolumeOrder
from hostfit.core.admission.demand import NO_DEMAND
from hostfit.core.provisioning.claim_index import ClaimIndex
from hostfit.core.scheduling.fit import Obstacle, ObstacleKind, fit
from hostfit.core.scheduling.pods import PodFacts
from hostfit.core.storage.requests import DiskRequest


def reserved_together(claim: Claim, node: str, register: ClaimIndex) -> tuple[PodFacts | None, list[Claim]]:
    """The pod that waits for the claim, if any, and the claims that are yet to be reserved with it."""
    pod = register.user_of(claim)
    others = register.unserved(pod, node) if pod else []
    return pod, [claim, *(other for other in others if other is not claim)]


def reserve(
    node: str,
    pod: PodFacts | None,
    claims: Sequence[Claim],
    register: ClaimIndex,
    now: int,
    avoid: Collection[str] = (),
) -> list[VolumeOrder] | Obstacle:
    """Returns a volume order for each claim, without an ID yet, or the reason why the node cannot serve them all.

    `avoid` has the disks that have just failed these claims.
    """
    snapshot, disks = register.accounts.outlook(node, pod), register.accounts.disks(node)
    if snapshot and avoid:
        failed = (
            replace(one, problem="has just failed to make the clone") if one.id in avoid else one
            for one in snapshot.spaces
        )
        snapshot = replace(snapshot, spaces=tuple(failed))
    if disks.lacks_orders:
        return Obstacle(ObstacleKind.NO_DISK, "the node has a volume order that this release cannot read")
    if any(order.volume == claim.volume for order in disks.orders for claim in claims):
        return Obstacle(ObstacleKind.UNSETTLED, "the node is still removing an earlier volume of the claim")
    # A volume that was made before its order was lost stays where it is.
    made = {one.name: one for claim in claims if (one := disks.volumes.get(claim.volume)) and not one.made_on}
    needs = {claim.volume: register.need(claim) for claim in claims}
    new = {name: need for name, need in needs.items() if name not in made}
    sources = {name: _source_of(need, node) for name, need in needs.items()}
    if stopped := [name for name, volume in made.items() if volume.cloning and not sources[name]]:
        return Obstacle(ObstacleKind.NO_DISK, needs[stopped[0]].problem or "its source is on another node now")
    # Only another scheduler sends a pod that needs zones to a node that we cannot predict, so only its claims count.
    is_judged = pod is not None and not (snapshot and snapshot.node.unmodelled)
    found = fit(snapshot, pod.demand if pod and is_judged else NO_DEMAND, tuple(new.values()))
    if isinstance(found, Obstacle):
        return found
    places = {name: (volume.disk, volume.size) for name, volume in made.items()}
    places |= {
        name: (disk.id, disk.cost(new[name].on(disk.type).size)) for name, disk in zip(new, found.disks, strict=True)
    }
    return [
        VolumeOrder(
            id="",
            action=Action.CLONE if sources[claim.volume] else Action.CREATE,
            volume=claim.volume,
            disk=places[claim.volume][0],
            size=places[claim.volume][1],
            claim=claim.metadata.key,
            pod_uid=pod.uid if pod else None,
            # It may have a PersistentVolume that our cache has yet to see.
            published=(claim.volume in made and not made[claim.volume].cloning) or None,
            time=now,
            source=sources[claim.volume],
            csi=needs[claim.volume].is_csi or None,
        )
        for claim in claims
    ]


def _source_of(need: DiskRequest, node: str) -> CloneSource | None:
    if need.source and need.source.node == node:
        return CloneSource(volume=need.source.name, disk=need.source.disk, size=need.source.capacity)
    return None
