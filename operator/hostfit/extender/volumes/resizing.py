"""Writes a step of a volume's growth to its claim and its PersistentVolume."""

import msgspec

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.claims import PRE_RESIZE_CAPACITY, Claim
from hostfit.api.quantity import format_bytes
from hostfit.core.provisioning.growth import FILESYSTEM_PENDING, OUR_CONDITIONS, RESIZING, Growth, Progress, progress_of
from hostfit.core.provisioning.persistent_volume import ClaimEvent
from hostfit.extender.informers import ExtenderInformers
from hostfit.extender.volumes.selection import tell
from hostfit.kube.status import timestamp


async def write_growth(informers: ExtenderInformers, growth: Growth) -> None:
    """Each write fails with a conflict if its object has changed since the step was decided."""
    claim, name = growth.claim, growth.volume.metadata.name
    if informers.claims.items.get(claim.metadata.key) != claim or informers.volumes.items.get(name) != growth.volume:
        return
    claim_version, volume_version = informers.claims.version_of(claim.metadata.key), informers.volumes.version_of(name)
    if growth.progress:
        patch = {"metadata": {"resourceVersion": claim_version}, "status": _status(claim, growth.progress)}
        informers.claims.remember(
            await informers.client.patch(kinds.CLAIM, claim.metadata.name, patch, claim.metadata.namespace, "status")
        )
    if growth.capacity or growth.is_formatted:
        patch = {"metadata": {"resourceVersion": volume_version}}
        if growth.is_formatted:
            patch["metadata"] |= {"annotations": {PRE_RESIZE_CAPACITY: None}}
        if growth.capacity:
            patch["spec"] = {"capacity": _storage(growth.capacity)}
        informers.volumes.remember(await informers.client.patch(kinds.VOLUME, name, patch))
    if growth.progress and (event := _event(progress_of(claim), growth.progress)):
        await tell(informers, claim, event, warning=False)


def _storage(size: int) -> Json:
    return {"storage": format_bytes(size, decimals=None)}


def _status(claim: Claim, progress: Progress) -> Json:
    since = {one.type: one.last_transition_time for one in claim.status.conditions}
    ours = [
        {"type": type, "status": "True", "message": message, "lastTransitionTime": since.get(type) or timestamp()}
        for type, message in progress.conditions.items()
    ]
    others = [msgspec.to_builtins(one) for one in claim.status.conditions if one.type not in OUR_CONDITIONS]
    return {
        "capacity": _storage(progress.capacity),
        "allocatedResources": _storage(progress.allocated) if progress.allocated else None,
        "allocatedResourceStatuses": {"storage": progress.phase} if progress.phase else None,
        "conditions": [*others, *ours] or None,
    }


def _event(before: Progress, after: Progress) -> ClaimEvent | None:
    """The reasons are those of Kubernetes' own resizers."""
    size = format_bytes(after.allocated or 0, decimals=None)
    if after.capacity > before.capacity:
        return ClaimEvent("VolumeResizeSuccessful", f"the volume now has {format_bytes(after.capacity, decimals=None)}")
    if FILESYSTEM_PENDING in after.conditions.keys() - before.conditions:
        return ClaimEvent(
            "FileSystemResizeRequired", f"the volume has {size}, and the kubelet will grow its filesystem"
        )
    if RESIZING in after.conditions.keys() - before.conditions:
        return ClaimEvent("Resizing", f"growing the volume to {size}")
    return None
