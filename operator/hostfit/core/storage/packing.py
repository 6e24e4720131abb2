"""Gives each of a pod's claims a disk, or tells what is short."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from hostfit.api.conditions import some
from hostfit.api.quantity import format_bytes
from hostfit.api.topologypolicy import StorageStrategy
from hostfit.core.storage.needs import Need
from hostfit.core.storage.space import Space

# Packing is exponential in the worst case. No pod with a handful of claims comes near this.
MOST_STEPS = 20_000


class DiskShortfall(Struct, frozen=True, gc=False):
    pool: str
    needs: tuple[Need, ...]
    spaces: tuple[Space, ...]

    @property
    def summary(self) -> str:
        return f"the storage pool {self.pool} has no room for the pod's claims"

    def __str__(self) -> str:
        needs = " + ".join(" ".join(filter(None, (format_bytes(n.size), n.media_type))) for n in self.needs)
        by_media = any(need.media_type for need in self.needs)
        disks = [
            f"{space.path}: {space.problem}"
            if space.problem
            else f"{space.path} has {format_bytes(space.free)}"
            + f" {space.media_type or 'of unknown media'}" * by_media
            for space in sorted(self.spaces, key=lambda space: -space.free)
        ]
        return f"{self.summary}: needs {needs} ({some(disks, 4) or 'it has no disk'})"


def pack(
    spaces: Sequence[Space], needs: Sequence[Need], strategy: StorageStrategy, zones: Collection[int] = ()
) -> tuple[Space, ...] | DiskShortfall:
    """The disk of each need, in their order. A disk in one of `zones` is preferred."""
    chosen: dict[int, Space] = {}
    for pool in dict.fromkeys([need.pool for need in needs]):
        disks = [space for space in spaces if space.pool == pool]
        numbers = sorted([n for n, need in enumerate(needs) if need.pool == pool], key=lambda n: -needs[n].size)
        search = _Search(disks, [needs[n] for n in numbers], strategy, zones)
        if not search.succeeds():
            return DiskShortfall(pool, tuple(search.needs), tuple(disks))
        chosen.update(zip(numbers, search.chosen, strict=True))
    return tuple([chosen[number] for number in range(len(needs))])


class _Search:
    """Largest claim first, each on its best disk, going back on a choice that leaves a later claim none."""

    def __init__(
        self, disks: list[Space], needs: list[Need], strategy: StorageStrategy, zones: Collection[int]
    ) -> None:
        self.needs = needs
        self.chosen: list[Space] = []
        self._disks = disks
        self._free = [disk.free for disk in disks]
        self._sign = 1 if strategy is StorageStrategy.SPREAD else -1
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
        for place in self._best_first(rest[0]):
            disk = self._disks[place]
            if (likeness := (self._free[place], disk.unit, disk.media_type)) not in tried:
                tried.add(likeness)
                self._free[place] -= disk.cost(rest[0].size)
                self.chosen.append(disk)
                if self.succeeds():
                    return True
                self._free[place] = likeness[0]
                self.chosen.pop()
        return False

    def _best_first(self, need: Need) -> list[int]:
        ranked = []
        for place, disk in enumerate(self._disks):
            left = self._free[place] - disk.cost(need.size)
            if left >= 0 and disk.size and not disk.problem and need.media_type in (None, disk.media_type):
                far = disk.zone not in self._zones
                rank = (disk.size, far) if disk.type.is_exclusive else (far, -self._sign * left / disk.size)
                ranked.append((rank, place))
        return [place for _, place in sorted(ranked)]
