"""TopologyStatus: one node's desired state, and the reports of its agent and disks pod."""

from functools import cached_property
from typing import Any, Self

from pydantic import Field, ValidationError
from pydantic.json_schema import SkipJsonSchema

from hostfit.api.base import Model, Resource
from hostfit.api.conditions import Status
from hostfit.api.disks import DiskAnswer, DiskUse, StorageReport, VolumeOrder
from hostfit.api.gaps import Gap, read_around
from hostfit.api.hostpathdevice import DeviceOffer
from hostfit.api.pools import StoragePool
from hostfit.api.reasons import REPORT_UNREADABLE
from hostfit.api.resourcereport import ResourceReport
from hostfit.api.sizes import stored_size
from hostfit.api.topologypolicy import Scheduling
from hostfit.api.zones import NodeCapacity

# The parts that a reader may drop if it cannot parse them, smallest first. A node's capacity is dropped as a whole,
# because a part of it would mislead.
_UNITS = (
    "spec.resources[]",
    "spec.storagePools[]",
    "spec.volumeOrders[]",
    "spec.moreVolumeOrders[]",
    "spec.*",
    "status.conditions[]",
    "status.resources[]",
    "status.storage.disks[]",
    "status.kubelet.source",
    "status.*",
)
_FIGURES = {f"status.{field.alias}" for field in NodeCapacity.model_fields.values()}


class Assignment(DeviceOffer):
    """A HostPathDevice that this node serves. It is copied here so that the agent needs to watch only one object."""

    name: str
    """The HostPathDevice's name."""
    uid: str
    """The HostPathDevice's UID."""
    generation: int
    """The generation of the HostPathDevice that was copied."""
    resource_name: str
    """The extended resource name that pods request."""
    namespaces: tuple[str, ...] | None = None
    """With DRA, the namespaces whose claims the agent prepares. By default it prepares those of all."""

    @cached_property
    def size(self) -> int:
        return stored_size(self)


class OperatorSpec(Model):
    """The fields of the spec that the operator writes."""

    policy: str | None = None
    """The TopologyPolicy that governs the node, if any."""
    enabled: bool = True
    """False when the node does not meet its policy's requirements.

    A disabled node still serves devices and still reports.
    """
    disabled_reason: str | None = None
    """Why the node is disabled."""
    scheduling: Scheduling | None = None
    resources: tuple[Assignment, ...] = ()
    """The HostPathDevices that the node serves."""
    storage_pools: tuple[StoragePool, ...] = ()
    """The storage pools of the node's TopologyPolicy."""
    disk_answers: tuple[DiskAnswer, ...] | None = None
    """The operator's answers about the disks in status.agent.diskUses, one for each disk."""


class TopologyStatusSpec(OperatorSpec):
    """The node's desired state. hostfit writes it."""

    volume_orders: tuple[VolumeOrder, ...] = ()
    """Requests to create or delete volumes.

    The scheduler writes this field and `moreVolumeOrders`, and the operator writes the rest of the spec.
    """
    more_volume_orders: tuple[VolumeOrder, ...] = ()
    """Requests to clone, grow or snapshot volumes, and for CSI volumes. The first release must not see them."""

    @property
    def orders(self) -> tuple[VolumeOrder, ...]:
        return self.volume_orders + self.more_volume_orders


class Closing(Model):
    """Resources that accept no new pods, because the agent is about to change or withdraw them."""

    id: str
    """A unique ID. The scheduler copies it to status.drained once no pod for these resources is in flight."""
    resources: tuple[str, ...]
    """The extended resource names."""


class AgentInfo(Model):
    """The agent that wrote the report."""

    pod_uid: str = Field(alias="podUID")
    """The UID of the agent's pod. The report is current only while this pod is Ready."""
    version: str
    """The agent's version."""
    problem: str | None = None
    """Why the report is incomplete."""
    reason: str | None = None
    """The reason code for `problem`: PodResourcesUnreachable, KubeletStarting, CheckpointUnreadable or ReportRefused.
    """
    disk_uses: tuple[DiskUse, ...] | None = None
    """The disks that this node's HostPathDevices use, which other nodes' pools must leave alone.

    At most 128 are listed, starting with those that are allocated to pods.
    """
    closing: Closing | None = None
    abridged: bool | None = None
    """True if the lists under `resources` were shortened to keep the report within its size limit.

    The counts are still complete.
    """
    dra: bool | None = None
    """True while the agent serves DRA, or the kubelet has claims of it.

    The node then keeps its agent even if nothing selects it, because those claims' pods cannot end without one.
    """


class Summary(Model):
    """The columns of `kubectl get topologystatus`."""

    alignment: str
    """The kubelet's Topology Manager policy, or unknown."""
    zones: int
    """The number of NUMA zones."""
    free_cpu: str = Field(alias="freeCPU")
    """The free and allocatable exclusive CPUs of each NUMA zone."""
    devices: str
    """The free and total shares of all HostPathDevices."""


class NodeReport(NodeCapacity):
    """The fields of the status that the agent writes."""

    agent: AgentInfo | None = None
    summary: Summary | None = None
    resources: tuple[ResourceReport, ...] = ()
    """What the agent found on the node for each HostPathDevice."""


class TopologyStatusStatus(Status, NodeReport, StorageReport):
    """The node's report. The operator writes the conditions, because an agent that is down cannot."""

    drained: str | None = None
    """The latest status.agent.closing.id for which the scheduler has no pod in flight.

    The scheduler writes this field.
    """


class TopologyStatus(Resource):
    """Describes one node's NUMA zones (NUMA nodes), devices and kubelet settings.

    hostfit creates it and names it after the node.
    """

    spec: TopologyStatusSpec = TopologyStatusSpec.model_construct()
    status: TopologyStatusStatus = TopologyStatusStatus.model_construct()
    unreadable: SkipJsonSchema[tuple[Gap, ...]] = Field((), exclude=True)
    """The parts that were dropped because they could not be parsed."""

    def lacks(self, part: str) -> bool:
        """Whether part of this field was dropped. If so, writing the field back would lose data."""
        return any(gap.part == part for gap in self.unreadable)

    @classmethod
    def model_validate_json(cls, json_data: str | bytes | bytearray, **options: Any) -> Self:
        """Parses the object, and drops the parts that cannot be parsed.

        Four processes write it, and their versions differ during an upgrade. What one of them writes must not make the
        rest unreadable.
        """
        parse = super().model_validate_json
        try:
            return parse(json_data, **options)
        except ValidationError as error:
            if error.errors()[0]["type"] == "json_invalid":
                raise
        item, gaps = read_around(json_data, lambda text: parse(text, **options), _UNITS)
        status = item.status
        if status.agent and (cause := next((gap.cause for gap in gaps if gap.part in _FIGURES), None)):
            problem = f"the report cannot be read: {cause}"
            agent = status.agent.model_copy(update={"problem": problem, "reason": REPORT_UNREADABLE})
            status = status.model_copy(update={"agent": agent})
        return item.model_copy(update={"status": status, "unreadable": gaps})
