"""Keeps each node's CSIStorageCapacity objects in step with its disks."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from hostfit.api import kinds, names
from hostfit.api.claims import StorageClass
from hostfit.core.provisioning.storage_capacity import capacities
from hostfit.core.storage.index import Index
from hostfit.core.storage.requests import bytes_of
from hostfit.extender.informers import ExtenderInformers, NodeInfo
from hostfit.kube.informer import Informer
from hostfit.kube.queue import WorkQueue

PAUSE_SECONDS = 1
_FIGURES = ("capacity", "maximumVolumeSize")


class _Published(NamedTuple):
    name: str
    uid: str
    node: str
    figures: tuple[int, ...]


def _parse(body: bytes) -> _Published:
    item = msgspec.json.decode(body)
    metadata, figures = item["metadata"], tuple(bytes_of(item.get(field, 0)) for field in _FIGURES)
    node = metadata.get("annotations", {}).get(names.VOLUME_NODE, "?")
    return _Published(metadata["name"], metadata["uid"], node, figures)


class CapacityPublisher:
    def __init__(self, informers: ExtenderInformers, namespace: str, may_write: Callable[[], bool]) -> None:
        self._informers, self._namespace, self._may_write = informers, namespace, may_write
        self._on_node = Index()
        self.queue = WorkQueue("capacity of node", self._reconcile, workers=4, pause=PAUSE_SECONDS)
        ours = f"{names.NAME_LABEL}=hostfit,{names.COMPONENT_LABEL}=capacity"
        self.published = Informer(
            informers.client, kinds.STORAGE_CAPACITY, _parse, self._changed, namespace, labelSelector=ours
        )
        informers.accounts.listeners.append(self._node_changed)
        informers.hostnames.listeners.append(self._host_changed)
        informers.classes.listeners.append(self._class_changed)

    def look_at_all(self) -> None:
        for node in {*self._informers.reports.items, *self._on_node.keys()}:
            self._node_changed(node)

    def _node_changed(self, node: str) -> None:
        if node in self._on_node or self._informers.accounts.disks(node).pools:
            self.queue.add(node)

    def _host_changed(self, old: NodeInfo | None, new: NodeInfo | None) -> None:
        if (node := new or old) and (old and old.label) != (new and new.label):
            self._node_changed(node.name)

    def _class_changed(self, old: StorageClass | None, new: StorageClass | None) -> None:
        if any(one and one.is_csi for one in (old, new)):
            self.look_at_all()

    def _changed(self, old: _Published | None, new: _Published | None) -> None:
        if item := new or old:
            self._on_node.move(item.name, [old.node] if old else (), [new.node] if new else ())
            self.queue.add(item.node)

    async def _reconcile(self, node: str) -> None:
        await self.published.synced.wait()
        if not self._may_write():
            return
        client, kind, host = self._informers.client, kinds.STORAGE_CAPACITY, self._informers.hostnames.items.get(node)
        manifests = capacities(node, host.label, self._namespace, self._informers.register) if host else ()
        wanted = {manifest["metadata"]["name"]: manifest for manifest in manifests}
        for stale in [self.published.items[name] for name in self._on_node.under(node) if name not in wanted]:
            await client.delete(kind, stale.name, stale.uid, self._namespace)
        for name, manifest in wanted.items():
            live = self.published.items.get(name)
            if not live or (live.node, live.figures) != (node, tuple(bytes_of(manifest[one]) for one in _FIGURES)):
                self.published.remember(await client.apply(kind, manifest))
