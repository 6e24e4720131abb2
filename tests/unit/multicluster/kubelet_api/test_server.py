"""The virtual nodes' listener, over real TLS sockets and on the operator's event loop."""

import asyncio
import contextlib
import socket
import ssl

import uvloop

from hostfit.multicluster.kubelet_api import routes
from hostfit.multicluster.kubelet_api.certificate import ServingCertificate
from hostfit.multicluster.kubelet_api.endpoint import KubeletEndpoint, KubeletOptions
from hostfit.multicluster.kubelet_api.server import MAX_WITHOUT_CERTIFICATE, KubeletServer
from tests.bench.loading import free_port
from tests.lab.shell import wait_for


def test_refused_callers_that_do_not_hang_up_lock_nobody_out(monkeypatch):
    monkeypatch.setattr(routes, "LINGER_SECONDS", 0.5)
    port, tls = free_port(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE

    def call_and_stay():
        with contextlib.ExitStack() as staying:

            def is_answered():
                plain = socket.create_connection(("127.0.0.1", port), timeout=10)
                caller = staying.enter_context(tls.wrap_socket(plain))
                caller.sendall(b"GET /metrics HTTP/1.1\r\nHost: node\r\n\r\n")
                return b" 401 " in caller.recv(4096)

            return [wait_for("a 401", is_answered, 10, ignore=(OSError,)) for _ in range(MAX_WITHOUT_CERTIFICATE + 2)]

    async def serve():
        server = KubeletServer(None, KubeletEndpoint(KubeletOptions("ns", port=port)), {})
        server._certificate = ServingCertificate(None, "127.0.0.1", lambda: None)
        server._changed()
        async with server._listening("127.0.0.1"):
            return await asyncio.to_thread(call_and_stay)

    assert all(uvloop.run(serve()))
