"""The liveness and readiness routes of each process."""

from __future__ import annotations

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from aiohttp.web_request import BaseRequest
from aiohttp.web_response import Response
from aiohttp.web_server import Server

from hostfit.concurrency.tasks import dead_task
from hostfit.errors import HostfitError
from hostfit.kube.informer import Informer

if TYPE_CHECKING:
    from aiohttp import web

SHUTDOWN_SECONDS = 1
# A healthy watch is confirmed at least once a minute.
DEAD_WATCH_SECONDS = 180

Check = Callable[[], str | None]
Handler = Callable[[BaseRequest], Awaitable[Response]]


def dead_watches(informers: Iterable[Informer[Any]]) -> str | None:
    dead = [informer.kind.plural for informer in informers if informer.silent_seconds > DEAD_WATCH_SECONDS]
    return f"no word of {', '.join(dead)} from the API server for {DEAD_WATCH_SECONDS} s" if dead else None


def _route(check: Check) -> Handler:
    async def answer(_: BaseRequest) -> Response:
        problem = check()
        return Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")

    return answer


def probe_routes(not_live: Check, not_ready: Check) -> dict[str, Handler]:
    """Each check returns what is wrong, or None. A process with a dead task is never live."""
    return {"/healthz": _route(lambda: dead_task() or not_live()), "/readyz": _route(not_ready)}


def probe_app(not_live: Check, not_ready: Check) -> web.Application:
    from aiohttp import web

    app = web.Application()
    app.add_routes(web.get(path, handler) for path, handler in probe_routes(not_live, not_ready).items())
    return app


@contextlib.contextmanager
def _listening(host: str | None, port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HostfitError(f"cannot listen on {host or ''}:{port}: {error.strerror}") from error


@contextlib.asynccontextmanager
async def serving(
    app: web.Application, port: int, host: str | None = None, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    from aiohttp import web

    runner = web.AppRunner(app, access_log=None, shutdown_timeout=SHUTDOWN_SECONDS)
    await runner.setup()
    try:
        with _listening(host, port):
            await web.TCPSite(runner, host, port, ssl_context=tls).start()
        yield
    finally:
        await runner.cleanup()


@contextlib.asynccontextmanager
async def serving_routes(routes: Mapping[str, Handler], port: int, host: str | None = None) -> AsyncIterator[None]:
    """For the pods on every node. It serves GET on fixed paths without aiohttp's applications, which take 1.4 MiB."""

    async def dispatch(request: BaseRequest) -> Response:
        if request.path not in routes:
            return Response(status=404)
        return await routes[request.path](request) if request.method in ("GET", "HEAD") else Response(status=405)

    server = Server(dispatch, access_log=None)
    with _listening(host, port):
        listener = await asyncio.get_running_loop().create_server(server, host, port)
    try:
        yield
    finally:
        listener.close()
        server.pre_shutdown()
        await server.shutdown(SHUTDOWN_SECONDS)
