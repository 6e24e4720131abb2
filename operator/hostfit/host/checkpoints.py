"""The kubelet's own books. Unlike its PodResources API, they name pods by UID and include init containers."""

import posixpath
from typing import TypeVar

import msgspec

from hostfit.host.root import HostRoot

T = TypeVar("T")

DEVICE_CHECKPOINT = "kubelet_internal_checkpoint"


class CheckpointError(Exception):
    """A checkpoint exists and cannot be understood."""


class _DeviceEntry(msgspec.Struct):
    pod: str = msgspec.field(name="PodUID")
    resource: str = msgspec.field(name="ResourceName")
    by_zone: dict[str, list[str]] = msgspec.field(name="DeviceIDs")


class _DeviceData(msgspec.Struct):
    entries: list[_DeviceEntry] | None = msgspec.field(name="PodDeviceEntries", default=None)


class _DeviceFile(msgspec.Struct):
    data: _DeviceData = msgspec.field(name="Data")


def _read(root: HostRoot, folder: str, name: str, form: type[T]) -> T | None:
    path = posixpath.join(folder, name)
    try:
        with open(root.local(path), "rb") as file:
            return msgspec.json.decode(file.read(), type=form)
    except FileNotFoundError:
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise CheckpointError(f"the kubelet's {path} cannot be read: {error}") from error


def read_devices(root: HostRoot, device_plugin_dir: str) -> dict[str, dict[str, set[str]]]:
    """Device IDs by pod UID and resource. Pods that have ended stay in it until the kubelet next writes it."""
    checkpoint = _read(root, device_plugin_dir, DEVICE_CHECKPOINT, _DeviceFile)
    pods: dict[str, dict[str, set[str]]] = {}
    for entry in (checkpoint.data.entries if checkpoint else None) or ():
        pods.setdefault(entry.pod, {}).setdefault(entry.resource, set()).update(*entry.by_zone.values())
    return pods
