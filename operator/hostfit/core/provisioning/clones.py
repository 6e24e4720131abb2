"""Finds the volume that a claim is to be a clone of, or says why there is none."""

from msgspec.structs import replace

from hostfit.api.claims import Claim, PersistentVolume, StorageClass
from hostfit.api.disks import is_device_path
from hostfit.api.names import CSI_DRIVER
from hostfit.api.quantity import format_bytes
from hostfit.core.storage.requests import FILESYSTEMS, DiskRequest, SourceVolume, bytes_of, source_key


def was_asked_in_time(clone: Claim, released: PersistentVolume) -> bool:
    """A clone that was asked for before its source was deleted still gets the data. A later one must not."""
    asked, gone = clone.metadata.creation_timestamp, released.status.last_phase_transition_time
    return bool(asked and gone and asked <= gone)


def existed_in_time(source: Claim, clone: Claim) -> bool:
    """Claims that are applied together have the same second."""
    made, asked = source.metadata.creation_timestamp, clone.metadata.creation_timestamp
    return bool(made and asked and made <= asked)


def as_clone(
    need: DiskRequest, claim: Claim, storage_class: StorageClass, source: Claim | None, volume: PersistentVolume | None
) -> DiskRequest:
    """Adds the claim's source to its request. `source` is None if only the source's volume is left."""
    name = (source_key(claim) or "").partition("/")[2]
    if volume is None:
        state = "is the claim itself" if name == claim.metadata.name else "has no volume yet"
        return replace(need, problem=f"its source {name} {state if source else 'does not exist'}")
    if problem := _why_unfit(claim, storage_class, source, volume):
        return replace(need, problem=f"its source {name} {problem}")
    is_device, size = is_device_path(volume.path), bytes_of(volume.spec.capacity.storage)
    formatted = bytes_of(source.status.capacity.storage) if source and source.status.capacity else 1
    disk = volume.metadata.annotations.disk
    found = SourceVolume(name, volume.node, disk, volume.metadata.name, formatted, is_device)
    # A block device is copied whole, and may be larger than its claim asked for.
    return replace(need, source=found, size=max(need.size, size) if is_device else need.size)


def _why_unfit(claim: Claim, storage_class: StorageClass, source: Claim | None, volume: PersistentVolume) -> str | None:
    if not volume.node:
        return "is not a volume of hostfit"
    if volume.spec.volume_mode != claim.spec.volume_mode:
        return f"has volumeMode: {volume.spec.volume_mode}, and a clone must have the same"
    filesystem = volume.fs_type
    if volume.is_csi and not (filesystem or storage_class.is_csi or claim.spec.volume_mode == "Block"):
        return f"was restored or cloned, and records no filesystem, so a clone needs a StorageClass of {CSI_DRIVER}"
    if filesystem not in ("", storage_class.parameters.get("fsType", FILESYSTEMS[0])):
        return f"has the filesystem {filesystem}, so a clone needs a StorageClass with that fsType"
    least = min(
        bytes_of(source.spec.resources.requests.storage) if source else 0, bytes_of(volume.spec.capacity.storage)
    )
    if bytes_of(claim.spec.resources.requests.storage) < least:
        return f"has {format_bytes(least, decimals=None)}, and a clone must ask for at least as much"
    return None
