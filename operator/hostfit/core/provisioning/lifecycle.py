"""What to do next with a node's volume orders. Each step is idempotent, so any process may crash between two steps."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from hostfit.api.claims import Claim, PersistentVolume
from hostfit.api.disks import CREATING, Action, Volume, VolumeOrder, is_device_id
from hostfit.core.provisioning.claim_index import ClaimIndex
from hostfit.core.provisioning.deletion import wanted_by, why_kept
from hostfit.core.provisioning.growth import is_still_wanted
from hostfit.core.provisioning.snapshots import is_snapshots_order
from hostfit.core.storage.disks import NodeDisks
from hostfit.core.storage.requests import bytes_of

# If a node has not made a volume by then, its claim is handed back to the scheduler. A clone need only be begun.
STUCK_SECONDS = 60
# How long a fulfilled order stays while its pod is unbound, counted from the order's time. It keeps the pod's
# VOLUME reservation in force.
VOLUME_RESERVATION_SECONDS = 90


class HandBack(NamedTuple):
    """Claims that their selected node cannot serve, so the scheduler must choose again."""

    claims: list[Claim]
    cause: str
    failed_disks: tuple[str, ...] = ()
    failed_clone_disks: tuple[str, ...] = ()
    """A clone's failure may be its source's, so only these claims avoid the disks."""


@dataclass
class Steps:
    orders: list[VolumeOrder] = field(default_factory=list)
    """The orders that the node's spec should have. A new one has no ID yet."""
    to_publish: list[tuple[Claim, Volume]] = field(default_factory=list)
    to_hand_back: list[HandBack] = field(default_factory=list)
    wiped: list[PersistentVolume] = field(default_factory=list)
    not_wiped: list[tuple[PersistentVolume, str]] = field(default_factory=list)


def next_steps(node: str, disks: NodeDisks, register: ClaimIndex, now: int) -> Steps:
    steps = Steps()
    unpublished: dict[str, list[VolumeOrder]] = defaultdict(list)
    released = [volume for volume in register.volumes_on(node) if volume.is_to_be_deleted]
    kept = {volume.metadata.name: cause for volume in released if (cause := why_kept(volume, register))}
    steps.not_wiped += [(register.volumes[name], cause) for name, cause in kept.items()]
    for order in disks.orders:
        if not isinstance(order.action, Action):
            steps.orders.append(order)  # A later release wrote this order.
            continue
        if order.action is Action.SNAPSHOT or is_snapshots_order(order):
            steps.orders.append(order)
            continue
        volume = register.volumes.get(order.volume)
        if volume and not volume.node:
            continue  # Somebody has made its PersistentVolume anew by hand, so the data is theirs.
        if volume and volume.node != node:
            volume = None
        if order.action is Action.GROW:
            steps.orders += [order] if is_still_wanted(order, volume, disks, register) else []
            continue
        if order.volume in kept or _blocks_its_claim_for_nothing(order, disks, register):
            continue
        if order.path and wanted_by(order.path, node, register):
            continue  # The order may have outlived its own PersistentVolume.
        if order.action not in CREATING:
            _follow_removal(steps, order, volume, disks)
        elif volume is None:
            unpublished[order.pod_uid or order.volume].append(order)
        elif order.pod_uid in register.waiting_pods and now < order.time + VOLUME_RESERVATION_SECONDS:
            steps.orders.append(order)
    for group in unpublished.values():
        _follow_creation(steps, group, node, disks, register, now)
    steps.orders += _undo_stray_clones(node, disks, register, now)
    ordered = {order.volume for order in steps.orders if order.action is not Action.GROW} | kept.keys()
    steps.orders += [deletion_of(volume, now) for volume in released if volume.metadata.name not in ordered]
    return steps


def deletion_of(volume: PersistentVolume, now: int) -> VolumeOrder:
    return VolumeOrder(
        id="",
        action=Action.DELETE,
        volume=volume.metadata.name,
        disk=volume.metadata.annotations.disk,
        path=volume.path or None,
        size=bytes_of(volume.spec.capacity.storage),
        claim=volume.spec.claim_ref.key if volume.spec.claim_ref else "",
        time=now,
        csi=volume.is_csi or None,
    )


def _undo_stray_clones(node: str, disks: NodeDisks, claim_index: ClaimIndex, now: int) -> Iterator[VolumeOrder]:
    """Half a clone is of no use, and would keep its space for ever if its order was lost."""
    ordered = {order.volume for order in disks.orders}
    for volume in disks.volumes.values() if disks.is_current else ():
        if not volume.cloning or volume.made_on or volume.name in ordered or volume.name in claim_index.volumes:
            continue
        claim = claim_index.claims.get(volume.claim)
        if not (claim and claim.volume == volume.name and claim.selected_node == node):
            place = {"volume": volume.name, "disk": volume.disk, "size": volume.size, "claim": volume.claim}
            wipe = is_device_id(volume.disk) and volume.disk not in claim_index.accounts.disk_owners.taken(node)
            undo = {"id": "", "action": Action.UNDO, "published": wipe or None, "time": now}
            yield VolumeOrder.model_validate(undo | place)


def _has_other_owner(order: VolumeOrder, claim_index: ClaimIndex) -> bool:
    """Whether the source of a clone was retained and has gone to another namespace, whose data it may now hold."""
    volume = claim_index.volumes.get(order.source.volume) if order.source else None
    owner = volume.spec.claim_ref if volume else None
    return owner is not None and owner.namespace != order.claim.partition("/")[0]


def _blocks_its_claim_for_nothing(order: VolumeOrder, disks: NodeDisks, claim_index: ClaimIndex) -> bool:
    """An Undo on a disk that is gone would keep the claim off the other disks. At most an empty volume is left."""
    if order.action is not Action.UNDO or order.published or not disks.results.get(order.id):
        return False
    claim = claim_index.claims.get(order.claim)
    is_gone = order.volume not in disks.volumes and all(one.id != order.disk or one.problem for one in disks.spaces)
    return is_gone and claim is not None and claim.volume == order.volume and claim_index.lacks_volume(claim)


def _follow_removal(steps: Steps, order: VolumeOrder, volume: PersistentVolume | None, disks: NodeDisks) -> None:
    if volume and not volume.is_to_be_deleted:
        return  # Somebody has saved it, as by changing its policy to Retain.
    if volume and order.disk != volume.metadata.annotations.disk:
        return  # Its answer would say nothing of this PersistentVolume's disk.
    answered, error = order.id in disks.results, disks.results.get(order.id)
    if volume and error:
        steps.not_wiped.append((volume, error))
    elif volume and answered:
        steps.wiped.append(volume)
    if volume or error or not answered:
        steps.orders.append(order)


def _may_hold_data(order: VolumeOrder, claim: Claim | None, node: str, claim_index: ClaimIndex) -> bool:
    if (volume := claim_index.volumes.get(order.volume)) and volume.node != node:
        return False  # The claim was handed back, and another node has served it.
    if claim and claim.spec.volume_name == order.volume:
        return True
    # Only its own claim can tell that it was never used. It may have been retained, and its PersistentVolume deleted.
    return bool(order.published) and not (claim and claim.volume == order.volume)


def _follow_creation(
    steps: Steps, group: list[VolumeOrder], node: str, disks: NodeDisks, claim_index: ClaimIndex, now: int
) -> None:
    """Follows one pod's orders, which succeed or fail together."""
    wanted, taken = [], claim_index.accounts.disk_owners.taken(node)
    for order in group:
        claim = claim_index.claims.get(order.claim)
        is_unused = claim is not None and claim.volume == order.volume and not claim.spec.volume_name
        if claim and is_unused and claim.selected_node == node and claim_index.lacks_volume(claim):
            wanted.append((order, claim))
        elif is_unused or not _may_hold_data(order, claim, node, claim_index):
            # Undoing a published order wipes the device, which would destroy another node's volume on it.
            is_written = order.published or (order.source is not None and is_device_id(order.disk))
            published = (is_written and order.disk not in taken) or None
            undo = {"id": "", "action": Action.UNDO, "pod_uid": None, "published": published, "time": now}
            steps.orders.append(order.model_copy(update=undo | {"source": None}))
    if not wanted:
        return
    orders, claims, pod_uid = [order for order, _ in wanted], [claim for _, claim in wanted], group[0].pod_uid
    failures = {order.disk: error for order in group if (error := disks.results.get(order.id))}
    listed = {order.id: one for order in orders if (one := disks.volume_on(order.disk, order.volume))}
    made = [one for key, one in listed.items() if key in disks.results and not one.cloning]
    has_clone = any(order.source for order in group)

    def failed(cause: str, disks: Iterable[str]) -> HandBack:
        return HandBack(claims, cause, (), tuple(disks)) if has_clone else HandBack(claims, cause, tuple(disks))

    if failures:
        cause = f"the volume cannot be made: {next(iter(failures.values()))}"
        steps.to_hand_back.append(failed(cause, failures))
    elif any(_has_other_owner(order, claim_index) for order in orders):
        steps.to_hand_back.append(HandBack(claims, "its source now belongs to another namespace"))
    elif causes := [taken[order.disk] for order in orders if order.disk in taken]:
        steps.to_hand_back.append(HandBack(claims, causes[0]))
    elif len(wanted) < len(group):
        steps.to_hand_back.append(HandBack(claims, "another claim of its pod is gone or was handed back"))
    elif pod_uid and pod_uid not in claim_index.waiting_pods:
        steps.to_hand_back.append(HandBack(claims, "its pod is gone"))
    elif len(made) == len(group):
        steps.to_publish += zip(claims, made, strict=True)
        update = {"published": True} | ({"time": now} if has_clone and not group[0].published else {})
        orders = [order.model_copy(update=update) for order in orders]
    elif now >= group[0].time + STUCK_SECONDS and not (has_clone and len(listed) == len(group)):
        cause = f"the volume was not made within {STUCK_SECONDS} s"
        steps.to_hand_back.append(failed(cause, (order.disk for order in group)))
    steps.orders += orders
