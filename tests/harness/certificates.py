"""Certificates and stores made for one test run, and clients that speak TLS."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, pkcs12

from tests.harness.client import Client, Connection

PASSWORD = "store-s3cret"
_ENCRYPTED = serialization.BestAvailableEncryption(PASSWORD.encode())


def _general_name(host):
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)


class Holder:
    """A key and its certificate, good for loopback. With no issuer it is an authority."""

    def __init__(self, subject, issuer=None, *, days=2, usage=None, hosts=("localhost", "127.0.0.1")):
        name = x509.Name.from_rfc4514_string(subject) if isinstance(subject, str) else subject
        self.key = ec.generate_private_key(ec.SECP256R1())
        now = datetime.now(UTC)
        builder = (
            x509.CertificateBuilder()
            .subject_name(name)
            .issuer_name(issuer.certificate.subject if issuer else name)
            .public_key(self.key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=2))
            .not_valid_after(now + timedelta(days=days))
            .add_extension(x509.BasicConstraints(ca=not issuer, path_length=None), critical=True)
        )
        if hosts:
            names = x509.SubjectAlternativeName(map(_general_name, hosts))
            builder = builder.add_extension(names, critical=False)
        if usage:
            builder = builder.add_extension(x509.ExtendedKeyUsage([usage]), critical=False)
        self.certificate = builder.sign((issuer or self).key, hashes.SHA256())
        self.chain = [self.certificate, *(issuer.chain if issuer else ())]
        self.der = self.certificate.public_bytes(Encoding.DER)

    def write_pem(self, path, encrypted=False):
        encryption = _ENCRYPTED if encrypted else serialization.NoEncryption()
        key = self.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption)
        path.write_bytes(key + b"".join(each.public_bytes(Encoding.PEM) for each in self.chain))
        return path

    def write_pkcs12(self, path):
        own, *issuers = self.chain
        path.write_bytes(pkcs12.serialize_key_and_certificates(b"own", self.key, own, issuers, _ENCRYPTED))
        return path

    def write_certificate(self, path):
        path.write_bytes(self.certificate.public_bytes(Encoding.PEM))
        return path


class Pki:
    """An authority and a server, with their files in `folder` and the zoo.cfg keys that name them."""

    def __init__(self, folder):
        self.folder = folder
        self.authority = Holder("CN=authority")
        self.server = Holder("CN=server", self.authority)
        self.trust_file = self.authority.write_certificate(folder / "ca.pem")
        self.key_file = self.server.write_pkcs12(folder / "server.p12")
        self.config = {
            "ssl.keyStore.location": self.key_file,
            "ssl.keyStore.password": PASSWORD,
            "ssl.trustStore.location": self.trust_file,
        }

    def context(self, holder=None):
        """For a client, which shows `holder`'s certificate."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=self.authority.der)
        if holder:
            context.load_cert_chain(holder.write_pem(self.folder / "client.pem"))
        return context

    def user(self, subject="CN=alice"):
        return self.context(Holder(subject, self.authority))


class TlsConnection(Connection):
    """Its address is (host, port, SSLContext)."""

    def __init__(self, address, timeout_s=20):
        host, port, context = address
        super().__init__((host, port), timeout_s)
        self._input.close()
        self.socket = context.wrap_socket(self.socket, server_hostname=host, suppress_ragged_eofs=False)
        self._input = self.socket.makefile("rb")


class TlsClient(Client, TlsConnection):
    pass
