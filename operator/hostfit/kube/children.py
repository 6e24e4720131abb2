"""Keeping the objects that hostfit makes equal to what it wants."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from hostfit.api.base import Json
from hostfit.api.kinds import Kind
from hostfit.api.names import MANAGED_BY_LABEL, OPERATOR
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError
from hostfit.kube.informer import Informer
from hostfit.kube.queue import WorkQueue


def covers(live: Any, wanted: Any) -> bool:
    """Whether `live` has all that is wanted. It may have more keys, since the server fills in defaults."""
    if isinstance(wanted, dict):
        return isinstance(live or {}, dict) and all(covers((live or {}).get(k), value) for k, value in wanted.items())
    if isinstance(wanted, list):
        live = live or []
        return isinstance(live, list) and len(live) == len(wanted) and all(map(covers, live, wanted))
    # The server leaves out empty values.
    return bool(live == wanted or (live is None and not wanted))


def _parse(body: bytes) -> Json:
    child: Json = msgspec.json.decode(body)
    child["metadata"].pop("managedFields", None)
    return child


class Children:
    """Creates, mends and deletes the operator's objects of one kind, so that they are those of `wanted()`."""

    def __init__(
        self,
        client: Client,
        kind: Kind,
        wanted: Callable[[], Sequence[Json]],
        namespace: str | None = None,
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        self._wanted = wanted
        self._on_change = on_change
        # What was last sent, and the version that it gave. An admission plugin may store something else than we sent.
        self._sent: dict[str, tuple[Json, str]] = {}
        self.errors: dict[str, str] = {}
        self.written_at: dict[str, float] = {}
        self.queue = WorkQueue(kind.plural, self._reconcile, pause=0.1)
        self.informer = Informer(
            client, kind, _parse, self._changed, namespace, labelSelector=f"{MANAGED_BY_LABEL}={OPERATOR}"
        )

    def is_settled(self, manifest: Json) -> bool:
        """Whether the child exists as wanted."""
        name = manifest["metadata"]["name"]
        live = self.informer.items.get(name)
        if live is None:
            return False
        # Items of a list come without apiVersion and kind.
        content = {key: value for key, value in manifest.items() if key not in ("apiVersion", "kind")}
        return covers(live, content) or self._sent.get(name) == (manifest, live["metadata"]["resourceVersion"])

    def _changed(self, old: Json | None, new: Json | None) -> None:
        self.queue.add()
        self._on_change()

    async def _reconcile(self, _: str) -> None:
        wanted = {manifest["metadata"]["name"]: manifest for manifest in self._wanted()}
        failures: dict[str, ApiError] = {}
        for name in sorted(wanted.keys() | self.informer.items.keys()):
            try:
                await self._settle(name, wanted.get(name))
            except ApiError as error:
                failures[name] = error
        errors = {name: error.message for name, error in failures.items() if error.status in (400, 403, 422)}
        if errors != self.errors:
            self.errors = errors
            self._on_change()
        if failures:
            raise next(iter(failures.values()))

    async def _settle(self, name: str, manifest: Json | None) -> None:
        client, kind, namespace = self.informer.client, self.informer.kind, self.informer.namespace
        live = self.informer.items.get(name)
        if manifest is None:
            self._sent.pop(name, None)
            self.written_at.pop(name, None)
            if live:
                await client.delete(kind, name, live["metadata"]["uid"], namespace)
            return
        if self.is_settled(manifest):
            return
        try:
            # Patching first also takes back a child whose label was removed, which hides it from the watch.
            reply = await client.patch(kind, name, manifest, namespace)
        except ApiError as error:
            if error.status != 404:
                raise
            reply = await client.create(kind, manifest)
        self._sent[name] = (manifest, _parse(reply)["metadata"]["resourceVersion"])
        self.written_at[name] = time.monotonic()
        self.informer.remember(reply)
