"""The agent's Prometheus metrics. No label names a device or a pod."""

from collections.abc import Iterator

from prometheus_client import Metric

from hostfit.agent.deviceplugin.manager import ResourceManager
from hostfit.agent.report.build import resource_report
from hostfit.api.topologystatus import TopologyStatus
from hostfit.observability.metrics import counter, gauge


def device_metrics(resources: ResourceManager) -> Iterator[Metric]:
    devices, shares, held, registered, lost = {}, {}, {}, {}, {}
    allocations: dict[tuple[str, str], int] = {}
    for name, resource in resources.served.items():
        inventory = resource.inventory
        report = resource_report(inventory, resource.registration, holders_known=True)
        devices[name, "healthy"] = report.healthy_devices
        devices[name, "unhealthy"] = len(inventory.devices) - report.healthy_devices
        shares[name], held[name] = report.shares, sum(map(len, inventory.held.values()))
        registered[name], lost[name] = report.registered, len(report.lost_holders)
        allocations |= {(name, result): number for result, number in resource.allocator.results.items()}
    yield gauge("devices", "Devices on the node.", "resource health", devices)
    yield gauge("shares", "Shares of the healthy devices.", "resource", shares)
    yield gauge("shares_held", "Shares that containers hold.", "resource", held)
    yield gauge("resource_registered", "Whether the kubelet receives the device list.", "resource", registered)
    yield gauge("lost_device_holders", "Pods whose device is absent, unhealthy or replugged.", "resource", lost)
    yield counter("allocations", "Containers for which the kubelet asked for devices.", "resource result", allocations)


def zone_metrics(status: TopologyStatus | None) -> Iterator[Metric]:
    cpus = {zone.id: zone.cpus for zone in status.status.zones} if status else {}
    total = {zone: amount.allocatable for zone, amount in cpus.items() if amount.allocatable is not None}
    free = {zone: amount.free for zone, amount in cpus.items() if amount.free is not None}
    yield gauge("zone_cpus", "Allocatable exclusive CPUs, as last reported.", "zone", total)
    yield gauge("zone_cpus_free", "Free exclusive CPUs, as last reported.", "zone", free)
