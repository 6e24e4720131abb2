"""Answers the kubelet's requests for a resource's devices, from memory and the node alone."""

import os
import re
from collections.abc import Iterable

from hostfit.agent.inventory import Inventory
from hostfit.agent.links import Links
from hostfit.host.devices import Device, Grant, device_of, is_ours
from hostfit.host.grants import in_dev
from hostfit.host.root import HostRoot
from hostfit.rpc import deviceplugin_pb2 as wire


class UnavailableError(Exception):
    """The kubelet asked for a device that cannot be given."""


class Allocator:
    def __init__(self, inventory: Inventory, links: Links, root: HostRoot) -> None:
        self._inventory = inventory
        self._links = links
        self._root = root
        self._suffix = re.sub("[^A-Z0-9]", "_", inventory.resource_name.upper())
        self.results = {"granted": 0, "refused": 0}

    def allocate(self, shares: Iterable[str]) -> wire.ContainerAllocateResponse:
        answer = wire.ContainerAllocateResponse()
        placed: dict[str, str] = {}
        own_paths = []
        try:
            devices = self._prepare(shares, verify=False)
        except UnavailableError:
            self.results["refused"] += 1
            raise
        self.results["granted"] += 1
        for device, grants in devices:
            for grant in grants:
                path = _free_path(placed, grant)
                if not grant.is_companion:
                    own_paths.append(path)
                if path in placed:
                    continue  # A companion that two devices share.
                placed[path] = grant.host_path
                link = self._links.path(device, grant)
                if grant.is_device_node:
                    answer.devices.add(host_path=link, container_path=path, permissions=grant.permissions)
                else:
                    answer.mounts.add(host_path=link, container_path=path, read_only=grant.read_only)
        answer.envs[f"HOSTFIT_DEVICES_{self._suffix}"] = ",".join(own_paths)
        answer.envs[f"HOSTFIT_DEVICE_IDS_{self._suffix}"] = ",".join(device.id for device, _ in devices)
        answer.envs.update(self._inventory.assignment.env or {})
        return answer

    def before_start(self, shares: Iterable[str]) -> None:
        # A container that another plugin served restarts with that plugin's answer, which is not ours to judge.
        self._prepare(filter(is_ours, shares), verify=True)

    def _prepare(self, shares: Iterable[str], *, verify: bool) -> list[tuple[Device, tuple[Grant, ...]]]:
        inventory, prepared = self._inventory, []
        for name in sorted(set(map(device_of, shares))):
            device = inventory.devices.get(name)
            grants = tuple(filter(self._present, device.grants)) if device else ()
            about = f"the device {inventory.last_paths.get(name, name)} of {inventory.resource_name}"
            if device and device.problem:
                raise UnavailableError(f"{about} {device.problem}")
            if device is None or not grants or grants[0].is_companion:
                raise UnavailableError(f"{about} is absent from the node")
            try:
                self._links.point(name, grants, verify=verify)
            except OSError as error:
                raise UnavailableError(f"cannot make a link to {about}: {error}") from error
            prepared.append((device, grants))
        return sorted(prepared, key=lambda item: item[0].path)

    def _present(self, grant: Grant) -> bool:
        """A node may have gone since the last scan. Only /dev is asked, since other filesystems can hang."""
        return not (grant.is_device_node and in_dev(grant.host_path)) or os.access(
            self._root.inside(grant.host_path), os.F_OK
        )


def _free_path(placed: dict[str, str], grant: Grant) -> str:
    """Where several files want one path, the second gets <path>-1, and so on."""
    path, number = grant.container_path, 0
    while placed.get(path, grant.host_path) != grant.host_path:
        number += 1
        path = f"{grant.container_path}-{number}"
    return path
