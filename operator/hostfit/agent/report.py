"""Builds the node's report from what the agent has read. Pure."""

from collections.abc import Iterable

from hostfit.agent.resource import ServedResource
from hostfit.api.kubelet import KubeletSettings
from hostfit.api.resourcereport import MAX_LISTED_DEVICES, DeviceReport, ResourceReport
from hostfit.api.topologystatus import AgentInfo, NodeReport, Summary
from hostfit.api.zones import Amounts, Zone
from hostfit.host.topology import Machine
from hostfit.rpc import podresources_pb2 as wire

Books = tuple[wire.AllocatableResourcesResponse, wire.ListPodResourcesResponse]


def _containers(books: Books) -> list[wire.ContainerResources]:
    return [container for pod in books[1].pod_resources for container in pod.containers]


def _zones(machine: Machine, books: Books | None) -> tuple[Zone, ...]:
    zones = []
    for zone in machine.zones:
        cpus = {cpu for core in zone.cores for cpu in core.cpus}
        amounts = Amounts(capacity=len(cpus))
        if books:
            allocatable = cpus.intersection(books[0].cpu_ids)
            free = allocatable.difference(*(container.cpu_ids for container in _containers(books)))
            amounts = Amounts(capacity=len(cpus), allocatable=len(allocatable), free=len(free))
        zones.append(Zone(id=zone.id, cpus=amounts))
    return tuple(zones)


def _resource(resource: ServedResource, books: Books | None) -> ResourceReport:
    inventory = resource.inventory
    devices = sorted(inventory.devices.values(), key=lambda device: device.healthy)
    shares = {share for device in devices if device.healthy for share in device.share_ids()}
    held = {
        share
        for container in (_containers(books) if books else ())
        for item in container.devices
        if item.resource_name == inventory.resource_name
        for share in item.device_ids
    }
    return ResourceReport(
        name=inventory.assignment.name,
        uid=inventory.assignment.uid,
        observed_generation=inventory.assignment.generation,
        resource_name=inventory.resource_name,
        registered=resource.plugin.registered,
        error=resource.plugin.error,
        healthy_devices=sum(device.healthy for device in devices),
        shares=len(shares),
        free_shares=len(shares - held) if books else None,
        devices=tuple(
            DeviceReport(id=d.id, path=d.path, healthy=d.healthy, problem=d.problem, shares=d.shares)
            for d in devices[:MAX_LISTED_DEVICES]
        ),
        unmatched=inventory.unmatched[:MAX_LISTED_DEVICES],
    )


def _fraction(free: int | None, total: int | None) -> str:
    return "/".join("?" if number is None else str(number) for number in (free, total))


def build_report(
    agent: AgentInfo, machine: Machine, settings: KubeletSettings, books: Books | None, served: Iterable[ServedResource]
) -> NodeReport:
    zones = _zones(machine, books)
    resources = tuple(sorted((_resource(resource, books) for resource in served), key=lambda report: report.name))
    free_shares = sum(resource.free_shares or 0 for resource in resources) if books else None
    summary = Summary(
        alignment=settings.topology_manager_policy or "unknown",
        zones=len(zones),
        free_cpu=" ".join(_fraction(zone.cpus.free, zone.cpus.allocatable) for zone in zones),
        devices=_fraction(free_shares, sum(resource.shares for resource in resources)),
    )
    return NodeReport(agent=agent, summary=summary, kubelet=settings, zones=zones, resources=resources)
