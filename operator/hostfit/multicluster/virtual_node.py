"""Maintains a target's virtual node as a kubelet would: the Node, its Ready condition, its address and its Lease."""

import logging
from collections.abc import Callable

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.core.remote.health import CONNECTING
from hostfit.core.remote.virtual_node import (
    endpoint_change,
    is_ready,
    repair_patch,
    status_change,
    staying_ready,
    virtual_node,
)
from hostfit.kube.errors import ApiError
from hostfit.kube.informer import Informer
from hostfit.kube.leader_election import micro_timestamp
from hostfit.kube.queue import WorkQueue
from hostfit.kube.status import timestamp
from hostfit.multicluster.kubelet_api.endpoint import KubeletEndpoint
from hostfit.multicluster.link import TargetLink

log = logging.getLogger(__name__)

LEASES = "kube-node-lease"
RENEW_SECONDS = 5


class VirtualNodeReconciler:
    def __init__(
        self,
        link: TargetLink,
        nodes: Informer[Json],
        version: str,
        on_change: Callable[[], None],
        endpoint: KubeletEndpoint | None = None,
    ) -> None:
        self._endpoint = endpoint
        self._link = link
        self._nodes = nodes
        self._version = version
        self._on_change = on_change
        self._was_ready: bool | None = None
        """Whether the node was Ready when this process last saw it."""
        self.queue = WorkQueue(f"virtual node {link.node}", self._reconcile, pause=0.1)
        self.queue.add()
        link.connection.listeners.append(self.queue.add)

    async def _reconcile(self, _: str) -> None:
        link, nodes = self._link, self._nodes
        wanted = virtual_node(link.name, link.spec)
        if link.node not in nodes.items:
            try:
                nodes.remember(await link.home.create(kinds.NODE, self._to_create(wanted)))
            except ApiError as error:
                if error.status in (403, 409, 422):
                    self._set_problem(f"the virtual node cannot be created: {error.message}")
                raise
        if (node := nodes.items.get(link.node)) is None:
            return
        self._set_problem(None)
        self._was_ready = is_ready(node)
        if patch := repair_patch(node, wanted):
            nodes.remember(await link.home.patch(kinds.NODE, link.node, patch))
        # After a restart, the node keeps its last condition until the target has been probed.
        state = link.connection.state
        if state is not CONNECTING and (patch := status_change(node, state, self._version, timestamp())):
            nodes.remember(await link.home.patch(kinds.NODE, link.node, patch, subresource="status"))
            self._was_ready = is_ready(patch)
        if (endpoint := self._endpoint) and endpoint.is_known:
            patch = endpoint_change(node, endpoint.address, endpoint.options.port, link.spec.node_address_type)
            if patch:
                nodes.remember(await link.home.patch(kinds.NODE, link.node, patch, subresource="status"))
        await self._renew(node)
        self.queue.add_after("", RENEW_SECONDS)

    def _to_create(self, wanted: Json) -> Json:
        link = self._link
        # Pods on a node that is missing show that it was deleted while no operator ran, and so was not Ready.
        if self._was_ready or (self._was_ready is None and not link.live_pods):
            return wanted
        log.warning("%s was deleted while it was not Ready, so from now on it stays Ready in an outage", link.node)
        return staying_ready(wanted, link.connection.state, self._version, timestamp())

    def _set_problem(self, problem: str | None) -> None:
        self._link.has_tried_node = True
        if problem != self._link.node_problem:
            self._link.node_problem = problem
            self._link.look_at_all()
            self._on_change()

    async def _renew(self, node: Json) -> None:
        name = self._link.node
        owners = [kinds.NODE.reference(name, node["metadata"]["uid"])]
        spec = {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": micro_timestamp()}
        lease = kinds.LEASE.manifest({"name": name, "namespace": LEASES, "ownerReferences": owners}, spec=spec)
        await self._link.home.apply(kinds.LEASE, lease)
