"""The views of Deployments, DaemonSets and Events that show why a pod is not created or does not start."""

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


class WorkloadView(View, frozen=True):
    """A Deployment or a DaemonSet."""

    metadata: Meta = Meta()
    status: WorkloadStatus = WorkloadStatus()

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
