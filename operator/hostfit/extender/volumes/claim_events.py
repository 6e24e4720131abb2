"""Tells a claim's owner why it is not served, and what to do when its volume is out of reach or overrun."""

from collections.abc import Callable

from hostfit.api.claims import Claim, PersistentVolume, StorageClass
from hostfit.api.names import RECOVERY
from hostfit.core.provisioning.persistent_volume import (
    CLONING,
    ClaimEvent,
    why_not_cloned,
    why_not_grown,
    why_overrun,
    why_stranded,
    why_unserved,
)
from hostfit.core.scheduling.nodes import NodeFacts
from hostfit.extender.informers import ExtenderInformers, NodeInfo
from hostfit.extender.volumes.selection import annotate, tell
from hostfit.kube.queue import WorkQueue

# A policy, a class and a claim that are applied together reach the caches at slightly different times.
GRACE_SECONDS = 2


class ClaimEventRecorder:
    def __init__(self, watches: ExtenderInformers, may_write: Callable[[], bool]) -> None:
        self._informers = watches
        self._claim_index = watches.register
        self._may_write = may_write
        self._recorded: dict[str, set[ClaimEvent]] = {}
        self.queue = WorkQueue("claim", self._reconcile, workers=2)
        watches.claims.listeners.append(self._claim_changed)
        watches.classes.listeners.append(self._class_changed)
        watches.volumes.listeners.append(lambda old, new: self._enqueue(new))
        watches.hostnames.listeners.append(self._node_changed)
        watches.reports.listeners.append(self._report_changed)

    def look_at_all(self) -> None:
        for claim in self._claim_index.claims.values():
            self._claim_changed(None, claim)

    def _claim_changed(self, old: Claim | None, new: Claim | None) -> None:
        if old and (new is None or new.metadata.uid != old.metadata.uid):
            self._recorded.pop(old.metadata.key, None)
        if new and (new.class_name in self._claim_index.classes or self._volume_of(new)):
            self.queue.add_after(new.metadata.key, GRACE_SECONDS)

    def _class_changed(self, old: StorageClass | None, new: StorageClass | None) -> None:
        if new and new.metadata.name in self._claim_index.classes:
            self.look_at_all()

    def _node_changed(self, old: NodeInfo | None, new: NodeInfo | None) -> None:
        if node := new or old:
            for volume in self._claim_index.volumes_on(node.name):
                self._enqueue(volume)

    def _report_changed(self, old: NodeFacts | None, new: NodeFacts | None) -> None:
        if old and (new is None or old.policy != new.policy or old.disks.pools.keys() - new.disks.pools):
            for claim in self._claim_index.claims.values():
                if claim.is_pending:
                    self._claim_changed(None, claim)
        if new and (old is None or old.disks != new.disks):
            for volume in self._claim_index.volumes_on(new.name):
                self._enqueue(volume)
            for claim in self._claim_index.selected_on(new.name):
                self._claim_changed(None, claim)

    def _enqueue(self, volume: PersistentVolume | None) -> None:
        if volume and volume.node and volume.spec.claim_ref:
            self.queue.add_after(volume.spec.claim_ref.key, GRACE_SECONDS)

    def _volume_of(self, claim: Claim) -> PersistentVolume | None:
        volume = self._claim_index.volumes.get(claim.spec.volume_name)
        return volume if volume and volume.node else None

    async def _reconcile(self, key: str) -> None:
        informers, claim = self._informers, self._claim_index.claims.get(key)
        if claim is None or not self._may_write():
            return
        events: list[ClaimEvent | None] = []
        if volume := self._volume_of(claim):
            disks = informers.accounts.disks(volume.node)
            stranded = why_stranded(volume, volume.node in informers.hostnames.items, disks)
            if claim.metadata.annotations.recovery != (stranded.message if stranded else ""):
                await annotate(informers, claim, RECOVERY, stranded.message if stranded else None)
            events = [stranded] if stranded else [why_not_grown(claim), why_overrun(volume, disks)]
        elif self._claim_index.lacks_volume(claim):
            events = [self._why_waiting(claim)]
        before, recorded = self._recorded.pop(key, set()), set()
        for event in filter(None, events):
            if event in before or await tell(informers, claim, event, warning=event.reason != CLONING):
                recorded.add(event)
            else:
                self.queue.add_after(key, GRACE_SECONDS * 10)
        if recorded:
            self._recorded[key] = recorded

    def _why_waiting(self, claim: Claim) -> ClaimEvent | None:
        disks = self._informers.accounts.disks(claim.selected_node)
        if (order := disks.creations.get(claim.volume)) and order.source:
            return why_not_cloned(claim, disks.volume_on(order.disk, order.volume))
        need, reports = self._claim_index.need(claim), self._informers.reports.items.values()
        types = {type for report in reports if (type := report.disks.pools.get(need.pool))}
        return why_unserved(need, types, {report.policy for report in reports if report.policy})
