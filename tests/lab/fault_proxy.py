"""A plain HTTP way to a real API server, on which a test can stall, refuse and count requests."""

import asyncio
import contextlib
import socket
import threading

import aiohttp
import yaml
from aiohttp import web

from hostfit.kube.access import find_access

_GONE = b'{"type":"ERROR","object":{"kind":"Status","code":410,"message":"too old resource version"}}\n'


class FaultProxy:
    """Set `status` to refuse everything with it. While `stalled`, watches stay open and say nothing."""

    def __init__(self, cluster, folder):
        self._access = find_access(str(cluster.kubeconfig))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._loop = asyncio.new_event_loop()
        self._watches = {}
        self.status = None
        self.stalled = False
        self.refused = 0
        self.writes = []
        self.kubeconfig = folder / f"proxy-{self._listener.getsockname()[1]}.kubeconfig"
        cluster = {"server": f"http://127.0.0.1:{self._listener.getsockname()[1]}"}
        config = {
            "clusters": [{"name": "proxy", "cluster": cluster}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy"}}],
            "current-context": "proxy",
        }
        self.kubeconfig.write_text(yaml.safe_dump(config))

    def __enter__(self):
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=(self._serve(),))
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()
        self._loop.close()

    @property
    def watches(self):
        return len(self._watches)

    def end_watches(self, expired=False):
        """With `expired`, as a server does that has compacted their place away."""

        async def end():
            for response, task in list(self._watches.items()):
                with contextlib.suppress(ConnectionError):
                    await response.write(_GONE if expired else b"")
                task.cancel()

        asyncio.run_coroutine_threadsafe(end(), self._loop).result()

    async def _serve(self):
        connector, timeout = aiohttp.TCPConnector(ssl=self._access.tls, limit=0), aiohttp.ClientTimeout()
        async with aiohttp.ClientSession(connector=connector, timeout=timeout) as self._session:
            runner = web.ServerRunner(web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.1)
            await runner.setup()
            await web.SockSite(runner, self._listener).start()
            await self._stopping.wait()
            await runner.cleanup()

    async def _handle(self, request):
        if self.status:
            self.refused += 1
            return web.json_response({"kind": "Status", "code": self.status, "message": "a fault"}, status=self.status)
        if request.method != "GET" and "/leases" not in request.path:
            self.writes.append(f"{request.method} {request.path}")
        headers = {name: request.headers[name] for name in ("Content-Type", "Accept") if name in request.headers}
        url, response = self._access.server + request.path_qs, web.StreamResponse()
        try:
            async with self._session.request(
                request.method, url, data=await request.read() or None, headers=headers
            ) as reply:
                response.set_status(reply.status)
                response.content_type = reply.content_type
                await response.prepare(request)
                if request.query.get("watch") == "true":
                    self._watches[response] = asyncio.current_task()
                async for chunk in reply.content.iter_any():
                    if self.stalled and response in self._watches:
                        await asyncio.Event().wait()
                    await response.write(chunk)
                if self.stalled and response in self._watches:
                    await asyncio.Event().wait()
        except (aiohttp.ClientError, ConnectionError):
            if request.transport:
                request.transport.abort()
        finally:
            self._watches.pop(response, None)
        return response
