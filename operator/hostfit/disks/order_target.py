"""Decides which disk a volume order may touch. The backend then checks that disk's identity, record and path."""

from collections.abc import Sequence

from hostfit.api.disks import Action, Volume, VolumeOrder
from hostfit.api.names import VOLUME_DISK
from hostfit.disks.observation import Observation
from hostfit.errors import HostfitError


def target_of(order: VolumeOrder, observations: Sequence[Observation]) -> Observation:
    """Returns only the disk that the order names. A volume of the same name on another disk is somebody's copy."""
    named = [observation for observation in observations if observation.id == order.disk]
    if holder := next((observation for observation in named if observation.holds(order.volume)), None):
        return holder
    others = [one for observation in observations for one in observation.volumes if one.name == order.volume]
    at_its_path = next((one for one in others if one.path == order.path), None)
    if at_its_path and order.action is Action.DELETE:
        raise HostfitError(
            f"{at_its_path.path} is on the disk {at_its_path.disk}, and its PersistentVolume names {order.disk},"
            f" so it is kept. If it may go, correct the annotation {VOLUME_DISK}"
        )
    if not named:
        kept = f", and {others[0].path} on the disk {others[0].disk} is kept" if others else ""
        raise HostfitError(f"the disk {order.disk} is in none of the node's pools now{kept}")
    return named[0]


def source_of(order: VolumeOrder, observations: Sequence[Observation]) -> tuple[Observation, Volume]:
    """Returns the volume that a clone starts from, and its disk. Here too, a copy on another disk does not count."""
    if not (source := order.source) or source.volume == order.volume:
        raise HostfitError("the order names no other volume as its source")
    for disk in observations:
        if disk.id == source.disk and (volume := disk.volume(source.volume)):
            if volume.made_on or volume.cloning or volume.problem:
                raise HostfitError(f"its source {volume.name} cannot be read: {volume.problem or 'it is not ready'}")
            return disk, volume
    raise HostfitError(f"its source {source.volume} is not on the disk {source.disk}")


def other_path(order: VolumeOrder, path: str) -> HostfitError:
    return HostfitError(f"its PersistentVolume names {order.path}, which does not lead to {path}, so that is kept")
