"""Builds the node's report from what the agent has read. Pure."""

from collections.abc import Iterable

from hostfit.agent.books import Books
from hostfit.agent.resource import ServedResource
from hostfit.agent.resource_report import resource_report
from hostfit.api.kubelet import KubeletSettings
from hostfit.api.topologystatus import AgentInfo, NodeReport, Summary
from hostfit.api.zones import Cpus, Zone
from hostfit.host.topology import Machine


def _zones(machine: Machine, books: Books | None) -> tuple[Zone, ...]:
    zones = []
    for zone in machine.zones:
        cpus = {cpu for core in zone.cores for cpu in core.cpus}
        amounts = Cpus(capacity=len(cpus))
        if books:
            allocatable = cpus & books.allocatable_cpus
            free = allocatable.difference(*(holding.cpus for holding in books.holdings))
            amounts = Cpus(capacity=len(cpus), allocatable=len(allocatable), free=len(free))
        zones.append(Zone(id=zone.id, cpus=amounts))
    return tuple(zones)


def _fraction(free: int | None, total: int | None) -> str:
    return "/".join("?" if number is None else str(number) for number in (free, total))


def build_report(
    agent: AgentInfo, machine: Machine, settings: KubeletSettings, books: Books | None, served: Iterable[ServedResource]
) -> NodeReport:
    zones = _zones(machine, books)
    reports = (resource_report(item.inventory, item.plugin, holders_known=books is not None) for item in served)
    resources = tuple(sorted(reports, key=lambda report: report.name))
    free_shares = sum(resource.free_shares or 0 for resource in resources) if books else None
    summary = Summary(
        alignment=settings.topology_manager_policy or "unknown",
        zones=len(zones),
        free_cpu=" ".join(_fraction(zone.cpus.free, zone.cpus.allocatable) for zone in zones),
        devices=_fraction(free_shares, sum(resource.shares for resource in resources)),
    )
    return NodeReport(agent=agent, summary=summary, kubelet=settings, zones=zones, resources=resources)
