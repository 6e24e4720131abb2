"""Keeps the node's ResourceSlices as its resources' inventories are, whoever deletes or edits them."""

import asyncio
from collections.abc import Callable, Mapping
from weakref import WeakKeyDictionary

from hostfit.agent.deviceplugin.resource import ServedResource
from hostfit.agent.dra.naming import pool_name, slice_name
from hostfit.agent.dra.slices import Published, devices_of, fingerprint, is_current, parse_published
from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.names import DRA_DRIVER, child_labels
from hostfit.api.topologystatus import TopologyStatus
from hostfit.kube.errors import ApiError
from hostfit.kube.informer import Informer
from hostfit.kube.queue import WorkQueue

PAUSE_SECONDS = 0.05


class SlicePublisher:
    def __init__(
        self,
        node: str,
        statuses: Informer[TopologyStatus],
        wanted: Callable[[], Mapping[str, ServedResource] | None],
        on_change: Callable[[], None],
    ) -> None:
        """`wanted` returns the resources that use DRA, by name, or None while those are unknown."""
        self._node = node
        self._statuses = statuses
        self._wanted = wanted
        self._on_change = on_change
        self._queue = WorkQueue("resourceslices", self._reconcile, pause=PAUSE_SECONDS)
        selector = f"spec.nodeName={node},spec.driver={DRA_DRIVER}"
        self._slices = Informer(
            statuses.client, kinds.RESOURCE_SLICE, parse_published, lambda *_: self.wake(), fieldSelector=selector
        )
        self._fingerprints = WeakKeyDictionary[ServedResource, tuple[int, list[bytes]]]()
        self._errors: dict[str, str] = {}
        self.may_publish = False
        """Until the kubelet knows the driver, a pod would be sent to a node that cannot start it."""
        self.published: dict[str, tuple[str, int]] = {}
        """By resource name, the UID and generation of the HostPathDevice that was last published whole."""

    def wake(self) -> None:
        self._queue.add()

    @property
    def is_empty(self) -> bool:
        return self._slices.synced.is_set() and not self._slices.items

    def error_of(self, resource: str) -> str | None:
        error = self._slices.error
        if isinstance(error, ApiError) and error.status == 404:
            return "the API server has no ResourceSlices of resource.k8s.io/v1: api: DRA needs Kubernetes 1.34"
        if isinstance(error, ApiError) and error.status == 403:
            return f"the agent may not watch ResourceSlices: {error.message}"
        return self._errors.get(resource)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._slices.run(optional=True))
            await self._slices.synced.wait()
            self.wake()
            await self._queue.run()

    async def _reconcile(self, _: str) -> None:
        if (wanted := self._wanted()) is None:
            return
        pools = {pool_name(self._node, name) for name in wanted}
        for name, old in list(self._slices.items.items()):
            if old.pool not in pools:
                await self._statuses.client.delete(kinds.RESOURCE_SLICE, name, old.uid)
        self.published = {name: found for name, found in self.published.items() if name in wanted}
        failure, self._errors = None, {name: error for name, error in self._errors.items() if name in wanted}
        for name, resource in wanted.items():
            try:
                await self._publish(resource)
                self._errors.pop(name, None)
            except ApiError as error:
                failure = error
                if error.status in (400, 403, 422):
                    self._errors[name] = f"the API server refuses its ResourceSlices: {error.message}"[:512]
        self._on_change()
        if failure:
            raise failure

    async def _publish(self, resource: ServedResource) -> None:
        inventory, status = resource.inventory, self._statuses.items.get(self._node)
        if not (self.may_publish and resource.is_live and resource.uses_dra and status):
            return
        assignment, name = inventory.assignment, inventory.resource_name
        revision, fingerprints = self._fingerprints.get(resource, (None, []))
        devices = None
        if revision != inventory.revision:
            devices = devices_of(inventory)
            fingerprints = list(map(fingerprint, devices))
            self._fingerprints[resource] = inventory.revision, fingerprints
        pool, names = pool_name(self._node, name), [slice_name(self._node, name, n) for n in range(len(fingerprints))]
        present = {key: one for key, one in self._slices.items.items() if one.pool == pool}
        if not is_current([present.get(key) for key in names], fingerprints):
            # Only the highest generation counts, so kube-scheduler never mixes two versions of the pool.
            generation = max((one.generation for one in present.values()), default=0) + 1
            spec = {"driver": DRA_DRIVER, "nodeName": self._node}
            pool_spec = {"name": pool, "generation": generation, "resourceSliceCount": len(names)}
            for key, own in zip(names, devices or devices_of(inventory), strict=True):
                await self._write(key, spec | {"pool": pool_spec, "devices": own}, status, present.get(key))
        for key in present.keys() - names:
            await self._statuses.client.delete(kinds.RESOURCE_SLICE, key, present[key].uid)
        self.published[name] = assignment.uid, assignment.generation

    async def _write(self, name: str, spec: Json, status: TopologyStatus, old: Published | None) -> None:
        # The garbage collector then removes the slices with the node, and with hostfit.
        owner = kinds.TOPOLOGY_STATUS.reference(status.name, status.metadata.uid)
        metadata: Json = {"name": name, "labels": child_labels("agent"), "ownerReferences": [owner]}
        client, kind = self._statuses.client, kinds.RESOURCE_SLICE
        if old:
            metadata["resourceVersion"] = self._slices.version_of(name)
            reply = await client.request("PUT", kind.path(name), body=kind.manifest(metadata, spec=spec))
        else:
            reply = await client.create(kind, kind.manifest(metadata, spec=spec))
        self._slices.remember(reply)
