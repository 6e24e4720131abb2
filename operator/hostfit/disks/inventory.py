"""Keeps a current observation of each path and volume group in the node's pools.

A place that leaves its pool is still observed while it has volumes, so that they stay usable and can be deleted.
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import replace
from functools import partial
from typing import TypeVar

from hostfit.api import reasons
from hostfit.api.disks import Disk
from hostfit.api.globs import is_glob, segments
from hostfit.api.pools import PoolType, StoragePool
from hostfit.disks.observation import Backend, Observation, encodable
from hostfit.disks.poller import DiskPoller
from hostfit.host.fs.globs import expand
from hostfit.host.fs.root import HostRoot
from hostfit.host.fs.watch import Watcher

K = TypeVar("K")
T = TypeVar("T")

Place = tuple[StoragePool, str]
"""A pool, and one of its paths or volume groups."""
Scanned = tuple[PoolType, str, str | None]


class DiskInventory:
    def __init__(
        self,
        watcher: Watcher,
        host_root: str,
        backends: Mapping[PoolType, Backend],
        on_change: Callable[[], None],
        node: str | None = None,
    ) -> None:
        self.backends, self._node = backends, node
        self.pools: tuple[StoragePool, ...] = ()
        self.complete = asyncio.Event()
        """Set while the first scan of every place in the current pools has finished or timed out."""
        self._watcher, self._host_root, self._on_change = watcher, host_root, on_change
        self._globs: dict[str, DiskPoller[list[str]]] = {}
        self._places: dict[Place, DiskPoller[Observation]] = {}
        self._removed: dict[Place, str | None] = {}
        """The places that no pool lists any more, each with the ID that its disk had."""
        self._in_use: dict[Scanned, str | None] = {}
        """Where volumes were last seen, and on which disk. That disk may be unmounted before its path is removed."""
        self._deleting_on: Set[str] = frozenset()

    def resume(self, disks: Iterable[Disk]) -> None:
        """Takes the disks on which an earlier process has reported volumes. Call `assign` next."""
        self._removed |= {(_pool_of(disk), disk.path): disk.id for disk in disks}

    def assign(self, pools: tuple[StoragePool, ...], deleting_on: Set[str] = frozenset()) -> None:
        """`deleting_on` are the disks with an order to delete a volume, which a later process may have to repeat."""
        self.pools, self._deleting_on = pools, deleting_on
        globs = [path for pool in pools for path in pool.paths or () if is_glob(path)]
        self._sync_pollers(self._globs, globs, lambda glob, root: expand(root, glob), self._follow_globs)
        self._follow_globs()

    def findings(self) -> list[Observation]:
        found = []
        for place, problem in (dict(self._listed()) | dict.fromkeys(self._removed)).items():
            poller = self._places.get(place)
            observation = (poller and poller.value) or Observation(*place, problem or "it has not been scanned yet")
            if poller and poller.problem:
                observation = replace(observation, problem=poller.problem, reason=None, readable=False)
            found.append(replace(observation, is_removed=True) if place in self._removed else observation)
        return _with_cordons(found, self._node)

    def worth_showing(self) -> list[Observation]:
        """Leaves out each removed place that is not in use now, or whose volumes an earlier place shows."""
        shown: list[Observation] = []
        for one in self.findings():
            is_new = all((one.place or one.id) != (o.place or o.id) for o in shown)
            if not one.is_removed or (is_new and self._is_in_use(one)):
                shown.append(one)
        return shown

    async def refresh(self, stores: set[str | None]) -> None:
        """Scans each path that leads to these stores again, and waits for the results."""
        await self.completed()
        stores = stores - {None}
        await asyncio.gather(
            *(one.refresh() for one in self._places.values() if one.value and one.value.store in stores)
        )
        await self.completed()

    def wake(self) -> None:
        for poller in self._places.values():
            poller.wake()

    async def completed(self) -> None:
        while not self.complete.is_set():
            await self.complete.wait()

    def _listed(self) -> Iterator[tuple[Place, str | None]]:
        """Yields each place in order, and each glob that has a problem of its own."""
        for pool in self.pools:
            yield from (((pool, group), None) for group in pool.volume_groups or ())
            for path in pool.paths or ():
                if not (glob := self._globs.get(path)):
                    yield (pool, "/" + "/".join(segments(path))), None
                    continue
                for match in glob.value or ():
                    yield (pool, match), None if encodable(match) == match else "its name is not UTF-8"
                if glob.problem or not glob.value:
                    yield (pool, path), glob.problem or reasons.released_problem(reasons.NO_MATCH)

    def _follow_globs(self) -> None:
        places = [place for place, problem in self._listed() if not problem]
        left = {place: _what_is_scanned(place) for place in self._places if place not in self._removed}
        self._removed |= {place: self._in_use[scanned] for place, scanned in left.items() if scanned in self._in_use}
        listed = set(map(_what_is_scanned, places))
        self._removed = {
            place: disk for place, disk in self._removed.items() if self.pools and _what_is_scanned(place) not in listed
        }
        self._sync_pollers(self._places, [*places, *self._removed], self._scan, self._changed)
        self._changed()

    def _is_in_use(self, found: Observation) -> bool:
        return bool(found.volumes) or found.id in self._deleting_on

    def _follow_volumes(self) -> None:
        """Notes the places that are in use, and drops the removed ones that no longer are."""
        for place, poller in list(self._places.items()):
            found, scanned = poller.value, _what_is_scanned(place)
            if found and self._is_in_use(found):
                self._in_use[scanned] = found.id
            elif found and found.readable and not poller.problem:
                # A filesystem with another ID may be just a mount point, whose disk comes back.
                disk = self._removed.get(place, self._in_use.get(scanned))
                if found.id == disk or found.pool.type is PoolType.DEVICE:
                    self._in_use.pop(scanned, None)
                    if place in self._removed:
                        del self._removed[place]
                        self._places.pop(place).close()

    def _scan(self, place: Place, root: HostRoot) -> Observation:
        return self.backends[place[0].type].look(root, *place)

    def _sync_pollers(
        self,
        held: dict[K, DiskPoller[T]],
        wanted: list[K],
        look: Callable[[K, HostRoot], T],
        on_change: Callable[[], None],
    ) -> None:
        """Starts and stops pollers so that there is exactly one for each wanted key."""
        for key in held.keys() - set(wanted):
            held.pop(key).close()
        for key in wanted:
            if key not in held:
                held[key] = DiskPoller(self._watcher, self._host_root, partial(look, key), on_change)

    def _changed(self) -> None:
        self._follow_volumes()
        if all(one.has_looked for group in (self._globs, self._places) for one in group.values()):
            self.complete.set()
            self._on_change()
        else:
            self.complete.clear()


def _what_is_scanned(place: Place) -> Scanned:
    """Places for which this is equal show the same volumes."""
    pool, path = place
    return pool.type if pool.type in (PoolType.LVM, PoolType.DEVICE) else PoolType.DIRECTORY, path, pool.thin_pool


def _pool_of(disk: Disk) -> StoragePool:
    """As much of a disk's former pool as it takes to find its volumes."""
    return StoragePool(
        name=disk.pool,
        type=disk.type,
        require_mount_point=disk.type is PoolType.MOUNT_POINT,
        node_local=not disk.hardware,
        thin_pool=disk.thin_pool.name if disk.thin_pool else None,
    )


def _with_cordons(found: list[Observation], node: str | None) -> list[Observation]:
    """A cordon holds under every path to its disk."""
    named = [
        one
        for one in found
        if not one.is_removed and any(cordon.names(node, one.path) for cordon in one.pool.cordoned or ())
    ]
    places = {one.place or one.id for one in named} - {None}
    return [replace(one, is_cordoned=True) if (one.place or one.id) in places else one for one in found]
