"""Reconciles a TopologyPolicy's status from its driver's install state."""

from hostfit.api.conditions import ConditionValue, Phase, health
from hostfit.api.text import count
from hostfit.api.topologypolicy import InstallState, TopologyPolicyStatus
from hostfit.controller.adoption.reconciler import AdoptionReconciler
from hostfit.controller.cache.cluster import ClusterCache
from hostfit.controller.cache.desired_state import Unreadable, record_of
from hostfit.controller.cache.totals import PolicyTotals, list_causes
from hostfit.controller.drivers.calls import install_status
from hostfit.controller.drivers.interface import InstallStatus
from hostfit.controller.drivers.registry import DriverError
from hostfit.controller.reconcilers.status import publish, publish_unreadable
from hostfit.controller.workloads.scheduler import SchedulerWorkload


async def reconcile_policy(
    fleet: ClusterCache, scheduler: SchedulerWorkload, name: str, adoption: AdoptionReconciler | None = None
) -> None:
    policy = fleet.policies.items.get(name)
    if policy is None:
        return
    if isinstance(policy, Unreadable):
        await publish_unreadable(fleet.policies, policy)
        return
    totals = fleet.tallies.policies.get(name) or PolicyTotals()
    install = install_status(fleet.driver_of(policy), name)
    if isinstance(install, DriverError):
        state, conditions = InstallState.UNKNOWN, health("Stalled", install.reason, str(install))
    else:
        state, conditions = install.state, _health(install, totals)
        if state == InstallState.INSTALLED and (cause := scheduler.why_not_ready()):
            conditions = health("Reconciling", "SchedulerNotReady", cause)
    if adoption:
        obstacle = adoption.obstacle(policy)
        # A refusal needs the user, so it goes before anything that only takes time.
        if obstacle and (_is("Ready", conditions) or (_is("Stalled", obstacle) and not _is("Stalled", conditions))):
            conditions = obstacle
        conditions += adoption.warnings(policy)
    status = TopologyPolicyStatus(
        last_good=record_of(policy.spec, policy.metadata.generation),
        state=state,
        selected_nodes=totals.governed,
        ready_nodes=totals.ready,
        disabled_nodes=len(totals.disabled),
        overridden_nodes=totals.overridden,
        devices=totals.devices,
    )
    await publish(fleet.policies, policy.metadata, policy.status, status, conditions)


def _is(phase: Phase, conditions: list[ConditionValue]) -> bool:
    return any(one.type == phase and one.holds for one in conditions)


def _health(install: InstallStatus, totals: PolicyTotals) -> list[ConditionValue]:
    if install.state == InstallState.UNKNOWN:
        return health("Reconciling", "StatusUnreadable", install.metadata.get("error", ""))
    if install.state != InstallState.INSTALLED:
        return health("Reconciling", install.state, list_causes(totals.waiting) or "updating the nodes")
    if totals.waiting_for_disks:
        return health("Reconciling", "DisksNotReady", list_causes(totals.waiting_for_disks))
    if not totals.governed:
        if totals.overridden:
            return health("Ready", "Overridden", "other policies govern all the nodes that it selects")
        return health("Ready", "NoNodesSelected", "nodeSelector matches no node")
    message = f"governs {count(totals.governed, 'node')}"
    if totals.disabled:
        message += f"; disabled: {totals.disabled.nodes()}"
    return health("Ready", "Installed", message)
