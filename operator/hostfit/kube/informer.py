"""A cache of one kind, kept current by list and watch."""

import asyncio
import logging
import random
import time
from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from hostfit.api.kinds import Kind
from hostfit.concurrency.tasks import notify
from hostfit.kube.client import OPENED, Client
from hostfit.kube.errors import ApiError

log = logging.getLogger(__name__)

T = TypeVar("T")

WATCH_SECONDS = (45, 60)
MAX_BACKOFF_SECONDS = 5.0
ABSENT_KIND_SECONDS = 10.0


class _Identity(msgspec.Struct, rename="camel"):
    resource_version: str
    name: str = ""
    namespace: str = ""


class _Envelope(msgspec.Struct):
    metadata: _Identity


_envelope = msgspec.json.Decoder(_Envelope)


class Informer(Generic[T]):
    """Holds `parse(object)` by name, or by namespace/name when it spans namespaces.

    `on_change(old, new)` is called only when the parsed value changes, so fields that `parse` drops cost no work.
    An error in `parse` or in a listener is that object's alone. One that cannot be read leaves `items`.
    """

    def __init__(
        self,
        client: Client,
        kind: Kind,
        parse: Callable[[bytes], T],
        on_change: Callable[[T | None, T | None], None] = lambda old, new: None,
        namespace: str | None = None,
        **selectors: str,
    ) -> None:
        self.client = client
        self.kind = kind
        self.namespace = namespace
        self.items: dict[str, T] = {}
        self.unreadable: dict[str, str] = {}
        """Why an existing object is not in `items`, by key."""
        self.synced = asyncio.Event()
        self.error: Exception | None = None
        self._parse = parse
        self.listeners = [on_change]
        self._selectors = selectors
        self._versions: dict[str, int] = {}
        self._cursor = 0
        self._heard_at = time.monotonic()

    @property
    def silent_seconds(self) -> float:
        """How long ago the API server last confirmed the cache."""
        return time.monotonic() - self._heard_at

    def version_of(self, key: str) -> str:
        """For a write that must fail if the object is no longer as cached."""
        return str(self._versions.get(key, 1))

    def has_seen(self, key: str, version: str) -> bool:
        return int(version) <= self._versions.get(key, -1)

    def remember(self, body: bytes) -> None:
        """Caches the response to one of our writes, so that the next reconcile does not repeat the write."""
        key, version = self._identify(body)
        # Once the watch has passed this version, it may also have delivered the object's deletion.
        if version > self._cursor:
            self._put(key, version, body)

    async def relist(self) -> None:
        """Lists everything again, and drops the objects whose deletion the watch missed."""
        listed, list_version = set(), 0
        async for page in self.client.pages(self.kind, self.namespace, **self._selectors):
            list_version = int(page.metadata.version)
            for item in page.items or ():
                key, version = self._identify(item)
                listed.add(key)
                # A version older than the last list's means that etcd was restored, so trust the list.
                if self._versions.get(key, 0) <= self._cursor and self._versions.get(key) != version:
                    self._versions.pop(key, None)
                self._put(key, version, item)
        newest_known = max(list_version, self._cursor)
        for key in [key for key, version in self._versions.items() if key not in listed and version <= newest_known]:
            self._drop(key)
        self._cursor = list_version
        self._heard()
        self.synced.set()

    def _heard(self) -> None:
        self._heard_at = time.monotonic()
        self.error = None

    async def run(self, *, optional: bool = False) -> None:
        """An optional kind may be installed and removed at any time. While it is absent, `synced` is clear."""
        backoff, must_list = 0.1, True
        while True:
            started = time.monotonic()
            try:
                if must_list:
                    await self.relist()
                    must_list = False
                await self._watch()
            except Exception as error:
                # The watch can resume from its version only after a lost connection or a temporary overload.
                must_list = must_list or not (isinstance(error, ApiError) and error.status in (0, 429, 503))
                repeated, self.error = str(error) == str(self.error), error
                status = error.status if isinstance(error, ApiError) else None
                # The API server answers 429 while it fills its cache of a new kind.
                if not (optional and (repeated or status in (404, 429))):
                    is_expected = repeated or isinstance(error, ApiError | msgspec.DecodeError)
                    log.warning("watching %s: %s", self.kind.plural, error, exc_info=not is_expected)
                # An API server that has just started refuses everything until it has read the roles.
                if optional and (status == 404 or (status == 403 and repeated)):
                    self.synced.clear()
                    await asyncio.sleep(ABSENT_KIND_SECONDS)
                    continue
            backoff = 0.1 if time.monotonic() - started > 10 else min(backoff * 2, MAX_BACKOFF_SECONDS)
            await asyncio.sleep(backoff * random.uniform(0.5, 1))

    async def _watch(self) -> None:
        seconds = random.randint(*WATCH_SECONDS)
        async for event in self.client.watch(self.kind, self._cursor, seconds, self.namespace, **self._selectors):
            if event is OPENED:
                self.error = None
                continue
            key, version = self._identify(event.object)
            self._cursor = version
            self._heard()
            if event.type == "DELETED":
                if version >= self._versions.get(key, 0):
                    self._drop(key)
            elif event.type != "BOOKMARK":
                self._put(key, version, event.object)
        self._heard()

    def _identify(self, body: bytes | msgspec.Raw) -> tuple[str, int]:
        identity = _envelope.decode(body).metadata
        spans_namespaces = identity.namespace and not self.namespace
        key = f"{identity.namespace}/{identity.name}" if spans_namespaces else identity.name
        return key, int(identity.resource_version)

    def _put(self, key: str, version: int, body: bytes | msgspec.Raw) -> None:
        if version <= self._versions.get(key, -1):
            return
        self._versions[key] = version
        try:
            new = self._parse(bytes(body))
        except Exception as error:
            if self.unreadable.get(key) != str(error):
                log.error("ignoring %s %r, which cannot be read: %s", self.kind.kind, key, error)
            self.unreadable[key] = str(error)
            if key in self.items:
                self._announce(self.items.pop(key), None)
            return
        self.unreadable.pop(key, None)
        old = self.items.get(key)
        if old != new:
            self.items[key] = new
            self._announce(old, new)

    def _drop(self, key: str) -> None:
        self._versions.pop(key, None)
        self.unreadable.pop(key, None)
        if key in self.items:
            self._announce(self.items.pop(key), None)

    def _announce(self, old: T | None, new: T | None) -> None:
        notify(self.listeners, old, new)
