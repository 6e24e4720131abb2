"""Reads the kubelet's checkpoints. Unlike the PodResources API, they name pods by UID and include init containers.

A pod that has ended stays in them until the kubelet's next cleanup.
"""

import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec

from hostfit.api.cpuset import parse_cpuset
from hostfit.host.fs.root import HostRoot

T = TypeVar("T")
S = TypeVar("S", bound="ManagerState")


class CheckpointError(Exception):
    """A checkpoint exists and cannot be understood."""


class CheckpointMemoryBlock(msgspec.Struct, frozen=True):
    zones: tuple[int, ...] = msgspec.field(name="numaAffinity")
    type: str
    size: int


@dataclass(frozen=True)
class Checkpoints:
    """`cpus`, `memory` and `devices` are keyed by pod UID."""

    cpus: Mapping[str, frozenset[int]] = field(default_factory=dict)
    memory: Mapping[str, list[CheckpointMemoryBlock]] = field(default_factory=dict)
    devices: Mapping[str, dict[str, dict[str, set[int]]]] = field(default_factory=dict)
    """The NUMA zones of each device, by pod UID, resource name and device ID."""
    assigned_memory: Mapping[tuple[int, str], int] = field(default_factory=dict)
    """The bytes by zone and type. Only this shows how a block that spans zones is split."""
    resources: frozenset[str] = frozenset()
    """Every resource that the device manager knows, even one without devices."""
    memory_groups: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    """For each zone, the zones that its memory was last assigned together with."""
    device_containers: Mapping[str, dict[tuple[str, str], set[str]]] = field(default_factory=dict)
    """The containers that have each device, by pod UID, and then by resource name and device ID."""


class ManagerState(msgspec.Struct, rename="camel"):
    """What the CPU Manager's and the Memory Manager's files have in common."""

    policy_name: str = ""


class _Envelope(msgspec.Struct):
    data: str = ""
    """After 1.36, the state as JSON text. The keys beside it are then only for older kubelets, and may be absent."""


class _CpuFile(ManagerState):
    entries: dict[str, dict[str, str]] = {}


class _MemoryTable(msgspec.Struct):
    reserved: int = 0


class _MemoryZone(msgspec.Struct, rename="camel"):
    memory_map: dict[str, _MemoryTable] = {}
    cells: list[int] | None = None


class _MemoryFile(ManagerState):
    machine_state: dict[int, _MemoryZone] | None = None
    entries: dict[str, dict[str, list[CheckpointMemoryBlock] | None]] = {}


class _DeviceEntry(msgspec.Struct):
    pod: str = msgspec.field(name="PodUID")
    resource: str = msgspec.field(name="ResourceName")
    by_zone: dict[int, list[str]] = msgspec.field(name="DeviceIDs")
    container: str = msgspec.field(name="ContainerName", default="")


class _DeviceData(msgspec.Struct):
    entries: list[_DeviceEntry] | None = msgspec.field(name="PodDeviceEntries", default=None)
    registered: dict[str, msgspec.Raw] | None = msgspec.field(name="RegisteredDevices", default=None)


class _DeviceFile(msgspec.Struct):
    data: _DeviceData = msgspec.field(name="Data", default_factory=_DeviceData)


def decode_state(content: bytes, form: type[S]) -> S:
    """Raises ValueError for a layout that is not known, which would otherwise read as if nothing were allocated."""
    state = msgspec.json.decode(msgspec.json.decode(content, type=_Envelope).data or content, type=form)
    if not state.policy_name:
        raise ValueError("it has no policyName, so its format is not one that hostfit knows")
    return state


def _decode_devices(content: bytes, form: type[T]) -> T:
    return msgspec.json.decode(content, type=form)


def _read(root: HostRoot, directory: str, name: str, form: type[T], decode: Callable[[bytes, type[T]], T]) -> T:
    path = posixpath.join(directory, name)
    try:
        with open(root.local(path), "rb") as file:
            return decode(file.read(), form)
    except FileNotFoundError:
        return form()
    except (OSError, ValueError) as error:
        raise CheckpointError(f"the kubelet's {path} cannot be read: {error}") from error


def read_checkpoints(root: HostRoot, kubelet_root: str, device_plugin_dir: str) -> Checkpoints:
    cpu = _read(root, kubelet_root, "cpu_manager_state", _CpuFile, decode_state)
    memory = _read(root, kubelet_root, "memory_manager_state", _MemoryFile, decode_state)
    device = _read(root, device_plugin_dir, "kubelet_internal_checkpoint", _DeviceFile, _decode_devices).data

    devices: dict[str, dict[str, dict[str, set[int]]]] = {}
    containers: dict[str, dict[tuple[str, str], set[str]]] = {}
    for entry in device.entries or ():
        held = devices.setdefault(entry.pod, {}).setdefault(entry.resource, {})
        for zone, names in entry.by_zone.items():
            for name in names:
                held.setdefault(name, set()).update([zone] if zone >= 0 else [])
                containers.setdefault(entry.pod, {}).setdefault((entry.resource, name), set()).add(entry.container)
    try:
        cpus = {pod: frozenset().union(*map(parse_cpuset, own.values())) for pod, own in cpu.entries.items()}
    except ValueError as error:
        raise CheckpointError(f"the kubelet's cpu_manager_state cannot be read: {error}") from error
    return Checkpoints(
        cpus=cpus,
        memory={pod: [b for blocks in own.values() for b in blocks or ()] for pod, own in memory.entries.items()},
        devices=devices,
        assigned_memory={
            (zone, name): table.reserved
            for zone, state in (memory.machine_state or {}).items()
            for name, table in state.memory_map.items()
        },
        resources=frozenset(device.registered or ()),
        memory_groups={zone: tuple(sorted(state.cells or ())) for zone, state in (memory.machine_state or {}).items()},
        device_containers=containers,
    )


def has_claim(root: HostRoot, kubelet_root: str, uid: str) -> bool:
    """Whether the kubelet still has to unprepare this ResourceClaim. In doubt, it has."""
    try:
        with open(root.local(posixpath.join(kubelet_root, "dra_manager_state")), "rb") as file:
            return uid.encode() in file.read()
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
