"""What scheduling needs to know of a node's TopologyStatus."""

from msgspec import Struct
from msgspec.structs import replace

from hostfit.api.topologypolicy import Scheduling
from hostfit.api.topologystatus import TopologyStatus
from hostfit.api.zones import IncludedPod
from hostfit.core.admission import Demand, NodeState, node_state
from hostfit.core.admission.node import with_version
from hostfit.core.intern import shared
from hostfit.core.storage.disks import NO_DISKS, NodeDisks, node_disks
from hostfit.core.unmodelled import Gates, gates_of, judge_gates, unmodelled_in

NO_POLICY = "no TopologyPolicy selects the node"
_DEFAULTS = Scheduling.model_construct()


class NodeFacts(Struct, frozen=True):
    name: str
    state: NodeState
    scheduling: Scheduling = _DEFAULTS
    closed: str | None = None
    """Why it takes no pod of ours. Nodes with the same cause give the same text."""
    unmodelled: tuple[str, ...] = ()
    included: frozenset[str] = frozenset()
    """The UIDs of the pods that the state includes."""
    holdings: tuple[IncludedPod, ...] = ()
    """The included pods that have an allocation."""
    disks: NodeDisks = NO_DISKS
    policy: str | None = None
    agent_uid: str = ""
    closing: tuple[str, ...] = ()
    """The resources that the agent is about to change."""
    undrained: str | None = None
    """The ID of that closing, until the scheduler has answered it."""
    gates: Gates = ()

    def with_version(self, kubelet_version: str) -> "NodeFacts":
        """Takes the kubelet's version from the Node, if that has one. The report's may be older, or absent."""
        if not kubelet_version:
            return self
        unmodelled = judge_gates(self.unmodelled, self.gates, kubelet_version)
        return replace(self, state=with_version(self.state, kubelet_version), unmodelled=unmodelled)

    @property
    def allows_zone_preemption(self) -> bool:
        return not self.closed and self.scheduling.zone_preemption is not False

    def is_closed_to(self, demand: Demand) -> bool:
        return any(name in self.closing for name, _ in demand.peak.devices)


def node_facts(item: TopologyStatus) -> NodeFacts:
    """Raises ValueError for a list of CPUs that cannot be read."""
    status = item.status
    closing = status.agent.closing if status.agent else None
    return NodeFacts(
        name=item.name,
        state=node_state(status),
        scheduling=shared(item.spec.scheduling or _DEFAULTS),
        closed=_why_closed(item),
        unmodelled=unmodelled_in(status),
        included=frozenset(pod.uid for pod in status.pods if pod.uid),
        holdings=tuple(pod for pod in status.pods if pod.cpus or pod.memory or pod.devices),
        disks=node_disks(item),
        policy=shared(item.spec.policy),
        agent_uid=status.agent.pod_uid if status.agent else "",
        closing=closing.resources if closing else (),
        undrained=closing.id if closing and closing.id != status.drained else None,
        gates=gates_of(status.kubelet),
    )


def _why_closed(item: TopologyStatus) -> str | None:
    ready, agent = item.status.condition("Ready"), item.status.agent
    if item.spec.policy is None:
        return NO_POLICY
    if not item.spec.enabled:
        return f"the node is disabled: {item.spec.disabled_reason}"
    # The agent knows this before the operator has turned it into the condition.
    if agent and agent.problem:
        return f"the node's report is incomplete: {agent.problem}"
    if ready is None or ready.status != "True" or not item.status.zones:
        return f"the node has no live agent ({ready.reason if ready else 'no report yet'})"
    return None
