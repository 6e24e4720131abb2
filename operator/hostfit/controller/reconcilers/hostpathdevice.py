"""Reconciles a HostPathDevice's status from its outcome on each node."""

import re

from hostfit.api.conditions import ConditionValue, health, is_warning
from hostfit.api.hostpathdevice import HostPathDevice, HostPathDeviceStatus
from hostfit.api.sizes import MAX_DUTIES_BYTES
from hostfit.api.text import count, some
from hostfit.controller.cache.cluster import ClusterCache
from hostfit.controller.cache.desired_state import Unreadable, record_of
from hostfit.controller.cache.totals import DeviceTotals, list_causes
from hostfit.controller.device_classes.reconciler import DeviceClassReconciler
from hostfit.controller.guards.reconciler import GuardReconciler
from hostfit.controller.reconcilers.status import publish, publish_unreadable

MAX_WARNINGS = 8


async def reconcile_device(
    fleet: ClusterCache, guards: GuardReconciler, name: str, classes: DeviceClassReconciler | None = None
) -> None:
    device = fleet.devices.items.get(name)
    if device is None or device.metadata.deletion_timestamp:
        return
    if isinstance(device, Unreadable):
        await publish_unreadable(fleet.devices, device)
        return
    totals = fleet.tallies.devices.get(name) or DeviceTotals()
    obstacle = (classes.obstacle(device) if classes else None) or guards.obstacle(device)
    conditions = [*device_health(device, totals, obstacle), *_devices_found(totals), *_warnings(totals)]
    conditions += classes.warnings(device) if classes else ()
    status = HostPathDeviceStatus(
        last_good=record_of(device.spec, device.metadata.generation),
        resource_name=device.resource_name,
        selected_nodes=totals.selected,
        ready_nodes=totals.served,
        devices=totals.devices,
        shares=totals.shares,
        device_class_name=classes.class_name(device) if classes else None,
    )
    await publish(fleet.devices, device.metadata, device.status, status, conditions)


def device_health(
    device: HostPathDevice, tally: DeviceTotals, unguarded: list[ConditionValue] | None = None
) -> list[ConditionValue]:
    if tally.conflicts:
        message = (
            f"the older HostPathDevice {some(sorted(set(tally.conflicts.values())))} serves {device.resource_name}"
            f" on {tally.conflicts.nodes()}: use another resourceName, or select other nodes"
        )
        return health("Stalled", "ResourceNameConflict", message)
    if tally.crowded_out:
        message = (
            f"the HostPathDevices of {tally.crowded_out.nodes()} would pass {MAX_DUTIES_BYTES // 1024} KiB in all, so"
            " this generation is not served there: shorten devices or env, merge resources, or select fewer nodes"
        )
        return health("Stalled", "NodeStatusFull", message)
    if tally.refused:
        return health("Stalled", "LimitExceeded", list_causes(tally.refused))
    if unguarded:
        return unguarded
    if not tally.selected:
        return health("Ready", "NoNodesSelected", "nodeSelector matches no node")
    live = count(tally.selected - len(tally.down), "node")
    if waiting := len(tally.failed) + len(tally.waiting):
        reason = "RegistrationFailed" if tally.failed else "Registering"
        causes = list_causes(tally.failed, tally.waiting)
        return health("Reconciling", reason, f"waiting for {waiting} of {live}: {causes}")
    if tally.unavailable:
        return health("Reconciling", "DevicesUnavailable", list_causes(tally.unavailable))
    offer = f"the DeviceClass {device.device_class_name}" if device.spec.uses_dra else device.resource_name
    message = f"{offer} is registered on {live}"
    if tally.down:
        message += f"; not Ready: {tally.down.nodes()}"
    return health("Ready", "Registered", message)


def _devices_found(totals: DeviceTotals) -> list[ConditionValue]:
    if not totals.served:
        return []
    if totals.absent:
        return [ConditionValue("DevicesFound", False, "DeviceAbsent", list_causes(totals.absent, separator=". "))]
    return [ConditionValue("DevicesFound", True, "AllFound", "every entry matches on every node")]


def _warnings(totals: DeviceTotals) -> list[ConditionValue]:
    """The reasons come from the nodes, so they are checked: none may replace another condition."""
    conditions = (
        ConditionValue(reason, True, reason, list_causes(causes, separator=". "))
        for reason, causes in sorted(totals.warnings.items())
        if re.fullmatch("[A-Z][A-Za-z0-9]{0,62}", reason)
    )
    return list(filter(is_warning, conditions))[:MAX_WARNINGS]
