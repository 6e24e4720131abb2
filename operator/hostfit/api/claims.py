"""The few fields that hostfit reads of claims, classes and PersistentVolumes."""

import msgspec

from hostfit.api import names
from hostfit.api.builtin import Present, View
from hostfit.api.node_selector import NodeSelector
from hostfit.api.quantity import Quantity

SELECTED_NODE = "volume.kubernetes.io/selected-node"
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
PRE_RESIZE_CAPACITY = "volume.alpha.kubernetes.io/pre-resize-capacity"
"""On a PersistentVolume whose filesystem is smaller than its capacity. A claim that binds to it starts at this size."""
RESIZE_ERROR = "ControllerResizeError"
"""The condition of a claim whose volume cannot grow."""


class StorageAnnotations(View, frozen=True):
    selected_node: str = msgspec.field(name=SELECTED_NODE, default="")
    legacy_class: str = msgspec.field(name="volume.beta.kubernetes.io/storage-class", default="")
    provisioned_by: str = msgspec.field(name=PROVISIONED_BY, default="")
    node: str = msgspec.field(name=names.VOLUME_NODE, default="")
    disk: str = msgspec.field(name=names.VOLUME_DISK, default="")
    recovery: str = msgspec.field(name=names.RECOVERY, default="")
    pre_resize_capacity: str = msgspec.field(name=PRE_RESIZE_CAPACITY, default="")


class StorageMeta(View, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    deletion_timestamp: str | None = None
    annotations: StorageAnnotations = StorageAnnotations()
    creation_timestamp: str | None = None

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


class StorageAmount(View, frozen=True):
    storage: Quantity = 0


class StorageRequests(View, frozen=True):
    requests: StorageAmount = StorageAmount()


class DataSource(View, frozen=True):
    api_group: str | None = None
    kind: str = ""
    name: str = ""
    namespace: str | None = None


class ClaimSpec(View, frozen=True):
    storage_class_name: str | None = None
    access_modes: tuple[str, ...] = ()
    volume_mode: str = "Filesystem"
    volume_name: str = ""
    resources: StorageRequests = StorageRequests()
    selector: Present | None = None
    data_source: DataSource | None = None
    data_source_ref: DataSource | None = None
    volume_attributes_class_name: str | None = None


class ClaimCondition(View, frozen=True):
    type: str = ""
    status: str = ""
    reason: str | None = None
    message: str | None = None
    last_transition_time: str | None = None
    last_probe_time: str | None = None


class ResizeStatuses(View, frozen=True):
    storage: str = ""


class ClaimStatus(View, frozen=True):
    capacity: StorageAmount | None = None
    allocated_resources: StorageAmount | None = None
    allocated_resource_statuses: ResizeStatuses = ResizeStatuses()
    conditions: tuple[ClaimCondition, ...] = ()


class Claim(View, frozen=True):
    metadata: StorageMeta = StorageMeta()
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()

    @property
    def class_name(self) -> str:
        return self.metadata.annotations.legacy_class or self.spec.storage_class_name or ""

    @property
    def volume(self) -> str:
        """The name of the volume that hostfit would make for it."""
        return f"pvc-{self.metadata.uid}"

    @property
    def is_pending(self) -> bool:
        return not (self.spec.volume_name or self.metadata.deletion_timestamp)

    @property
    def selected_node(self) -> str:
        return self.metadata.annotations.selected_node if self.is_pending else ""


class StorageClass(View, frozen=True):
    metadata: StorageMeta = StorageMeta()
    provisioner: str = ""
    parameters: dict[str, str] = msgspec.field(default_factory=dict)
    volume_binding_mode: str = "Immediate"
    reclaim_policy: str = "Delete"
    mount_options: tuple[str, ...] = ()
    allowed_topologies: tuple[Present, ...] = ()

    @property
    def is_csi(self) -> bool:
        return self.provisioner == names.CSI_DRIVER


class PathSource(View, frozen=True):
    path: str = ""
    fs_type: str = ""


class CsiSource(View, frozen=True):
    driver: str = ""
    volume_handle: str = ""
    fs_type: str = ""
    volume_attributes: PathSource = PathSource()


class VolumeAffinity(View, frozen=True):
    required: NodeSelector | None = None


class VolumeSpec(View, frozen=True):
    storage_class_name: str = ""
    capacity: StorageAmount = StorageAmount()
    volume_mode: str = "Filesystem"
    access_modes: tuple[str, ...] = ()
    claim_ref: StorageMeta | None = None
    persistent_volume_reclaim_policy: str = "Retain"
    local: PathSource | None = None
    host_path: PathSource | None = None
    node_affinity: VolumeAffinity = VolumeAffinity()
    csi: CsiSource | None = None


class VolumeStatus(View, frozen=True):
    phase: str = ""
    last_phase_transition_time: str | None = None


class PersistentVolume(View, frozen=True):
    metadata: StorageMeta = StorageMeta()
    spec: VolumeSpec = VolumeSpec()
    status: VolumeStatus = VolumeStatus()

    @property
    def node(self) -> str:
        """The volume's node. It is empty unless hostfit created the volume."""
        marks = self.metadata.annotations
        return marks.node if marks.provisioned_by in names.PROVISIONERS else ""

    @property
    def is_csi(self) -> bool:
        return self.spec.csi is not None and self.spec.csi.driver == names.CSI_DRIVER

    @property
    def csi_handle(self) -> str:
        """The name of the volume that hostfit's driver would mount for it, or ""."""
        return self.spec.csi.volume_handle if self.spec.csi and self.is_csi else ""

    @property
    def fs_type(self) -> str:
        source = self.spec.local or self.spec.csi
        return source.fs_type if source else ""

    @property
    def path(self) -> str:
        """The volume's path on its node, or "". Unlike the annotations, it cannot be edited."""
        source = self.spec.local or self.spec.host_path
        if self.spec.csi and self.is_csi:
            source = self.spec.csi.volume_attributes
        return source.path if source else ""

    def is_bound_to(self, claim: Claim) -> bool:
        """Anybody can write a volume's name in a claim, so only the volume's own reference counts."""
        reference = self.spec.claim_ref
        return claim.spec.volume_name == self.metadata.name and bool(reference and reference.uid == claim.metadata.uid)

    @property
    def is_to_be_deleted(self) -> bool:
        return self.status.phase == "Released" and self.spec.persistent_volume_reclaim_policy == "Delete"


decode_claim = msgspec.json.Decoder(Claim).decode
decode_class = msgspec.json.Decoder(StorageClass).decode
decode_volume = msgspec.json.Decoder(PersistentVolume).decode
