"""Volume orders, and a node's report of its disks and volumes."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, WithJsonSchema

from hostfit.api.base import Model
from hostfit.api.pools import PoolType

MediaType = Literal["ssd", "hdd"]
# LVM reserves the names that start with "snapshot".
SNAPSHOT_PREFIX = "snap-"
VOLUME_NAME = r"(?:pvc|snap)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
"""A volume is named after its claim's UID, on the disk and as a PersistentVolume. A snapshot has its content's UID."""
MAX_LISTED_DISK_USES = 128
FULL, YIELDED, THIN_POOL_FULL = "Full", "Yielded", "ThinPoolFull"
CORDONED, REMOVED = "Cordoned", "Removed"
COPYING, SOURCE_IN_USE = "Copying", "SourceInUse"
LINKS = "/dev/hostfit"
"""Holds a name for each volume's block device that udev does not name."""
IMAGE = "image"
"""The name of a File volume's file, in the volume's directory."""
HARDWARE_SEPARATOR = "|"
"""Separates the levels of a hardware name, such as a disk and its partition."""


def overlap(one: Sequence[str], other: Sequence[str]) -> bool:
    """Whether two disks share any bytes, judging by their hardware names."""
    ours, theirs = ([name + HARDWARE_SEPARATOR for name in names] for names in (one, other))
    return any(a.startswith(b) or b.startswith(a) for a in ours for b in theirs)


def is_snapshot(name: str) -> bool:
    return name.startswith(SNAPSHOT_PREFIX)


def is_device_id(disk: str) -> bool:
    """Whether a disk with this ID is a whole block device."""
    return disk.startswith(("wwid:", "serial:", "dm:", "md:", "loop:"))


def is_device_path(path: str) -> bool:
    """Whether a volume with this path is a block device. A pool of directories may be on the tmpfs /dev/shm."""
    return path.startswith("/dev/") and not path.startswith("/dev/shm/")


class Action(StrEnum):
    CREATE = "Create"
    UNDO = "Undo"
    DELETE = "Delete"
    GROW = "Grow"
    CLONE = "Clone"
    SNAPSHOT = "Snapshot"

    @property
    def is_released(self) -> bool:
        """Whether the first release can read an order with this action."""
        return self in (Action.CREATE, Action.UNDO, Action.DELETE)


CREATING = (Action.CREATE, Action.CLONE, Action.SNAPSHOT)


# A later release's action stays a string, so that its order can be left alone and reported.
AnyAction = Annotated[
    Action | str,
    Field(union_mode="left_to_right"),
    WithJsonSchema({"type": "string", "enum": [action.value for action in Action]}),
]


class CloneSource(Model):
    """The volume that a clone starts from."""

    volume: str
    """The volume's name."""
    disk: str
    """The ID of the volume's disk."""
    size: int
    """The capacity of the volume's claim, in bytes. The filesystem of a larger clone has yet to be grown."""


class VolumeOrder(Model):
    """A request to create, clone, grow or delete a volume.

    It stays in the spec until its result is recorded, so it survives restarts.
    """

    # The scheduler writes the whole list, and must keep the fields of a later release. The schema stays closed.
    model_config = ConfigDict(extra="allow", json_schema_extra=lambda schema: schema.pop("additionalProperties"))

    id: str
    """A unique ID, so that the result of an earlier order is never mistaken for this one's."""
    action: AnyAction
    """Create reserves the space and creates the volume.

    Undo removes a volume that never had a PersistentVolume. Delete removes a volume whose PersistentVolume was
    released. Clone creates a volume with the data of `source`. Grow reserves the added space and grows the volume.
    Snapshot creates an instant copy of `source`, which no pod may use.
    """
    volume: str
    """The volume's name."""
    disk: str
    """The ID of the volume's disk."""
    path: str | None = None
    """The path in the volume's PersistentVolume. The node deletes nothing at any other path."""
    size: int
    """The volume's size in bytes."""
    claim: str
    """The volume's PersistentVolumeClaim or VolumeSnapshot, as namespace/name."""
    pod_uid: str | None = Field(None, alias="podUID")
    """The UID of the pod whose CPUs and devices are reserved together with the volume."""
    published: bool | None = None
    """True once the volume may contain data: a PersistentVolume may exist for it, or it is a clone that is undone."""
    time: int
    """When the order was created, in seconds since the Unix epoch."""
    source: CloneSource | None = None
    csi: bool | None = None
    """True if the volume is for the provisioner csi.hostfit.io."""


class ThinPoolUsage(Model):
    """An LVM thin pool, and how full it is."""

    name: str
    """The thin pool's name."""
    data_percent: int | None = None
    """The percentage of its data space that is in use. It is absent while the thin pool is inactive."""
    metadata_percent: int | None = None
    """The percentage of its metadata space that is in use."""


class Disk(Model):
    """One path, volume group or block device of a pool."""

    pool: str
    """The pool's name."""
    type: PoolType
    """The pool's type."""
    path: str
    """The path, or the volume group's name."""
    id: str | None = None
    """A stable ID that does not depend on the kernel's name for the disk. It is absent if the disk cannot be found."""
    healthy: bool
    """Whether new volumes can be created on the disk, provided that it has enough free space."""
    problem: str | None = None
    """Why the disk accepts no new volumes."""
    reason: str | None = None
    """The reason code for `problem`: Full, Yielded (a HostPathDevice uses the disk), Absent, NoMatch, NotMountPoint,
    HasSignature, HasPartitions, ThinPoolFull, Cordoned or Removed (from its pool). Other problems have no code.
    """
    size: int = 0
    """The capacity that the disk offers for volumes, in bytes."""
    free: int = 0
    """The capacity that no volume takes, in bytes.

    It never exceeds the space that is really free. Each volume counts with at least its full size.
    """
    unit: int | None = None
    """A volume's size is rounded up to a multiple of this many bytes."""
    media_type: MediaType | None = None
    """Whether the disk is an ssd or an hdd. It is absent if unknown."""
    zone: int | None = None
    """The disk's NUMA zone, if it has one."""
    devices: tuple[str, ...] = ()
    """The major:minor numbers of the disk's own block device, or of the block devices directly under it."""
    hardware: tuple[str, ...] | None = None
    """The hardware names by which another node would recognise the same disk. The list is empty if they are unknown."""
    used: int | None = None
    """The bytes that the disk really holds. It is absent until measured, and small changes are left out."""
    thin_pool: ThinPoolUsage | None = None

    @property
    def is_withdrawn(self) -> bool:
        """Whether it takes no new volumes because an administrator wants it so."""
        return self.reason in (CORDONED, REMOVED)


class DiskUse(Model):
    """A disk that a HostPathDevice offers or a pod holds, and that another node might also reach."""

    hardware: tuple[str, ...]
    """The hardware names by which another node would recognise the same disk."""
    resource_name: str
    """The extended resource name that pods request."""


class DiskAnswer(Model):
    """Says whether a disk in the agent's `diskUses` contains another node's volume."""

    hardware: tuple[str, ...]
    """The disk's hardware names, as the agent reported them."""
    volume_on: str | None = None
    """The node that has a volume on the disk, if any. The agent then withholds the disk from pods."""


class Volume(Model):
    """A volume that hostfit created on a disk."""

    name: str
    """The volume's name. Its PersistentVolume has the same name."""
    disk: str
    """The ID of the volume's disk."""
    path: str
    """The volume's directory or block device on the node."""
    size: int
    """The volume's size in bytes."""
    claim: str
    """The PersistentVolumeClaim or VolumeSnapshot that the volume was created for, as namespace/name."""
    made_on: str | None = None
    """The node that created the volume, if it was not this node."""
    used: int | None = None
    """The bytes that the volume really holds. It is absent if unknown, and small changes are left out."""
    cloning: str | None = None
    """Why a clone is not complete yet: Copying, or SourceInUse while it waits for its source's pods to stop."""
    problem: str | None = None
    """Why pods cannot use the volume."""
    taken_at: int | None = None
    """When a snapshot was taken, in nanoseconds since the Unix epoch."""

    @property
    def is_block_device(self) -> bool:
        return is_device_path(self.path)

    @property
    def is_overrun(self) -> bool:
        """Whether it holds more than its size, which only a directory can."""
        return self.used is not None and self.used > self.size


class OrderResult(Model):
    """The result of a volume order. The disks and volumes in the same report already show its effect."""

    id: str
    """The volume order's ID."""
    error: str | None = None
    """Why the order failed. The node retries a failed deletion or growth, but not a failed creation or clone."""


class Storage(Model):
    """The node's disks and volumes. The node's disks pod writes this field."""

    pod_uid: str = Field(alias="podUID")
    """The UID of the disks pod. The report is current only while this pod is Ready."""
    pools_digest: str
    """A hash of the storage pools that this report is about."""
    disks: tuple[Disk, ...] = ()
    """The disks of all pools."""
    volumes: tuple[Volume, ...] = ()
    """The volumes on the disks, including those that have no PersistentVolume."""
    results: tuple[OrderResult, ...] = ()
    """The results of the volume orders that are still in the spec."""
    csi_in_use: bool | None = None
    """Whether a pod has a CSI volume. The node then keeps its disks pod even without a pool, to unmount it."""


class StorageReport(Model):
    """The field of the status that the disks pod writes."""

    storage: Storage | None = None
