"""Writes the steps of a node's snapshots to their VolumeSnapshotContents."""

import time
from collections.abc import Callable

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.disks import VolumeOrder
from hostfit.api.snapshots import Snapshot, SnapshotContent, decode_content, decode_snapshot
from hostfit.concurrency.tasks import notify
from hostfit.core.provisioning.snapshot_index import UNPLACED, node_of
from hostfit.core.provisioning.snapshots import ContentStep, snapshot_steps
from hostfit.extender.informers import ExtenderInformers
from hostfit.kube.errors import ApiError
from hostfit.kube.events import record_event
from hostfit.kube.informer import Informer
from hostfit.kube.status import timestamp


class Snapshotter:
    """The snapshot CRDs may come and go at any time, so nothing else waits for these informers."""

    def __init__(self, informers: ExtenderInformers, enqueue: Callable[[str], None]) -> None:
        self._informers, self._enqueue = informers, enqueue
        self._index = index = informers.register.snapshots
        self.contents = Informer(informers.client, kinds.SNAPSHOT_CONTENT, decode_content, index.set_content)
        self.snapshots = Informer(informers.client, kinds.SNAPSHOT, decode_snapshot, index.set_snapshot)
        self.contents.listeners.append(self._content_changed)
        self.snapshots.listeners.append(self._snapshot_changed)
        self._told: dict[str, str] = {}

    def look_at_all(self) -> None:
        for node in set(map(node_of, self._index.contents.values())):
            self._enqueue(node)

    def is_waiting(self, node: str) -> bool:
        contents = self._index.on_node(node)
        return any(one.is_to_be_deleted or not one.status.ready_to_use for one in contents)

    def _content_changed(self, old: SnapshotContent | None, new: SnapshotContent | None) -> None:
        if old and not new:
            self._told.pop(old.metadata.uid, None)
        for node in {node_of(one) for one in (old, new) if one and one.metadata.name not in self._index.foreign}:
            self._enqueue(node)
            self._wake_pods(node)

    def _snapshot_changed(self, old: Snapshot | None, new: Snapshot | None) -> None:
        if new and (content := self._index.contents.get(new.status.bound_volume_snapshot_content_name)):
            self._wake_pods(node_of(content))

    def _wake_pods(self, node: str) -> None:
        """A pod whose claim waits for a snapshot may fit that node now."""
        if node != UNPLACED:
            notify(self._informers.accounts.listeners, node)

    async def follow(self, node: str) -> list[VolumeOrder] | None:
        """Returns the orders that the node should have now, or None while the contents are not known."""
        if not self.contents.synced.is_set() or self.contents.error:
            return None
        before = self._informers.accounts.disks(node).orders
        steps, orders = snapshot_steps(node, self._informers.register, int(time.time()))
        versions = [self.contents.version_of(step.content.metadata.name) for step in steps]
        for step, version in zip(steps, versions, strict=True):
            try:
                await self._write(step, version)
            except ApiError as error:
                # Its orders stay as they are, and the other contents go on.
                name = handle.name if (handle := step.content.handle) else None
                orders = [one for one in orders if one.volume != name] + [one for one in before if one.volume == name]
                if error.status not in (404, 409):
                    await self._tell(step.content, f"hostfit cannot write to it, and keeps trying: {error}")
        return orders

    async def _write(self, step: ContentStep, version: str) -> None:
        """Each write fails with a conflict if the content has changed since the step was decided."""
        content, status, error = step.content, step.status, step.content.status.error
        is_news = step.has_failed or not (error and error.message == step.problem)
        if step.problem and is_news and not content.is_to_be_deleted:
            status = {"readyToUse": False, "error": {"message": step.problem, "time": timestamp()}}
        if status:
            await self._patch(content, {"metadata": {"resourceVersion": version}, "status": status}, "status")
        elif step.metadata:
            await self._patch(content, {"metadata": step.metadata | {"resourceVersion": version}})
        if step.problem:
            await self._tell(content, step.problem)

    async def _patch(self, content: SnapshotContent, patch: Json, subresource: str | None = None) -> None:
        client, name = self._informers.client, content.metadata.name
        self.contents.remember(await client.patch(kinds.SNAPSHOT_CONTENT, name, patch, subresource=subresource))

    async def _tell(self, content: SnapshotContent, message: str) -> None:
        name, uid = content.metadata.name, content.metadata.uid
        reason = "SnapshotDeleteError" if content.is_to_be_deleted else "SnapshotCreationFailed"
        about, client = kinds.SNAPSHOT_CONTENT.reference(name, uid), self._informers.client
        if self._told.get(uid) != message and await record_event(
            client, about, reason, message, warning=True, once=message
        ):
            self._told[uid] = message
