"""The serving certificate, with signers that answer late, refuse or stay silent."""

import asyncio
import base64
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from hostfit.api import kinds
from hostfit.multicluster.kubelet_api.certificate import ServingCertificate
from tests.fakes.api_server import Fault
from tests.fakes.network import client_of

CA_KEY = ec.generate_private_key(ec.SECP256R1())


@pytest.fixture
async def certificate(api, start):
    certificate = ServingCertificate(client_of(api), "fd00::7", lambda: None)
    start(certificate.keep_signed("example.com/signer", lambda: "hostfit-" + "x" * 55))
    return certificate


def answer(api, status):
    api.patch(kinds.CSR, api.all(kinds.CSR)[-1]["metadata"]["name"], {"status": status})


def sign(api, serial, key=None):
    request = x509.load_pem_x509_csr(base64.b64decode(api.all(kinds.CSR)[-1]["spec"]["request"]))
    now = datetime.now(UTC)
    draft = x509.CertificateBuilder(
        request.subject, request.subject, key or request.public_key(), serial, now, now + timedelta(seconds=1000)
    )
    pem = draft.sign(CA_KEY, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    answer(api, {"certificate": base64.b64encode(pem).decode()})


def serial_of(certificate):
    return x509.load_pem_x509_certificate(certificate.pem.encode()).serial_number


async def test_it_is_renewed_before_it_expires_and_kept_while_the_signer_is_silent(api, certificate):
    await asyncio.sleep(1)
    sign(api, 1)
    await asyncio.sleep(690)
    assert (serial_of(certificate), certificate.problem, len(api.all(kinds.CSR))) == (1, None, 1)
    await asyncio.sleep(3600)
    assert (serial_of(certificate), len(api.all(kinds.CSR))) == (1, 2)
    assert "example.com/signer does not sign it" in certificate.problem
    sign(api, 2)
    await asyncio.sleep(11)
    assert (serial_of(certificate), certificate.problem) == (2, None)


async def test_a_request_that_it_may_not_approve_waits_for_an_administrator(api, certificate):
    api.inject(Fault(status=403), subresource="approval")
    await asyncio.sleep(30)
    assert "hostfit may not approve it" in certificate.problem
    sign(api, 1)
    await asyncio.sleep(11)
    assert (serial_of(certificate), certificate.problem) == (1, None)


@pytest.mark.parametrize(
    ("act", "problem"),
    [
        (lambda api: answer(api, {"conditions": [{"type": "Denied", "message": "no"}]}), "was refused: no"),
        (lambda api: sign(api, 1, CA_KEY.public_key()), "for another key"),
        (lambda api: answer(api, {"certificate": "bm9uc2Vuc2U="}), "PEM"),
        (lambda api: api.delete(kinds.CSR, api.all(kinds.CSR)[0]["metadata"]["name"]), "not found"),
    ],
)
async def test_after_a_bad_answer_it_keeps_its_own_and_asks_again(api, certificate, act, problem):
    own = certificate.pem
    await asyncio.sleep(1)
    act(api)
    await asyncio.sleep(5)
    assert problem in certificate.problem and certificate.pem == own
    await asyncio.sleep(600)
    sign(api, 2)
    await asyncio.sleep(11)
    assert serial_of(certificate) == 2 and len(api.received(verb="create")) == 2
