"""Reads the mount table. The node's mounts propagate into this process's table, under the node's root."""

import contextlib
import os
import re
import select
from collections.abc import Iterator
from typing import NamedTuple

MOUNTINFO = "/proc/self/mountinfo"


class Mount(NamedTuple):
    id: int
    point: str


def _unescape(field: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), field))


def parse_mounts(table: bytes) -> frozenset[Mount]:
    rows = (line.split(b" ", 5) for line in table.split(b"\n") if line)
    return frozenset(Mount(int(row[0]), _unescape(row[4])) for row in rows)


def mount_points() -> frozenset[str]:
    """Reading the table touches no filesystem, so it never hangs, and it shows bind mounts too."""
    with open(MOUNTINFO, "rb") as table:
        return frozenset(mount.point for mount in parse_mounts(table.read()))


class Mounted(NamedTuple):
    point: str
    device: str
    """The filesystem's major:minor. Unlike st_dev, it is the same for all subvolumes of one btrfs."""
    type: str
    source: str
    root: str = "/"
    """The directory of the filesystem that appears at the mount point."""
    has_turned_read_only: bool = False
    """Whether it was mounted writable, and its filesystem has stopped writing, as after an error."""


def mount_id(descriptor: int) -> int:
    """Returns an ID that is different for each mount, even for bind mounts of one filesystem."""
    with open(f"/proc/self/fdinfo/{descriptor}", "rb") as info:
        return next(int(line.split()[1]) for line in info if line.startswith(b"mnt_id:"))


def mount_of(descriptor: int) -> Mounted | None:
    """Returns the mount that an open file is on, or None if that mount has been detached."""
    prefix = b"%d " % mount_id(descriptor)
    with open(MOUNTINFO, "rb") as table:
        row = next((line.split(b" ") for line in table if line.startswith(prefix)), None)
    return _mounted(row) if row else None


def node_mounts() -> list[Mounted]:
    """Returns the mounts of the node's PID 1. This process may still have copies of mounts that are long gone."""
    with contextlib.suppress(OSError), open("/proc/1/mountinfo", "rb") as table:
        return [_mounted(line.split(b" ")) for line in table]
    return []


def _mounted(row: list[bytes]) -> Mounted:
    kind, source, options = row[row.index(b"-") + 1 :][:3]
    has_stopped = row[5].startswith(b"rw") and not {b"ro", b"emergency_ro"}.isdisjoint(options.strip().split(b","))
    point, root = _unescape(row[4]), _unescape(row[3])
    return Mounted(point, row[2].decode(), _unescape(kind), _unescape(source), root, has_stopped)


def mount_changes() -> Iterator[set[str]]:
    """Blocks, and yields the points at which something was mounted or unmounted."""
    with open(MOUNTINFO, "rb", buffering=0) as table:
        changes = select.poll()
        changes.register(table, select.POLLPRI)
        before = parse_mounts(table.readall())
        while True:
            changes.poll()
            table.seek(0)
            after = parse_mounts(table.readall())
            yield {mount.point for mount in before ^ after}
            before = after
