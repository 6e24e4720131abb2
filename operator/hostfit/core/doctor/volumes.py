"""Checks of claims, volumes and disks that need a view of the whole cluster. They use the scheduler's own logic."""

from collections.abc import Iterator
from functools import cache

from hostfit.api.claims import Claim
from hostfit.api.disks import Action, is_snapshot
from hostfit.api.full_pod import FullPod
from hostfit.api.snapshots import SnapshotHandle
from hostfit.api.text import some
from hostfit.core.admission.demand import NO_DEMAND
from hostfit.core.doctor.diagnoses import Diagnosis, error, note, warning
from hostfit.core.doctor.facts import ClusterFacts, subject_of
from hostfit.core.provisioning.claim_index import ClaimIndex
from hostfit.core.provisioning.deletion import failed_deletions
from hostfit.core.provisioning.persistent_volume import (
    NODE_LOST,
    why_not_grown,
    why_overrun,
    why_stranded,
    why_unserved,
)
from hostfit.core.scheduling.cache import SchedulerCache
from hostfit.core.scheduling.fit import Obstacle, fit
from hostfit.core.scheduling.nodes import node_facts
from hostfit.core.storage.disks import NodeDisks, node_disks
from hostfit.core.storage.owners import shared_disks
from hostfit.core.storage.requests import DiskRequest, snapshot_key

_GIVE_UP = "If the data is lost for good, delete the claim, its pod and its PersistentVolume."


def check_volumes(facts: ClusterFacts) -> Iterator[Diagnosis]:
    disks = {node.name: node_disks(node) for node in facts.statuses or ()}
    yield from _disks(disks)
    yield from _cordons(facts)
    if facts.statuses is None or facts.nodes is None or facts.volumes is None:
        for claim in facts.claims or ():
            # A user who may read less still gets the scheduler's annotation.
            if recovery := claim.metadata.annotations.recovery:
                yield error("VolumeLost", "the claim's volume is out of reach", recovery, _subject(claim.metadata.key))
        return
    claim_index = ClaimIndex(SchedulerCache())
    claim_index.snapshots = facts.snapshots or claim_index.snapshots
    yield from _fill(claim_index, facts)
    yield from _stranded(claim_index, {node.metadata.name for node in facts.nodes})
    for volume, cause in failed_deletions(claim_index):
        remedy = (
            "Fix that, and the deletion goes on by itself. To give the volume up and leave its data where it is,"
            " set persistentVolumeReclaimPolicy: Retain and delete the PersistentVolume."
        )
        problem = f"{volume.node} cannot delete the released volume: {cause}"
        yield error("VolumeFailedDelete", problem, remedy, f"pv/{volume.metadata.name}")
    yield from _orphans(disks, claim_index)
    yield from _snapshots(disks, claim_index) if facts.snapshots else ()
    yield from _claims(facts, claim_index)


def _subject(claim_key: str) -> str:
    return f"pvc/{claim_key}"


def _fill(claim_index: ClaimIndex, facts: ClusterFacts) -> Iterator[Diagnosis]:
    """Gives a finding for each object that the claim_index cannot take."""
    for node in facts.nodes or ():
        claim_index.set_labels(node.metadata.name, node.metadata.labels)
    for storage_class in facts.classes or ():
        claim_index.set_class(None, storage_class)
    for claim in facts.claims or ():
        claim_index.set_claim(None, claim)
    for status in facts.statuses or ():
        try:
            claim_index.accounts.set_report(status.name, node_facts(status))
        except ValueError as cause:
            yield _unreadable(cause, f"topologystatus/{status.name}")
    for volume in facts.volumes or ():
        try:
            claim_index.set_volume(None, volume)
        except ValueError as cause:
            yield _unreadable(cause, f"pv/{volume.metadata.name}")


def _unreadable(cause: ValueError, subject: str) -> Diagnosis:
    return error("Unreadable", f"this command cannot read it: {cause}", "Fix that, or upgrade the command.", subject)


def _disks(disks: dict[str, NodeDisks]) -> Iterator[Diagnosis]:
    for shared in shared_disks(disks):
        nodes = sorted({shared.node, *shared.others})
        problem = f"{shared.path} of the pool {shared.pool} is one disk on {some(nodes)}, and serves only one of them"
        remedy = (
            "List it on one node. If these are separate disks with one serial number, set nodeLocal: true on the pool."
        )
        yield warning("DiskShared", problem, remedy, f"node/{shared.node}")
    for name, node in disks.items():
        for copy in node.copies:
            paths = " and at ".join(sorted((copy.path, node.volumes[copy.name].path)))
            remedy = "Remove the one that its PersistentVolume does not name, since hostfit never will."
            yield warning("VolumeCopied", f"one volume is at {paths}", remedy, f"node/{name}")
        for order in node.orders:
            if not isinstance(order.action, Action):
                problem = f"the order for {order.volume} has the unknown action {order.action!r}, so nothing is done"
                remedy = "Upgrade to the release that wrote it, or remove it from the node's TopologyStatus."
                yield error("UnknownAction", problem, remedy, f"node/{name}")
            elif order.action not in (Action.DELETE, Action.GROW) and (cause := node.results.get(order.id)):
                problem = f"the node cannot {order.action.lower()} the volume of {order.claim}: {cause}"
                yield error("VolumeOrderFailing", problem, "Fix that on the node.", f"node/{name}")


def _cordons(facts: ClusterFacts) -> Iterator[Diagnosis]:
    """A mistyped cordon would leave its disk open to new volumes."""
    for policy in facts.policies or ():
        reports = {one.name: one.status.storage for one in facts.statuses or () if one.spec.policy == policy.name}
        disks = [(node, disk) for node, report in reports.items() if report for disk in report.disks]
        for pool in policy.spec.storage_pools or () if disks else ():
            for cordon in pool.cordoned or ():
                if not any(disk.pool == pool.name and cordon.names(node, disk.path) for node, disk in disks):
                    where = f"{cordon.path} on {cordon.node}" if cordon.node else cordon.path
                    problem = f"the pool {pool.name} cordons {where}, and has no such disk"
                    remedy = "Write it as `kubectl hostfit top` shows it, or remove the entry."
                    yield warning("CordonUnmatched", problem, remedy, subject_of(policy))


def _stranded(claim_index: ClaimIndex, nodes: set[str]) -> Iterator[Diagnosis]:
    for volume in claim_index.volumes.values():
        if not (volume.node and volume.status.phase == "Bound" and (claim := volume.spec.claim_ref)):
            continue
        disks = claim_index.accounts.disks(volume.node)
        notice = why_stranded(volume, volume.node in nodes, disks)
        if notice and notice.reason == NODE_LOST:
            problem = f"the node {volume.node} with the claim's volume is gone"
            remedy = (
                f"Bring it back under that name. If it is lost for good: kubectl hostfit release-node {volume.node}"
            )
            yield error("NodeLost", problem, remedy, _subject(claim.key))
        elif notice and disks.volume_on(volume.metadata.annotations.disk, volume.metadata.name):
            yield error("VolumeLost", notice.message, f"Fix that on the node. {_GIVE_UP}", _subject(claim.key))
        elif notice:
            problem = f"the claim's volume is no longer at {volume.path} on {volume.node}"
            remedy = f"Mount its disk there, or restore the volume. {_GIVE_UP}"
            yield error("VolumeLost", problem, remedy, _subject(claim.key))
        elif notice := why_overrun(volume, disks):
            problem, _, remedy = notice.message.rpartition(". ")
            yield warning("VolumeOverrun", problem, f"{remedy}. A File pool enforces sizes.", _subject(claim.key))


def _orphans(disks: dict[str, NodeDisks], claim_index: ClaimIndex) -> Iterator[Diagnosis]:
    for name, node in disks.items():
        ordered = {order.volume for order in node.orders}
        for volume in node.volumes.values() if node.is_current else ():
            if not (
                is_snapshot(volume.name)
                or volume.name in claim_index.volumes
                or volume.name in ordered
                or volume.made_on
            ):
                problem = f"{volume.path}, made for {volume.claim}, has no PersistentVolume and keeps its space"
                yield note(
                    "VolumeOrphaned", problem, "If you do not need its data, remove it on the node.", f"node/{name}"
                )


def _snapshots(disks: dict[str, NodeDisks], claim_index: ClaimIndex) -> Iterator[Diagnosis]:
    for content in claim_index.snapshots.contents.values():
        subject, handle = f"volumesnapshotcontent/{content.metadata.name}", content.handle
        node = disks.get(handle.node) if handle else None
        is_lost = handle and (node is None or (node.is_current and not node.volume_on(handle.disk, handle.name)))
        if content.status.error:
            yield error("SnapshotNotReady", content.status.error.message, "Fix that, or delete the snapshot.", subject)
        elif handle and is_lost and content.status.ready_to_use and not content.is_to_be_deleted:
            remedy = "Bring its disk back. If it is lost for good, set deletionPolicy: Retain and delete it."
            yield error("SnapshotLost", f"the snapshot is no longer on {handle.node}", remedy, subject)
    for name, node in disks.items():
        for volume in node.volumes.values():
            is_named = claim_index.snapshots.naming(handle_text := str(SnapshotHandle(volume.name, name, volume.disk)))
            if is_snapshot(volume.name) and not (is_named or volume.made_on or volume.cloning):
                problem = f"the snapshot {handle_text}, taken for {volume.claim}, has no content and keeps its space"
                remedy = "To restore or delete it, create a VolumeSnapshotContent with that snapshotHandle."
                yield note("SnapshotOrphaned", problem, remedy, f"node/{name}")


def _claims(facts: ClusterFacts, claim_index: ClaimIndex) -> Iterator[Diagnosis]:
    statuses = facts.statuses or ()

    @cache
    def why_no_room(need: DiskRequest, node: str) -> str | None:
        """Why the volume does not fit on that node, or on any node if `node` is empty."""
        types = {pool.type for one in statuses for pool in one.spec.storage_pools if pool.name == need.pool}
        if notice := why_unserved(need, types, {one.spec.policy for one in statuses if one.spec.policy}):
            return notice.message
        if node:
            found = fit(claim_index.accounts.outlook(node), NO_DEMAND, [need])
            return f"its pod is on {node}, where {found}" if isinstance(found, Obstacle) else None
        if need.source:
            found = fit(claim_index.accounts.outlook(need.source.node), NO_DEMAND, [need])
            return f"its source is on {need.source.node}, where {found}" if isinstance(found, Obstacle) else None
        fits = (fit(claim_index.accounts.outlook(one.name), NO_DEMAND, [need]) for one in statuses)
        is_hopeless = all(isinstance(found, Obstacle) for found in fits)
        return f"no node has room for it in the pool {need.pool}" if is_hopeless else None

    users = {key: pod for pod in facts.pods or () if not pod.is_ending for key in pod.claim_keys}
    for key, claim in claim_index.claims.items():
        try:
            is_ours = claim.class_name in claim_index.classes
            if is_ours and (notice := why_not_grown(claim)):
                remedy = "Lower the request, make room on the disk, or clone the claim onto another disk."
                yield warning("VolumeNotGrown", notice.message, remedy, _subject(key))
            if snapshot_key(claim) and not facts.snapshots:
                continue
            if (pod := users.get(key)) and any(claim_index.unserved_among([claim], pod.spec.node_name or None)):
                yield from _waiting(claim, pod, why_no_room(claim_index.need(claim), pod.spec.node_name))
        except ValueError as cause:
            yield _unreadable(cause, _subject(key))


def _waiting(claim: Claim, pod: FullPod, cause: str | None) -> Iterator[Diagnosis]:
    subject = _subject(claim.metadata.key)
    if cause:
        move = ", or give the pod a nodeSelector instead of its nodeName" if pod.spec.node_name else ""
        remedy = f"Fix the claim or the pool{move}. To see each disk's free space: kubectl hostfit explain POD"
        yield error("ClaimWaiting", f"the claim gets no volume: {cause}", remedy, subject)
    elif pod.spec.node_name:
        problem = "the claim's pod names its node, so no scheduler selects one for it, and it has no volume yet"
        remedy = "hostfit does that itself. If this lasts, read the claim's Events: kubectl describe pvc NAME"
        yield warning("ClaimWaiting", problem, remedy, subject)
