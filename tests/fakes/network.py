"""Stands in for aiohttp's session, so that the real `Client` talks to fake API servers and opens no socket."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

import aiohttp
import msgspec
import pytest

from hostfit.api import kinds
from hostfit.kube.access import Access
from hostfit.kube.client import Client
from tests.fakes.api_server import ApiServer, Fault, Request, Watch
from tests.fakes.store import Refusal

KINDS = {kind.plural: kind for kind in vars(kinds).values() if isinstance(kind, kinds.Kind)}
KINDS |= {versions[0].plural: versions[0] for versions in (kinds.MUTATING_POLICIES, kinds.MUTATING_BINDINGS)}
WRITE_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class Network:
    """While the monkeypatch lasts, every Client reaches the servers in `servers`, by host name, and nothing else."""

    def __init__(self, monkeypatch: pytest.MonkeyPatch) -> None:
        self.servers: dict[str, ApiServer] = {}
        # Loading the system's certificates is slow, and no connection here uses TLS.
        monkeypatch.setattr(ssl, "create_default_context", lambda **_: TLS)
        monkeypatch.setattr(aiohttp, "TCPConnector", lambda **_: None)
        monkeypatch.setattr(aiohttp, "ClientSession", lambda **_: _Session(self.servers))

    def add(self, server: ApiServer) -> ApiServer:
        self.servers[urlsplit(address_of(server)).hostname] = server
        return server


def address_of(server: ApiServer) -> str:
    return f"https://{server.name}.invalid"


def client_of(server: ApiServer, user: str = "hostfit", may_write: Callable[[], bool] = lambda: True) -> Client:
    """`user` is the client's bearer token, by which a fault can single out its requests."""
    return Client(Access(address_of(server), TLS, lambda: f"Bearer {user}"), may_write=may_write)


def client_at(server: ApiServer, version: dict[str, str]) -> Client:
    """A client whose server says this at /version."""
    client = client_of(server)
    request = client.request

    async def with_version(method, path, **options):
        return msgspec.json.encode(version) if path == "/version" else await request(method, path, **options)

    client.request = with_version
    return client


@dataclass
class _Response:
    status: int
    body: bytes = b""
    content: Watch | None = None

    async def read(self) -> bytes:
        return self.body


class _Session:
    def __init__(self, servers: dict[str, ApiServer]) -> None:
        self._servers = servers
        self.closed = False

    async def close(self) -> None:
        self.closed = True

    @contextlib.asynccontextmanager
    async def request(self, method, url, *, params, data, headers, timeout, **_) -> AsyncIterator[_Response]:
        address = urlsplit(url)
        server, request = self._servers[address.hostname], _parse(method, address.path, params, data, headers)
        server.requests.append(request)
        async with asyncio.timeout(timeout.total):
            response = await _exchange(server, request, server.fault_for(request))
            if request.verb == "watch" and response.status == 200:
                response.content = Watch(server, request)
            try:
                yield response
            finally:
                if response.content:
                    response.content.close()


async def _exchange(server: ApiServer, request: Request, fault: Fault) -> _Response:
    loop = asyncio.get_running_loop()
    handled = loop.create_future()

    def handle() -> None:
        try:
            if fault.status is not None:
                raise Refusal(fault.status, "an injected error")
            code, body = 200, None if request.verb == "watch" else server.handle(request)
        except Refusal as refusal:
            code, body = refusal.status["code"], refusal.status
        if not handled.cancelled():
            handled.set_result(_Response(code, msgspec.json.encode(body)))

    # It is a callback, so that cancelling the caller does not take back a request that is on its way.
    if fault.delay:
        loop.call_later(fault.delay, handle)
    else:
        loop.call_soon(handle)
    if fault.disconnect:
        raise ConnectionResetError("connection reset by peer")
    response = await handled
    if fault.reply_delay:
        await asyncio.sleep(fault.reply_delay)
    if fault.lose_reply or fault.status == 0:
        raise ConnectionResetError("connection reset by peer")
    return response


def _parse(method: str, path: str, params, data: bytes | None, headers) -> Request:
    parts = [unquote(part) for part in path.split("/")[3 if path.startswith("/api/") else 4 :]]
    namespace = ""
    if parts[0] == "namespaces" and len(parts) > 2:
        namespace, parts = parts[1], parts[2:]
    plural, name, subresource = [*parts, "", ""][:3]
    params = dict(params or {})
    if method != "GET":
        verb = WRITE_VERBS[method]
    elif name:
        verb = "get"
    else:
        verb = "watch" if "watch" in params else "list"
    return Request(
        verb=verb,
        kind=KINDS[plural],
        namespace=namespace,
        name=name,
        subresource=subresource,
        params=params,
        body=msgspec.json.decode(data) if data else None,
        content_type=headers["Content-Type"],
        user=headers["Authorization"].removeprefix("Bearer "),
    )
