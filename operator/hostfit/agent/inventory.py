"""The devices of one resource as the kubelet sees them, and the answers to its requests."""

from collections.abc import Iterable, Sequence

from hostfit.api.topologystatus import Assignment
from hostfit.host.devices import Device, Scan, device_of
from hostfit.rpc import deviceplugin_pb2 as wire


class UnavailableError(Exception):
    """The kubelet asked for a device that cannot be given."""


class Inventory:
    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.resource_name = assignment.resource_name
        self.devices: dict[str, Device] = {}
        self.unmatched: tuple[str, ...] = ()
        self.listing = wire.ListAndWatchResponse()

    def update(self, assignment: Assignment, scans: Sequence[Scan]) -> None:
        self.assignment = assignment
        self.unmatched = tuple(reason for scan in scans for reason in scan.unmatched)
        self.devices = {}
        for scan in scans:
            for device in scan.devices:
                self.devices.setdefault(device.id, device)
        listing = wire.ListAndWatchResponse(
            devices=[
                wire.Device(ID=share, health="Healthy" if device.healthy else "Unhealthy")
                for device in self.devices.values()
                for share in device.share_ids()
            ]
        )
        if listing != self.listing:
            self.listing = listing

    def require(self, shares: Iterable[str]) -> list[Device]:
        devices = []
        for name in sorted(set(map(device_of, shares))):
            device = self.devices.get(name)
            if device is None:
                raise UnavailableError(f"the device {name} of {self.resource_name} is not on the node")
            if not device.healthy:
                raise UnavailableError(f"{device.path} of {self.resource_name} {device.problem}")
            devices.append(device)
        return devices

    def prefer(self, available: Sequence[str], required: Sequence[str], size: int) -> list[str]:
        return list(dict.fromkeys([*required, *sorted(available)]))[:size]

    def allocate(self, shares: Iterable[str]) -> wire.ContainerAllocateResponse:
        answer = wire.ContainerAllocateResponse(envs=self.assignment.env)
        for device in self.require(shares):
            for grant in device.grants:
                paths = {"host_path": grant.host_path, "container_path": grant.container_path}
                if grant.is_device_node:
                    answer.devices.add(**paths, permissions=grant.permissions)
                else:
                    answer.mounts.add(**paths, read_only=grant.read_only)
        return answer
