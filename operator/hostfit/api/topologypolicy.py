"""TopologyPolicy: which nodes report their topology, and what they must meet."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from hostfit.api.base import Model, Resource, checked
from hostfit.api.conditions import RecordingStatus
from hostfit.api.pools import Pools
from hostfit.api.selector import LabelSelector

DEFAULT_DRIVER = "topology-manager"


class InstallState(StrEnum):
    UNKNOWN = "Unknown"
    NOT_INSTALLED = "NotInstalled"
    UPDATING = "Updating"
    INSTALLED = "Installed"
    UNINSTALLING = "Uninstalling"


class Requirements(Model):
    """Requirements that a node must meet. A node that does not is disabled, and its TopologyStatus says why."""

    topology_manager_policies: tuple[Literal["none", "best-effort", "restricted", "single-numa-node"], ...] | None = (
        None
    )
    """The kubelet's Topology Manager policy must be one of these."""
    min_zones: Annotated[int, checked(("self >= 1", "write minZones of 1 or more, or leave it out"))] | None = None
    """The node must have at least this many NUMA zones (NUMA nodes)."""


class Strategy(StrEnum):
    FEWEST_ZONES = "FewestZones"
    LEAST_ALLOCATED = "LeastAllocated"
    MOST_ALLOCATED = "MostAllocated"
    BALANCED_ALLOCATION = "BalancedAllocation"


class StorageStrategy(StrEnum):
    SPREAD = "Spread"
    BINPACK = "Binpack"


Weight = Annotated[int, checked(("self >= 0 && self <= 10", "write a weight from 0 to 10"))]


class DiskAntiAffinity(Model):
    """Weights from 0 to 10 that steer pods away from nodes with a free whole disk, unless the pod needs such a disk."""

    mount_point: Weight = Field(0, alias="MountPoint")
    """The weight for disks of MountPoint pools."""
    device: Weight = Field(0, alias="Device")
    """The weight for disks of Device pools."""


class AdoptPods(Model):
    """The pods of the default scheduler that get the scheduler `hostfit` when they are created.

    It needs the API MutatingAdmissionPolicy. The pods of kube-system and of hostfit are never adopted.
    """

    # Otherwise server-side apply fails an edit that leaves it, or one of its selectors, empty.
    model_config = ConfigDict(json_schema_extra={"x-kubernetes-map-type": "atomic"})

    namespace_selector: LabelSelector | None = None
    """Selects the pods' namespaces. Default: every namespace."""
    pod_selector: LabelSelector | None = None
    """Selects the pods by their labels. Default: every pod."""


class Scheduling(Model):
    """Which pods the scheduler `hostfit` places, how it ranks the nodes that a pod fits on, and whether it preempts."""

    strategy: Strategy = Strategy.FEWEST_ZONES
    """FewestZones prefers nodes where the pod spans the fewest NUMA zones.

    LeastAllocated prefers empty zones, and MostAllocated prefers full ones. BalancedAllocation prefers zones whose
    resources would be evenly used.
    """
    storage_strategy: StorageStrategy = StorageStrategy.SPREAD
    """How a disk of a Directory, File or LVM pool is chosen.

    Spread prefers the emptiest disk, and Binpack prefers the fullest.
    """
    node_anti_affinity: DiskAntiAffinity | None = None
    zone_preemption: bool | None = None
    """Whether to evict pods of lower priority for a pod that fits a node's totals but no NUMA zone. Default: true."""
    adopt_pods: AdoptPods | None = None


class TopologyPolicySpec(Model):
    """The nodes that the policy governs, and the settings that it applies to them."""

    node_selector: LabelSelector | None = None
    """Selects the nodes that the policy applies to. Default: every Linux node."""
    priority: int = 0
    """When several policies select a node, the one with the highest priority governs it.

    A tie goes to the older policy, and then to the first by name.
    """
    driver: Annotated[str, checked(maxLength=253)] = DEFAULT_DRIVER
    """The name of the cluster driver.

    The built-in drivers are topology-manager and noop. The noop driver always reports Installed and never disables a
    node.
    """
    require: Requirements | None = None
    scheduling: Scheduling | None = None
    storage_pools: Pools | None = None
    """The pools of disks that the nodes offer for volumes. Removing a pool does not delete any data."""


class TopologyPolicyStatus(RecordingStatus):
    """The state of the policy and of the nodes that it governs."""

    state: InstallState | None = None
    """The install state that the cluster driver reports."""
    selected_nodes: int | None = None
    """The number of nodes that the policy governs."""
    ready_nodes: int | None = None
    """The number of governed nodes whose TopologyStatus is Ready."""
    disabled_nodes: int | None = None
    """The number of governed nodes that are disabled."""
    overridden_nodes: int | None = None
    """The number of nodes that this policy selects but another policy governs."""
    devices: int | None = None
    """The number of healthy HostPathDevice devices on the governed nodes."""


class TopologyPolicy(Resource):
    """Makes nodes report their NUMA topology, and disables those that cannot align pods as required."""

    spec: TopologyPolicySpec = TopologyPolicySpec.model_construct()
    status: TopologyPolicyStatus = TopologyPolicyStatus.model_construct()
