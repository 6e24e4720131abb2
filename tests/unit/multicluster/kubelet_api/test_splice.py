"""The relay of an upgraded connection, over real TLS sockets and on the operator's event loop."""

import asyncio
import contextlib
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import pytest
import uvloop
from aiohttp import web

from hostfit.multicluster.kubelet_api.splice import _End, splice, upgrade_headers
from tests.lab.pki import Authority

UPGRADE = b"Connection: Upgrade\r\nUpgrade: SPDY/3.1\r\nX-Stream-Protocol-Version: v4\r\n"
MIB = 2**20


@pytest.fixture
def tls(tmp_path):
    """The contexts of a server and of a client."""
    authority = Authority(tmp_path)
    authority.create()
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(*authority.issue("server", "server", addresses=["127.0.0.1"]))
    return server, ssl.create_default_context(cafile=authority.certificate)


def read_head(connection):
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        head += connection.recv(1)
    return head


@contextlib.contextmanager
def relayed(server_tls, client_tls):
    """Yields the sockets of the caller and of the target, and the request as the target saw it."""

    async def handle(request):
        options = {"headers": upgrade_headers(request), "ssl": client_tls}
        async with aiohttp.ClientSession() as session, session.post(url, **options) as response:
            await splice(request, response)
        done.set()
        return web.StreamResponse()

    async def relay():
        server = web.Server(handle)
        async with await asyncio.get_running_loop().create_server(server, sock=front, ssl=server_tls):
            await done.wait()
            await asyncio.to_thread(finished.wait)

    done, finished = asyncio.Event(), threading.Event()
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor())
        stack.callback(finished.set)
        front, back = (stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2))
        url = f"https://127.0.0.1:{back.getsockname()[1]}"
        plain = socket.create_connection(front.getsockname(), timeout=10)
        pool.submit(uvloop.run, relay())
        caller = stack.enter_context(client_tls.wrap_socket(plain, server_hostname="127.0.0.1"))
        private = b"Authorization: Bearer secret\r\nImpersonate-User: admin\r\n"
        caller.sendall(b"POST / HTTP/1.1\r\nHost: node\r\n" + UPGRADE + private + b"\r\n")
        there = stack.enter_context(server_tls.wrap_socket(back.accept()[0], server_side=True))
        request = read_head(there)
        there.sendall(b"HTTP/1.1 101 Switching Protocols\r\nAudit-Id: 1\r\n" + UPGRADE + b"\r\nearly")
        assert read_head(caller) == b"HTTP/1.1 101 Switching Protocols\r\n" + UPGRADE + b"\r\n"
        assert caller.recv(5) == b"early"
        yield caller, there, request


def test_only_the_headers_of_the_upgrade_pass(tls):
    with relayed(*tls) as (_, _, request):
        assert UPGRADE in request and b"secret" not in request and b"admin" not in request


@pytest.mark.parametrize("direction", [1, -1], ids=["to the target", "to the caller"])
def test_a_slow_reader_stops_the_writer(tls, direction):
    with relayed(*tls) as (caller, there, _):
        writer, _ = (caller, there)[::direction]
        writer.settimeout(0.3)
        with pytest.raises(TimeoutError):
            for _ in range(100):
                writer.sendall(bytes(MIB))


@pytest.mark.parametrize("direction", [1, -1], ids=["to the target", "to the caller"])
def test_what_was_sent_just_before_the_end_reaches_a_reader_that_is_behind(tls, direction, monkeypatch):
    def pause_for_a_while(end, data):
        """As for a slow reader, with no need to fill the kernel's buffers to just the right level."""
        if data == b"pause":
            source = end._replaced.transport
            source.pause_reading()
            asyncio.get_running_loop().call_later(0.2, source.resume_reading)
        data_received(end, data)

    data_received = _End.data_received
    monkeypatch.setattr(_End, "data_received", pause_for_a_while)
    with relayed(*tls) as (caller, there, _):
        writer, reader = (caller, there)[::direction]
        writer.sendall(b"pause")
        assert reader.recv(5) == b"pause"
        writer.sendall(b"the end")
        socket.socket.shutdown(writer, socket.SHUT_WR)
        assert reader.recv(7) == b"the end"
