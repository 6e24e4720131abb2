"""The interface of the backends, what they observe at one path, and the record that they keep of a volume."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from pydantic import ValidationError

from hostfit.api.base import Model
from hostfit.api.disks import VOLUME_NAME, MediaType, ThinPoolUsage, Volume, VolumeOrder
from hostfit.api.pools import StoragePool
from hostfit.errors import HostfitError
from hostfit.host.fs.root import HostRoot

HALF_DELETED = "the volume is half deleted"
HALF_CLONED = "the volume is a clone that is not complete"
NOT_THE_DISK = "another disk is there now"


@dataclass(frozen=True)
class Observation:
    """What a scan found at one path or volume group, without regard to the others."""

    pool: StoragePool
    path: str
    problem: str | None = None
    id: str | None = None
    store: str | None = None
    """A key that is equal for all paths on one filesystem, device or volume group."""
    readable: bool = False
    """Whether `volumes` is sure to be complete."""
    size: int = 0
    """The size of the whole store, in bytes."""
    volumes: tuple[Volume, ...] = ()
    unit: int | None = None
    media_type: MediaType | None = None
    zone: int | None = None
    reason: str | None = None
    place: str | None = None
    """A key that is equal for all paths to one directory or device, even if their IDs differ."""
    room: int | None = None
    """The real free space of the filesystem. It is None for a store that only volumes can fill."""
    unwritten: int = 0
    """The bytes that the volumes have claimed and are known not to have written yet."""
    devices: tuple[str, ...] = ()
    hardware: tuple[str, ...] = ()
    thin_pool: ThinPoolUsage | None = None
    is_cordoned: bool = False
    is_removed: bool = False
    """Whether its pool no longer lists it."""

    def holds(self, name: str) -> bool:
        return self.volume(name) is not None

    def volume(self, name: str) -> Volume | None:
        return next((volume for volume in self.volumes if volume.name == name), None)


class Source(NamedTuple):
    """The volume that a clone starts from."""

    disk: Observation
    volume: Volume
    is_wanted: Callable[[], bool]
    """It turns false when the clone's order is withdrawn."""


class Usage(NamedTuple):
    """The bytes that a disk and its volumes hold. What cannot be measured is left out."""

    disk: int | None
    volumes: Mapping[str, int]


class Backend(Protocol):
    """Any call may block for ever. The process may be killed during any call, so each must be safe to repeat."""

    def look(self, root: HostRoot, pool: StoragePool, path: str) -> Observation: ...

    def create(self, disk: Observation, order: VolumeOrder) -> None: ...

    def remove(self, disk: Observation, order: VolumeOrder) -> None: ...

    def grow(self, disk: Observation, order: VolumeOrder) -> None: ...

    def begin_clone(self, disk: Observation, order: VolumeOrder) -> None:
        """Takes the clone's space. It is listed as incomplete, in a form that the first release never publishes."""

    def finish_clone(self, disk: Observation, order: VolumeOrder, source: Source) -> None:
        """Fills the clone from its start. This may take hours, while the disk's other orders go on."""

    def measure(self, disk: Observation) -> Usage: ...


class VolumeRecord(Model):
    """hostfit writes this before it creates a volume, and deletes it after it has removed the volume."""

    name: str
    size: int
    claim: str
    deleting: bool = False
    disk: str | None = None
    path: str | None = None
    node: str | None = None
    nested: bool = False
    """Whether pods mount a subdirectory of the volume's directory, which only root can enter."""
    image: bool = False
    """Whether it is a File volume. `path` is then the real path of the disk on which it was made."""
    clone: bool = False
    cloning: bool = False
    """Whether it is a clone that does not have all of its data yet."""
    taken_at: int | None = None

    def encode(self) -> bytes:
        return self.model_dump_json(exclude_defaults=True).encode() + b"\n"

    @classmethod
    def decode(cls, content: bytes, file: str) -> "VolumeRecord":
        try:
            record = cls.model_validate_json(content)
        except ValidationError:
            record = None
        if record is None or record.size <= 0 or not is_volume_name(record.name):
            raise HostfitError(f"the record {file} is damaged")
        return record


def other_node(made_on: str | None, node: str | None) -> str | None:
    """Returns the node that made a volume, if it is known to be another node than this one."""
    return made_on if node and made_on != node else None


def is_volume_name(name: str) -> bool:
    return re.fullmatch(VOLUME_NAME, name) is not None


def describe(error: Exception) -> str:
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error) or type(error).__name__
    return encodable(text)


def encodable(text: str) -> str:
    """Escapes invalid bytes. A file name may contain any bytes, but the API accepts only UTF-8."""
    return text.encode(errors="backslashreplace").decode()
