"""The virtual nodes' serving certificate. Its key is made by each leader, and never leaves that process."""

import asyncio
import base64
import ipaddress
import logging
import secrets
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import msgspec
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from hostfit.api import kinds, names
from hostfit.api.base import Json
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError

log = logging.getLogger(__name__)

LIFETIME_SECONDS = 24 * 3600
RENEW_AT = 0.7
"""The share of its remaining lifetime after which a certificate is renewed."""
PATIENCE_SECONDS = 10
RETRY_SECONDS = 10
REFUSED_RETRY_SECONDS = 600
MAX_POLL_SECONDS = 10
_PEM = serialization.Encoding.PEM


class _NotIssued(Exception):
    pass


class ServingCertificate:
    """It is self-signed until the cluster has issued one, which is enough for an API server that does not verify it."""

    def __init__(self, home: Client, address: str, on_change: Callable[[], None]) -> None:
        self._home = home
        self._on_change = on_change
        self._names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])
        self.problem: str | None = None
        """Why the cluster has not issued or renewed it."""
        self.is_settled = False
        """False until the first request has had its answer, or has waited too long for one."""
        key, subject, now = _new_key(), _subject(names.OPERATOR), datetime.now(UTC)
        draft = x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        draft = draft.not_valid_before(now - timedelta(hours=1)).not_valid_after(now + timedelta(days=3650))
        own = draft.add_extension(self._names, critical=False).sign(key, hashes.SHA256())
        self.pem = _with_key(own.public_bytes(_PEM), key)
        """The certificate chain and its key."""

    async def keep_signed(self, signer: str, node: Callable[[], str]) -> None:
        while True:
            try:
                expiry = await self._obtain(signer, node())
                pause = max(1.0, RENEW_AT * (expiry - datetime.now(UTC)).total_seconds())
            except (_NotIssued, ValueError) as error:
                self._settle(str(error))
                pause = REFUSED_RETRY_SECONDS
            except ApiError as error:
                self._settle(f"the request for it fails: {error.message}")
                pause = RETRY_SECONDS
            await asyncio.sleep(pause)

    async def _obtain(self, signer: str, node: str) -> datetime:
        key = _new_key()
        draft = x509.CertificateSigningRequestBuilder(_subject(node)).add_extension(self._names, critical=False)
        spec = {
            "request": base64.b64encode(draft.sign(key, hashes.SHA256()).public_bytes(_PEM)).decode(),
            "signerName": signer,
            "usages": ["digital signature", "server auth"],
            "expirationSeconds": LIFETIME_SECONDS,
        }
        metadata = {"name": f"{names.OPERATOR}-{secrets.token_hex(8)}", "labels": names.child_labels("virtual-node")}
        request = await self._home.create(kinds.CSR, kinds.CSR.manifest(metadata, spec=spec))
        chain = await self._issued(msgspec.json.decode(request))
        certificate = x509.load_pem_x509_certificate(chain)
        if certificate.public_key() != key.public_key():
            raise _NotIssued(f"{signer} has issued a certificate for another key")
        log.info("the serving certificate is valid until %s", certificate.not_valid_after_utc)
        self.pem = _with_key(chain, key)
        self._settle(None)
        return certificate.not_valid_after_utc

    async def _issued(self, request: Json) -> bytes:
        """Waits for as long as the request exists. Kubernetes deletes one that stays unanswered for a day."""
        name, signer = request["metadata"]["name"], request["spec"]["signerName"]
        is_approved, waited, pause = False, 0.0, 0.02
        while not (issued := request.get("status", {}).get("certificate")):
            conditions = {one["type"]: one for one in request.get("status", {}).get("conditions", ())}
            if refusal := conditions.get("Denied") or conditions.get("Failed"):
                raise _NotIssued(f"the CertificateSigningRequest {name} was refused: {refusal.get('message')}")
            is_approved = "Approved" in conditions or await self._approve(request)
            if waited >= PATIENCE_SECONDS:
                lack = f"{signer} does not sign it" if is_approved else "hostfit may not approve it"
                self._settle(f"the CertificateSigningRequest {name} is waiting, because {lack}")
            await asyncio.sleep(pause)
            waited, pause = waited + pause, min(2 * pause, MAX_POLL_SECONDS)
            request = await self._read_again(request)
        return base64.b64decode(issued)

    async def _approve(self, request: Json) -> bool:
        """Kubernetes approves no serving certificate by itself."""
        approval = {"type": "Approved", "status": "True", "reason": "VirtualNode"}
        path = kinds.CSR.path(request["metadata"]["name"], subresource="approval")
        try:
            await self._home.request("PUT", path, body=request | {"status": {"conditions": [approval]}})
        except ApiError as error:
            log.debug("cannot approve %s: %s", request["metadata"]["name"], error)
            return False
        return True

    async def _read_again(self, request: Json) -> Json:
        try:
            fresh: Json = msgspec.json.decode(
                await self._home.request("GET", kinds.CSR.path(request["metadata"]["name"]))
            )
        except ApiError as error:
            if error.status == 404:
                raise
            return request
        # Someone else's request under the same name must not get our approval.
        if fresh["metadata"]["uid"] != request["metadata"]["uid"]:
            raise ApiError(404, "the CertificateSigningRequest was replaced")
        return fresh

    def _settle(self, problem: str | None) -> None:
        if problem and problem != self.problem:
            log.warning("the cluster has not issued the serving certificate: %s", problem)
        self.problem, self.is_settled = problem, True
        self._on_change()


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _subject(node: str) -> x509.Name:
    # X.509 limits a common name to 64 characters.
    user = x509.NameAttribute(NameOID.COMMON_NAME, f"system:node:{node}"[:64])
    return x509.Name([x509.NameAttribute(NameOID.ORGANIZATION_NAME, "system:nodes"), user])


def _with_key(chain: bytes, key: ec.EllipticCurvePrivateKey) -> str:
    secret = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return (chain + b"\n" + secret).decode()
