"""The extender's command line, and the listener that it describes."""

import ipaddress
import ssl
from dataclasses import dataclass

from hostfit.errors import HostfitError


@dataclass(frozen=True)
class ExtenderOptions:
    listen: str
    port: int
    """The port of the probes and metrics, which need no protection."""
    scheduler_name: str
    tls_cert: str | None = None
    tls_key: str | None = None
    client_ca: str | None = None
    scheduler_lease: str | None = None
    csi: bool = False

    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        if not (port.isdecimal() and 0 < int(port) < 65536):
            raise HostfitError(f"--listen {self.listen!r}: write an address and a port, such as 127.0.0.1:23000")
        return host.strip("[]"), int(port)

    def tls(self) -> ssl.SSLContext | None:
        """Whoever can call the extender can bind any pod to any node, so off loopback it must know its callers."""
        files = (self.tls_cert, self.tls_key, self.client_ca)
        if not any(files) and _is_loopback(self.address()[0]):
            return None
        if not (self.tls_cert and self.tls_key and self.client_ca):
            raise HostfitError(
                "the extender can bind pods, so with TLS or off loopback it needs client certificates:"
                " give --tls-cert, --tls-key and --client-ca"
            )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.verify_mode = ssl.CERT_REQUIRED
        try:
            context.load_cert_chain(self.tls_cert, self.tls_key)
            context.load_verify_locations(self.client_ca)
        except OSError as error:
            raise HostfitError(f"cannot load {self.tls_cert}, {self.tls_key} or {self.client_ca}: {error}") from error
        return context


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
