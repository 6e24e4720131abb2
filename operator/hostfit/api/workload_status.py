"""The views of Deployments, DaemonSets and Events that `doctor` reads."""

import msgspec

from hostfit.api.builtin import Meta, View


class WorkloadCondition(View, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


class WorkloadStatus(View, frozen=True):
    conditions: tuple[WorkloadCondition, ...] = ()
    desired_number_scheduled: int = 0
    current_number_scheduled: int = 0


class Variable(View, frozen=True):
    name: str = ""
    value: str = ""


class TemplateContainer(View, frozen=True):
    name: str = ""
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()


class TemplateSpec(View, frozen=True):
    containers: tuple[TemplateContainer, ...] = ()


class Template(View, frozen=True):
    spec: TemplateSpec = TemplateSpec()


class DeployedSpec(View, frozen=True):
    template: Template = Template()


class WorkloadView(View, frozen=True):
    """A Deployment or a DaemonSet."""

    metadata: Meta = Meta()
    status: WorkloadStatus = WorkloadStatus()
    spec: DeployedSpec = DeployedSpec()

    @property
    def lacks_nodes(self) -> bool:
        """Whether a node that the DaemonSet selects has no pod of it."""
        return self.status.current_number_scheduled < self.status.desired_number_scheduled


class InvolvedObject(View, frozen=True):
    uid: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""


class EventView(View, frozen=True):
    involved_object: InvolvedObject = InvolvedObject()
    message: str = ""
    last_timestamp: str | None = None


decode_workload = msgspec.json.Decoder(WorkloadView).decode
decode_event = msgspec.json.Decoder(EventView).decode
