"""Reconciles one node's volumes: reservations, orders to its disks pod, PersistentVolumes and their growth."""

import asyncio
import contextlib
import itertools
import logging
import secrets
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.claims import Claim, PersistentVolume, decode_volume
from hostfit.api.disks import Action, Volume, VolumeOrder
from hostfit.core.provisioning.deletion import why_kept, why_not_deleted
from hostfit.core.provisioning.growth import growths
from hostfit.core.provisioning.lifecycle import Steps, deletion_of, next_steps
from hostfit.core.provisioning.persistent_volume import ClaimEvent, persistent_volume
from hostfit.core.provisioning.reserve import reserve, reserved_together
from hostfit.core.scheduling.fit import Obstacle, ObstacleKind
from hostfit.core.scheduling.pods import PodFacts
from hostfit.core.scheduling.score_cache import ScoreCache
from hostfit.core.storage.disks import NO_DISKS
from hostfit.extender.informers import ExtenderInformers
from hostfit.extender.volumes.resizing import write_growth
from hostfit.extender.volumes.selection import about_claim, hand_back, tell
from hostfit.extender.volumes.snapshotter import Snapshotter
from hostfit.kube.client import REQUEST_SECONDS
from hostfit.kube.errors import ApiError
from hostfit.kube.events import record_event
from hostfit.kube.queue import WorkQueue

log = logging.getLogger(__name__)

NODES_AT_ONCE = 5
# More orders would only queue on the node, until they count as stuck.
MOST_UNANSWERED = 64
REQUESTS_AT_ONCE = 8
RECHECK_SECONDS = 2
# How long a claim waits for its pod's other claims to be selected, or for the node to report.
RESERVE_TIMEOUT_SECONDS = 10
# A disk that has failed to make a volume gets no new one for this long.
DISK_COOLDOWN_SECONDS = 60
# This interval is for problems that last until an administrator fixes them.
SLOW_RECHECK_SECONDS = 10


class _UncertainWrites:
    """The writes that failed without a refusal. The API server may still carry one out, until its timeout."""

    def __init__(self) -> None:
        self._deadlines: dict[tuple[str, str], float] = {}

    def __contains__(self, key: tuple[str, str]) -> bool:
        return time.monotonic() < self._deadlines.get(key, 0)

    @contextlib.contextmanager
    def tracking(self, key: tuple[str, str]) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if not 400 <= error.status < 500:
                self._deadlines = {other: at for other, at in self._deadlines.items() if other in self}
                self._deadlines[key] = time.monotonic() + REQUEST_SECONDS
            raise


class Provisioner:
    def __init__(self, watches: ExtenderInformers, answers: ScoreCache, may_write: Callable[[], bool]) -> None:
        self._informers = watches
        self._claim_index = watches.register
        self._score_cache = answers
        self._may_write = may_write
        self._waiting_since: dict[str, dict[str, float]] = {}
        self._abandoned: dict[str, list[PersistentVolume]] = {}
        self._warned: dict[str, set[tuple[str, str]]] = {}
        self._uncertain_undos = _UncertainWrites()
        """By node, and the resourceVersion that the write needs."""
        self._uncertain_publications = _UncertainWrites()
        """By node and volume."""
        self._failed_clones: set[tuple[str, str]] = set()
        """By volume and disk, for the length of a cooldown."""
        self._changing: str | None = None
        self.queue = WorkQueue("volumes of node", self._reconcile, NODES_AT_ONCE)
        self.snapshotter: Snapshotter | None = None
        watches.accounts.listeners.append(self._node_changed)
        watches.claims.listeners.append(self._claim_changed)
        watches.volumes.listeners.append(self._volume_changed)

    def look_at_all(self) -> None:
        for node in self._claim_index.nodes | {
            node for node, r in self._informers.reports.items.items() if r.disks.orders
        }:
            self.queue.add(node)

    @contextlib.contextmanager
    def _own_change(self, node: str) -> Iterator[None]:
        """It does not enqueue the node, or a write that fails would be repeated without backoff. Await nothing here."""
        self._changing = node
        try:
            yield
        finally:
            self._changing = None

    def _node_changed(self, node: str) -> None:
        if node == self._changing:
            return
        if self._informers.accounts.disks(node) is not NO_DISKS or self._claim_index.has_volumes_on(node):
            self.queue.add(node)

    def _claim_changed(self, old: Claim | None, new: Claim | None) -> None:
        for claim in (old, new):
            if claim and claim.selected_node:
                self.queue.add(claim.selected_node)
        if new and (volume := self._claim_index.volumes.get(new.spec.volume_name)) and volume.node:
            self.queue.add(volume.node)

    def _volume_changed(self, old: PersistentVolume | None, new: PersistentVolume | None) -> None:
        if (volume := new or old) and volume.node:
            self.queue.add(volume.node)
            # We add no finalizer, so a PersistentVolume that was deleted before its claim vanishes once it is released.
            orders = (order for order in self._orders(volume.node) if order.action is not Action.GROW)
            ordered = any(order.volume == volume.metadata.name for order in orders)
            if new is None and volume.is_to_be_deleted and not ordered and self._may_write():
                self._abandoned.setdefault(volume.node, []).append(volume)

    def _orders(self, node: str) -> tuple[VolumeOrder, ...]:
        return self._informers.accounts.disks(node).orders

    async def _reconcile(self, node: str) -> None:
        if not self._may_write():
            return
        if self._informers.why_stale():
            self.queue.add_after(node, RECHECK_SECONDS)
            return
        try:
            await self._follow_orders(node)
            await self._grow(node)
            await self._follow_snapshots(node)
        except ApiError as error:
            if error.status != 409:
                raise
            # A busy node wins this race often. Its newer report enqueues it, which the queue's backoff would delay.
            self.queue.add_after(node, RECHECK_SECONDS)
            return
        await self._reserve_claims(node)
        await self._warn(node)
        if self._claim_index.selected_on(node) or self._informers.accounts.disks(node).creations:
            self.queue.add_after(node, RECHECK_SECONDS)

    async def _follow_orders(self, node: str) -> None:
        informers, now = self._informers, int(time.time())
        if node not in informers.reports.items or informers.accounts.disks(node).lacks_orders:
            return
        version, before = informers.reports.version_of(node), self._orders(node)
        steps = next_steps(node, informers.accounts.disks(node), self._claim_index, now)
        self._wait_for_uncertain_writes(node, version, steps)
        # A write whose reply was lost may have ordered the deletion already.
        deleting = {order.volume for order in before if order.action is Action.DELETE}
        unordered = [volume for volume in self._abandoned.pop(node, ()) if volume.metadata.name not in deleting]
        if abandoned := [volume for volume in unordered if not why_kept(volume, self._claim_index)]:
            self._abandoned[node] = list(abandoned)
        steps.orders += [deletion_of(volume, now) for volume in abandoned]
        # Before a volume is published, the write also proves that the cache has missed no Undo of it.
        if set(steps.orders) != set(before) or steps.to_publish:
            if await self._undoes_a_published_volume(node, steps.orders):
                self.queue.add_after(node, 0.2)
                return
            await self._write(node, version, steps.orders)
            if rest := self._abandoned.pop(node, [])[len(abandoned) :]:
                self._abandoned[node] = rest
        for claims, cause, failed_disks, failed_clone_disks in steps.to_hand_back:
            for key in ((claims[0].volume, disk) for disk in failed_clone_disks):
                self._failed_clones.add(key)
                asyncio.get_running_loop().call_later(DISK_COOLDOWN_SECONDS, self._failed_clones.discard, key)
            for disk in failed_disks:
                with self._own_change(node):
                    informers.accounts.rest_disk(node, disk)
                asyncio.get_running_loop().call_later(
                    DISK_COOLDOWN_SECONDS, informers.accounts.rest_disk, node, disk, False
                )
            async with self._reporting_errors(node, about_claim(claims[0]), "ProvisioningFailed"):
                await hand_back(informers, self._score_cache, claims, node, cause)
        slots = asyncio.Semaphore(REQUESTS_AT_ONCE)

        async def publish(claim: Claim, volume: Volume) -> None:
            async with slots, self._reporting_errors(node, about_claim(claim), "ProvisioningFailed"):
                await self._publish(claim, volume, node)

        await asyncio.gather(*itertools.starmap(publish, steps.to_publish))
        for wiped in steps.wiped:
            async with self._reporting_errors(node, _about_volume(wiped), "VolumeFailedDelete"):
                await informers.client.delete(kinds.VOLUME, wiped.metadata.name, wiped.metadata.uid)

    async def _grow(self, node: str) -> None:
        informers = self._informers
        steps = growths(node, self._claim_index, int(time.time()))
        if orders := [growth.order for growth in steps if growth.order]:
            await self._write(node, informers.reports.version_of(node), [*self._orders(node), *orders])
        if any(order.action is Action.GROW for order in self._orders(node)):
            self.queue.add_after(node, SLOW_RECHECK_SECONDS)
        for growth in steps:
            async with self._reporting_errors(node, about_claim(growth.claim), "VolumeResizeFailed"):
                await write_growth(informers, growth)

    async def _follow_snapshots(self, node: str) -> None:
        if self.snapshotter is None or self._informers.accounts.disks(node).lacks_orders:
            return
        version, before = self._informers.reports.version_of(node), self._orders(node)
        orders = await self.snapshotter.follow(node)
        if orders is not None and set(orders) != set(before):
            async with self._reporting_errors(node, kinds.NODE.reference(node, node), "SnapshotCreationFailed"):
                await self._write(node, version, orders)
        if self.snapshotter.is_waiting(node):
            self.queue.add_after(node, RECHECK_SECONDS)

    def _wait_for_uncertain_writes(self, node: str, version: str, steps: Steps) -> None:
        """An Undo and a PersistentVolume of one volume must never both land. The Create stays, so we come back."""
        before = {order.volume: order for order in self._orders(node)}
        steps.orders = [
            before[order.volume]
            if _is_new_undo(order) and (node, order.volume) in self._uncertain_publications
            else order
            for order in steps.orders
        ]
        # A write that changes nothing keeps the resourceVersion, so the Undo could still land after it.
        if (node, version) in self._uncertain_undos and set(steps.orders) == set(self._orders(node)):
            steps.to_publish.clear()

    @contextlib.asynccontextmanager
    async def _reporting_errors(self, node: str, about: Json, reason: str) -> AsyncIterator[None]:
        """An error becomes an Event on that object, and the node's other objects go on."""
        try:
            yield
        except Exception as error:
            has_lost_race = isinstance(error, ApiError) and error.status in (404, 409)
            self.queue.add_after(node, 0.2 if has_lost_race else RECHECK_SECONDS)
            if not has_lost_race:
                log.warning("%s %s: %s", about["kind"], about["name"], error, exc_info=not isinstance(error, ApiError))
                message = f"hostfit has met an error, and keeps trying: {error}"
                await record_event(self._informers.client, about, reason, message, warning=True, once=message)

    async def _warn(self, node: str) -> None:
        """Records an Event for each volume that stays, and for each order that nobody here understands."""
        claim_index, warnings = self._claim_index, []
        for volume in claim_index.volumes_on(node):
            if volume.is_to_be_deleted and (cause := why_not_deleted(volume, claim_index)):
                message = f"{node} cannot delete the volume, and keeps trying: {cause}"
                warnings.append((_about_volume(volume), "VolumeFailedDelete", message))
        for order in self._orders(node):
            if not isinstance(order.action, Action) and (claim := claim_index.claims.get(order.claim)):
                message = f"{node} has an order to {order.action!r} the volume, which this release leaves alone"
                warnings.append((about_claim(claim), "UnknownAction", message))
        before, warned = self._warned.pop(node, set()), set()
        for about, reason, message in warnings:
            key = (about["uid"], message)
            if key in before or await record_event(
                self._informers.client, about, reason, message, warning=True, once=message
            ):
                warned.add(key)
        if warnings:
            self._warned[node] = warned
            self.queue.add_after(node, SLOW_RECHECK_SECONDS)

    async def _undoes_a_published_volume(self, node: str, orders: Sequence[VolumeOrder]) -> bool:
        """An Undo destroys data, so it must not rest on a cache that has yet to see the PersistentVolume."""
        for order in orders:
            if _is_new_undo(order) and order.published:
                body = await self._informers.client.get(kinds.VOLUME, order.volume)
                if body and decode_volume(body).node == node:
                    return True
        return False

    async def _write(self, node: str, version: str, orders: Sequence[VolumeOrder]) -> None:
        """Writes only over the version that the orders were decided on, so even two writers cannot overfill a disk."""
        disks, lists = self._informers.accounts.disks(node), dict[str, list[Json]](volumeOrders=[], moreVolumeOrders=[])
        for order in orders:
            field = "moreVolumeOrders" if disks.is_listed_apart(order) else "volumeOrders"
            lists[field].append(order.to_json() | {"id": order.id or secrets.token_hex(8)})
        patch = {"metadata": {"resourceVersion": version}, "spec": {key: one or None for key, one in lists.items()}}
        has_undo = any(map(_is_new_undo, orders))
        with self._uncertain_undos.tracking((node, version)) if has_undo else contextlib.nullcontext():
            self._informers.reports.remember(await self._informers.client.patch(kinds.TOPOLOGY_STATUS, node, patch))

    async def _publish(self, claim: Claim, volume: Volume, node: str) -> None:
        informers = self._informers
        hostname, storage_class = informers.hostnames.items.get(node), self._claim_index.classes.get(claim.class_name)
        # Another node may have taken the disk while this one's orders were written.
        if not (hostname and storage_class) or volume.disk in informers.accounts.disk_owners.taken(node):
            return
        try:
            order = informers.accounts.disks(node).creations.get(volume.name)
            source = order.source if order else None
            manifest = persistent_volume(claim, storage_class, volume, node, hostname.label, source)
            with self._uncertain_publications.tracking((node, volume.name)):
                informers.volumes.remember(await informers.client.create(kinds.VOLUME, manifest))
        except ApiError as error:
            if error.status not in (400, 403, 422):
                raise
            # Any other node would meet the same rule, so the volume waits.
            await tell(informers, claim, ClaimEvent("ProvisioningFailed", f"its PersistentVolume is refused: {error}"))
        else:
            await tell(
                informers, claim, ClaimEvent("ProvisioningSucceeded", f"made {volume.path} on {node}"), warning=False
            )

    async def _reserve_claims(self, node: str) -> None:
        """Claims that arrive together are reserved in one write."""
        version, claim_index = self._informers.reports.version_of(node), self._claim_index
        disks = self._informers.accounts.disks(node)
        room = MOST_UNANSWERED - sum(
            one.action is Action.CREATE and one.id not in disks.results for one in disks.orders
        )
        reserved: list[Claim] = []
        refused: dict[str, tuple[list[Claim], Obstacle]] = {}
        errors: list[tuple[Claim, Exception]] = []
        try:
            for claim in claim_index.selected_on(node):
                if len(reserved) >= room or claim.volume in refused or not any(claim_index.unserved_among([claim])):
                    continue
                try:
                    pod, claims = reserved_together(claim, node, claim_index)
                    if obstacle := self._assume(node, pod, claims):
                        refused |= {one.volume: (claims, obstacle) for one in claims if one.selected_node == node}
                    else:
                        reserved.append(claim)
                except Exception as error:
                    errors.append((claim, error))
            if reserved:
                async with self._reporting_errors(node, about_claim(reserved[0]), "ProvisioningFailed"):
                    await self._write(node, version, self._orders(node))
        finally:
            if reserved:
                with self._own_change(node):
                    self._informers.forget_assumed(node)
        for claim, cause in errors:
            async with self._reporting_errors(node, about_claim(claim), "ProvisioningFailed"):
                raise cause
        if not reserved or self._informers.reports.version_of(node) != version:
            await self._hand_back_or_wait(node, refused)

    def _assume(self, node: str, pod: PodFacts | None, claims: Sequence[Claim]) -> Obstacle | None:
        """Adds the orders to the cached report, so that neither the next claim nor a bind takes their capacity.

        If a newer report replaces that one meanwhile, their write fails too.
        """
        if any(claim.selected_node != node for claim in claims):
            return Obstacle(ObstacleKind.UNSETTLED, "not all claims of its pod have selected this node")
        avoid = {disk for volume, disk in self._failed_clones if any(claim.volume == volume for claim in claims)}
        orders = reserve(node, pod, claims, self._claim_index, int(time.time()), avoid)
        if isinstance(orders, Obstacle):
            return orders
        with self._own_change(node):
            self._informers.accounts.assume_orders(node, orders)
        return None

    async def _hand_back_or_wait(self, node: str, refused: dict[str, tuple[list[Claim], Obstacle]]) -> None:
        before, waiting = self._waiting_since.pop(node, {}), {}
        for name, (claims, obstacle) in refused.items():
            since = before.get(name, time.monotonic())
            if obstacle.block is ObstacleKind.UNSETTLED and time.monotonic() <= since + RESERVE_TIMEOUT_SECONDS:
                waiting[name] = since
                continue
            async with self._reporting_errors(node, about_claim(claims[0]), "ProvisioningFailed"):
                selected = [one for one in claims if one.selected_node]
                await hand_back(self._informers, self._score_cache, selected, node, str(obstacle))
        if waiting:
            self._waiting_since[node] = waiting


def _is_new_undo(order: VolumeOrder) -> bool:
    return order.action is Action.UNDO and not order.id


def _about_volume(volume: PersistentVolume) -> Json:
    return kinds.VOLUME.reference(volume.metadata.name, volume.metadata.uid)
