"""Whether a released volume's data may be deleted, and why it has not been."""

from hostfit.api.claims import PersistentVolume
from hostfit.api.disks import is_device_id
from hostfit.core.provisioning.claim_index import ClaimIndex
from hostfit.core.storage.owners import OwnershipLevel


def why_kept(volume: PersistentVolume, register: ClaimIndex) -> str | None:
    """Why its node must not be told to delete it. The node cannot see these causes for itself."""
    node, disk = volume.node, volume.metadata.annotations.disk
    if not register.reaches(volume, node):
        return f"its annotation names the node {node}, and its node affinity does not"
    if user := wanted_by(volume.path, node, register):
        return f"the PersistentVolume {user} names its data too"
    if clone := register.clone_waiting_for(volume):
        return f"the claim {clone.metadata.key} is to be a clone of it, and has no volume yet"
    if not is_device_id(disk):
        return None
    twins = register.accounts.disk_owners.elsewhere(node, disk)
    if device := next((twin for twin in twins if twin.stake is OwnershipLevel.DEVICE), None):
        return device.cause
    for twin_node, twin_disk in [(node, disk), *((twin.node, twin.disk) for twin in twins)]:
        for other in register.volumes_on(twin_node):
            if other.metadata.annotations.disk == twin_disk and not other.is_to_be_deleted:
                return f"the PersistentVolume {other.metadata.name} of {twin_node} is on the same disk"
    return None


def wanted_by(path: str, node: str, register: ClaimIndex) -> str | None:
    """A PersistentVolume that names the path and is to stay, such as one that was made to rescue the data."""
    return next((one.metadata.name for one in register.volumes_at(path, node) if not one.is_to_be_deleted), None)


def why_not_deleted(volume: PersistentVolume, register: ClaimIndex) -> str | None:
    """Returns None while the deletion is proceeding normally."""
    disks = register.accounts.disks(volume.node)
    if not disks.pools:
        return "the node is gone, or has no storage pool now"
    if disks.lacks_orders:
        return "the node has a volume order that this release cannot read"
    errors = (disks.results.get(order.id) for order in disks.orders if order.volume == volume.metadata.name)
    return why_kept(volume, register) or next(filter(None, errors), None)


def failed_deletions(register: ClaimIndex) -> list[tuple[PersistentVolume, str]]:
    released = (volume for volume in register.volumes.values() if volume.node and volume.is_to_be_deleted)
    return [(volume, cause) for volume in released if (cause := why_not_deleted(volume, register))]
