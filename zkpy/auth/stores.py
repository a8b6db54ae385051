"""Key stores and trust stores in PEM, PKCS12 and JKS. Keys are decrypted in memory only."""

from collections.abc import Iterator
from contextlib import contextmanager

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import load_der_private_key, load_pem_private_key, pkcs12

from zkpy.auth import jks
from zkpy.config.entry import ConfigError
from zkpy.config.model import Store
from zkpy.config.sources import read_text

STORE_BYTES_MAX = 8 << 20

Certificates = list[x509.Certificate]


def read_key(store: Store, name: str) -> tuple[PrivateKeyTypes, Certificates]:
    """The first key and its chain. `name` is such as `ssl.keyStore`. Raises ConfigError."""
    with _opened(store, name) as (kind, data, password):
        key: PrivateKeyTypes | None = None
        if kind == "pkcs12":
            key, chain, _ = _read_pkcs12(data, password)
        elif kind == "jks":
            for sealed_key, encoded in jks.read_jks(data, password):
                if sealed_key and key is None:
                    key = load_der_private_key(jks.unseal_key(sealed_key, password), None)
                    chain = list(map(x509.load_der_x509_certificate, encoded))
        elif b"PRIVATE KEY-----" in data:
            key, chain = _read_pem_key(data, password), _read_pem_certificates(data)
        if key is None or not chain:
            raise ValueError("it holds no private key with a certificate")
        if chain[0].public_key() != key.public_key():
            raise ValueError("its first certificate does not belong to its key")
        return key, chain


def read_trusted(store: Store, name: str) -> Certificates:
    """As in Java, a key's own certificate counts, and the rest of its chain does not. Raises ConfigError."""
    with _opened(store, name) as (kind, data, password):
        if kind == "pkcs12":
            _, chain, others = _read_pkcs12(data, password)
            trusted = chain[:1] + others
        elif kind == "jks":
            entries = jks.read_jks(data, password)
            trusted = [x509.load_der_x509_certificate(entry.chain[0]) for entry in entries if entry.chain]
        else:
            trusted = _read_pem_certificates(data)
        if not trusted:
            raise ValueError("it holds no certificate")
        return trusted


@contextmanager
def _opened(store: Store, name: str) -> Iterator[tuple[str, bytes, str]]:
    """Gives the kind, the bytes and the password, and names the file in any failure to understand them."""
    password: str = store.password or ""
    if store.password_path:
        try:
            password = read_text(store.password_path).rstrip("\n")
        except ConfigError as error:
            raise ConfigError(f"{name}.passwordPath: {error}") from None
    where = f"{name}.location: {store.location}"
    try:
        with open(store.location or "", "rb") as file:
            data = file.read(STORE_BYTES_MAX + 1)
        if len(data) > STORE_BYTES_MAX:
            raise ValueError(f"longer than the limit of {STORE_BYTES_MAX} bytes")
        kind = _kind_of(data)
        # Java reads JKS and PKCS12 under either name, and keytool writes PKCS12 into files called .jks.
        if store.type and (store.type == "pem") != (kind == "pem"):
            raise ValueError(f"it is {kind.upper()}, and {name}.type says {store.type.upper()}")
        yield kind, data, password
    except OSError as error:
        raise ConfigError(f"{where}: cannot be read: {error.strerror}") from None
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion) as error:
        raise ConfigError(f"{where}: {error}") from None


def _kind_of(data: bytes) -> str:
    if data.startswith(jks.MAGIC):
        return "jks"
    if b"-----BEGIN " in data:
        return "pem"
    if data.startswith(b"\x30"):
        return "pkcs12"
    raise ValueError("it is not JKS, PKCS12 or PEM")


def _read_pkcs12(data: bytes, password: str) -> tuple[PrivateKeyTypes | None, Certificates, Certificates]:
    """The key, its chain, and the other certificates."""
    try:
        key, own, others = pkcs12.load_key_and_certificates(data, password.encode() or None)
    except ValueError:
        raise ValueError("the password is wrong, or the file is damaged or not PKCS12") from None
    chain = [own] if own else []
    while chain and chain[-1].issuer != chain[-1].subject:
        issuer = next((other for other in others if other.subject == chain[-1].issuer), None)
        if issuer is None:
            break
        others.remove(issuer)
        chain.append(issuer)
    return key, chain, others


def _read_pem_key(data: bytes, password: str) -> PrivateKeyTypes:
    try:
        return load_pem_private_key(data, password.encode() if b"ENCRYPTED" in data else None)
    except (ValueError, TypeError):
        raise ValueError("the password is wrong, or the key is damaged") from None


def _read_pem_certificates(data: bytes) -> Certificates:
    try:
        return x509.load_pem_x509_certificates(data) if b"CERTIFICATE-----" in data else []
    except ValueError:
        raise ValueError("a certificate in it is damaged") from None
