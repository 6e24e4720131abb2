"""Storage pools: the disks that a TopologyPolicy offers for volumes."""

import hashlib
from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated

from pydantic import ConfigDict

from hostfit.api.base import IS_STRING, Model, cel, checked, has_characters
from hostfit.api.globs import segments
from hostfit.api.hostpathdevice import AbsolutePath


class PoolType(StrEnum):
    DIRECTORY = "Directory"
    LVM = "LVM"
    MOUNT_POINT = "MountPoint"
    DEVICE = "Device"
    FILE = "File"

    @property
    def is_exclusive(self) -> bool:
        """Whether one volume takes a whole disk."""
        return self in (PoolType.MOUNT_POINT, PoolType.DEVICE)

    @property
    def has_block_mode(self) -> bool:
        """Whether a volume is a block device, as opposed to a directory."""
        return self in (PoolType.LVM, PoolType.DEVICE, PoolType.FILE)

    @property
    def has_csi(self) -> bool:
        """Whether the CSI driver serves it."""
        return self in (PoolType.LVM, PoolType.FILE)


PoolName = Annotated[
    str,
    checked(
        (
            "self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')",
            "write lower-case letters, digits, '-' and '.', such as scratch",
        ),
        maxLength=63,
    ),
]
VolumeGroup = Annotated[
    str,
    checked(
        ("self.matches('^[A-Za-z0-9_+][-A-Za-z0-9_+.]*$')", "write the name that `vgs` shows, such as data"),
        maxLength=127,
    ),
]
ThinPool = Annotated[
    str,
    checked(
        ("self.matches('^[A-Za-z0-9_+][-A-Za-z0-9_+.]*$')", "write the name that `lvs` shows, such as pool0"),
        maxLength=127,
    ),
]
Size = Annotated[
    str | int,
    checked(
        (
            f"{IS_STRING} ? {has_characters('all', '0123456789.kKMGTPi', 18)}"
            f" && {has_characters('exists', '123456789', 18)} : self > 0",
            "write a size above zero, such as 100Gi",
        ),
        maxLength=18,
        pattern="^[0-9]+([.][0-9]+)?([KMGTP]i|[kMGTP])?$",
        **{"x-kubernetes-int-or-string": True},
    ),
]


class Cordon(Model):
    """A disk that takes no new volumes."""

    path: Annotated[str, checked(minLength=1, maxLength=1024)]
    """The disk's path or volume group, as `kubectl hostfit volumes` shows it. It is not a glob."""
    node: Annotated[str, checked(minLength=1, maxLength=253)] | None = None
    """The disk's node. By default the path is cordoned on all nodes."""

    def names(self, node: str | None, path: str) -> bool:
        return self.node in (None, node) and segments(self.path) == segments(path)


class StoragePool(Model):
    """A pool of disks. A StorageClass selects it with the parameter `pool`."""

    model_config = ConfigDict(
        json_schema_extra=cel(
            (
                "self.type == 'LVM' ? has(self.volumeGroups) && !has(self.paths)"
                " : has(self.paths) && !has(self.volumeGroups)",
                "give volumeGroups for the type LVM, and paths for any other",
            ),
            (
                "self.type in ['Directory', 'File'] || !has(self.capacity)",
                "only a Directory or File pool takes a capacity",
            ),
            (
                "self.type in ['Directory', 'File'] || !has(self.requireMountPoint) || self.requireMountPoint",
                "only a Directory or File pool can do without a mount point",
            ),
            ("self.type == 'LVM' || !has(self.thinPool)", "only an LVM pool takes a thinPool"),
            (
                "has(self.thinPool) || !has(self.overprovisionRatio) || self.overprovisionRatio == 1.0",
                "only a pool with a thinPool can be overprovisioned",
            ),
        )
    )

    name: PoolName
    """The pool's name."""
    type: PoolType
    """The kind of volume that the pool provides: a directory (Directory), a file behind a loop device (File), a logical
    volume (LVM), a whole mounted filesystem (MountPoint) or a whole block device (Device).
    """
    paths: Annotated[tuple[AbsolutePath, ...], checked(minItems=1, maxItems=64)] | None = None
    """Absolute paths or globs on the node. Each match is one disk."""
    volume_groups: Annotated[tuple[VolumeGroup, ...], checked(minItems=1, maxItems=64)] | None = None
    """The names of existing LVM volume groups. Each counts as one disk."""
    capacity: Size | None = None
    """The capacity that each path of a Directory or File pool offers.

    The size of the path's filesystem is both the default and the maximum.
    """
    require_mount_point: bool | None = None
    """If true, a path of a Directory or File pool is used only while a filesystem is mounted on it. Default: true."""
    node_local: bool | None = None
    """If true, hostfit assumes that no other node can reach these disks, even a node that has a disk with the same
    identity. Default: false.
    """
    thin_pool: ThinPool | None = None
    """The name of an existing thin pool in each volume group. By default, volumes are thick."""
    overprovision_ratio: Annotated[float, checked(minimum=1, maximum=100)] | None = None
    """How many times its size a thin pool offers. Default: 1."""
    cordoned: Annotated[tuple[Cordon, ...], checked(maxItems=64)] | None = None
    """The disks that take no new volumes. Their volumes stay usable, and can still grow and be deleted."""


Pools = Annotated[
    tuple[StoragePool, ...],
    checked(maxItems=32, **{"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}),
]


def pools_digest(pools: Iterable[StoragePool]) -> str:
    """A hash of the pools. It shows whether a node's report is about the current ones."""
    text = "\n".join(pool.model_dump_json(exclude_none=True) for pool in pools)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
