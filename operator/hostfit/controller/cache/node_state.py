"""Computes the desired state of one node, and the outcome of each resource there."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from hostfit.api.builtin import Meta, Node, Pod
from hostfit.api.conditions import ConditionValue
from hostfit.api.hostpathdevice import HostPathDevice
from hostfit.api.names import COMPONENT_LABEL, DISKS_READY, DRAINS_LABEL, NO_POOLS
from hostfit.api.pools import pools_digest
from hostfit.api.sizes import MAX_DUTIES_BYTES, stored_size
from hostfit.api.topologypolicy import TopologyPolicy
from hostfit.api.topologystatus import Assignment, OperatorSpec
from hostfit.controller.cache.assignment import ranked_policies, servers
from hostfit.controller.cache.desired_state import Unreadable, frozen
from hostfit.controller.cache.size_limit import within_size_limit
from hostfit.controller.drivers import calls
from hostfit.controller.drivers.interface import ClusterDriver
from hostfit.controller.drivers.registry import DriverError
from hostfit.controller.node_reports import CachedReport, CachedResourceReport, assignment_of

NODE_COMPONENTS = ("agent", "disks")
_EMPTY_SPEC = OperatorSpec.model_construct()


@dataclass(frozen=True)
class DesiredState:
    """The users' resources that are in force."""

    devices: Sequence[HostPathDevice]
    policies: Sequence[TopologyPolicy]
    drivers: Mapping[str, ClusterDriver | DriverError]
    """By policy."""
    unreadable_devices: Sequence[Unreadable] = ()
    unreadable_policies: Sequence[Unreadable] = ()
    """The last good generation of an unreadable resource is also in `devices` or `policies`."""


class ResourceOutcome(NamedTuple):
    """The outcome of one HostPathDevice on one node."""

    node_ready: bool
    loses_to: str | None = None
    waits_for: str | None = None
    failed: bool = False
    served: CachedResourceReport | None = None
    crowded_out: bool = False
    """Whether the node's TopologyStatus is too full for its current generation."""


@dataclass(frozen=True, slots=True)
class DesiredNodeState:
    node_ready: bool
    spec: OperatorSpec
    ready: ConditionValue
    policies: tuple[str, ...]
    """The names of all policies that select the node."""
    outcomes: dict[str, ResourceOutcome]
    """By HostPathDevice."""
    disks: ConditionValue | None = None
    """The DisksReady condition, or None if the node needs no disks pod."""
    old_agent: Meta | None = None
    """The node's agent, if it is of the first release and our scheduler may be binding pods to its resources."""
    lingers: bool = False
    """Nothing selects the node, but its pods with ResourceClaims or CSI volumes cannot end without hostfit's pods."""

    @property
    def only_unmounts(self) -> bool:
        """Whether the node has a disks pod, and no pool."""
        return self.disks is not None and not self.spec.storage_pools

    @property
    def devices(self) -> int:
        return sum(outcome.served.devices for outcome in self.outcomes.values() if outcome.served)


def evaluate(
    node: Node, report: CachedReport | None, pods: Collection[Pod], wishes: DesiredState, refusal: str | None = None
) -> DesiredNodeState | None:
    """Returns None if nothing selects the node. `refusal` is why the API server refused the last write of its spec."""
    labels = node.metadata.labels
    present = report.spec if report else _EMPTY_SPEC
    devices = servers(wishes.devices, labels, {assignment.uid for assignment in present.resources})
    stalled = [name for name, driver in wishes.drivers.items() if isinstance(driver, DriverError)]
    ranked = ranked_policies(wishes.policies, labels, stalled)
    # The node keeps what it has from a resource that has no readable generation.
    frozen_uids = {device.metadata.uid for device in frozen(wishes.unreadable_devices)}
    kept = {item.resource_name: item for item in present.resources if item.uid in frozen_uids}
    keeps_policy = any(policy.name == present.policy for policy in frozen(wishes.unreadable_policies))
    may_keep_unread = frozen_uids and report and "resources" in report.unread
    is_selected = bool(devices or ranked or kept or keeps_policy or may_keep_unread)
    if not (is_selected or (report and (report.csi_in_use or (report.agent and report.agent.dra)))):
        return None

    policies = [policy.name for policy in ranked]
    if keeps_policy and present.policy:
        spec = present
        policies.insert(0, present.policy)
    elif ranked:
        spec = _spec_from_policy(ranked[0], report, wishes)
    else:
        spec = _EMPTY_SPEC
    winners = {device.name: (kept.get(device.resource_name) or server).name for device, server in devices}
    wanted = _assignments([device for device, _ in devices if winners[device.name] == device.name], present, wishes)
    free_bytes = MAX_DUTIES_BYTES - sum(map(stored_size, spec.storage_pools))
    resources = within_size_limit([*kept.values(), *wanted.values()], present.resources, free_bytes)
    placed = {assignment.name: assignment for assignment in resources}
    spec = spec.model_copy(update={"resources": tuple(resources)})

    agents = [pod for pod in pods if pod.metadata.labels[COMPONENT_LABEL] == "agent"]
    disks_pods = [pod for pod in pods if pod.metadata.labels[COMPONENT_LABEL] == "disks"]
    reporter = next(
        (pod for pod in agents if report and report.agent and pod.metadata.uid == report.agent.pod_uid), None
    )
    untrusted = _why_untrusted(node, reporter, agents)
    if refusal and node.ready:
        untrusted = ConditionValue(
            "Ready", False, "SpecNotWritten", f"the API server refuses its TopologyStatus: {refusal}"
        )
    served = (report.served if report and reporter else None) or {}
    is_scheduled_on = node.ready and spec.policy and spec.resources

    def outcome(name: str) -> ResourceOutcome:
        if name not in wanted:
            return ResourceOutcome(node.ready, loses_to=winners[name])
        if (item := placed.get(name)) is None:
            return ResourceOutcome(node.ready, crowded_out=True)
        found = _outcome(item.generation, node.ready, untrusted, served.get(item.uid))
        return found if item is wanted[name] else found._replace(crowded_out=True)

    return DesiredNodeState(
        node_ready=node.ready,
        spec=spec,
        ready=_ready(untrusted, report, spec.disabled_reason),
        policies=tuple(policies),
        outcomes={name: outcome(name) for name in winners},
        disks=_disks_ready(node, report, disks_pods, spec) if spec.storage_pools else _without_pools(report),
        old_agent=next((pod.metadata for pod in agents if _is_old(pod)), None) if is_scheduled_on else None,
        lingers=not is_selected,
    )


def _is_old(agent: Pod) -> bool:
    labels = agent.metadata.labels
    return "controller-revision-hash" in labels and DRAINS_LABEL not in labels and not agent.metadata.deletion_timestamp


def closed_for_upgrade(state: DesiredNodeState) -> DesiredNodeState:
    closed = ConditionValue("Ready", False, "AgentUpgrading", "the node's agent is about to be replaced")
    return replace(state, ready=closed) if state.ready.holds else state


def state_after_error(node: Node, report: CachedReport, error: Exception) -> DesiredNodeState:
    """If `evaluate` raises, the node keeps its spec and is not Ready."""
    cause = f"the operator cannot compute the node's desired state: {type(error).__name__}: {error}"
    has_disks_pod = report.spec.storage_pools or report.csi_in_use
    return DesiredNodeState(
        node_ready=node.ready,
        spec=report.spec,
        ready=ConditionValue("Ready", False, "OperatorError", cause),
        policies=(report.spec.policy,) if report.spec.policy else (),
        outcomes={item.name: ResourceOutcome(node.ready, waits_for=cause) for item in report.spec.resources},
        disks=ConditionValue(DISKS_READY, False, "OperatorError", cause) if has_disks_pod else None,
    )


def _spec_from_policy(policy: TopologyPolicy, report: CachedReport | None, wishes: DesiredState) -> OperatorSpec:
    reason = calls.disabled_reason(wishes.drivers[policy.name], policy, report)
    scheduling = policy.spec.scheduling
    return OperatorSpec.model_construct(
        policy=policy.name,
        enabled=reason is None,
        disabled_reason=reason,
        # Adoption concerns no node, so an edit of it need not rewrite every TopologyStatus.
        scheduling=scheduling and scheduling.model_copy(update={"adopt_pods": None}),
        storage_pools=policy.spec.storage_pools or (),
    )


def _assignments(
    devices: Sequence[HostPathDevice], present: OperatorSpec, wishes: DesiredState
) -> dict[str, Assignment]:
    """Maps names to assignments, oldest first. The node's copy of an unreadable device wins if it is newer."""
    unread = {device.metadata.uid for device in wishes.unreadable_devices}
    copies = {item.uid: item for item in present.resources if item.uid in unread}
    found = {}
    for device in sorted(devices, key=lambda device: device.metadata.creation_timestamp):
        copy = copies.get(device.metadata.uid)
        found[device.name] = copy if copy and copy.generation > device.metadata.generation else assignment_of(device)
    return found


def _why_untrusted(node: Node, reporter: Pod | None, agents: Collection[Pod]) -> ConditionValue | None:
    """Why the node's report cannot be trusted, or None if the agent that wrote it is ready."""
    if not node.ready:
        return ConditionValue("Ready", False, "NodeNotReady", "the node is not Ready")
    if reporter and reporter.ready:
        return None
    pod = reporter or next(iter(agents), None)
    if pod is None:
        return ConditionValue("Ready", False, "AgentMissing", "the node has no agent pod yet")
    detail = f" ({pod.waiting_for})" if pod.waiting_for else ""
    return ConditionValue("Ready", False, "AgentNotReady", f"the agent pod {pod.metadata.name} is not ready{detail}")


def _ready(
    untrusted: ConditionValue | None, report: CachedReport | None, disabled_reason: str | None
) -> ConditionValue:
    if untrusted:
        return untrusted
    if disabled_reason:
        return ConditionValue("Ready", False, "Disabled", disabled_reason)
    if report and report.agent and report.agent.problem:
        return ConditionValue("Ready", False, "ReportIncomplete", report.agent.problem)
    return ConditionValue("Ready", True, "Reporting", "")


def _disks_ready(node: Node, report: CachedReport | None, pods: Collection[Pod], spec: OperatorSpec) -> ConditionValue:
    """Whether the report of the disks can be trusted. An absent or unhealthy disk does not change that."""
    if not node.ready:
        return ConditionValue(DISKS_READY, False, "NodeNotReady", "the node is not Ready")
    if not (report and any(pod.ready and pod.metadata.uid == report.disks_pod_uid for pod in pods)):
        detail = next((f" ({pod.waiting_for})" for pod in pods if pod.waiting_for), "")
        return ConditionValue(DISKS_READY, False, "PodNotReady", f"the node's disks pod is not ready{detail}")
    if report.pools_digest != pools_digest(spec.storage_pools):
        return ConditionValue(DISKS_READY, False, "Scanning", "the node is looking for its pools' disks")
    return ConditionValue(DISKS_READY, True, "Reporting", "")


def _without_pools(report: CachedReport | None) -> ConditionValue | None:
    message = "the node has no pool, and its disks pod stays only until the pods with CSI volumes have ended"
    return ConditionValue(DISKS_READY, False, NO_POOLS, message) if report and report.csi_in_use else None


def _outcome(
    generation: int, node_ready: bool, untrusted: ConditionValue | None, served: CachedResourceReport | None
) -> ResourceOutcome:
    # An agent that cannot register is not ready, so its error must be checked before its readiness.
    if served and served.error:
        return ResourceOutcome(node_ready, waits_for=served.error, failed=True)
    if untrusted:
        return ResourceOutcome(node_ready, waits_for=untrusted.message)
    if served is None or served.generation != generation or not served.registered:
        return ResourceOutcome(node_ready, waits_for="not yet registered with the kubelet")
    if served.closing:
        return ResourceOutcome(node_ready, waits_for="closed while its devices change")
    return ResourceOutcome(node_ready, served=served)
