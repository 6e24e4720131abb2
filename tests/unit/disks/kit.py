"""Drives a node's disks without an API server."""

import asyncio
import contextlib
import uuid

from hostfit.api.disks import Action, CloneSource, VolumeOrder
from hostfit.api.pools import StoragePool
from hostfit.disks.manager import DiskManager


def name(number):
    return f"pvc-{uuid.UUID(int=number)}"


def order(action, number, disk, size=1000, path=None):
    volume = name(number) if isinstance(number, int) else number
    fields = {"disk": disk, "path": path, "size": size, "claim": "a/b", "time": 0}
    return VolumeOrder(id=uuid.uuid4().hex, action=action, volume=volume, **fields)


def clone_order(number, disk, source, size=None):
    """`source` is a volume of a report, as JSON."""
    origin = CloneSource(volume=source["name"], disk=source["disk"], size=source["size"])
    return order("Clone", number, disk, size or source["size"]).model_copy(update={"source": origin})


def snapshot_order(number, source):
    name = f"snap-{uuid.UUID(int=number)}"
    return clone_order(name, source["disk"], source).model_copy(update={"action": Action.SNAPSHOT})


def folder_pool(*paths, name="scratch", **fields):
    return StoragePool(name=name, type="Directory", paths=paths, **{"require_mount_point": False, **fields})


class Driver:
    def __init__(self, root, state, pools, node=None):
        self.pools = tuple(pools)
        self._changed = asyncio.Event()
        self.keeper = DiskManager(str(root), str(state), self._changed.set, node)
        self.give()

    def give(self, *orders):
        self.keeper.assign(self.pools, orders)

    async def until(self, reached=lambda report: True, timeout=20):
        """The first report that passes."""
        async with asyncio.timeout(timeout):
            while not ((report := self.keeper.report("pod")) and reached(report)):
                self._changed.clear()
                await self._changed.wait()
        return report

    async def do(self, *orders, timeout=20):
        """The first report with a result for each."""
        self.give(*orders)
        return await self.until(lambda report: len(report.results) == len(orders), timeout)


@contextlib.asynccontextmanager
async def driving(root, state, *pools, node=None):
    driver = Driver(root, state, pools, node)
    running = asyncio.create_task(driver.keeper.run())
    try:
        await asyncio.sleep(0)
        yield driver
    finally:
        running.cancel()
        await asyncio.wait([running])
