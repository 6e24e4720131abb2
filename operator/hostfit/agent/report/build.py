"""Builds the node's report, with one entry for each resource. It does no I/O."""

from collections import Counter
from collections.abc import Iterable, Sequence

from hostfit.agent.deviceplugin.registration import DevicePlugin
from hostfit.agent.deviceplugin.resource import DraRegistration, ServedResource
from hostfit.agent.devices.inventory import DeviceInventory
from hostfit.agent.kubelet.allocations import Holder, KubeletAllocations, Pool
from hostfit.agent.report.capacity import build_capacity
from hostfit.api.kubelet import KubeletSettings
from hostfit.api.reasons import reason_of
from hostfit.api.resourcereport import (
    CDI_UNAVAILABLE,
    MAX_LISTED_DEVICES,
    MAX_LISTED_GROUPS,
    MAX_LISTED_HOLDERS,
    MAX_LISTED_REASONS,
    REPLUGGED,
    DeviceReport,
    LostHolder,
    ResourceReport,
    ResourceWarning,
)
from hostfit.api.topologystatus import AgentInfo, NodeReport, Summary
from hostfit.host.devices.device import Device
from hostfit.host.topology import Machine


def build_report(
    agent: AgentInfo,
    machine: Machine,
    settings: KubeletSettings,
    books: KubeletAllocations | None,
    served: Sequence[ServedResource],
    for_first_release: bool = False,
) -> NodeReport:
    inventories = [item.inventory for item in served]
    unhealthy = sum((inventory.unhealthy for inventory in inventories), Counter[Pool]())
    own = [item.resource_name for item in inventories]
    capacity = build_capacity(machine, settings, books, own, unhealthy, for_first_release)
    reports = (resource_report(item.inventory, item.registration, holders_known=books is not None) for item in served)
    resources = tuple(sorted(reports, key=lambda report: report.name))
    free_shares = sum(resource.free_shares or 0 for resource in resources) if books else None
    summary = Summary(
        alignment=settings.topology_manager_policy or "unknown",
        zones=len(capacity.zones),
        free_cpu=" ".join(_fraction(zone.cpus.free, zone.cpus.allocatable) for zone in capacity.zones),
        devices=_fraction(free_shares, sum(resource.shares for resource in resources)),
    )
    return NodeReport(agent=agent, summary=summary, resources=resources, **dict(capacity))


def resource_report(
    inventory: DeviceInventory, plugin: DevicePlugin | DraRegistration, *, holders_known: bool
) -> ResourceReport:
    """Describes one resource. The size of the result does not grow with the number of shares."""
    healthy = [device for device in inventory.devices.values() if not inventory.problem(device)]
    free = sum(max(device.shares - len(inventory.held.get(device.id, ())), 0) for device in healthy)
    noteworthy = sorted(
        inventory.devices.values(), key=lambda d: (not inventory.problem(d), d.id not in inventory.held)
    )
    listed = sorted(noteworthy[:MAX_LISTED_DEVICES], key=lambda device: (not inventory.problem(device), device.path))
    warnings = [*_cdi_warning(inventory), *inventory.overlap_warnings, *inventory.warnings]
    return ResourceReport(
        name=inventory.assignment.name,
        uid=inventory.assignment.uid,
        observed_generation=inventory.assignment.generation,
        resource_name=inventory.resource_name,
        registered=plugin.registered,
        error=plugin.error,
        error_reason=reason_of(plugin.error),
        refused=inventory.refused,
        healthy_devices=len(healthy),
        shares=sum(device.shares for device in healthy),
        free_shares=free if holders_known else None,
        devices=tuple(_device_report(inventory, device) for device in listed),
        unmatched=tuple(inventory.unmatched[:MAX_LISTED_REASONS]),
        lost_holders=_lost_holders(inventory),
        warnings=tuple(warnings[:MAX_LISTED_REASONS]) or None,
        unavailable=inventory.unavailable,
    )


def _cdi_warning(inventory: DeviceInventory) -> list[ResourceWarning]:
    return [
        ResourceWarning(reason=CDI_UNAVAILABLE, message=f"{inventory.devices[name].path} {withheld.problem}")
        for name, withheld in inventory.withheld.items()
        if withheld.reason == CDI_UNAVAILABLE and name in inventory.devices
    ][:1]


def _device_report(inventory: DeviceInventory, device: Device) -> DeviceReport:
    names = [device.id, *(name for name, other in inventory.aliases.items() if other == device.id)]
    holders = sorted({str(use.pod) for name in names for use in inventory.uses.get(name, ())})
    groups = sorted({grant.group for grant in device.grants if grant.is_device_node and grant.group is not None})
    withheld = inventory.withheld.get(device.id)
    problem = inventory.problem(device)
    return DeviceReport(
        id=device.id,
        path=device.path,
        healthy=problem is None,
        problem=problem,
        reason=withheld.reason if withheld else None,
        shares=device.shares,
        numa_node=device.zone,
        mode=None if device.mode is None else f"{device.mode:04o}",
        group=device.group,
        groups=None if groups in ([], [device.group]) else tuple(groups[:MAX_LISTED_GROUPS]),
        usb=device.usb,
        holders=tuple(holders[:MAX_LISTED_HOLDERS]),
        holder_count=len(holders),
    )


def _lost_holders(inventory: DeviceInventory) -> tuple[LostHolder, ...]:
    """Returns the pods whose device is absent or unhealthy, and then those whose device has been replugged."""
    lost: dict[str, LostHolder] = {}

    def note(pods: Iterable[Holder], name: str, problem: str, reason: str | None = None) -> None:
        path = inventory.last_paths.get(name, name)
        for pod in pods:
            if pod.uid:
                lost.setdefault(pod.uid, LostHolder(**pod._asdict(), device=path, problem=problem, reason=reason))

    for name, uses in sorted(inventory.uses.items()):
        if problem := inventory.loss_of(name):
            note((use.pod for use in uses), name, problem)
    for pod, (name, problem) in inventory.waiting.items():
        note([pod], name, problem)
    for name, pods in sorted(inventory.replugged.items()):
        note(pods, name, "was replugged, so its device node in the container is dead until that restarts", REPLUGGED)
    return tuple(lost[uid] for uid in sorted(lost))


def _fraction(free: int | None, total: int | None) -> str:
    return "/".join("?" if number is None else str(number) for number in (free, total))
