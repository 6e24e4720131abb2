"""Answers the kubelet's Allocate and PreStartContainer calls, without the API server."""

import contextlib
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from hostfit.agent.cdi.resource import ResourceCdi, name_of, qualified
from hostfit.agent.cdi.specs import CdiDevice
from hostfit.agent.deviceplugin.errors import UnavailableError
from hostfit.agent.devices.allocation_records import PENDING_SECONDS, AllocationRecord, linked_parts
from hostfit.agent.devices.footprints import GrantedFile
from hostfit.agent.devices.inventory import DeviceInventory
from hostfit.agent.devices.layout import lay_out
from hostfit.agent.devices.restarts import gained
from hostfit.agent.devices.shares import preferred_shares
from hostfit.agent.state.links import Links
from hostfit.api.topologystatus import Assignment
from hostfit.host.devices.device import Device, Grant, device_of, is_ours
from hostfit.host.devices.grants import in_dev
from hostfit.host.fs.root import HostRoot
from hostfit.rpc import deviceplugin_pb2 as wire

# It takes a device ID whose record is up to date and the grants that are new to its holder, and returns why to refuse.
Claim = Callable[[str, Device], str | None]


class _LastGrant(NamedTuple):
    assignment: Assignment
    device: Device
    parts: Mapping[str, GrantedFile]
    paths: list[str]
    """Those under /dev, which may go at any moment."""
    answer: wire.ContainerAllocateResponse


class Allocator:
    def __init__(
        self,
        inventory: DeviceInventory,
        links: Links,
        root: HostRoot,
        claim: Claim = lambda *_: None,
        on_write_failure: Callable[[OSError], None] = lambda _: None,
        cdi: ResourceCdi | None = None,
    ) -> None:
        self._inventory = inventory
        self._links = links
        self._root = root
        self._claim = claim
        self._on_write_failure = on_write_failure
        self._cdi = cdi
        self.results = {"granted": 0, "refused": 0}
        self._last_grants: dict[str, _LastGrant] = {}
        self._granted_at: dict[str, float] = {}

    def possibly_held(self) -> Mapping[str, float]:
        """The shares that a pod holds, or that are too new to be listed, with the time of each one's last grant."""
        held = {share: self._granted_at.get(share, 0.0) for shares in self._inventory.held.values() for share in shares}
        since = time.monotonic() - PENDING_SECONDS
        self._granted_at = held | {share: at for share, at in self._granted_at.items() if at > since}
        return self._granted_at

    def preferred(self, available: Sequence[str], required: Sequence[str], size: int) -> list[str]:
        return preferred_shares(self._inventory.devices, available, required, size, self.possibly_held())

    def just_granted(self) -> set[str]:
        """The shares that `allocate` has granted, and that the kubelet may not list yet."""
        since = time.monotonic() - PENDING_SECONDS
        return {share for share, at in self._granted_at.items() if at and at > since}

    def allocate(self, shares: Iterable[str]) -> wire.ContainerAllocateResponse:
        """The caller must not change the answer, which the next holder of the device may get too."""
        shares = list(shares)
        try:
            if self._inventory.claimed and (taken := self._inventory.claimed.intersection(shares)):
                raise UnavailableError(f"{self._about(device_of(min(taken)))} is held through a ResourceClaim")
            answer = self._repeat(shares) or self._answer(shares, self.grant(shares))
        except UnavailableError:
            self.results["refused"] += 1
            raise
        self.results["granted"] += 1
        if self._cdi and self._cdi.node.devices.items and not answer.cdi_devices:
            # An earlier holder of these shares may have had a CDI device.
            self._cdi.node.remove(name_of(self._inventory.resource_name, shares))
        for share in shares:
            self._granted_at[share] = time.monotonic()
        return answer

    def _repeat(self, shares: list[str]) -> wire.ContainerAllocateResponse | None:
        """Grants one device as it was last granted, if it is still the same. Its links and answer stay as they are."""
        inventory, name = self._inventory, device_of(shares[0]) if len(shares) == 1 else ""
        last, record = self._last_grants.get(name), inventory.records.get(name)
        if not (last and record and last.device is inventory.devices.get(name) and last.parts is record.parts):
            return None
        if last.assignment is not inventory.assignment or inventory.why_in_doubt(last.device):
            return None
        if record.dropped or record.assumed or not all(map(self._present, last.paths)):
            return None
        pending = time.monotonic() + PENDING_SECONDS
        inventory.records[name] = AllocationRecord(
            record.path, record.parts, record.exclusive, record.holder, pending_until=pending
        )
        if problem := self._claim(name, last.device):
            inventory.records[name] = record
            raise UnavailableError(f"{self._about(name)} {problem}")
        return last.answer

    def grant(self, shares: Iterable[str]) -> list[tuple[Device, list[Grant]]]:
        """Claims the hardware behind the shares, and returns each device with the grants that are present."""
        return [self._grant(name) for name in sorted(set(map(device_of, shares)))]

    def _answer(self, shares: list[str], devices: list[tuple[Device, list[Grant]]]) -> wire.ContainerAllocateResponse:
        assignment = self._inventory.assignment
        placements, env = lay_out(assignment, devices)
        answer = wire.ContainerAllocateResponse(envs=env | (assignment.env or {}))
        for one in placements:
            link = self._links.path_of(one.device, one.link)
            if one.needs_cdi:
                continue
            if one.kind == "mount":
                answer.mounts.add(host_path=link, container_path=one.container_path, read_only=one.read_only)
            else:
                answer.devices.add(host_path=link, container_path=one.container_path, permissions=one.permissions)
        if through_cdi := tuple(one for one in placements if one.needs_cdi):
            # A runtime refuses a device without edits, as that of a directory which has been emptied would be.
            marker = {"HOSTFIT_CDI": "1"}
            name = name_of(assignment.resource_name, shares)
            with self.using_cdi() as cdi:
                cdi.add(name, CdiDevice(assignment.resource_name, tuple(shares), through_cdi, marker))
            answer.cdi_devices.add(name=qualified(name))
        elif len(devices) == 1 and len(devices[0][1]) == len((device := devices[0][0]).grants):
            present = self._inventory.devices
            self._last_grants = {name: last for name, last in self._last_grants.items() if name in present}
            parts = self._inventory.records[device.id].parts
            if parts == linked_parts(device.grants):
                paths = [part.path for part in parts.values() if in_dev(part.path)]
                self._last_grants[device.id] = _LastGrant(assignment, device, parts, paths, answer)
        return answer

    @contextlib.contextmanager
    def using_cdi(self) -> Iterator[ResourceCdi]:
        """Raises UnavailableError if the runtime would ignore CDI, or the block cannot write a file."""
        resource = self._inventory.resource_name
        if self._cdi is None or self._cdi.node.problem:
            raise UnavailableError(f"{resource} needs CDI, and {self._cdi.node.problem if self._cdi else 'has none'}")
        try:
            yield self._cdi
        except OSError as error:
            self._on_write_failure(error)
            raise UnavailableError(f"cannot write the CDI spec of {resource}: {error}") from error

    def before_start(self, shares: Iterable[str], cdi_device: str | None = None) -> None:
        """A claim names its `cdi_device`."""
        shares = list(shares)
        self.renew(shares)
        name = cdi_device or name_of(self._inventory.resource_name, shares)
        if self._cdi and name in self._cdi.node.devices.items:
            with self.using_cdi() as cdi:
                cdi.write(name)

    def renew(self, shares: Iterable[str]) -> None:
        """Claims what a holder of the shares would get at its next start."""
        # A container that another plugin served restarts with that plugin's allocation, so its IDs are skipped.
        for name in sorted(set(map(device_of, filter(is_ours, shares)))):
            device = self._require_healthy(name, self._inventory.device_for(name))
            parts = self._inventory.parts_for(name)
            old = self._inventory.records.get(name)
            self._record_grant(name, gained(old, device, parts) if old else device, parts, starting=True)

    def _grant(self, name: str) -> tuple[Device, list[Grant]]:
        device = self._require_healthy(name, self._inventory.devices.get(name))
        # The kubelet may be acting on the list that the agent saved before it restarted.
        if doubt := self._inventory.why_in_doubt(device):
            raise UnavailableError(f"{self._about(name)} {doubt}")
        # The other holders of a shared device may still have links from an earlier version of the entry.
        theirs = self._inventory.parts_for(name) if device.shares > 1 else {}
        self._record_grant(name, device, theirs | linked_parts(device.grants), starting=False)
        return device, [grant for grant in device.grants if self._present(grant.host_path)]

    def _require_healthy(self, name: str, device: Device | None) -> Device:
        if device is None or device.problem:
            raise UnavailableError(f"{self._about(name)} {device.problem if device else 'is absent from the node'}")
        return device

    def _record_grant(self, name: str, device: Device, parts: Mapping[str, GrantedFile], *, starting: bool) -> None:
        """Records which hardware the ID now refers to, and points its links there. `device` has only the new grants."""
        parts = {link: part for link, part in parts.items() if self._present(part.path)}
        if not any(part.own and not part.is_folder for part in parts.values()):
            raise UnavailableError(f"{self._about(name)} is absent from the node")
        records = self._inventory.records
        old = records.get(name)
        # Keeping the same object lets `_repeat` see at a glance that nothing has changed.
        parts = old.parts if old and old.parts == parts else parts
        dropped = frozenset((old.dropped | old.parts.keys()) - parts.keys() if old and old.in_use else ())
        holder = old.holder if old else None
        # If the kubelet already lists the holder, a restart adds no allocation to wait for.
        pending = old.pending_until if old and holder and starting else time.monotonic() + PENDING_SECONDS
        records[name] = AllocationRecord(device.path, parts, device.shares == 1, holder, dropped, pending_until=pending)
        try:
            if problem := self._claim(name, device):
                raise UnavailableError(f"{self._about(name)} {problem}")
            try:
                self._links.aim(name, {link: part.path for link, part in parts.items()}, dropped, verify=starting)
            except OSError as error:
                self._on_write_failure(error)
                raise UnavailableError(f"cannot make a link to {self._about(name)}: {error}") from error
        except UnavailableError:
            if old:
                records[name] = old
            else:
                records.pop(name, None)
            raise

    def _about(self, name: str) -> str:
        return f"the device {self._inventory.last_paths.get(name, name)} of {self._inventory.resource_name}"

    def _present(self, path: str) -> bool:
        """A device node may have gone since the last scan. Only /dev is checked, because other filesystems can hang."""
        return not in_dev(path) or os.access(self._root.inside(path), os.F_OK)
