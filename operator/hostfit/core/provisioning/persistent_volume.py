"""Builds a volume's PersistentVolume, and the Events for its claim."""

from collections.abc import Collection
from typing import NamedTuple

from hostfit.api import kinds, names
from hostfit.api.base import Json
from hostfit.api.claims import PRE_RESIZE_CAPACITY, PROVISIONED_BY, RESIZE_ERROR, Claim, PersistentVolume, StorageClass
from hostfit.api.disks import SOURCE_IN_USE, CloneSource, Volume
from hostfit.api.pools import PoolType
from hostfit.api.quantity import format_bytes
from hostfit.api.text import some
from hostfit.core.storage.disks import NodeDisks
from hostfit.core.storage.requests import FILESYSTEMS, DiskRequest, snapshot_key, source_key

HOSTNAME_LABEL = "kubernetes.io/hostname"
NODE_LOST, VOLUME_LOST = "NodeLost", "VolumeLost"
CLONING = "Cloning"


class ClaimEvent(NamedTuple):
    reason: str
    message: str


def persistent_volume(
    claim: Claim,
    storage_class: StorageClass,
    volume: Volume,
    node: str,
    hostname: str,
    source: CloneSource | None = None,
) -> Json:
    """The manifest has none of our labels and no owner, so that nothing prunes it with hostfit."""
    metadata, local = claim.metadata, {"path": volume.path}
    annotations = {
        PROVISIONED_BY: names.CSI_DRIVER if storage_class.is_csi else names.PROVISIONER,
        names.VOLUME_NODE: node,
        names.VOLUME_DISK: volume.disk,
    }
    options = storage_class.mount_options
    if volume.is_block_device and claim.spec.volume_mode != "Block" and not storage_class.is_csi:
        local["fsType"] = storage_class.parameters.get("fsType", FILESYSTEMS[0])
        if source_key(claim) and local["fsType"] == "xfs" and "nouuid" not in options:
            options += ("nouuid",)  # XFS refuses to mount a second filesystem with the same UUID.
        # Without its source's size, any smaller one makes the kubelet grow the filesystem.
        if source_key(claim) and (formatted := source.size if source else 1) < volume.size:
            annotations[PRE_RESIZE_CAPACITY] = format_bytes(formatted, decimals=None)
    on_node = {"key": HOSTNAME_LABEL, "operator": "In", "values": [hostname]}
    return kinds.VOLUME.manifest(
        {"name": volume.name, "annotations": annotations},
        spec={
            "storageClassName": claim.class_name,
            "capacity": {"storage": format_bytes(volume.size, decimals=None)},
            "accessModes": claim.spec.access_modes,
            "volumeMode": claim.spec.volume_mode,
            "persistentVolumeReclaimPolicy": storage_class.reclaim_policy,
            "mountOptions": options,
            "claimRef": kinds.CLAIM.reference(metadata.name, metadata.uid, metadata.namespace),
            **({"csi": _csi_source(claim, storage_class, volume)} if storage_class.is_csi else {"local": local}),
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}},
        },
    )


def _csi_source(claim: Claim, storage_class: StorageClass, volume: Volume) -> Json:
    source: Json = {"driver": names.CSI_DRIVER, "volumeHandle": volume.name, "volumeAttributes": {"path": volume.path}}
    # A restored volume has the filesystem of its snapshot, which only the node can see. The node also grows it.
    if claim.spec.volume_mode != "Block" and not (snapshot_key(claim) or source_key(claim)):
        source["fsType"] = storage_class.parameters.get("fsType", FILESYSTEMS[0])
    return source


def why_unserved(need: DiskRequest, types: Collection[PoolType], policies: Collection[str] = ()) -> ClaimEvent | None:
    """`types` are the types of the requested pool on all nodes. `policies` are the policies that govern some node."""
    problem = need.problem
    if not (problem or types):
        problem = f"no node has the storage pool {need.pool!r}: {_where_pools_go(sorted(set(policies)))}"
    elif not problem and need.is_csi and not any(type.has_csi for type in types):
        problem = f"{names.CSI_DRIVER} serves only pools of type File or LVM, and {need.pool} is neither"
    elif not problem and need.block and not any(type.has_block_mode for type in types):
        problem = f"the storage pool {need.pool} makes directories, so it cannot serve volumeMode: Block"
    return ClaimEvent("ProvisioningFailed", problem) if problem else None


def _where_pools_go(policies: list[str]) -> str:
    if not policies:
        return "add it to the storagePools of a TopologyPolicy"
    governing = some(policies, separator=" or ")
    return (
        f"a node has only the storagePools of the TopologyPolicy that governs it, here {governing}."
        " Add the pool there, or give the policy that has it a higher priority"
    )


def why_not_grown(claim: Claim) -> ClaimEvent | None:
    failure = next((one for one in claim.status.conditions if one.type == RESIZE_ERROR), None)
    return ClaimEvent("VolumeResizeFailed", failure.message or "the volume cannot grow") if failure else None


def why_not_cloned(claim: Claim, volume: Volume | None) -> ClaimEvent | None:
    """`volume` is the claim's own, as its node lists it."""
    if not (volume and volume.cloning and (key := source_key(claim) or snapshot_key(claim))):
        return None
    source = key.partition("/")[2]
    if volume.cloning != SOURCE_IN_USE:
        return ClaimEvent(CLONING, f"copying the data of {source}")
    message = (
        f"a pod is using {source}, and this disk cannot make a consistent clone of a volume in use."
        " The copy starts when no pod uses it"
    )
    return ClaimEvent("WaitingForSource", message)


def why_overrun(volume: PersistentVolume, disks: NodeDisks) -> ClaimEvent | None:
    """The message leaves out the changing figure, so that it makes one Event."""
    found = disks.volume_on(volume.metadata.annotations.disk, volume.metadata.name)
    if not (found and found.is_overrun):
        return None
    message = (
        f"the volume holds more than its {format_bytes(found.size)}, which takes space from the other volumes on its"
        f" disk on {volume.node}. Delete some of its data, or raise the claim's request"
    )
    return ClaimEvent("VolumeOverrun", message)


def why_stranded(volume: PersistentVolume, node_exists: bool, disks: NodeDisks) -> ClaimEvent | None:
    name, node = volume.metadata.name, volume.node
    give_up = f"If the data is lost for good, delete this claim, its pod and the PersistentVolume {name}"
    if not node_exists:
        release = f"{give_up}. `kubectl hostfit release-node {node}` does that for all of the node's claims"
        return ClaimEvent(
            NODE_LOST, f"the node {node} with this volume is gone. Bring it back under that name. {release}"
        )
    disk = volume.metadata.annotations.disk
    if not disks.is_current:
        return None
    if found := disks.volume_on(disk, name):
        return (
            ClaimEvent(VOLUME_LOST, f"pods cannot use the volume on {node}: {found.problem}") if found.problem else None
        )
    if any(space.id == disk and (space.is_cordoned or not space.problem) for space in disks.spaces):
        return ClaimEvent(VOLUME_LOST, f"the volume is no longer on its disk on {node}. Restore it there. {give_up}")
    directory = volume.path.partition(f"/{name}")[0]
    if all(space.id != disk for space in disks.spaces) and any(space.path == directory for space in disks.spaces):
        if name in disks.volumes and disks.volumes[name].path == volume.path:
            return None  # Its disk was replaced by a copy, which its pods use.
        return ClaimEvent(
            VOLUME_LOST, f"the volume's disk is no longer at {directory} on {node}. Mount it there. {give_up}"
        )
    return None
