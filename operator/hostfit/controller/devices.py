"""Reconciles a HostPathDevice's status from how it fares on each node."""

from collections.abc import Mapping

from hostfit.api.conditions import Finding, count, health, some
from hostfit.api.hostpathdevice import HostPathDevice, HostPathDeviceStatus
from hostfit.controller.fleet import Fleet
from hostfit.controller.guards.keeper import Guards
from hostfit.controller.node_state import Outcome
from hostfit.controller.publish import publish, publish_unreadable
from hostfit.controller.wishes import Unreadable


async def reconcile_device(fleet: Fleet, guards: Guards, name: str) -> None:
    device = fleet.devices.items.get(name)
    if device is None or device.metadata.deletion_timestamp:
        return
    if isinstance(device, Unreadable):
        await publish_unreadable(fleet.devices, device)
        return
    outcomes = {node: state.outcomes[name] for node, state in sorted(fleet.states.items()) if name in state.outcomes}
    findings = [*device_health(device, outcomes, guards.obstacle(device)), *_devices_found(outcomes)]
    await publish(fleet.devices, device.metadata, device.status, _figures(device, outcomes), findings)


def _figures(device: HostPathDevice, outcomes: Mapping[str, Outcome]) -> HostPathDeviceStatus:
    served = [outcome.served for outcome in outcomes.values() if outcome.served]
    return HostPathDeviceStatus(
        resource_name=device.resource_name,
        selected_nodes=len(outcomes),
        ready_nodes=len(served),
        devices=sum(item.devices for item in served),
        shares=sum(item.shares for item in served),
    )


def device_health(
    device: HostPathDevice, outcomes: Mapping[str, Outcome], unguarded: list[Finding] | None = None
) -> list[Finding]:
    if conflicts := {node: outcome.loses_to for node, outcome in outcomes.items() if outcome.loses_to}:
        message = (
            f"the older HostPathDevice {some(sorted(set(conflicts.values())))} serves {device.resource_name}"
            f" on {some(list(conflicts))}: use another resourceName, or select other nodes"
        )
        return health("Stalled", "ResourceNameConflict", message)
    if refusals := [f"{node}: {o.served.refused}" for node, o in outcomes.items() if o.served and o.served.refused]:
        return health("Stalled", "LimitExceeded", some(refusals, separator="; "))
    if unguarded:
        return unguarded
    if not outcomes:
        return health("Ready", "NoNodesSelected", "nodeSelector matches no node")
    live = {node: outcome for node, outcome in outcomes.items() if outcome.node_ready}
    waiting = sorted(((node, o) for node, o in live.items() if o.waits_for), key=lambda item: not item[1].failed)
    if waiting:
        reason = "RegistrationFailed" if waiting[0][1].failed else "Registering"
        causes = some([f"{node}: {outcome.waits_for}" for node, outcome in waiting], separator="; ")
        return health("Reconciling", reason, f"waiting for {len(waiting)} of {count(len(live), 'node')}: {causes}")
    message = f"{device.resource_name} is registered on {count(len(live), 'node')}"
    if down := [node for node in outcomes if node not in live]:
        message += f"; not Ready: {some(down)}"
    return health("Ready", "Registered", message)


def _devices_found(outcomes: Mapping[str, Outcome]) -> list[Finding]:
    served = {node: outcome.served for node, outcome in outcomes.items() if outcome.served}
    if not served:
        return []
    absent = [f"{node}: {item.absent}" for node, item in served.items() if item.absent]
    if absent:
        return [Finding("DevicesFound", False, "DeviceAbsent", some(absent, separator=". "))]
    return [Finding("DevicesFound", True, "AllFound", "every entry matches on every node")]
