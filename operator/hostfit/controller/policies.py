"""Reconciles a TopologyPolicy's status from its driver's verdict."""

from collections.abc import Mapping

from hostfit.api.conditions import Finding, count, health, some
from hostfit.api.topologypolicy import InstallState, TopologyPolicyStatus
from hostfit.controller.drivers.interface import InstallStatus
from hostfit.controller.drivers.registry import DriverError
from hostfit.controller.fleet import Fleet
from hostfit.controller.node_state import NodeState
from hostfit.controller.publish import publish, publish_unreadable
from hostfit.controller.scheduler import Scheduler
from hostfit.controller.wishes import Unreadable


async def reconcile_policy(fleet: Fleet, scheduler: Scheduler, name: str) -> None:
    policy = fleet.policies.items.get(name)
    if policy is None:
        return
    if isinstance(policy, Unreadable):
        await publish_unreadable(fleet.policies, policy)
        return
    selected = {node: state for node, state in sorted(fleet.states.items()) if name in state.policies}
    governed = {node: state for node, state in selected.items() if state.spec.policy == name}
    driver = fleet.driver_of(policy)
    if isinstance(driver, DriverError):
        install, findings = InstallStatus(InstallState.UNKNOWN), health("Stalled", driver.reason, str(driver))
    else:
        install = driver.get_cluster_status(name)
        findings = _health(install, governed, overridden=len(selected) - len(governed))
        if install.state == InstallState.INSTALLED and (cause := scheduler.why_not_ready()):
            findings = health("Reconciling", "SchedulerNotReady", cause)
    figures = TopologyPolicyStatus(
        state=install.state,
        selected_nodes=len(governed),
        ready_nodes=sum(state.ready.holds for state in governed.values()),
        disabled_nodes=sum(state.ready.reason == "Disabled" for state in governed.values()),
        overridden_nodes=len(selected) - len(governed),
        devices=sum(state.devices for state in governed.values()),
    )
    await publish(fleet.policies, policy.metadata, policy.status, figures, findings)


def _health(install: InstallStatus, governed: Mapping[str, NodeState], overridden: int) -> list[Finding]:
    if install.state == InstallState.UNKNOWN:
        return health("Reconciling", "StatusUnreadable", install.metadata.get("error", ""))
    if install.state != InstallState.INSTALLED:
        waiting = [
            f"{node}: {state.ready.message}"
            for node, state in governed.items()
            if state.node_ready and not state.ready.holds and state.ready.reason != "Disabled"
        ]
        return health("Reconciling", install.state, some(waiting, separator="; ") or "updating the nodes")
    if waiting := [
        f"{node}: {state.disks.message}"
        for node, state in governed.items()
        if state.node_ready and state.disks and not state.disks.holds
    ]:
        return health("Reconciling", "DisksNotReady", some(waiting, separator="; "))
    if not governed:
        if overridden:
            return health("Ready", "Overridden", "other policies govern all the nodes that it selects")
        return health("Ready", "NoNodesSelected", "nodeSelector matches no node")
    message = f"governs {count(len(governed), 'node')}"
    if disabled := [node for node, state in governed.items() if state.ready.reason == "Disabled"]:
        message += f"; disabled: {some(disabled)}"
    return health("Ready", "Installed", message)
