"""Decides whether a pod fits a node. `fit` is the authority, and `fastpath` repeats it for the usual case."""

from collections.abc import Sequence
from enum import Enum, auto

from msgspec import Struct

from hostfit.api import reasons
from hostfit.api.quantity import format_bytes
from hostfit.api.zones import IncludedPod
from hostfit.core.admission import Demand, NodeState, Refusal, Verdict, admit, outcomes
from hostfit.core.admission.node import Layout, under_each_rule
from hostfit.core.scheduling.interleavings import always_admitted
from hostfit.core.scheduling.nodes import NO_POLICY, NodeFacts
from hostfit.core.storage.disks import DiskState, NodeDisks
from hostfit.core.storage.packing import DiskShortfall, pack
from hostfit.core.storage.requests import DiskRequest, SourceVolume
from hostfit.core.unmodelled import GATES_FIELD


class NodeSnapshot(Struct, frozen=True):
    """A node's last report, and what has happened since."""

    node: NodeFacts
    arriving: tuple[Demand, ...] = ()
    """The demands of the pods that are bound to it or have a reservation, and that the report does not include."""
    leaving: tuple[IncludedPod, ...] = ()
    """Allocations in the report that the kubelet may already have freed."""
    in_doubt: bool = False
    """The node's present state cannot be worked out until it reports again."""
    spaces: tuple[DiskState, ...] = ()
    """Its disks, less all that is reserved."""
    yields: bool = False
    """A pod of higher priority has preempted others here, and is not bound yet."""


class ObstacleKind(Enum):
    CLOSED = auto()
    """The node takes no such pod, and preemption would not help."""
    NO_DISK = auto()
    """A claim has no disk on the node, and preemption would not help."""
    FULL = auto()
    """The kubelet would reject the pod. Preemption may help."""
    UNSETTLED = auto()
    """The pod may fit once the node has reported."""


class Obstacle(Struct, frozen=True, gc=False):
    block: ObstacleKind
    summary: str
    """The same on all nodes with the same cause, whatever their figures."""
    refusal: Refusal | DiskShortfall | None = None

    def __str__(self) -> str:
        return str(self.refusal or self.summary)


class Fit(Struct, frozen=True, gc=False):
    verdict: Verdict | None = None
    """The kubelet's likeliest verdict. None if the pod needs nothing that this node assigns by zone."""
    disks: tuple[DiskState, ...] = ()
    """The disk of each claim."""

    @property
    def zones(self) -> set[int]:
        return {zone for placement in self.verdict.placements for zone in placement.zones} if self.verdict else set()


UNSETTLED = Obstacle(ObstacleKind.UNSETTLED, reasons.awaiting_report_message())
CLOSING = Obstacle(
    ObstacleKind.UNSETTLED, "the node's agent is restarting, or changing the devices that the pod asks for"
)
OTHER_RULES = "if the kubelet follows the rules of another version"
YIELDING = Obstacle(ObstacleKind.UNSETTLED, "the node is kept for a pod of higher priority")


def touches(demand: Demand, layout: Layout) -> bool:
    """Whether this kubelet assigns anything that the pod asks for."""
    peak = demand.peak
    if demand.by_containers and not all(rules.reads_pod_resources for rules in (layout.rules, *layout.other_rules)):
        peak = demand.by_containers.peak
    if (peak.cpus and layout.cpus) or (peak.memory and layout.pins_memory):
        return True
    return any(name in layout.device_names for name, _ in peak.devices)


def fit(outlook: NodeSnapshot | None, demand: Demand, needs: Sequence[DiskRequest] = ()) -> Fit | Obstacle:
    """A Fit means that each claim has a disk, and that the kubelet admits this pod and all others on their way."""
    if outlook is None:
        return Obstacle(ObstacleKind.CLOSED, NO_POLICY)
    if outlook.node.closed:
        return Obstacle(ObstacleKind.CLOSED, outlook.node.closed)
    in_zones = YIELDING if outlook.yields else _fit_zones(outlook, demand)
    if not needs:
        return in_zones
    if cause := _why_no_pool(outlook.node.name, outlook.node.disks, needs):
        return Obstacle(ObstacleKind.NO_DISK, cause)
    near = in_zones.zones if isinstance(in_zones, Fit) else ()
    disks = pack(outlook.spaces, needs, outlook.node.scheduling.storage_strategy, near)
    if isinstance(disks, DiskShortfall):
        return Obstacle(ObstacleKind.NO_DISK, disks.summary, disks)
    return Fit(in_zones.verdict, disks) if isinstance(in_zones, Fit) else in_zones


def _why_no_pool(node: str, disks: NodeDisks, needs: Sequence[DiskRequest]) -> str | None:
    for need in needs:
        if need.problem:
            return need.problem
        if need.source and need.source.node != node:
            return f"a clone of {need.source.claim} can only be made on its node, {need.source.node}"
        if need.pool not in disks.pools:
            return f"the node has no storage pool {need.pool}"
        if need.is_csi and not disks.pools[need.pool].has_csi:
            return f"the storage pool {need.pool} is neither of type File nor LVM, as its CSI class needs"
        if need.block and not disks.pools[need.pool].has_block_mode:
            return f"the storage pool {need.pool} has no Block volumes"
    if not disks.is_current:
        return "the node's disks pod is not reporting"
    return next(filter(None, (_why_no_clone(disks, need, need.source) for need in needs if need.source)), None)


def _why_no_clone(disks: NodeDisks, need: DiskRequest, source: SourceVolume) -> str | None:
    if source.is_block_device != disks.pools[need.pool].has_block_mode:
        kind = "a block device" if source.is_block_device else "a directory"
        return f"the volume of {source.claim} is {kind}, and one in the storage pool {need.pool} is not"
    volume = disks.volume_on(source.disk, source.name)
    if volume is None or volume.problem:
        return f"the volume of {source.claim} cannot be read: {volume.problem if volume else 'it is not on its disk'}"
    size = need.on(disks.pools[need.pool]).size
    if volume.used and volume.used > size and not disks.pools[need.pool].is_exclusive:
        return f"the volume of {source.claim} holds {format_bytes(volume.used)}, so its clone must ask for more"
    return None


def _may_need_zones(demand: Demand, node: NodeFacts) -> bool:
    """Only an older kubelet, or a gate, makes a pod with spec.resources get exclusive CPUs or memory."""
    if demand.by_containers and not demand.peak.devices:
        has_gate = any(entry.startswith(GATES_FIELD) for entry in node.unmodelled)
        return has_gate or not (node.state.layout.rules.reads_pod_resources or demand.by_containers.is_empty)
    return not demand.is_empty


def _fit_zones(snapshot: NodeSnapshot, demand: Demand) -> Fit | Obstacle:
    node = snapshot.node
    if node.unmodelled and _may_need_zones(demand, node):
        return Obstacle(ObstacleKind.CLOSED, f"hostfit cannot predict a kubelet with {', '.join(node.unmodelled)}")
    if node.closing and node.is_closed_to(demand):
        return CLOSING
    if not touches(demand, node.state.layout):
        return Fit()
    if not node.state.layout.other_rules:
        return _fit_state(snapshot, node.state, demand)
    likeliest, *others = under_each_rule(node.state)
    found = _fit_state(snapshot, likeliest, demand)
    for state in others if isinstance(found, Fit) else ():
        if isinstance(other := _fit_state(snapshot, state, demand), Obstacle):
            return (
                Obstacle(ObstacleKind.FULL, f"{OTHER_RULES}, {other.summary}")
                if other.block is ObstacleKind.FULL
                else other
            )
    return found


def _fit_state(snapshot: NodeSnapshot, reported: NodeState, demand: Demand) -> Fit | Obstacle:
    state = reported
    for other in snapshot.arriving:
        state = admit(state, other).running
    verdict, *others = outcomes(state, demand)
    if refusal := verdict.refusal:
        return Obstacle(ObstacleKind.FULL, refusal.summary, refusal)
    if snapshot.in_doubt:
        return UNSETTLED
    if refusal := next((other.refusal for other in others if other.refusal), None):
        return Obstacle(ObstacleKind.FULL, f"if the kubelet picks other devices, {refusal.summary}")
    is_alone = not (snapshot.arriving or snapshot.leaving)
    is_safe = is_alone or always_admitted(reported, (*snapshot.arriving, demand), snapshot.leaving)
    return Fit(verdict) if is_safe else UNSETTLED
