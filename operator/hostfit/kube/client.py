"""A small asynchronous client. It hands back undecoded JSON, so that each caller decodes only what it needs."""

import asyncio
import contextlib
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Any, Self

import aiohttp
import msgspec
from multidict import CIMultiDict

from hostfit import __version__
from hostfit.api.base import Json
from hostfit.api.kinds import Kind
from hostfit.api.text import printable
from hostfit.kube.access import Access
from hostfit.kube.errors import AccessError, ApiError
from hostfit.kube.session import open_session

log = logging.getLogger(__name__)

REQUEST_SECONDS = 30
STALL_SECONDS = 10
TOKEN_REFRESH_SECONDS = 60
PAGE_SIZE = 500
NOT_LEADING = 412
QUIET_WAIT_SECONDS = 3


class _ListMeta(msgspec.Struct):
    version: str = msgspec.field(name="resourceVersion", default="0")
    next_page: str = msgspec.field(name="continue", default="")


class Page(msgspec.Struct):
    metadata: _ListMeta
    items: list[msgspec.Raw] | None = None


class WatchEvent(msgspec.Struct):
    type: str
    object: msgspec.Raw


OPENED = WatchEvent("OPENED", msgspec.Raw())
"""The first event of each watch: the server has accepted it."""


class _Refusal(msgspec.Struct):
    message: str
    code: int = 500


def _error(status: int | None, body: bytes | msgspec.Raw) -> ApiError:
    try:
        refusal = msgspec.json.decode(body, type=_Refusal)
    except msgspec.DecodeError:
        return ApiError(status or 500, bytes(body)[:200].decode(errors="replace").strip())
    return ApiError(status or refusal.code, refusal.message)


def _retry_after(response: aiohttp.ClientResponse) -> int | None:
    """The seconds after which a busy server wants the request again."""
    seconds = response.headers.get("Retry-After", "")
    return int(seconds) if (response.status == 429 or response.status >= 500) and seconds.isdecimal() else None


async def whole_lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The lines of a watch's body, of any length. A last one that was cut short is dropped."""
    rest = b""
    async for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in filter(None, lines):
            yield line


class Client:
    """Use with `async with`. Every failure is an ApiError.

    `retries` is how often a request is repeated when the server answers with Retry-After. hostfit's pods leave it at 0.
    Their queues retry after a fresh look, whereas a bind or an eviction that waited here would rest on an old one.
    """

    def __init__(
        self, access: Access, component: str = "hostfit", may_write: Callable[[], bool] = lambda: True, retries: int = 0
    ) -> None:
        self._retries = retries
        self.access = access
        self.component = component
        self.may_write = may_write
        """Called before each write, so that a leader that was paused writes nothing after it has lost its Lease."""
        self.requests = Counter[tuple[str, int]]()
        """Request counts by method and HTTP status. The status is 0 if there was no response."""
        self._authorization: str | None = None
        self._authorized_until = 0.0
        self._session = open_session(
            access,
            # Compression costs more CPU on both sides than it saves inside a cluster.
            headers={"User-Agent": f"{component}/{__version__}", "Accept-Encoding": "identity"},
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def _headers(self, content_type: str) -> dict[str, str]:
        if time.monotonic() >= self._authorized_until:
            try:
                self._authorization = self.access.authorization()
            except AccessError as error:
                raise ApiError(0, str(error)) from error
            self._authorized_until = time.monotonic() + TOKEN_REFRESH_SECONDS
        headers = {"Content-Type": content_type}
        return headers | {"Authorization": self._authorization} if self._authorization else headers

    @contextlib.asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, str] | None = None,
        body: Any = None,
        content_type: str = "application/json",
        seconds: float | None = REQUEST_SECONDS,
        headers: Sequence[tuple[str, str]] = (),
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        if method != "GET" and not self.may_write():
            raise ApiError(NOT_LEADING, "this replica does not lead")
        if self._session.closed:
            raise ApiError(0, f"the connection to {self.access.server} has ended")
        if method != "GET" and seconds:
            # The API server then gives up when we do, so callers know how long an unanswered write may still land.
            params = {"timeout": f"{seconds}s", **(params or {})}
        for retries_left in range(self._retries, -1, -1):
            response = None
            try:
                async with self._session.request(
                    method,
                    self.access.server + path,
                    params=params,
                    data=None if body is None else msgspec.json.encode(body),
                    headers=CIMultiDict([*self._headers(content_type).items(), *headers]),
                    timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=5),
                    server_hostname=self.access.server_name,
                    allow_redirects=False,
                ) as response:
                    self.requests[method, response.status] += 1
                    if response.status < 300:
                        yield response
                        return
                    if response.status == 401:
                        self._authorized_until = 0.0
                        self.access.on_refusal()
                    refusal = _error(response.status, await response.read())
            except (aiohttp.ClientError, OSError) as error:
                if response is None:
                    self.requests[method, 0] += 1
                way = f" through the proxy {self.access.proxy_address}" if self.access.proxy else ""
                raise ApiError(0, f"cannot reach {self.access.server}{way}: {str(error) or 'timed out'}") from error
            if not retries_left or (pause := _retry_after(response)) is None:
                raise refusal
            if pause > QUIET_WAIT_SECONDS:
                log.warning("warning: waiting %d s, as the server asks: %s", pause, printable(str(refusal)))
            await asyncio.sleep(pause)

    async def request(self, method: str, path: str, **options: Any) -> bytes:
        async with self.open(method, path, **options) as response:
            return await response.read()

    async def get(self, kind: Kind, name: str, namespace: str | None = None) -> bytes | None:
        """The object, or None if there is none."""
        try:
            return await self.request("GET", kind.path(name, namespace))
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def pages(self, kind: Kind, namespace: str | None = None, **selectors: str) -> AsyncIterator[Page]:
        params = {"limit": str(PAGE_SIZE), **selectors}
        while True:
            body = await self.request("GET", kind.path(namespace=namespace), params=params)
            page = msgspec.json.decode(body, type=Page)
            yield page
            if not page.metadata.next_page:
                return
            params["continue"] = page.metadata.next_page

    async def list(self, kind: Kind, namespace: str | None = None, **selectors: str) -> list[bytes]:
        return [bytes(item) async for page in self.pages(kind, namespace, **selectors) for item in page.items or ()]

    async def watch(
        self, kind: Kind, version: int, seconds: int, namespace: str | None = None, **selectors: str
    ) -> AsyncIterator[WatchEvent]:
        """Events after a version. The server ends the stream after `seconds`; if it does not, the stream is stalled."""
        params = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": str(version),
            "timeoutSeconds": str(seconds),
            **selectors,
        }
        async with self.open(
            "GET", kind.path(namespace=namespace), params=params, seconds=seconds + STALL_SECONDS
        ) as response:
            yield OPENED
            async for line in whole_lines(response.content.iter_any()):
                event = msgspec.json.decode(line, type=WatchEvent)
                if event.type == "ERROR":
                    raise _error(None, event.object)
                yield event

    async def create(self, kind: Kind, manifest: Json) -> bytes:
        return await self.request("POST", kind.path(namespace=manifest["metadata"].get("namespace")), body=manifest)

    async def patch(
        self, kind: Kind, name: str, patch: Any, namespace: str | None = None, subresource: str | None = None
    ) -> bytes:
        """A dict is sent as a merge patch, and a list as a JSON patch."""
        form = "merge-patch" if isinstance(patch, dict) else "json-patch"
        path = kind.path(name, namespace, subresource)
        return await self.request("PATCH", path, body=patch, content_type=f"application/{form}+json")

    async def apply(self, kind: Kind, manifest: Json) -> bytes:
        path = kind.path(manifest["metadata"]["name"], manifest["metadata"].get("namespace"))
        params = {"fieldManager": self.component, "force": "true"}
        return await self.request(
            "PATCH", path, params=params, body=manifest, content_type="application/apply-patch+yaml"
        )

    async def delete(
        self, kind: Kind, name: str, uid: str, namespace: str | None = None, grace: int | None = None
    ) -> None:
        """Deletes the object with this UID, and never a later one of the same name.

        A missing object is not an error.
        """
        options = {"preconditions": {"uid": uid}, "propagationPolicy": "Background", "gracePeriodSeconds": grace}
        try:
            await self.request("DELETE", kind.path(name, namespace), body=options)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
