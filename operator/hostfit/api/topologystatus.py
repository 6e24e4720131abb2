"""TopologyStatus: where the operator and one node's agent meet."""

from pydantic import Field

from hostfit.api.base import Model, Resource
from hostfit.api.conditions import Status
from hostfit.api.disks import StorageReport, VolumeOrder
from hostfit.api.hostpathdevice import Offer
from hostfit.api.pools import StoragePool
from hostfit.api.resourcereport import ResourceReport
from hostfit.api.topologypolicy import Scheduling
from hostfit.api.zones import Capacity


class Assignment(Offer):
    """A HostPathDevice that this node serves. It is copied here so that an agent watches one object alone."""

    name: str
    """The HostPathDevice's name."""
    uid: str
    """Its UID."""
    generation: int
    """The generation that was copied."""
    resource_name: str
    """The name that pods ask for."""


class NodeDuties(Model):
    """The fields of the spec that the operator writes."""

    policy: str | None = None
    """The TopologyPolicy that governs the node, if any."""
    enabled: bool = True
    """False when the node falls short of its policy. It still serves devices and reports."""
    disabled_reason: str | None = None
    """Why the node is disabled."""
    scheduling: Scheduling | None = None
    resources: tuple[Assignment, ...] = ()
    """The HostPathDevices that the node serves."""
    storage_pools: tuple[StoragePool, ...] = ()
    """The pools of its policy."""


class TopologyStatusSpec(NodeDuties):
    """What hostfit asks of the node."""

    volume_orders: tuple[VolumeOrder, ...] = ()
    """The volumes to make or remove. The scheduler writes this, and the operator all else."""


class AgentInfo(Model):
    """The agent that wrote the report."""

    pod_uid: str = Field(alias="podUID")
    """The UID of its pod. A report is current only while this pod is Ready."""
    version: str
    """Its version."""
    problem: str | None = None
    """Why the figures are incomplete."""


class Summary(Model):
    """The columns of `kubectl get topologystatus`."""

    alignment: str
    """The kubelet's Topology Manager policy, or unknown."""
    zones: int
    """The number of NUMA zones."""
    free_cpu: str = Field(alias="freeCPU")
    """Free and allocatable exclusive CPUs, zone by zone."""
    devices: str
    """Free and total shares of all HostPathDevices."""


class NodeReport(Capacity):
    """The fields of the status that the agent writes."""

    agent: AgentInfo | None = None
    summary: Summary | None = None
    resources: tuple[ResourceReport, ...] = ()
    """What the node found for each HostPathDevice."""


class TopologyStatusStatus(Status, NodeReport, StorageReport):
    """The node as its agent sees it. The operator writes the conditions, since a dead agent cannot."""


class TopologyStatus(Resource):
    """One node's NUMA zones, devices and kubelet settings. hostfit creates it, named after the node."""

    spec: TopologyStatusSpec = TopologyStatusSpec.model_construct()
    status: TopologyStatusStatus = TopologyStatusStatus.model_construct()
