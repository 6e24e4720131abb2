"""What a claim asks of a node's disks."""

import math

from msgspec import Struct
from msgspec.structs import replace

from hostfit.api.claims import Claim, StorageClass
from hostfit.api.names import CSI_DRIVER
from hostfit.api.pools import PoolType
from hostfit.api.quantity import Quantity, parse_quantity
from hostfit.api.snapshots import GROUP as SNAPSHOT_GROUP

FILESYSTEMS = ("ext4", "xfs")
_PARAMETERS = ("pool", "mediaType", "fsType")
# The API server stores an order's size in 64 bits.
MOST_BYTES = 2**63 - 1
# mkfs.xfs refuses a smaller device.
LEAST_XFS_BYTES = 300 * 2**20


class SourceVolume(Struct, frozen=True, gc=False):
    """The volume that a claim is to be a clone of."""

    claim: str
    """The name of its claim, or the words that name its VolumeSnapshot."""
    node: str
    disk: str
    name: str
    capacity: int
    """What its claim has, which its filesystem has at least."""
    is_block_device: bool


class DiskRequest(Struct, frozen=True, gc=False, cache_hash=True):
    pool: str
    size: int
    media_type: str | None = None
    block: bool = False
    problem: str | None = None
    """Why no node could serve it."""
    folder_size: int | None = None
    """What the claim asks for, if `size` was raised to the least that its filesystem takes."""
    source: SourceVolume | None = None
    is_csi: bool = False

    def on(self, type: PoolType) -> "DiskRequest":
        """The request on a pool of this type. A directory is never formatted, so it has no minimum size."""
        if self.folder_size is None or type.has_block_mode:
            return self
        return replace(self, size=self.folder_size, folder_size=None)


def bytes_of(quantity: Quantity) -> int:
    return min(math.ceil(parse_quantity(quantity)), MOST_BYTES)


def source_key(claim: Claim) -> str | None:
    """The claim that this one is to be a clone of. It is always in the same namespace."""
    source = claim.spec.data_source_ref or claim.spec.data_source
    return f"{claim.metadata.namespace}/{source.name}" if source and not snapshot_key(claim) else None


def snapshot_key(claim: Claim) -> str | None:
    """The VolumeSnapshot that the claim is to be restored from."""
    source = claim.spec.data_source_ref or claim.spec.data_source
    is_restore = source and (source.api_group, source.kind) == (SNAPSHOT_GROUP, "VolumeSnapshot")
    return f"{claim.metadata.namespace}/{source.name}" if source and is_restore else None


def disk_request_of(claim: Claim, storage_class: StorageClass) -> DiskRequest:
    parameters = storage_class.parameters
    size, block = bytes_of(claim.spec.resources.requests.storage), claim.spec.volume_mode == "Block"
    is_too_small = not block and parameters.get("fsType") == "xfs" and size < LEAST_XFS_BYTES
    return DiskRequest(
        pool=parameters.get("pool", ""),
        size=LEAST_XFS_BYTES if is_too_small else size,
        media_type=parameters.get("mediaType"),
        block=block,
        problem=class_problem(storage_class) or _claim_problem(claim, storage_class.is_csi),
        is_csi=storage_class.is_csi,
        folder_size=size if is_too_small else None,
    )


def class_problem(storage_class: StorageClass) -> str | None:
    parameters, subject = storage_class.parameters, f"the StorageClass {storage_class.metadata.name}"
    if storage_class.volume_binding_mode != "WaitForFirstConsumer":
        return f"{subject} has Immediate binding, and a local volume needs volumeBindingMode: WaitForFirstConsumer"
    if unknown := sorted(parameters.keys() - set(_PARAMETERS)):
        return f"{subject} has the unknown parameter {unknown[0]!r}: use {', '.join(_PARAMETERS)}"
    if not parameters.get("pool"):
        return f"{subject} needs the parameter pool, which names a storage pool of a TopologyPolicy"
    for name, allowed in (("mediaType", ("ssd", "hdd")), ("fsType", FILESYSTEMS)):
        if parameters.get(name) not in (None, *allowed):
            return f"{subject} has {name} {parameters[name]!r}: write {' or '.join(allowed)}"
    return None


def _claim_problem(claim: Claim, is_csi: bool) -> str | None:
    spec = claim.spec
    if bytes_of(spec.resources.requests.storage) == MOST_BYTES:
        return f"it asks for {str(spec.resources.requests.storage)[:40]} bytes, and a volume has less than 8Ei"
    if shared := [mode for mode in spec.access_modes if not mode.startswith("ReadWriteOnce")]:
        return f"a local volume is on one node, so it cannot be {shared[0]}: write ReadWriteOnce"
    if source := spec.data_source_ref or spec.data_source:
        if (source.api_group or source.kind != "PersistentVolumeClaim") and not (is_csi and snapshot_key(claim)):
            hint = f". Only a StorageClass of {CSI_DRIVER} restores those" if snapshot_key(claim) else ""
            allowed = "a PersistentVolumeClaim or a VolumeSnapshot" if is_csi else "a PersistentVolumeClaim"
            return f"a local volume can have no data source but {allowed}, and this is a {source.kind}{hint}"
        if source.namespace not in (None, "", claim.metadata.namespace):
            return f"its source is in the namespace {source.namespace}, and a clone must be in the same"
    if spec.selector:
        return "a new volume has no labels, so its claim can have no selector"
    if spec.volume_attributes_class_name:
        return "a local volume has no attributes, so its claim can have no volumeAttributesClassName"
    return None
