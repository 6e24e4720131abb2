"""Copies the Events of a target's remote pods to their local pods."""

import asyncio
import logging
import time
from dataclasses import dataclass, field
from functools import partial

import msgspec

from hostfit.api import kinds, names
from hostfit.api.base import Json
from hostfit.core.remote import events
from hostfit.core.remote.events import RemoteEvent, WriteBudget
from hostfit.core.remote.pods import annotation
from hostfit.kube.errors import ApiError
from hostfit.kube.informer import Informer
from hostfit.kube.queue import WorkQueue
from hostfit.multicluster.link import TargetLink
from hostfit.multicluster.session import Session

log = logging.getLogger(__name__)

WRITES_PER_SECOND = 20
"""The limit for all pods of one target together."""


@dataclass
class _Watch:
    """The Events of one namespace. They are watched only while it has remote pods, since no watch cache serves them."""

    session: Session
    task: asyncio.Task[None]
    by_pod: dict[str, list[RemoteEvent]]
    pods: set[str] = field(default_factory=set)


@dataclass
class _Copied:
    events: dict[str, RemoteEvent] = field(default_factory=dict)
    budget: WriteBudget = field(default_factory=WriteBudget)


class EventMirror:
    def __init__(self, link: TargetLink) -> None:
        self._link = link
        self._watches: dict[str, _Watch] = {}
        self._copied: dict[str, _Copied] = {}
        self.queue = WorkQueue(f"Events of a pod in {link.name}", self._reconcile)
        link.on_pair.append(self.queue.add)

    async def _reconcile(self, key: str) -> None:
        """Makes one write at most, so that the pods take turns."""
        link, (namespace, _, name) = self._link, key.partition("/")
        if (pod := link.pods.get(key)) is None or link.node_problem:
            self._forget(key)
            return
        if not (link.session and link.session.survey.has_events(namespace)):
            return
        watch, now = self._watch(link.session, namespace), time.time()
        watch.pods.add(key)
        copied = self._copied.setdefault(key, _Copied())
        current = events.merged(watch.by_pod.get(name, ()), annotation(pod, names.REMOTE_UID), now)
        copied.events = {name: copied.events[name] for name in copied.events.keys() & {one.identity for one in current}}
        if (event := events.next_to_copy(current, copied.events)) is None:
            return
        if wait := copied.budget.wait(now):
            self.queue.add_after(key, wait)
            return
        has_written = await self._copy(event, pod)
        copied.events[event.identity] = event
        self.queue.add(key)
        if has_written:
            copied.budget.spend(now)
            await asyncio.sleep(1 / WRITES_PER_SECOND)

    async def _copy(self, event: RemoteEvent, pod: Json) -> bool:
        """Returns False if the copy was current, as after a failover."""
        home, manifest = self._link.home, events.local_event(event, pod, self._link.name)
        name, namespace = manifest["metadata"]["name"], manifest["metadata"]["namespace"]
        try:
            if (body := await home.get(kinds.EVENT, name, namespace)) is None:
                await home.create(kinds.EVENT, manifest)
            elif patch := events.update_of(msgspec.json.decode(body), event, self._link.name):
                await home.patch(kinds.EVENT, name, patch, namespace)
            else:
                return False
        except ApiError as error:
            if error.status not in (400, 403, 422):
                raise
            log.warning("cannot copy the Event %s to the pod %s: %s", event.reason, pod["metadata"]["name"], error)
        return True

    def _watch(self, session: Session, namespace: str) -> _Watch:
        if (watch := self._watches.get(namespace)) is None or watch.session is not session:
            by_pod: dict[str, list[RemoteEvent]] = {}
            changed, of_pods = partial(self._changed, namespace, by_pod), "involvedObject.kind=Pod"
            informer = Informer(
                session.client, kinds.EVENT, events.parse_event, changed, namespace, fieldSelector=of_pods
            )
            watch = self._watches[namespace] = _Watch(session, session.spawn(informer.run()), by_pod)
        return watch

    def _changed(
        self, namespace: str, by_pod: dict[str, list[RemoteEvent]], old: RemoteEvent | None, new: RemoteEvent | None
    ) -> None:
        if old:
            by_pod[old.pod_name].remove(old)
            if not by_pod[old.pod_name]:
                del by_pod[old.pod_name]
        if new:
            by_pod.setdefault(new.pod_name, []).append(new)
            if (key := f"{namespace}/{new.pod_name}") in self._link.pods:
                self.queue.add(key)

    def _forget(self, key: str) -> None:
        self._copied.pop(key, None)
        namespace = key.partition("/")[0]
        if watch := self._watches.get(namespace):
            watch.pods.discard(key)
            if not watch.pods:
                self._watches.pop(namespace).task.cancel()
