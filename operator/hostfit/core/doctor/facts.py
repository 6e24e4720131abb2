"""What the doctor has read from a cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hostfit.api import names
from hostfit.api.base import Json, Resource
from hostfit.api.claims import Claim, PersistentVolume, StorageClass
from hostfit.api.clustertarget import ClusterTarget
from hostfit.api.full_node import FullNode
from hostfit.api.full_pod import FullPod
from hostfit.api.hostpathdevice import HostPathDevice
from hostfit.api.topologypolicy import TopologyPolicy
from hostfit.api.topologystatus import TopologyStatus
from hostfit.api.workload_status import EventView, WorkloadView
from hostfit.core.doctor.permissions import InstallPermission
from hostfit.core.provisioning.snapshot_index import SnapshotIndex

_OFF = ("0", "f", "false", "n", "no", "off")


def subject_of(resource: Resource) -> str:
    return f"{type(resource).__name__.lower()}/{resource.name}"


@dataclass
class ClusterFacts:
    """A field is None if it could not be read."""

    served: Sequence[str] | None = None
    """The plurals of hostfit's kinds that the API server has."""
    definitions: Mapping[str, Json] = field(default_factory=dict)
    """Their CustomResourceDefinitions, by plural."""
    own_pods: Sequence[FullPod] | None = None
    denied: Sequence[InstallPermission] = ()
    devices: Sequence[HostPathDevice] | None = None
    policies: Sequence[TopologyPolicy] | None = None
    targets: Sequence[ClusterTarget] | None = None
    statuses: Sequence[TopologyStatus] | None = None
    classes: Sequence[StorageClass] | None = None
    pods: Sequence[FullPod] | None = None
    unreadable: dict[str, str] = field(default_factory=dict)
    """Why an object cannot be parsed, by subject."""
    withheld: dict[str, str] = field(default_factory=dict)
    """The API server's error for each request that it denied."""

    nodes: Sequence[FullNode] | None = None
    claims: Sequence[Claim] | None = None
    volumes: Sequence[PersistentVolume] | None = None
    stalled: dict[str, str] = field(default_factory=dict)
    """The operator's message about each unreadable object that it cannot use either, by subject."""

    server_version: str | None = None
    deployments: Sequence[WorkloadView] | None = None
    daemon_sets: Sequence[WorkloadView] | None = None
    failed_creates: Sequence[EventView] | None = None
    """The Events FailedCreate of hostfit's DaemonSets."""
    failed_mounts: Sequence[EventView] | None = None
    """The Events FailedMount of users' pods."""
    dra_resources: Sequence[str] = ()
    """The extended resources of pods that no node has, and that a DeviceClass backs."""
    rejections: Sequence[EventView] = ()
    """The recent Events TopologyAffinityError."""
    replacements: Sequence[EventView] = ()
    """The recent Events in which a DaemonSet or a StatefulSet replaces a failed pod."""

    snapshots: SnapshotIndex | None = None

    def operator_switch(self, variable: str, flag: str, *, default: bool) -> bool | None:
        """Whether the operator's Deployment turns a setting on, or None if that cannot be read."""
        operators = (one for one in self.deployments or () if one.metadata.name == names.OPERATOR)
        for container in (one for found in operators for one in found.spec.template.spec.containers):
            if container.name == "operator":
                if flags := [word for word in container.args if word in (f"--{flag}", f"--no-{flag}")]:
                    return flags[-1] == f"--{flag}"
                value = {one.name: one.value for one in container.env}.get(variable, "").strip().lower()
                return value not in _OFF if value else default
        return None

    def knows_all(self, kind: type[Resource]) -> bool:
        """Whether each object of the kind could be parsed."""
        return not any(subject.startswith(f"{kind.__name__.lower()}/") for subject in self.unreadable)

    @property
    def is_installed(self) -> bool:
        return self.served is None or bool(self.served or self.own_pods)
