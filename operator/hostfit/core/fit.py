"""The one function that decides whether a pod fits a node."""

from enum import Enum, auto

from msgspec import Struct

from hostfit.api.zones import IncludedPod
from hostfit.core.admission import Demand, Refusal, Verdict, admit, outcomes
from hostfit.core.admission.node import Layout
from hostfit.core.nodes import NO_POLICY, NodeFacts
from hostfit.core.orders import always_admitted


class Outlook(Struct, frozen=True):
    """A node's last report, and what has happened since."""

    node: NodeFacts
    arriving: tuple[Demand, ...] = ()
    """Of the pods that are bound or promised to it, and that the report does not include."""
    leaving: tuple[IncludedPod, ...] = ()
    """Holdings in the report that the kubelet may already have freed."""
    in_doubt: bool = False
    """The report and these do not tell what the node is like now."""


class Block(Enum):
    CLOSED = auto()
    """No preemption would help."""
    FULL = auto()
    UNSETTLED = auto()
    """The pod may fit once the node has reported."""


class Obstacle(Struct, frozen=True, gc=False):
    block: Block
    summary: str
    """The same on all nodes with the same cause, whatever their figures."""
    refusal: Refusal | None = None

    def __str__(self) -> str:
        return str(self.refusal or self.summary)


class Fit(Struct, frozen=True, gc=False):
    verdict: Verdict | None = None
    """The kubelet's likeliest. None if the pod needs nothing that this node assigns by zone."""


UNSETTLED = Obstacle(Block.UNSETTLED, "waiting for the node to report the pods that are on their way to it")


def touches(demand: Demand, layout: Layout) -> bool:
    """Whether this kubelet assigns anything that the pod asks for."""
    peak = demand.peak
    if (peak.cpus and layout.cpus) or (peak.memory and layout.pins_memory):
        return True
    return any(name in layout.device_names for name, _ in peak.devices)


def fit(outlook: Outlook | None, demand: Demand) -> Fit | Obstacle:
    """A Fit means that the kubelet admits this pod and all others on their way, in whatever order it meets them."""
    if outlook is None:
        return Obstacle(Block.CLOSED, NO_POLICY)
    node = outlook.node
    if node.closed:
        return Obstacle(Block.CLOSED, node.closed)
    if node.unmodelled and not demand.is_empty:
        return Obstacle(Block.CLOSED, f"hostfit cannot predict a kubelet with {', '.join(node.unmodelled)}")
    if not touches(demand, node.state.layout):
        return Fit()
    state = node.state
    for other in outlook.arriving:
        state = admit(state, other).running
    verdict, *others = outcomes(state, demand)
    if refusal := verdict.refusal:
        return Obstacle(Block.FULL, refusal.summary, refusal)
    if outlook.in_doubt:
        return UNSETTLED
    if refusal := next((other.refusal for other in others if other.refusal), None):
        return Obstacle(Block.FULL, f"if the kubelet picks other devices, {refusal.summary}")
    is_alone = not (outlook.arriving or outlook.leaving)
    is_safe = is_alone or always_admitted(node.state, (*outlook.arriving, demand), outlook.leaving)
    return Fit(verdict) if is_safe else UNSETTLED
