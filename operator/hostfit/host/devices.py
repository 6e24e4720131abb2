"""Devices as discovery finds them."""

from dataclasses import dataclass
from typing import NamedTuple


class Grant(NamedTuple):
    """One device node or one mount that a holder gets."""

    host_path: str
    """Without symlinks."""
    container_path: str
    is_device_node: bool
    permissions: str
    read_only: bool


@dataclass(frozen=True, slots=True)
class Device:
    id: str
    path: str
    shares: int
    grants: tuple[Grant, ...] = ()
    problem: str | None = None

    @property
    def healthy(self) -> bool:
        return self.problem is None

    def share_ids(self) -> list[str]:
        return [f"{self.id}-{share}" for share in range(self.shares)]


def device_of(share_id: str) -> str:
    """The ID of the device that a share belongs to."""
    return share_id.rpartition("-")[0]


class Scan(NamedTuple):
    """What one entry of a HostPathDevice matches."""

    devices: tuple[Device, ...] = ()
    unmatched: tuple[str, ...] = ()
