"""ResourceClaims for the agent of `World`."""

import json
from types import SimpleNamespace

from hostfit.agent.dra.naming import pool_name
from hostfit.agent.dra.prepare import ClaimPreparer
from hostfit.agent.dra.slices import devices_of
from hostfit.kube.errors import ApiError


class Claims:
    """Plays kube-scheduler, which knows only the slices and the claims, and the kubelet's DRA manager."""

    def __init__(self, world):
        self.world, self.results, self.uids = world, {}, {}
        self.is_api_down = False

    @property
    def preparer(self):
        return ClaimPreparer(self.world.parts, SimpleNamespace(served=self._served), self)

    @property
    def _served(self):
        return {one.inventory.resource_name: one for one in self.world.served.values()}

    async def request(self, _, path, **options):
        if self.is_api_down:
            raise ApiError(0, "the API server does not answer")
        name = path.rpartition("/")[2]
        status = {"allocation": {"devices": {"results": [self.results[name]]}}}
        return json.dumps({"metadata": {"uid": self.uids.get(name, name)}, "status": status}).encode()

    def free(self, resource="r"):
        served, taken = self.world.served[resource], {one["device"] for one in self.results.values()}
        listed = (one["name"] for devices in devices_of(served.inventory) for one in devices)
        return [name for name in listed if name not in taken] if served.uses_dra else []

    def allocate(self, name, device, resource="r", **more):
        pool = pool_name("n", f"a.io/{resource}")
        self.results[name] = {"request": "it", "driver": "hostfit.io", "pool": pool, "device": device, **more}
        self.world.claiming.add(name)
        self.world.write_pods()

    async def prepare(self, name):
        """Returns the node's files that the claim's container gets."""
        await self.preparer.prepare(self.uids.get(name, name), "ns", name)
        return self.files(name)

    def files(self, name):
        (share,) = self.world.parts.claims.get(self.uids.get(name, name)).shares
        spec = self.world.cdi / f"hostfit.io-{share.cdi_device}.json"
        mounts = json.loads(spec.read_text())["devices"][0]["containerEdits"]["mounts"] if spec.exists() else ()
        return [str(self.world.root.joinpath(one["hostPath"]).readlink()) for one in mounts]

    def delete(self, name):
        self.preparer.unprepare(name)
        del self.results[name]
        self.world.claiming.remove(name)
        self.world.write_pods()

    async def admit(self, name, resource):
        """Like World.admit, through the API that the resources have."""
        if self.world.api != "DRA":
            return self.world.admit(name, resource)
        if not (free := self.free(resource)):
            return None
        self.allocate(name, free[0], resource)
        await self.prepare(name)
        return self.start(name)

    def start(self, name):
        if name not in self.results:
            return self.world.start(name)
        files = sorted(self.files(name))
        self.world.note_start(name)
        return files
