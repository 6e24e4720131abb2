"""The few fields that hostfit reads of Kubernetes' own kinds.

These are msgspec structs because the decoder skips every field that is not named here, which keeps large caches small.
"""

from typing import Any

import msgspec

from hostfit.api import names
from hostfit.api.quantity import Quantity


class View(msgspec.Struct, rename="camel", frozen=True, gc=False, kw_only=True):
    """Part of an object."""


class Annotations(View, frozen=True):
    static_uid: str | None = msgspec.field(name="kubernetes.io/config.mirror", default=None)
    predicted: str | None = msgspec.field(name=names.PREDICTED_ZONES, default=None)
    hold: str | None = msgspec.field(name=names.HOLD, default=None)


class Meta(View, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] = {}
    annotations: Annotations = Annotations()


class ConditionView(View, frozen=True):
    type: str
    status: str
    reason: str = ""
    message: str = ""


def _is_ready(conditions: tuple[ConditionView, ...]) -> bool:
    return any(condition.type == "Ready" and condition.status == "True" for condition in conditions)


class Endpoint(View, frozen=True):
    port: int = msgspec.field(name="Port", default=0)


class DaemonEndpoints(View, frozen=True):
    kubelet_endpoint: Endpoint = Endpoint()


class SystemInfo(View, frozen=True):
    kubelet_version: str = ""


class NodeStatus(View, frozen=True):
    daemon_endpoints: DaemonEndpoints = DaemonEndpoints()
    conditions: tuple[ConditionView, ...] = ()
    node_info: SystemInfo = SystemInfo()


class Node(View, frozen=True):
    metadata: Meta
    status: NodeStatus = NodeStatus()

    @property
    def ready(self) -> bool:
        return _is_ready(self.status.conditions)


class ResourceRequirements(View, frozen=True):
    requests: dict[str, Quantity] | None = None
    limits: dict[str, Quantity] | None = None


class Port(View, frozen=True):
    host_port: int = 0


class Container(View, frozen=True):
    name: str = ""
    restart_policy: str | None = None
    resources: ResourceRequirements | None = None
    ports: tuple[Port, ...] = ()


class LabelTerm(View, frozen=True):
    """A term of pod affinity, or a topology spread constraint."""

    label_selector: dict[str, Any] | None = None
    when_unsatisfiable: str = "DoNotSchedule"


class Present(View, frozen=True):
    """An object of which it only matters that it is there."""


class Preferences(View, frozen=True, kw_only=True):
    preferred: tuple[Present, ...] = msgspec.field(name="preferredDuringSchedulingIgnoredDuringExecution", default=())


class AntiAffinity(Preferences, frozen=True):
    required: tuple[LabelTerm, ...] = msgspec.field(name="requiredDuringSchedulingIgnoredDuringExecution", default=())


class Affinity(View, frozen=True):
    pod_anti_affinity: AntiAffinity = AntiAffinity()
    node_affinity: Preferences = Preferences()
    pod_affinity: Preferences = Preferences()


class ClaimSource(View, frozen=True):
    claim_name: str = ""


class PodVolume(View, frozen=True):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Present | None = None


class PodSpec(View, frozen=True):
    node_name: str = ""
    scheduler_name: str = ""
    priority: int = 0
    init_containers: tuple[Container, ...] = ()
    containers: tuple[Container, ...] = ()
    resources: ResourceRequirements | None = None
    volumes: tuple[PodVolume, ...] = ()
    overhead: dict[str, Quantity] | None = None
    affinity: Affinity = Affinity()
    topology_spread_constraints: tuple[LabelTerm, ...] = ()
    resource_claims: tuple[Present, ...] = ()
    preemption_policy: str = ""

    @property
    def has_preferences(self) -> bool:
        """Whether the pod itself says which nodes it would rather have."""
        affinities = (self.affinity.node_affinity, self.affinity.pod_affinity, self.affinity.pod_anti_affinity)
        return bool(self.topology_spread_constraints) or any(one.preferred for one in affinities)


class Waiting(View, frozen=True):
    reason: str = ""


class ContainerState(View, frozen=True):
    waiting: Waiting | None = None


class ContainerStatus(View, frozen=True):
    state: ContainerState = ContainerState()
    name: str = ""
    container_id: str = msgspec.field(name="containerID", default="")
    resources: ResourceRequirements | None = None


class PodStatus(View, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    nominated_node_name: str = ""
    start_time: str | None = None
    conditions: tuple[ConditionView, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(View, frozen=True):
    metadata: Meta = Meta()
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def ready(self) -> bool:
        return self.metadata.deletion_timestamp is None and _is_ready(self.status.conditions)

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def claim_names(self) -> list[str]:
        names = [
            one.persistent_volume_claim.claim_name
            if one.persistent_volume_claim
            else f"{self.metadata.name}-{one.name}"
            for one in self.spec.volumes
            if one.persistent_volume_claim or one.ephemeral
        ]
        return list(dict.fromkeys(names))

    @property
    def unschedulable(self) -> bool:
        conditions = self.status.conditions
        return not self.spec.node_name and any((c.type, c.status) == ("PodScheduled", "False") for c in conditions)

    @property
    def kubelet_uid(self) -> str:
        """A static pod has another UID on its node than its mirror has in the API."""
        return self.metadata.annotations.static_uid or self.metadata.uid

    @property
    def waiting_for(self) -> str | None:
        """Why a container does not run, such as ImagePullBackOff."""
        return next((item.state.waiting.reason for item in self.status.container_statuses if item.state.waiting), None)


decode_node = msgspec.json.Decoder(Node).decode
decode_pod = msgspec.json.Decoder(Pod).decode
