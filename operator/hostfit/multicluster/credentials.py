"""Turns a ClusterTarget's Secret into credentials for its cluster."""

import base64
import functools
import logging
import os
import ssl
from collections.abc import Mapping

import msgspec

from hostfit.api.clustertarget import SecretKey
from hostfit.core.remote.health import Fault
from hostfit.core.remote.kubeconfig import BadKubeconfig, Credentials, read_kubeconfig
from hostfit.kube.access import Access, trusting

log = logging.getLogger(__name__)


def secret_data(body: bytes) -> dict[str, bytes]:
    return {key: base64.b64decode(value or "") for key, value in msgspec.json.decode(body).get("data", {}).items()}


def kubeconfig_in(data: Mapping[str, bytes] | None, wanted: SecretKey, namespace: str) -> bytes | Fault:
    if data is None:
        return Fault("SecretMissing", f"there is no Secret {wanted.name} in {namespace}")
    if wanted.key not in data:
        keys = ", ".join(sorted(data)) or "none"
        message = f"the Secret {wanted.name} has no key {wanted.key}. Its keys: {keys}"
        return Fault("KeyMissing", message, is_lasting=True)
    return data[wanted.key]


def access_by(kubeconfig: bytes | Fault) -> Access | Fault:
    if isinstance(kubeconfig, Fault):
        return kubeconfig
    try:
        credentials = read_kubeconfig(kubeconfig)
        tls = _tls(credentials)
    except BadKubeconfig as error:
        return Fault("KubeconfigRefused", f"the kubeconfig is refused: {error}", is_lasting=True)
    _warn_once(credentials.server, credentials.warnings)
    authorization = f"Bearer {credentials.token}" if credentials.token else None
    return Access(
        credentials.server, tls, lambda: authorization, server_name=credentials.server_name, proxy=credentials.proxy
    )


@functools.lru_cache(maxsize=256)  # A kubeconfig is read again at each attempt to connect.
def _warn_once(server: str, warnings: tuple[str, ...]) -> None:
    for warning in warnings:
        log.warning("the kubeconfig for %s: %s", server, warning)


def _tls(credentials: Credentials) -> ssl.SSLContext:
    try:
        tls = trusting(ca_text=credentials.authority or None, verifies=credentials.verifies)
        if credentials.certificate_and_key:
            present(tls, credentials.certificate_and_key)
    except ssl.SSLError:
        raise BadKubeconfig("a certificate or key in it cannot be loaded") from None
    return tls


def present(tls: ssl.SSLContext, certificate_and_key: str) -> None:
    # OpenSSL reads a key only from a path, and the key must never be written to a disk.
    with os.fdopen(os.memfd_create("identity"), "w") as file:
        print(certificate_and_key, file=file, flush=True)
        tls.load_cert_chain(f"/proc/self/fd/{file.fileno()}", password="")
