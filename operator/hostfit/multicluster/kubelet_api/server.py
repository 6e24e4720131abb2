"""The one HTTPS server for all virtual nodes. The leader runs it while there is a target."""

import asyncio
import contextlib
import logging
import ssl
from collections.abc import AsyncIterator, Mapping

import msgspec
from aiohttp.web_protocol import RequestHandler
from aiohttp.web_server import Server

from hostfit.api import kinds
from hostfit.core.remote.permissions import TO_SERVE_STREAMS
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError
from hostfit.kube.informer import Informer
from hostfit.multicluster.credentials import present
from hostfit.multicluster.kubelet_api.certificate import ServingCertificate
from hostfit.multicluster.kubelet_api.endpoint import NO_SIGNER, KubeletEndpoint
from hostfit.multicluster.kubelet_api.routes import KubeletRoutes
from hostfit.multicluster.link import TargetLink
from hostfit.multicluster.probe import first_denied

log = logging.getLogger(__name__)

RETRY_SECONDS = 2
HANDSHAKE_SECONDS = 10
IDLE_SECONDS = 30
# A slow reader may need this long for the end of a stream that the target has closed.
CLOSING_SECONDS = 900
MAX_URL_BYTES = 2**20
MAX_HEADERS = 32
MAX_HEADER_BYTES = 2**14
MAX_WITHOUT_CERTIFICATE = 32
_CLIENT_CA = "metadata.name=extension-apiserver-authentication"


class _RationingServer(Server):
    """Anyone can connect, send a large request and have a token reviewed. The API server always has a certificate."""

    def connection_made(self, handler: RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        if not transport.get_extra_info("peercert"):
            open_ones = (one.transport for one in self.connections if one.transport)
            if sum(not one.get_extra_info("peercert") for one in open_ones) > MAX_WITHOUT_CERTIFICATE:
                transport.abort()


class KubeletServer:
    def __init__(self, home: Client, endpoint: KubeletEndpoint, links: Mapping[str, TargetLink]) -> None:
        self._home = home
        self._endpoint = endpoint
        self._links = links
        self._authorities = Informer(
            home, kinds.CONFIG_MAP, _client_ca, self._changed, "kube-system", fieldSelector=_CLIENT_CA
        )
        self._certificate: ServingCertificate | None = None
        self._tls = _context()

    async def run(self) -> None:
        while True:
            try:
                if denied := await first_denied(self._home, TO_SERVE_STREAMS):
                    problem = f"the operator may not {denied}: apply the multi-cluster component of this release"
                    self._endpoint.withdraw(problem)
                elif address := await self._own_address():
                    await self._serve(address)
            except ApiError as error:
                log.warning("the virtual nodes cannot serve yet: %s", error)
            except OSError as error:
                self._endpoint.withdraw(f"the operator cannot listen on port {self._endpoint.options.port}: {error}")
            await asyncio.sleep(RETRY_SECONDS)

    async def _own_address(self) -> str | None:
        options = self._endpoint.options
        body = await self._home.request("GET", kinds.POD.path(options.pod_name, options.namespace))
        address: str | None = msgspec.json.decode(body)["status"].get("podIP")
        return address

    async def _serve(self, address: str) -> None:
        signer = self._endpoint.options.signer
        await self._authorities.relist()
        self._certificate = certificate = ServingCertificate(self._home, address, self._changed)
        self._changed()
        async with self._listening(address), asyncio.TaskGroup() as tasks:
            self._endpoint.publish(address)
            tasks.create_task(self._authorities.run())
            if signer != NO_SIGNER:
                tasks.create_task(certificate.keep_signed(signer, self._a_node))

    def _a_node(self) -> str:
        return min((link.node for link in self._links.values()), default="hostfit")

    @contextlib.asynccontextmanager
    async def _listening(self, address: str) -> AsyncIterator[None]:
        routes = KubeletRoutes(self._home, self._links)
        server = _RationingServer(
            routes.handle,
            handler_cancellation=True,
            access_log=None,
            keepalive_timeout=IDLE_SECONDS,
            max_line_size=MAX_URL_BYTES,
            max_headers=MAX_HEADERS,
            max_field_size=MAX_HEADER_BYTES,
        )
        # A listener keeps its context, so each handshake is handed on to the current one.
        first = _context()
        first.sni_callback = lambda connection, *_: setattr(connection, "context", self._tls)
        listener = await asyncio.get_running_loop().create_server(
            server,
            address,
            self._endpoint.options.port,
            ssl=first,
            ssl_handshake_timeout=HANDSHAKE_SECONDS,
            ssl_shutdown_timeout=CLOSING_SECONDS,
        )
        try:
            yield
        finally:
            listener.close()
            for connection in server.connections:
                if connection.transport:
                    connection.transport.abort()

    def _changed(self, *_: object) -> None:
        if (certificate := self._certificate) is None:
            return
        tls = _context()
        present(tls, certificate.pem)
        try:
            for authorities in filter(None, self._authorities.items.values()):
                tls.load_verify_locations(cadata=authorities)
        except (ssl.SSLError, TypeError) as error:
            log.error("the cluster's client CA cannot be read, so only tokens are accepted: %s", error)
        self._tls = tls
        if certificate.is_settled or self._endpoint.options.signer == NO_SIGNER:
            self._endpoint.certified(certificate.problem)


def _client_ca(body: bytes) -> str:
    return str(msgspec.json.decode(body).get("data", {}).get("client-ca-file", ""))


def _context() -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.verify_mode = ssl.CERT_OPTIONAL
    # Kubernetes also trusts an intermediate CA without its root.
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    # A resumed session skips the check of its certificate. Go's clients resume only with tickets.
    tls.options |= ssl.OP_NO_TICKET
    tls.num_tickets = 0
    return tls
