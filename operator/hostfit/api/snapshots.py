"""The few fields that hostfit reads of VolumeSnapshots and VolumeSnapshotContents."""

import re
from typing import NamedTuple

import msgspec

from hostfit.api import names
from hostfit.api.builtin import View
from hostfit.api.claims import StorageMeta
from hostfit.api.disks import SNAPSHOT_PREFIX, VOLUME_NAME, is_snapshot

GROUP = "snapshot.storage.k8s.io"
BEING_CREATED = "snapshot.storage.kubernetes.io/volumesnapshot-being-created"
BEING_DELETED = "snapshot.storage.kubernetes.io/volumesnapshot-being-deleted"
BOUND_FINALIZER = "snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection"
"""The snapshot controller adds it, and the driver removes it."""
ALLOW_MODE_CHANGE = "snapshot.storage.kubernetes.io/allow-volume-mode-change"
PLANNED_HANDLE = f"{names.GROUP}/snapshot-handle"
"""Where the snapshot is being taken. It is written first, so that the data is found even if the source goes."""


class SnapshotHandle(NamedTuple):
    name: str
    node: str
    disk: str

    def __str__(self) -> str:
        return "@".join(self)

    @classmethod
    def parse(cls, text: str | None) -> "SnapshotHandle | None":
        parts = (text or "").split("@", 2)
        is_valid = len(parts) == 3 and all(parts) and is_snapshot(parts[0]) and re.fullmatch(VOLUME_NAME, parts[0])
        return cls(*parts) if is_valid else None


class ContentAnnotations(View, frozen=True):
    being_created: str | None = msgspec.field(name=BEING_CREATED, default=None)
    being_deleted: str | None = msgspec.field(name=BEING_DELETED, default=None)
    allow_mode_change: str = msgspec.field(name=ALLOW_MODE_CHANGE, default="")
    planned_handle: str = msgspec.field(name=PLANNED_HANDLE, default="")


class ContentMeta(View, frozen=True):
    name: str = ""
    uid: str = ""
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    finalizers: tuple[str, ...] = ()
    annotations: ContentAnnotations = ContentAnnotations()


class ContentSource(View, frozen=True):
    volume_handle: str = ""
    snapshot_handle: str = ""


class ContentSpec(View, frozen=True):
    driver: str = ""
    deletion_policy: str = "Retain"
    source: ContentSource = ContentSource()
    source_volume_mode: str | None = None
    volume_snapshot_ref: StorageMeta = StorageMeta()


class SnapshotError(View, frozen=True):
    message: str = ""
    time: str | None = None


class ContentStatus(View, frozen=True):
    snapshot_handle: str | None = None
    ready_to_use: bool = False
    error: SnapshotError | None = None


class SnapshotContent(View, frozen=True):
    metadata: ContentMeta = ContentMeta()
    spec: ContentSpec = ContentSpec()
    status: ContentStatus = ContentStatus()

    @property
    def is_taken(self) -> bool:
        """Whether its point in time is fixed. It must then never be taken again."""
        return bool(self.spec.source.snapshot_handle or self.status.snapshot_handle)

    @property
    def own_name(self) -> str:
        """The name on the disk of the snapshot that hostfit would take for it."""
        return SNAPSHOT_PREFIX + self.metadata.uid

    @property
    def handle(self) -> SnapshotHandle | None:
        if self.is_taken:
            return SnapshotHandle.parse(self.spec.source.snapshot_handle or self.status.snapshot_handle)
        planned = SnapshotHandle.parse(self.metadata.annotations.planned_handle)
        # A copy of a content brings the annotation along.
        return planned if planned and planned.name == self.own_name else None

    @property
    def is_to_be_deleted(self) -> bool:
        """The snapshot controller gives its consent with an annotation, unless it has never bound the content."""
        is_unbound = bool(self.spec.source.snapshot_handle) and not self.spec.volume_snapshot_ref.uid
        has_consent = is_unbound or self.metadata.annotations.being_deleted is not None
        return bool(self.metadata.deletion_timestamp) and has_consent


class SnapshotStatus(View, frozen=True):
    bound_volume_snapshot_content_name: str = ""


class Snapshot(View, frozen=True):
    metadata: StorageMeta = StorageMeta()
    status: SnapshotStatus = SnapshotStatus()


decode_content = msgspec.json.Decoder(SnapshotContent).decode
decode_snapshot = msgspec.json.Decoder(Snapshot).decode
