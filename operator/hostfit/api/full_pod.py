"""The full view of a Pod: every field that any part of hostfit reads.

It extends the slim view in `api.builtin`, which is the one for large caches. Add a field here unless the extender or
the agent needs it for every pod. A cache of full pods should keep only the fields that it uses.
"""

import msgspec

from hostfit.api import kinds, names
from hostfit.api.base import Json
from hostfit.api.builtin import (
    Affinity,
    ConditionView,
    Container,
    ContainerState,
    ContainerStatus,
    Meta,
    Pod,
    PodSpec,
    PodStatus,
    Port,
    Preferences,
    Present,
    ResourceRequirements,
    View,
    Waiting,
)
from hostfit.api.node_selector import NodeSelector
from hostfit.api.quantity import Quantity

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PLACEMENT_RULES = ("affinity", "nodeSelector", "tolerations", "topologySpreadConstraints")


class PodOwner(View, frozen=True):
    kind: str = ""
    uid: str = ""
    controller: bool | None = False
    name: str = ""


class FullMeta(Meta, frozen=True):
    owner_references: tuple[PodOwner, ...] = ()


class Toleration(View, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


class NodeAffinity(Preferences, frozen=True):
    required: NodeSelector | None = msgspec.field(name=_REQUIRED, default=None)


class PodAffinity(Preferences, frozen=True):
    required: tuple[Present, ...] = msgspec.field(name=_REQUIRED, default=())


class FullAffinity(Affinity, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()


class FullPort(Port, frozen=True):
    container_port: int = 0
    host_ip: str = msgspec.field(name="hostIP", default="")
    protocol: str = "TCP"


class RestartRule(View, frozen=True):
    action: str = ""


class FullContainer(Container, frozen=True):
    resources: ResourceRequirements = ResourceRequirements()
    ports: tuple[FullPort, ...] = ()
    restart_policy_rules: tuple[RestartRule, ...] = ()


class FullPodSpec(PodSpec, frozen=True):
    init_containers: tuple[FullContainer, ...] = ()
    containers: tuple[FullContainer, ...] = ()
    resources: ResourceRequirements = ResourceRequirements()
    overhead: dict[str, Quantity] = msgspec.field(default_factory=dict)
    affinity: FullAffinity = FullAffinity()
    node_selector: dict[str, str] = msgspec.field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()
    host_network: bool = False
    resource_claims: tuple[Present, ...] = ()
    scheduling_gates: tuple[Present, ...] = ()
    runtime_class_name: str = ""


class PodCondition(ConditionView, frozen=True):
    type: str = ""
    status: str = ""


class FullWaiting(Waiting, frozen=True):
    message: str = ""


class Terminated(View, frozen=True):
    reason: str = ""
    message: str = ""


class FullContainerState(ContainerState, frozen=True):
    """A state that the container is not in has an empty reason."""

    waiting: FullWaiting = FullWaiting()
    terminated: Terminated = Terminated()


class FullContainerStatus(ContainerStatus, frozen=True):
    state: FullContainerState = FullContainerState()
    resources: ResourceRequirements = ResourceRequirements()
    last_state: FullContainerState = FullContainerState()
    image: str = ""
    ready: bool = False
    allocated_resources: dict[str, Quantity] = msgspec.field(default_factory=dict)


class FullPodStatus(PodStatus, frozen=True):
    conditions: tuple[PodCondition, ...] = ()
    container_statuses: tuple[FullContainerStatus, ...] = ()
    init_container_statuses: tuple[FullContainerStatus, ...] = ()
    resources: ResourceRequirements | None = None
    allocated_resources: dict[str, Quantity] | None = None

    @property
    def has_infeasible_resize(self) -> bool:
        return any(one.type == "PodResizePending" and one.reason == "Infeasible" for one in self.conditions)


class FullPod(Pod, frozen=True):
    metadata: FullMeta = FullMeta()
    spec: FullPodSpec = FullPodSpec()
    status: FullPodStatus = FullPodStatus()

    @property
    def subject(self) -> str:
        """How a message names the pod."""
        return f"pod/{self.metadata.namespace}/{self.metadata.name}"

    @property
    def workload(self) -> str:
        """How a message names the workload that made the pod, or else the pod."""
        owner = next((one for one in self.metadata.owner_references if one.controller and one.kind != "Node"), None)
        if owner is None or not owner.name:
            return self.subject
        suffix = f"-{self.metadata.labels.get('pod-template-hash')}"
        if owner.kind == "ReplicaSet" and owner.name.endswith(suffix):
            return f"deployment/{self.metadata.namespace}/{owner.name.removesuffix(suffix)}"
        return f"{owner.kind.lower()}/{self.metadata.namespace}/{owner.name}"

    @property
    def reference(self) -> Json:
        """The ObjectReference for an Event about the pod."""
        return kinds.POD.reference(self.metadata.name, self.metadata.uid, self.metadata.namespace)

    @property
    def component(self) -> str:
        """The part of hostfit that the pod runs, if it is one of hostfit's own."""
        return self.metadata.labels.get(names.COMPONENT_LABEL, "")

    @property
    def is_ending(self) -> bool:
        return bool(self.metadata.deletion_timestamp) or self.finished

    @property
    def replaceable(self) -> bool:
        """Whether a controller would replace the pod. A static pod's controller is its Node, which would not."""
        return any(owner.controller and owner.kind != "Node" for owner in self.metadata.owner_references)

    @property
    def claim_keys(self) -> list[str]:
        return [f"{self.metadata.namespace}/{name}" for name in self.claim_names]

    @property
    def extended_resources(self) -> set[str]:
        # The API server requires a limit for each extended resource that is requested.
        containers = (*self.spec.init_containers, *self.spec.containers)
        return {name for container in containers for name in container.resources.limits or () if "/" in name}

    @property
    def waiting_for(self) -> str | None:
        reasons = (container.state.waiting.reason for container in self.status.container_statuses)
        return next(filter(None, reasons), None)

    def has(self, condition: str, status: str = "True") -> bool:
        return any(one.type == condition and one.status == status for one in self.status.conditions)


decode_full_pod = msgspec.json.Decoder(FullPod).decode
"""Raises ValueError for a placement rule that hostfit does not know, since ignoring it could pick a wrong node."""


def decode_full_pod_leniently(body: bytes | str | msgspec.Raw) -> FullPod:
    """For callers that do not choose a node. If the pod's placement rules cannot be read, they are left out.

    A later Kubernetes may add an operator to node affinity, for example, and such a pod can still lose its device.
    """
    try:
        return decode_full_pod(body)
    except msgspec.ValidationError:
        manifest = msgspec.json.decode(body)
        if not (isinstance(manifest, dict) and isinstance(manifest.get("spec"), dict)):
            raise
    for rule in _PLACEMENT_RULES:
        manifest["spec"].pop(rule, None)
    return msgspec.convert(manifest, FullPod)
