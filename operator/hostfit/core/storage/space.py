"""A node's disks, as placement sees them."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from hostfit.api.disks import Action, Volume, VolumeOrder
from hostfit.api.names import DISKS_READY
from hostfit.api.pools import PoolType, pools_digest
from hostfit.api.topologystatus import TopologyStatus


class Space(Struct, frozen=True, gc=False):
    """One disk."""

    id: str
    pool: str
    type: PoolType
    path: str
    size: int
    free: int
    unit: int = 1
    media_type: str | None = None
    zone: int | None = None
    problem: str | None = None

    def cost(self, size: int) -> int:
        """What a volume takes of it."""
        return max(size, self.size) if self.type.is_exclusive else -(-size // self.unit) * self.unit


class Charge(NamedTuple):
    disk: str
    size: int


class NodeDisks(Struct, frozen=True):
    pools: Mapping[str, PoolType] = {}
    is_current: bool = False
    """Whether a live disks pod has reported on these pools."""
    spaces: tuple[Space, ...] = ()
    volumes: Mapping[str, Volume] = {}
    orders: tuple[VolumeOrder, ...] = ()
    results: Mapping[str, str | None] = {}
    """By order ID, the error."""

    @property
    def creations(self) -> dict[str, VolumeOrder]:
        return {order.volume: order for order in self.orders if order.action is Action.CREATE}

    def left(self, persistent: Mapping[str, Charge], resting: Container[str]) -> tuple[Space, ...]:
        """Each volume counts once, whether the node, an order or a PersistentVolume tells of it."""
        if not (self.orders or persistent or resting):
            return self.spaces
        # Until an Undo is answered, the node may have made the volume and not yet told.
        undoing = (order for order in self.orders if order.action is Action.UNDO and order.id not in self.results)
        charges = {order.volume: Charge(order.disk, order.size) for order in (*self.creations.values(), *undoing)}
        charges |= persistent
        owed: Counter[str] = Counter()
        for name, charge in charges.items():
            if name not in self.volumes:
                owed[charge.disk] += charge.size
        return tuple(_charged(space, owed[space.id], space.id in resting) for space in self.spaces)


NO_DISKS = NodeDisks()


def _charged(space: Space, size: int, resting: bool) -> Space:
    if resting:
        return replace(space, free=0, problem="has just failed to make a volume")
    return replace(space, free=max(space.free - space.cost(size), 0)) if size else space


def node_disks(item: TopologyStatus) -> NodeDisks:
    spec, storage, ready = item.spec, item.status.storage, item.status.condition(DISKS_READY)
    if not (spec.storage_pools or spec.volume_orders):
        return NO_DISKS
    pools = {pool.name: pool.type for pool in spec.storage_pools}
    if storage is None:
        return NodeDisks(pools, orders=spec.volume_orders)
    return NodeDisks(
        pools=pools,
        is_current=bool(ready and ready.status == "True" and storage.pools_digest == pools_digest(spec.storage_pools)),
        spaces=tuple(_spaces(item)),
        volumes={volume.name: volume for volume in storage.volumes},
        orders=spec.volume_orders,
        results={result.id: result.error for result in storage.results},
    )


def _spaces(item: TopologyStatus) -> Iterable[Space]:
    for disk in item.status.storage.disks if item.status.storage else ():
        usable = disk.healthy and disk.id
        yield Space(
            id=disk.id or "",
            pool=disk.pool,
            type=disk.type,
            path=disk.path,
            size=disk.size,
            free=disk.free if usable else 0,
            unit=max(disk.unit or 1, 1),
            media_type=disk.media_type,
            zone=disk.zone,
            problem=None if usable else disk.problem or "is unhealthy",
        )
