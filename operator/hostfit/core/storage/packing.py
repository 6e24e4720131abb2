"""Gives each of a pod's claims a disk, or tells what is short."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from hostfit.api.quantity import format_bytes
from hostfit.api.text import some
from hostfit.api.topologypolicy import StorageStrategy
from hostfit.core.storage.disks import DiskState
from hostfit.core.storage.requests import DiskRequest

# Packing is exponential in the worst case. No pod with a handful of claims comes near this.
MOST_STEPS = 20_000


class DiskShortfall(Struct, frozen=True, gc=False):
    pool: str
    needs: tuple[DiskRequest, ...]
    spaces: tuple[DiskState, ...]

    @property
    def summary(self) -> str:
        return f"the storage pool {self.pool} has no room for the pod's claims"

    def __str__(self) -> str:
        needs = " + ".join(" ".join(filter(None, (format_bytes(n.size), n.media_type))) for n in self.needs)
        by_media = any(need.media_type for need in self.needs)
        disks = [_describe(disk, by_media) for disk in sorted(self.spaces, key=lambda disk: -disk.free)]
        return f"{self.summary}: needs {needs} ({some(disks, 4) or 'it has no disk'})"


def _describe(disk: DiskState, with_media: bool) -> str:
    if disk.problem:
        return f"{disk.path}: {disk.problem}"
    text = f"{disk.path} has {format_bytes(disk.free)}"
    return f"{text} {disk.media_type or 'of unknown media'}" if with_media else text


def pack(
    spaces: Sequence[DiskState], needs: Sequence[DiskRequest], strategy: StorageStrategy, zones: Collection[int] = ()
) -> tuple[DiskState, ...] | DiskShortfall:
    """The disk of each need, in their order. A disk in one of `zones` is preferred."""
    if any(need.folder_size for need in needs):
        types = {space.pool: space.type for space in spaces}
        needs = [need.on(types[need.pool]) if need.pool in types else need for need in needs]
    if len(needs) == 1:  # The usual case, which is asked of thousands of nodes, needs no search.
        disks = [space for space in spaces if space.pool == needs[0].pool]
        if places := _best_first(disks, [disk.free for disk in disks], needs[0], strategy, zones):
            return (disks[places[0]],)
    chosen: dict[int, DiskState] = {}
    for pool in dict.fromkeys([need.pool for need in needs]):
        disks = [space for space in spaces if space.pool == pool]
        numbers = [n for n, need in enumerate(needs) if need.pool == pool]
        numbers.sort(key=lambda n: (needs[n].media_type is None, -needs[n].size))
        search = _Search(disks, [needs[n] for n in numbers], strategy, zones)
        if not search.succeeds():
            return DiskShortfall(pool, tuple(search.needs), tuple(disks))
        chosen.update(zip(numbers, search.chosen, strict=True))
    return tuple([chosen[number] for number in range(len(needs))])


class _Search:
    """Puts each claim on its best disk, and backtracks when a choice leaves a later claim without one."""

    def __init__(
        self, disks: list[DiskState], needs: list[DiskRequest], strategy: StorageStrategy, zones: Collection[int]
    ) -> None:
        self.needs = needs
        self.chosen: list[DiskState] = []
        self._disks = disks
        self._free = [disk.free for disk in disks]
        self._strategy = strategy
        self._zones = zones
        self._steps = 0

    def succeeds(self) -> bool:
        rest = self.needs[len(self.chosen) :]
        if not rest:
            return True
        self._steps += 1
        if self._steps > MOST_STEPS or sum([need.size for need in rest]) > sum(self._free):
            return False
        tried = set()
        for place in _best_first(self._disks, self._free, rest[0], self._strategy, self._zones):
            disk = self._disks[place]
            if (likeness := (self._free[place], disk.unit, disk.media_type)) not in tried:
                tried.add(likeness)
                self._free[place] -= disk.cost(rest[0].size)
                self.chosen.append(disk)
                if self.succeeds():
                    return True
                self._free[place] = likeness[0]
                self.chosen.pop()
            if disk.type.is_exclusive:
                break  # Claims with a media type come first, so the smallest disk that fits is never a mistake.
        return False


def _best_first(
    disks: list[DiskState], free: list[int], need: DiskRequest, strategy: StorageStrategy, zones: Collection[int]
) -> list[int]:
    """The indexes of the disks that could take the claim, best first."""
    ranked: list[tuple[float, float, int]] = []
    for place, disk in enumerate(disks):
        left = free[place] - disk.cost(need.size)
        if left >= 0 and disk.size and not disk.problem and need.media_type in (None, disk.media_type):
            far, share = disk.zone not in zones, left / disk.size
            if disk.type.is_exclusive:
                ranked.append((disk.size, far, place))
            else:
                # On its source's disk, a clone can be a reflink or a thin snapshot.
                apart = need.source is not None and need.source.disk != disk.id
                ranked.append((far + 2 * apart, -share if strategy is StorageStrategy.SPREAD else share, place))
    return [place for _, _, place in sorted(ranked)]
