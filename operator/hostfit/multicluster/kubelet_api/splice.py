"""Joins two TLS connections that HTTP has upgraded, and copies bytes between them without reading them."""

import asyncio
from http import HTTPStatus

from aiohttp import ClientResponse, hdrs
from aiohttp.web_request import BaseRequest

WRITE_BUFFER_BYTES = 2**16
_NEGOTIATED = (hdrs.CONNECTION, hdrs.UPGRADE, "X-Stream-Protocol-Version", hdrs.SEC_WEBSOCKET_PROTOCOL)
_OF_REQUESTS = (*_NEGOTIATED, hdrs.SEC_WEBSOCKET_KEY, hdrs.SEC_WEBSOCKET_VERSION)
_OF_RESPONSES = (*_NEGOTIATED, hdrs.SEC_WEBSOCKET_ACCEPT)


def upgrade_headers(request: BaseRequest) -> list[tuple[str, str]]:
    """Only these go to the target. The caller's credentials and Impersonate headers must not."""
    return [(name, value) for name in _OF_REQUESTS for value in request.headers.getall(name, ())]


async def splice(request: BaseRequest, response: ClientResponse) -> None:
    """Passes the target's acceptance on to the caller, and returns once either has closed its connection."""
    connection, caller = response.connection, request.transport
    if caller is None or connection is None or connection.protocol is None or (target := connection.transport) is None:
        raise ConnectionResetError("the connection ended during its upgrade")
    status = HTTPStatus.SWITCHING_PROTOCOLS
    lines = [f"{name}: {value}" for name in _OF_RESPONSES for value in response.headers.getall(name, ())]
    caller.write("\r\n".join([f"HTTP/1.1 {status.value} {status.phrase}", *lines, "", ""]).encode())
    ended = asyncio.Event()
    _End(caller, target, ended)
    connection.protocol.set_parser(_End(target, caller, ended), None)
    await ended.wait()


class _End(asyncio.Protocol):
    """Takes a connection over from aiohttp. While it cannot write, the other is not read, so nothing piles up."""

    def __init__(self, own: asyncio.Transport, other: asyncio.Transport, ended: asyncio.Event) -> None:
        self._other = other
        self._ended = ended
        self._replaced = own.get_protocol()
        own.set_protocol(self)
        own.set_write_buffer_limits(WRITE_BUFFER_BYTES)
        # A paused TLS transport would go on reading its socket, and uvloop drops what it holds when that ends.
        own.set_read_buffer_limits(high=1, low=0)  # type: ignore[attr-defined]

    def data_received(self, data: bytes) -> None:
        if not self._other.is_closing():
            self._other.write(data)

    def pause_writing(self) -> None:
        self._other.pause_reading()

    def resume_writing(self) -> None:
        self._other.resume_reading()

    def connection_lost(self, error: Exception | None) -> None:
        if not self._other.is_closing():
            # TLS cannot shut down while it is not read.
            self._other.resume_reading()
            self._other.close()
        self._ended.set()
        self._replaced.connection_lost(error)

    def feed_data(self, data: bytes) -> tuple[bool, bytes]:
        """aiohttp hands over here what has arrived right behind the response's headers."""
        self.data_received(data)
        return False, b""

    def feed_eof(self) -> None:
        """aiohttp calls it after `connection_lost`."""
