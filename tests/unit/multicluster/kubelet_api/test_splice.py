"""The relay of an upgraded connection, over real sockets."""

import asyncio
import contextlib

import aiohttp
import pytest
import uvloop
from aiohttp import web

from hostfit.multicluster.kubelet_api.splice import splice, upgrade_headers

UPGRADE = b"Connection: Upgrade\r\nUpgrade: SPDY/3.1\r\nX-Stream-Protocol-Version: v4\r\n"
MIB = 2**20


@contextlib.asynccontextmanager
async def relayed():
    """Yields the streams of the caller and of the target, and the request as the target saw it."""
    accepted = asyncio.Queue()
    target = await asyncio.start_server(lambda *streams: accepted.put_nowait(streams), "127.0.0.1")
    url = f"http://127.0.0.1:{target.sockets[0].getsockname()[1]}"

    async def handle(request):
        async with aiohttp.ClientSession() as session, session.post(url, headers=upgrade_headers(request)) as response:
            await splice(request, response)
        return web.StreamResponse()

    relay = await asyncio.get_running_loop().create_server(web.Server(handle, handler_cancellation=True), "127.0.0.1")
    caller = await asyncio.open_connection(*relay.sockets[0].getsockname())
    private = b"Authorization: Bearer secret\r\nImpersonate-User: admin\r\n"
    caller[1].write(b"POST / HTTP/1.1\r\nHost: node\r\n" + UPGRADE + private + b"\r\n")
    there = await accepted.get()
    request = await there[0].readuntil(b"\r\n\r\n")
    there[1].write(b"HTTP/1.1 101 Switching Protocols\r\nAudit-Id: 1\r\n" + UPGRADE + b"\r\nearly")
    assert await caller[0].readuntil(b"early") == b"HTTP/1.1 101 Switching Protocols\r\n" + UPGRADE + b"\r\nearly"
    with (
        contextlib.closing(relay),
        contextlib.closing(target),
        contextlib.closing(caller[1]),
        contextlib.closing(there[1]),
    ):
        yield caller, there, request


def test_only_the_headers_of_the_upgrade_pass():
    async def scenario():
        async with relayed() as (_, _, request):
            assert UPGRADE in request and b"secret" not in request and b"admin" not in request

    uvloop.run(scenario())


@pytest.mark.parametrize("direction", [1, -1], ids=["to the target", "to the caller"])
def test_a_slow_reader_stops_the_writer_and_still_gets_every_byte(direction):
    async def scenario():
        async with relayed() as (caller, there, _):
            (_, writer), (reader, _) = (caller, there)[::direction]
            sent = 0
            with pytest.raises(TimeoutError):
                while sent < 200:
                    writer.write(bytes([sent]) * MIB)
                    sent += 1
                    async with asyncio.timeout(0.3):
                        await writer.drain()
            writer.close()
            assert await reader.read() == b"".join(bytes([number]) * MIB for number in range(sent))

    uvloop.run(scenario())
