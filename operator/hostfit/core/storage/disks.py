"""A node's disks, as placement sees them."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from hostfit.api.disks import CORDONED, CREATING, Action, DiskUse, Volume, VolumeOrder, is_snapshot
from hostfit.api.names import DISKS_READY
from hostfit.api.pools import PoolType, pools_digest
from hostfit.api.sizes import MAX_BYTES_FOR_NEW_VOLUMES, stored_size
from hostfit.api.topologystatus import TopologyStatus

# A node with fewer volumes and orders is never refused one for the size of its TopologyStatus.
FEW_VOLUMES = 100
CROWDED = "the node's TopologyStatus has no room to list another volume"


class DiskState(Struct, frozen=True, gc=False):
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
    hardware: tuple[str, ...] | None = None
    is_cordoned: bool = False
    """Its problem stops only new volumes."""

    def cost(self, size: int) -> int:
        """How many bytes a volume of this size takes from the disk."""
        return max(size, self.size) if self.type.is_exclusive else -(-size // self.unit) * self.unit


class VolumeUsage(NamedTuple):
    disk: str
    size: int


class NodeDisks(Struct, frozen=True, dict=True):
    pools: Mapping[str, PoolType] = {}
    is_current: bool = False
    """Whether a live disks pod has reported on these pools."""
    spaces: tuple[DiskState, ...] = ()
    volumes: Mapping[str, Volume] = {}
    orders: tuple[VolumeOrder, ...] = ()
    results: Mapping[str, str | None] = {}
    """For each answered volume order, its ID and its error, if any."""
    copies: tuple[Volume, ...] = ()
    """Volumes that have the same name as one in `volumes`, and are on another disk."""
    lacks_orders: bool = False
    """An order cannot be read, and writing the others would drop it."""
    uses: tuple[DiskUse, ...] = ()
    """The disks of its HostPathDevices."""
    more_orders: frozenset[str] = frozenset()
    """The IDs of the orders that are in `moreVolumeOrders`."""

    def is_listed_apart(self, order: VolumeOrder) -> bool:
        """Whether it belongs in `moreVolumeOrders`. A later release's order stays where that put it."""
        if not isinstance(order.action, Action):
            return order.id in self.more_orders
        # The first release would undo the volume of a claim whose class it does not know.
        return not order.action.is_released or bool(order.csi) or is_snapshot(order.volume)

    def volume_on(self, disk: str, name: str) -> Volume | None:
        found = (self.volumes.get(name), *self.copies)
        return next((one for one in found if one and (one.disk, one.name) == (disk, name)), None)

    @cached_property
    def creations(self) -> dict[str, VolumeOrder]:
        return {order.volume: order for order in self.orders if order.action in CREATING}

    def left(
        self, persistent: Mapping[str, VolumeUsage], resting: Container[str], taken: Mapping[str, str] | None = None
    ) -> tuple[DiskState, ...]:
        """The disks, less what is reserved. A volume counts once, even if a report, an order and a PV all name it.

        `taken` has the disks that belong to other nodes, each with the cause.
        """
        if not (self.orders or persistent or resting or taken):
            return self.spaces
        # Until an Undo is answered, the node may have made the volume and not yet reported it.
        undoing = (order for order in self.orders if order.action is Action.UNDO and order.id not in self.results)
        charges = {order.volume: VolumeUsage(order.disk, order.size) for order in (*self.creations.values(), *undoing)}
        charges |= persistent
        unreported: Counter[str] = Counter()
        for name, charge in charges.items():
            if not self.volume_on(charge.disk, name):
                unreported[charge.disk] += charge.size
        for order in self.orders:
            if order.action is Action.GROW and (volume := self.volume_on(order.disk, order.volume)):
                unreported[order.disk] += max(order.size - volume.size, 0)
        return tuple(
            replace(disk, free=0, problem=taken[disk.id], is_cordoned=False)
            if taken and disk.id in taken
            else _charged(disk, unreported[disk.id], disk.id in resting)
            for disk in self.spaces
        )


NO_DISKS = NodeDisks()


def _charged(disk: DiskState, size: int, resting: bool) -> DiskState:
    if resting:
        return replace(disk, free=0, problem="has just failed to make a volume", is_cordoned=False)
    return replace(disk, free=max(disk.free - disk.cost(size), 0)) if size else disk


def node_disks(item: TopologyStatus) -> NodeDisks:
    disks, agent = _pooled_disks(item), item.status.agent
    return replace(disks, uses=agent.disk_uses) if agent and agent.disk_uses else disks


def _pooled_disks(item: TopologyStatus) -> NodeDisks:
    spec, storage, ready = item.spec, item.status.storage, item.status.condition(DISKS_READY)
    lacks_orders = item.lacks("spec.volumeOrders") or item.lacks("spec.moreVolumeOrders")
    if not (spec.storage_pools or spec.orders or lacks_orders):
        return NO_DISKS
    pools = {pool.name: pool.type for pool in spec.storage_pools}
    more = frozenset(order.id for order in spec.more_volume_orders)
    if storage is None:
        return NodeDisks(pools, orders=spec.orders, lacks_orders=lacks_orders, more_orders=more)
    is_live = ready is not None and ready.status == "True" and storage.pools_digest == pools_digest(spec.storage_pools)
    volumes = {volume.name: volume for volume in reversed(storage.volumes)}
    return NodeDisks(
        pools=pools,
        is_current=is_live and not (lacks_orders or item.lacks("status.storage")),
        lacks_orders=lacks_orders,
        spaces=tuple(_spaces(item)),
        volumes=volumes,
        orders=spec.orders,
        more_orders=more,
        results={result.id: result.error for result in storage.results},
        copies=tuple(volume for volume in storage.volumes if volumes[volume.name] is not volume),
    )


def _spaces(item: TopologyStatus) -> Iterable[DiskState]:
    if not (storage := item.status.storage):
        return
    has_many = len(storage.volumes) + len(item.spec.orders) > FEW_VOLUMES
    crowded = CROWDED if has_many and stored_size(item) > MAX_BYTES_FOR_NEW_VOLUMES else None
    for disk in storage.disks:
        usable = (disk.healthy or disk.reason == CORDONED) and disk.id
        problem = crowded if disk.healthy and disk.id else disk.problem or "is unhealthy"
        yield DiskState(
            id=disk.id or "",
            pool=disk.pool,
            type=disk.type,
            path=disk.path,
            size=disk.size,
            free=disk.free if usable else 0,
            unit=max(disk.unit or 1, 1),
            media_type=disk.media_type,
            zone=disk.zone,
            problem=problem,
            hardware=disk.hardware,
            is_cordoned=bool(usable and problem),
        )
