"""Decides the path at which one container sees each of its grants. It does no I/O."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

import msgspec

from hostfit.agent.devices.allocation_records import link_name
from hostfit.api.topologystatus import Assignment
from hostfit.host.devices.device import Device, Grant
from hostfit.host.devices.grants import comes_with_folder

Kind = Literal["node", "folder", "mount"]


class Placement(msgspec.Struct, frozen=True):
    """One of a device's links, and how a container gets the file that it leads to."""

    device: str
    link: str
    kind: Kind
    """A folder stands for the device nodes that are in it when the container starts."""
    container_path: str
    permissions: str
    read_only: bool
    needs_cdi: bool
    """The container owns the device node, or the mount propagates."""


class Layout(NamedTuple):
    placements: list[Placement]
    env: dict[str, str]
    """hostfit's own variables."""


def lay_out(
    assignment: Assignment, devices: Iterable[tuple[Device, Sequence[Grant]]], taken: Mapping[str, str] | None = None
) -> Layout:
    """`taken` maps the paths that the container has from elsewhere to the node's files."""
    placer = _Placer(taken or {})
    ordered = sorted(devices, key=lambda item: item[0].path)
    for device, grants in ordered:
        for directory, members in groupby(grants, key=lambda grant: grant.folder):
            placer.add(device, directory, list(members))
    suffix = re.sub("[^A-Z0-9]", "_", assignment.resource_name.upper())
    env = {
        f"HOSTFIT_DEVICES_{suffix}": ",".join(placer.own_paths),
        f"HOSTFIT_DEVICE_IDS_{suffix}": ",".join(device.id for device, _ in ordered),
    }
    return Layout(placer.placements, env)


class _Placer:
    def __init__(self, taken: Mapping[str, str]) -> None:
        self._placed = dict(taken)
        self._own: set[str] = set()
        self.placements: list[Placement] = []
        self.own_paths: list[str] = []

    def add(self, device: Device, directory: Grant | None, grants: Sequence[Grant]) -> None:
        # The runtime lists a directory again at each start, but cannot rename a member whose path is taken.
        whole = directory and not any(grant.container_path in self._placed for grant in (directory, *grants))
        if directory and whole:
            self._placed[directory.container_path] = directory.host_path
            self._place(device, directory, "folder", directory.container_path, directory.container_owns)
        for grant in grants:
            path = self._free_path(grant)
            if not grant.is_companion:
                self.own_paths.append(path)
            if path in self._own:
                continue  # Two devices share this companion.
            self._placed[path] = grant.host_path
            self._own.add(path)
            if not (whole and comes_with_folder(grant)):
                self._place(device, grant, "node" if grant.is_device_node else "mount", path, grant.needs_cdi)

    def _place(self, device: Device, grant: Grant, kind: Kind, path: str, needs_cdi: bool) -> None:
        link = link_name(grant.slot)
        self.placements.append(Placement(device.id, link, kind, path, grant.permissions, grant.read_only, needs_cdi))

    def _free_path(self, grant: Grant) -> str:
        """If several files want the same path, the second gets <path>-1, and so on."""
        path, number = grant.container_path, 0
        while self._placed.get(path, grant.host_path) != grant.host_path:
            number += 1
            path = f"{grant.container_path}-{number}"
        return path
