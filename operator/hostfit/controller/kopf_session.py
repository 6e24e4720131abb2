"""The HTTP session of kopf's watches.

kopf stops for good at most errors of a watch, even at a single 401. So this session shows kopf each error as one that
it survives: a failed connection, which it retries, or a version that is too old, after which it lists again.
"""

import logging
from collections.abc import AsyncIterator
from http import HTTPStatus
from typing import Any

import aiohttp
import msgspec

from hostfit.api.names import GROUP, VERSION
from hostfit.kube.access import Access
from hostfit.kube.client import WatchEvent, whole_lines
from hostfit.kube.session import open_session

log = logging.getLogger(__name__)

_OUR_KINDS = f"/apis/{GROUP}/{VERSION}/"
_TOO_OLD = msgspec.json.encode({"type": "ERROR", "object": {"code": HTTPStatus.GONE}})


def open_kopf_session(access: Access) -> aiohttp.ClientSession:
    async def authorize(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        # Tokens are rotated, so each request asks for the current one.
        if authorization := access.authorization():
            request.headers["Authorization"] = authorization
        request.server_hostname = access.server_name
        return await send(request)

    return open_session(access, _survivable, authorize)


async def _survivable(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    response = await send(request)
    # A retry after a 410 would ask for the same version, so that is passed on as the watch's first event.
    if "watch" in request.url.query and (response.ok or response.status == HTTPStatus.GONE):
        response.content = _WatchBody(response.content, is_too_old=not response.ok)  # type: ignore[assignment]
        response.status = HTTPStatus.OK
        return response
    # Discovery handles its own errors, and a 429 says how long to wait.
    is_fatal = _OUR_KINDS in request.url.path and not response.ok and response.status != HTTPStatus.TOO_MANY_REQUESTS
    if is_fatal or response.status == HTTPStatus.UNAUTHORIZED:
        response.close()
        raise aiohttp.ClientConnectionError(f"the API server answered {response.status} {response.reason}")
    return response


class _WatchBody:
    """Passes on whole events only."""

    def __init__(self, body: aiohttp.StreamReader, is_too_old: bool) -> None:
        self._body = body
        self._is_too_old = is_too_old

    def __getattr__(self, name: str) -> Any:
        return getattr(self._body, name)

    async def iter_chunked(self, size: int) -> AsyncIterator[bytes]:
        if self._is_too_old:
            yield _TOO_OLD + b"\n"
            return
        async for line in whole_lines(self._body.iter_chunked(size)):
            yield _survivable_event(line) + b"\n"


def _survivable_event(line: bytes) -> bytes:
    try:
        event = msgspec.json.decode(line, type=WatchEvent)
    except msgspec.DecodeError as error:
        log.warning("a watch sent something that is no event: %s", error)
        return _TOO_OLD
    if event.type != "ERROR":
        return line
    log.info("listing again after an error of a watch: %s", bytes(event.object).decode(errors="replace"))
    return _TOO_OLD
