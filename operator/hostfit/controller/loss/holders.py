"""Reports, and on request evicts, the pods that hold a lost device."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from hostfit.api import kinds
from hostfit.api.duration import seconds
from hostfit.api.full_pod import decode_full_pod_leniently
from hostfit.api.hostpathdevice import HostPathDevice
from hostfit.api.resourcereport import REPLUGGED, LostHolder
from hostfit.controller.cache.cluster import ClusterCache
from hostfit.controller.cache.desired_state import effective
from hostfit.controller.cache.node_state import DesiredNodeState
from hostfit.kube.errors import ApiError
from hostfit.kube.events import record_event
from hostfit.kube.eviction import evict
from hostfit.kube.queue import WorkQueue

RETRY_SECONDS = 5


@dataclass
class DeviceLoss:
    """One pod's loss of one HostPathDevice's devices."""

    device: str
    holder: LostHolder
    since: float
    told: set[str] = field(default_factory=set)
    """The reasons of the Events that have been recorded."""
    closed: bool = False
    """Whether nothing is left to do, because the pod is terminating or must not be evicted."""


def track(known: Mapping[str, DeviceLoss], state: DesiredNodeState | None, now: float) -> dict[str, DeviceLoss]:
    """Returns a node's losses. One ends when the pod has a working device again, or the agent that reported it dies."""
    losses: dict[str, DeviceLoss] = {}
    for device, outcome in state.outcomes.items() if state else ():
        for holder in outcome.served.lost_holders if outcome.served else ():
            key = f"{device}/{holder.uid}"
            losses.setdefault(key, known.get(key) or DeviceLoss(device, holder, now)).holder = holder
    return losses


class LostHolders:
    def __init__(self, fleet: ClusterCache) -> None:
        self._fleet = fleet
        self._losses: dict[str, dict[str, DeviceLoss]] = {}
        # Tracking has a queue without I/O, so that a slow eviction cannot hide a device's return.
        self._nodes = WorkQueue("losses of node", self._track)
        self._pods = WorkQueue("lost device", self._handle, workers=4)
        fleet.node_changed.listeners.append(self._nodes.add)

    async def run(self) -> None:
        # While another replica led, a device may have come back and gone again.
        for node in self._losses:
            self._nodes.add(node)
        self._losses = {}
        await asyncio.gather(self._nodes.run(), self._pods.run())

    async def _track(self, node: str) -> None:
        if losses := track(self._losses.pop(node, {}), self._fleet.states.get(node), time.monotonic()):
            self._losses[node] = losses
        for key in losses:
            self._pods.add(f"{node}/{key}")

    async def _handle(self, item: str) -> None:
        node, _, key = item.partition("/")
        loss = self._losses.get(node, {}).get(key)
        device = effective(self._fleet.devices.items.get(loss.device)) if loss else None
        if loss is None or loss.closed or not isinstance(device, HostPathDevice):
            return
        cause = f"lost {loss.holder.device} of {device.resource_name} on {node}"
        events = {"DeviceLost": f"{cause}: {loss.holder.problem}"}
        if loss.holder.reason == REPLUGGED:
            events["DeviceReplugged"] = (
                f"{loss.holder.device} is back on {node}, but the container must restart to use it"
            )
        for reason, message in events.items():
            if not await self._record_event(loss, reason, message):
                self._pods.add_after(item, RETRY_SECONDS)
        on_loss = device.spec.on_loss
        if on_loss.action != "Evict":
            return
        if (remaining := loss.since + seconds(on_loss.after) - time.monotonic()) > 0:
            self._pods.add_after(item, min(remaining, RETRY_SECONDS))
            return
        try:
            await self._evict(node, key, loss, f"{cause} for over {on_loss.after}")
        except ApiError as error:
            await self._record_event(
                loss, "EvictionBlocked", f"{cause}, and the eviction will be retried: {error.message}"
            )
        if not loss.closed:
            self._pods.add_after(item, RETRY_SECONDS)

    async def _evict(self, node: str, key: str, loss: DeviceLoss, cause: str) -> None:
        fleet, holder = self._fleet, loss.holder
        body = await fleet.client.get(kinds.POD, holder.name, holder.namespace)
        pod = decode_full_pod_leniently(body) if body else None
        # A node's report must not cause an eviction on another node.
        same = pod is not None and (pod.metadata.uid, pod.spec.node_name) == (holder.uid, node)
        if pod is None or not same or pod.metadata.deletion_timestamp or not pod.replaceable:
            loss.closed = True
        elif self._is_current(node, key, loss):
            if await evict(fleet.client, pod.metadata):
                await self._record_event(loss, "DeviceLossEviction", f"evicted, having {cause}")
            loss.closed = True

    def _is_current(self, node: str, key: str, loss: DeviceLoss) -> bool:
        """A cache whose watch is broken may have missed the device's return or the agent's death."""
        fleet = self._fleet
        has_broken_watch = any(informer.error for informer in (fleet.reports, fleet.agents, fleet.nodes))
        return not has_broken_watch and self._losses.get(node, {}).get(key) is loss

    async def _record_event(self, loss: DeviceLoss, reason: str, message: str) -> bool:
        about = kinds.POD.reference(loss.holder.name, loss.holder.uid, loss.holder.namespace)
        client = self._fleet.client
        if reason in loss.told or await record_event(client, about, reason, message, warning=True, once=loss.device):
            loss.told.add(reason)
        return reason in loss.told
