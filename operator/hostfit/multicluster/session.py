"""The informers and tasks for one target.

A session lasts while the target answers and its probe result is unchanged.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from hostfit.api import kinds, names
from hostfit.api.base import Json
from hostfit.concurrency.tasks import notify, spawn
from hostfit.core.remote.health import TargetInfo
from hostfit.core.remote.pods import parse
from hostfit.core.remote.remote_pod import remote_pod_of
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError
from hostfit.kube.informer import Informer
from hostfit.multicluster.copies import Copies
from hostfit.multicluster.fallback_scheduler import FallbackScheduler

log = logging.getLogger(__name__)

SYNC_TIMEOUT_SECONDS = 60
OFFERS_AT_ONCE = 16


class Session:
    def __init__(self, home: Client, client: Client, source: str, survey: TargetInfo) -> None:
        self.client = client
        self.source = source
        self.survey = survey
        self.began = time.time()
        self.listeners: list[Callable[[Json | None, Json | None], None]] = []
        """Called with the old and the new object whenever a remote pod changes."""
        self.offer_slots = asyncio.Semaphore(OFFERS_AT_ONCE)
        self.copies = Copies(home, client, source, survey.usable, self.spawn)
        self.judge = None if survey.has_hostfit or survey.cannot_judge else FallbackScheduler(client)
        ours = f"{names.SOURCE_LABEL}={source}"
        self.guests = {
            namespace: Informer(client, kinds.POD, parse, self._changed, namespace, labelSelector=ours)
            for namespace in survey.usable
        }
        self.informers = [*self._ours(), *(self.judge.informers if self.judge else ())]
        self.has_failed = False
        """True once one of its tasks has died, so that a new session must replace it."""
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_open = False

    @contextlib.asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        """Waits until the caches have synced, and cancels all spawned tasks on exit. Raises ApiError."""
        informers = self.informers
        self._is_open = True
        try:
            for informer in informers:
                self.spawn(informer.run())
            try:
                async with asyncio.timeout(SYNC_TIMEOUT_SECONDS):
                    await asyncio.gather(*(one.synced.wait() for one in informers))
            except TimeoutError:
                cause = next((one.error for one in informers if isinstance(one.error, ApiError)), None)
                raise cause or ApiError(0, f"the cluster's lists took longer than {SYNC_TIMEOUT_SECONDS} s") from None
            yield
        finally:
            self._is_open = False
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        if not self._is_open:
            work.close()
            raise ApiError(0, "the connection to the cluster has ended")
        task = spawn(work, "session with a target", self._task_died)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _task_died(self, error: BaseException) -> None:
        log.error("the session with %s starts again, since a task has died", self.client.access.server, exc_info=error)
        self.has_failed = True

    def occupied_namespaces(self) -> set[str]:
        return {informer.namespace for informer in self._ours() if informer.items and informer.namespace}

    def guest(self, key: str) -> Json | None:
        namespace, _, name = key.partition("/")
        return self.guests[namespace].items.get(name) if namespace in self.guests else None

    async def read_guest(self, key: str) -> Json | None:
        """Reads a remote pod from the API server, for a decision that must not rest on a stale cache."""
        namespace, _, name = key.partition("/")
        body = await self.client.get(kinds.POD, name, namespace)
        pod = parse(body) if body else None
        return pod if pod and pod["metadata"]["labels"].get(names.SOURCE_LABEL) == self.source else None

    def manifest(self, pod: Json, *, as_candidate: bool, node: str = "", account: str | None = None) -> Json:
        with_class = self.survey.has_guest_class
        return remote_pod_of(
            pod, self.source, as_candidate=as_candidate, with_class=with_class, node=node, account=account
        )

    async def create_guest(self, manifest: Json) -> str:
        """Creates a remote pod and returns its UID."""
        body = await self.client.create(kinds.POD, manifest)
        self.guests[manifest["metadata"]["namespace"]].remember(body)
        return str(parse(body)["metadata"]["uid"])

    def _ours(self) -> list[Informer[Any]]:
        return [*self.guests.values(), *self.copies.informers.values()]

    def _changed(self, old: Json | None, new: Json | None) -> None:
        notify(self.listeners, old, new)
