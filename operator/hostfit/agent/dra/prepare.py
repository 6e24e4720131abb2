"""Prepares and unprepares ResourceClaims. Both can be repeated, and a prepared claim needs no API server again."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from hostfit.agent.cdi.resource import name_of_request
from hostfit.agent.cdi.specs import CdiDevice
from hostfit.agent.context import AgentContext
from hostfit.agent.deviceplugin.errors import UnavailableError
from hostfit.agent.deviceplugin.manager import ResourceManager
from hostfit.agent.deviceplugin.resource import ServedResource
from hostfit.agent.devices.layout import lay_out
from hostfit.agent.dra.naming import pool_name, share_of
from hostfit.agent.kubelet.allocations import Holder
from hostfit.agent.ownership.claims import ClaimedShare, NodeClaim
from hostfit.api import kinds
from hostfit.api.dra import AllocatedDevice, ResourceClaim
from hostfit.api.names import DRA_DRIVER
from hostfit.api.node_pod import NodeContainer
from hostfit.api.text import some
from hostfit.errors import HostfitError
from hostfit.host.devices.device import device_of
from hostfit.host.fs.root import HostRoot
from hostfit.host.kubelet.checkpoints import has_claim
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError

# After a failure the kubelet may wait for over a minute, whereas a last holder or a replug usually takes seconds.
PATIENCE_SECONDS = 20
RETRY_SECONDS = 0.1
RECHECK_SECONDS = 2


class RefusedClaimError(HostfitError):
    """Waiting would not help."""


class _Wanted(NamedTuple):
    request: str
    resource: ServedResource
    share: str
    result: AllocatedDevice


def _names_of(results: Sequence[AllocatedDevice]) -> frozenset[tuple[str, str]]:
    return frozenset((one.pool, one.device) for one in results)


class ClaimPreparer:
    def __init__(self, parts: AgentContext, resources: ResourceManager, client: Client) -> None:
        self._context = parts
        self._claims = parts.claims
        self._resources = resources
        self._client = client

    async def prepare(self, uid: str, namespace: str, name: str) -> NodeClaim:
        """Raises UnavailableError, RefusedClaimError, ApiError or OSError."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        claim = self._claims.get(uid) or NodeClaim(uid, namespace, name)
        self._claims.put(claim)
        results = await (self._read_new_allocation(claim) if claim.shares else self._read_allocation(claim))
        if results and self._claims.get(uid) == claim:
            self._start_over(claim, results)
        while current := self._claims.get(uid):
            if not current.shares and _names_of(results) != current.allocated:
                raise UnavailableError("the claim has been allocated anew meanwhile")
            try:
                return self._prepare_again(current) if current.shares else self._prepare_new(current, results)
            except UnavailableError:
                if time.monotonic() > deadline:
                    raise
            await asyncio.sleep(RETRY_SECONDS)
        raise RefusedClaimError("the kubelet has unprepared the claim meanwhile")

    def unprepare(self, uid: str) -> None:
        """Raises OSError."""
        self._remove_cdi_devices(uid)
        self._claims.remove(uid)

    def _remove_cdi_devices(self, uid: str) -> None:
        cdi = self._context.cdi
        for name in [name for name, device in cdi.devices.items.items() if device.claim == uid]:
            cdi.remove(name)

    def drop_forgotten(self) -> None:
        """A kubelet that has lost its checkpoint never unprepares what was in it."""
        for claim in self._claims.all if self._context.keeper.knows_pods else ():
            if not (any(not pod.finished for pod in self._claims.pods_of(claim)) or self._kubelet_has(claim)):
                self.unprepare(claim.uid)

    def waiting_pods(self, resource: ServedResource) -> dict[Holder, tuple[str, str]]:
        """The pods whose device was lost before their claim was prepared, each with that device and its problem."""
        inventory = resource.inventory
        waiting: dict[Holder, tuple[str, str]] = {}
        own_pool = pool_name(self._context.options.node, inventory.resource_name)
        for claim in (one for one in self._claims.all if resource.is_live and not one.shares):
            for name in sorted(name for pool, name in claim.allocated if pool == own_pool):
                share = share_of(name, inventory.devices)
                if problem := inventory.loss_of(device_of(share) if share else name):
                    pods = (pod.metadata for pod in self._claims.pods_of(claim) if not pod.finished)
                    waiting |= {Holder(claim.namespace, pod.name, pod.uid): (name, problem) for pod in pods}
        return waiting

    def _kubelet_has(self, claim: NodeClaim) -> bool:
        options = self._context.options
        return has_claim(HostRoot(options.host_root), options.kubelet_root, claim.uid)

    def _start_over(self, claim: NodeClaim, results: Sequence[AllocatedDevice]) -> None:
        """Records the allocation in place of an earlier one, or of a forgotten claim that had the same name."""
        self._claims.put(NodeClaim(claim.uid, claim.namespace, claim.name, allocated=_names_of(results)))
        self._remove_cdi_devices(claim.uid)
        for other in self._claims.all:
            is_older = (other.namespace, other.name) == (claim.namespace, claim.name) and other.uid != claim.uid
            if is_older and not self._kubelet_has(other):
                self.unprepare(other.uid)

    async def _read_new_allocation(self, claim: NodeClaim) -> list[AllocatedDevice]:
        """A prepared claim gets other devices if its pod was deleted by force while the node was down."""
        try:
            results = await self._read_allocation(claim, RECHECK_SECONDS)
        except (ApiError, RefusedClaimError):
            return []
        return [] if _names_of(results) == claim.allocated else results

    async def _read_allocation(self, claim: NodeClaim, seconds: float = PATIENCE_SECONDS) -> list[AllocatedDevice]:
        path = kinds.RESOURCE_CLAIM.path(claim.name, claim.namespace)
        body = await self._client.request("GET", path, seconds=seconds)
        stored = msgspec.json.decode(body, type=ResourceClaim)
        if stored.metadata.uid != claim.uid:
            raise RefusedClaimError("the claim has been deleted and made again")
        results = [one for one in stored.status.allocation.devices.results if one.driver == DRA_DRIVER]
        if not results:
            raise RefusedClaimError(f"the claim has no device of {DRA_DRIVER}")
        if any(one.admin_access for one in results):
            raise RefusedClaimError("hostfit gives no adminAccess, which would hand out a device that a pod holds")
        return results

    def _prepare_again(self, claim: NodeClaim) -> NodeClaim:
        """After a reboot, the specs are gone and the hardware has new names."""
        for name in {one.cdi_device for one in claim.shares}:
            own = [one for one in claim.shares if one.cdi_device == name]
            if name not in self._context.cdi.devices.items:
                raise RefusedClaimError(
                    f"the agent's record of the claim is gone from {self._context.options.state_dir}"
                )
            resource = self._live(self._resources.served.get(own[0].resource), own[0].resource)
            resource.allocator.before_start([one.share for one in own], name)
        return claim

    def _prepare_new(self, claim: NodeClaim, results: Sequence[AllocatedDevice]) -> NodeClaim:
        """Nothing is awaited from the check of the shares to their record, so no two claims can get one."""
        if self._context.keeper.books is None or not any(self._claims.pods_of(claim)):
            raise UnavailableError("the agent does not know the node's pods yet")
        wanted = [self._find(claim, result) for result in results]
        self._require_free(wanted)
        groups: dict[tuple[str, ServedResource], list[_Wanted]] = {}
        for one in wanted:
            groups.setdefault((one.request, one.resource), []).append(one)
        shares: tuple[ClaimedShare, ...] = ()
        for (request, resource), own in groups.items():
            cdi_device = self._deliver(msgspec.structs.replace(claim, shares=shares), request, resource, own)
            name = resource.inventory.resource_name
            shares += tuple(
                ClaimedShare(request, name, one.share, one.result.pool, one.result.device, cdi_device) for one in own
            )
        self._claims.put(claim := msgspec.structs.replace(claim, shares=shares))
        return claim

    def _find(self, claim: NodeClaim, result: AllocatedDevice) -> _Wanted:
        node, served = self._context.options.node, self._resources.served
        found = next((one for name, one in served.items() if pool_name(node, name) == result.pool), None)
        resource = self._live(found, f"the pool {result.pool}")
        assignment = resource.inventory.assignment
        if assignment.namespaces is not None and claim.namespace not in assignment.namespaces:
            raise RefusedClaimError(
                f"this namespace may not use {assignment.resource_name}:"
                f" it is not in spec.namespaces of the HostPathDevice {assignment.name}"
            )
        if (share := share_of(result.device, resource.inventory.devices)) is None:
            raise UnavailableError(f"the device {result.device} of {assignment.resource_name} is absent from the node")
        # A container names the request, and not the alternative of it that was chosen.
        return _Wanted(result.request.partition("/")[0], resource, share, result)

    def _live(self, resource: ServedResource | None, name: str) -> ServedResource:
        if resource is None or not resource.is_live:
            raise UnavailableError(f"no HostPathDevice serves {name} on this node")
        return resource

    def _require_free(self, wanted: Sequence[_Wanted]) -> None:
        """kube-scheduler knows nothing of the device plugin's holders, or of a pod that was deleted by force."""
        for (resource, name), number in Counter((one.resource, device_of(one.share)) for one in wanted).items():
            inventory = resource.inventory
            device = inventory.devices[name]
            about = f"the device {device.path} of {inventory.resource_name}"
            if problem := inventory.problem(device):
                raise UnavailableError(f"{about} {problem}")
            recent = {share for share in resource.allocator.just_granted() if device_of(share) == name}
            held = recent.union(inventory.held.get(name, ()))
            if len(held) + number > device.shares or any(
                one.share in held for one in wanted if one.resource is resource
            ):
                holders = sorted({str(use.pod) for use in inventory.uses.get(name, ())})
                raise UnavailableError(f"{about} is still held by {some(holders) or 'a starting pod'}")

    def _deliver(self, claim: NodeClaim, request: str, resource: ServedResource, own: Sequence[_Wanted]) -> str:
        """Writes the CDI device of one request, and returns its name. `claim` has its earlier requests' shares."""
        assignment, shares = resource.inventory.assignment, tuple(one.share for one in own)
        containers = dict(self._containers(claim, request))
        layout = lay_out(assignment, resource.allocator.grant(shares), self._paths_taken(claim, set(containers)))
        # As with a device plugin, a container's own variables win. CDI's would replace them.
        variables = [{one.name for one in container.env} for container in containers.values()]
        own_names = set.intersection(*variables) if variables else set()
        env = layout.env | {key: value for key, value in (assignment.env or {}).items() if key not in own_names}
        name = name_of_request(assignment.resource_name, claim.uid, request)
        with resource.allocator.using_cdi() as cdi:
            cdi.add(name, CdiDevice(assignment.resource_name, shares, tuple(layout.placements), env, claim.uid))
        return name

    def _containers(self, claim: NodeClaim, request: str) -> Iterator[tuple[tuple[str, str], NodeContainer]]:
        """Yields the containers that get a request's devices, by pod UID and name."""
        for pod in self._claims.pods_of(claim):
            yield from (((pod.metadata.uid, one.name), one) for one in pod.containers_with(claim.name, request))

    def _paths_taken(self, claim: NodeClaim, containers: set[tuple[str, str]]) -> dict[str, str]:
        """The paths that these containers have from other requests, each with the node's file if that is known."""
        taken = {}
        for other in (claim, *self._claims.all):
            for request, name in {(one.request, one.cdi_device) for one in other.shares}:
                device = self._context.cdi.devices.items.get(name)
                if device and not containers.isdisjoint(dict(self._containers(other, request))):
                    resource = self._resources.served.get(device.resource)
                    for one in device.placements:
                        part = resource.inventory.parts_for(one.device).get(one.link) if resource else None
                        taken[one.container_path] = part.path if part else ""
        return taken
