"""Finds the volume that a claim is to be a clone of, or says why there is none."""

from collections.abc import Mapping

from msgspec.structs import replace

from hostfit.api.claims import Claim, PersistentVolume, StorageClass
from hostfit.api.disks import is_device_path
from hostfit.api.quantity import format_bytes
from hostfit.core.storage.requests import FILESYSTEMS, DiskRequest, SourceVolume, bytes_of, source_key


def as_clone(
    need: DiskRequest,
    claim: Claim,
    storage_class: StorageClass,
    claims: Mapping[str, Claim],
    volumes: Mapping[str, PersistentVolume],
) -> DiskRequest:
    """Adds the claim's source to its request, if it has one."""
    if need.problem or not (key := source_key(claim)):
        return need
    name, source = key.partition("/")[2], claims.get(key)
    volume = volumes.get(source.spec.volume_name) if source else None
    problem: str | None
    if key == claim.metadata.key:
        problem = "is the claim itself"
    elif source is None:
        problem = "does not exist"
    elif not (volume and volume.is_bound_to(source)):
        problem = "has no volume yet"
    else:
        problem = _why_unfit(claim, storage_class, source, volume)
    if problem or not (source and volume):
        return replace(need, problem=f"its source {name} {problem}")
    is_device, size = is_device_path(volume.path), bytes_of(volume.spec.capacity.storage)
    formatted = bytes_of(source.status.capacity.storage) if source.status.capacity else size
    found = SourceVolume(
        name, volume.node, volume.metadata.annotations.disk, volume.metadata.name, formatted, is_device
    )
    # A block device is copied whole, and may be larger than its claim asked for.
    return replace(need, source=found, size=max(need.size, size) if is_device else need.size)


def _why_unfit(claim: Claim, storage_class: StorageClass, source: Claim, volume: PersistentVolume) -> str | None:
    if not volume.node:
        return "is not a volume of hostfit"
    if source.metadata.deletion_timestamp:
        return "is being deleted"
    if source.spec.volume_mode != claim.spec.volume_mode:
        return f"has volumeMode: {source.spec.volume_mode}, and a clone must have the same"
    filesystem = volume.spec.local.fs_type if volume.spec.local else ""
    if filesystem not in ("", storage_class.parameters.get("fsType", FILESYSTEMS[0])):
        return f"has the filesystem {filesystem}, so a clone needs a StorageClass with that fsType"
    least = min(bytes_of(source.spec.resources.requests.storage), bytes_of(volume.spec.capacity.storage))
    if bytes_of(claim.spec.resources.requests.storage) < least:
        return f"has {format_bytes(least, decimals=None)}, and a clone must ask for at least as much"
    return None
