"""Builds the node's report from what the agent has read. Pure."""

from collections import Counter
from collections.abc import Sequence

from hostfit.agent.balance import Books, Pool
from hostfit.agent.capacity import build_capacity
from hostfit.agent.resource import ServedResource
from hostfit.agent.resource_report import resource_report
from hostfit.api.kubelet import KubeletSettings
from hostfit.api.topologystatus import AgentInfo, NodeReport, Summary
from hostfit.host.topology import Machine


def _fraction(free: int | None, total: int | None) -> str:
    return "/".join("?" if number is None else str(number) for number in (free, total))


def build_report(
    agent: AgentInfo, machine: Machine, settings: KubeletSettings, books: Books | None, served: Sequence[ServedResource]
) -> NodeReport:
    inventories = [item.inventory for item in served]
    unhealthy = sum((inventory.unhealthy for inventory in inventories), Counter[Pool]())
    capacity = build_capacity(machine, settings, books, [item.resource_name for item in inventories], unhealthy)
    reports = (resource_report(item.inventory, item.plugin, holders_known=books is not None) for item in served)
    resources = tuple(sorted(reports, key=lambda report: report.name))
    free_shares = sum(resource.free_shares or 0 for resource in resources) if books else None
    summary = Summary(
        alignment=settings.topology_manager_policy or "unknown",
        zones=len(capacity.zones),
        free_cpu=" ".join(_fraction(zone.cpus.free, zone.cpus.allocatable) for zone in capacity.zones),
        devices=_fraction(free_shares, sum(resource.shares for resource in resources)),
    )
    return NodeReport(agent=agent, summary=summary, resources=resources, **dict(capacity))
