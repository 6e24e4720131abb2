"""A certificate authority, and kubeconfigs for the identities that it signs."""

import base64
import datetime
import ipaddress

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from tests.lab.shell import write


class Authority:
    """Keeps NAME.crt and NAME.key pairs in a folder."""

    def __init__(self, folder):
        self.folder = folder
        self.certificate = folder / "ca.crt"

    def create(self):
        key = self.new_key("ca")
        name = _name("hostfit lab")
        certificate = (
            _draft(name, name, key, key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
            .add_extension(_usage(signs_certificates=True), critical=True)
            .sign(key, hashes.SHA256())
        )
        write(self.certificate, certificate.public_bytes(serialization.Encoding.PEM).decode())

    def new_key(self, name):
        key = ec.generate_private_key(ec.SECP256R1())
        pem = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        write(self.folder / f"{name}.key", pem.decode(), 0o600)
        return key

    def issue(self, name, user, group=None, addresses=(), hostnames=()):
        """Sign a client certificate, or a server's if it has addresses. Returns its file and its key's."""
        signer = serialization.load_pem_private_key((self.folder / "ca.key").read_bytes(), None)
        issuer = x509.load_pem_x509_certificate(self.certificate.read_bytes()).subject
        purpose = ExtendedKeyUsageOID.SERVER_AUTH if addresses else ExtendedKeyUsageOID.CLIENT_AUTH
        draft = (
            _draft(_name(user, group), issuer, self.new_key(name), signer)
            .add_extension(_usage(signs_certificates=False), critical=True)
            .add_extension(x509.ExtendedKeyUsage([purpose]), critical=False)
        )
        if addresses:
            names = [*(x509.IPAddress(ipaddress.ip_address(a)) for a in addresses), *map(x509.DNSName, hostnames)]
            draft = draft.add_extension(x509.SubjectAlternativeName(names), critical=False)
        certificate = self.folder / f"{name}.crt"
        write(certificate, draft.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode())
        return certificate, self.folder / f"{name}.key"

    def write_kubeconfig(self, path, server, user, group=None):
        certificate, key = self.issue(user.replace(":", "-"), user, group)
        cluster = {"server": server, "certificate-authority-data": _encoded(self.certificate)}
        identity = {"client-certificate-data": _encoded(certificate), "client-key-data": _encoded(key)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": user, "user": identity}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}],
            "current-context": "lab",
        }
        write(path, yaml.safe_dump(config), 0o600)
        return path


def _name(user, group=None):
    parts = {NameOID.ORGANIZATION_NAME: group, NameOID.COMMON_NAME: user}
    return x509.Name([x509.NameAttribute(oid, value) for oid, value in parts.items() if value])


def _draft(subject, issuer, key, signer):
    # Python 3.13 refuses certificates without the two key identifiers.
    now = datetime.datetime.now(datetime.UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(hours=1))
        .not_valid_after(now + datetime.timedelta(days=365))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )


def _usage(signs_certificates):
    return x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=signs_certificates,
        crl_sign=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )


def _encoded(path):
    return base64.b64encode(path.read_bytes()).decode()
