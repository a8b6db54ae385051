"""TLS contexts from ZooKeeper's settings, for the side that accepts and the side that dials."""

import os
import re
import secrets
import ssl
import tempfile
from typing import NamedTuple

from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, PrivateFormat

from zkpy.auth.stores import read_key, read_trusted
from zkpy.config.entry import ConfigError
from zkpy.config.model import Store, TlsSettings
from zkpy.text import printable

_VERSIONS = {"TLSv1.2": ssl.TLSVersion.TLSv1_2, "TLSv1.3": ssl.TLSVersion.TLSv1_3}
_BROKEN_VERSIONS = ("SSLv2Hello", "SSLv3", "TLSv1", "TLSv1.1")
_VERIFY_MODES = {"need": ssl.CERT_REQUIRED, "want": ssl.CERT_OPTIONAL, "none": ssl.CERT_NONE}
_PREFERRED_TLS13_SUITE = "TLS_AES_256_GCM_SHA384"


class TlsContext(NamedTuple):
    context: ssl.SSLContext
    # By OpenSSL's names. Python cannot narrow the suites of TLS 1.3, so check each handshake's against these.
    suites: frozenset[str]


def make_context(
    settings: TlsSettings, prefix: str, warnings: list[str], dialling: bool = False
) -> TlsContext:
    """`prefix` starts the keys in messages. The caller checks host names. Raises ConfigError."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT if dialling else ssl.PROTOCOL_TLS_SERVER)
    context.check_hostname = False
    context.options |= ssl.OP_NO_RENEGOTIATION
    # Java takes every certificate of a trust store as an anchor, be it a root or not.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not dialling:
        context.verify_mode = _VERIFY_MODES[settings.client_auth]
        context.num_tickets = 0
    versions = _versions(settings, prefix, warnings)
    suites = frozenset(suite["name"] for suite in context.get_ciphers())
    if settings.cipher_suites:
        suites = _choose_suites(context, settings.cipher_suites, versions, f"{prefix}ciphersuites", warnings)
    context.minimum_version = _VERSIONS[min(versions)]
    context.maximum_version = _VERSIONS[max(versions)]
    if settings.trust_store.location:
        trusted = read_trusted(settings.trust_store, f"{prefix}trustStore")
        try:
            context.load_verify_locations(
                cadata=b"".join(each.public_bytes(Encoding.DER) for each in trusted)
            )
        except ssl.SSLError as error:
            raise ConfigError(f"{prefix}trustStore.location: OpenSSL cannot use it: {error}") from None
    if settings.key_store.location or not dialling:  # A client need not have a key.
        _load_key(context, settings.key_store, f"{prefix}keyStore")
    return TlsContext(context, suites)


def make_probe_context(settings: TlsSettings, prefix: str) -> ssl.SSLContext:
    """For asking this machine's server how it is. Nothing secret is sent, so the server is not checked."""
    context = make_context(settings, prefix, [], dialling=True).context
    context.verify_mode = ssl.CERT_NONE
    return context


def files_of(settings: TlsSettings) -> list[str]:
    stores = settings.key_store, settings.trust_store
    return [path for store in stores for path in (store.location, store.password_path) if path]


def _versions(settings: TlsSettings, prefix: str, warnings: list[str]) -> set[str]:
    key = prefix + ("enabledProtocols" if settings.enabled_protocols else "protocol")
    names = settings.enabled_protocols or (settings.protocol or "TLS",)
    if names == ("TLS",):
        return set(_VERSIONS)
    versions = _VERSIONS.keys() & names
    for name in names:
        if name in _BROKEN_VERSIONS and versions:
            warnings.append(f"{key}: {name} stays off, as it is broken")
        elif name not in _VERSIONS:
            raise ConfigError(f"{key}: '{name[:80]}' is not {' or '.join(_VERSIONS)}")
    return versions


def _choose_suites(
    context: ssl.SSLContext, names: tuple[str, ...], versions: set[str], key: str, warnings: list[str]
) -> frozenset[str]:
    """Also drops from `versions` each that is left without a suite."""
    context.set_ciphers("ALL:!aNULL:!eNULL:!kDHE:!PSK:!SRP")  # DHE would need parameters.
    is_new = {suite["name"]: suite["protocol"] == "TLSv1.3" for suite in context.get_ciphers()}
    chosen = [suite for suite in map(_openssl_name, names) if suite in is_new]
    old, new = ([suite for suite in chosen if is_new[suite] == wanted] for wanted in (False, True))
    versions -= {version for version, suites in (("TLSv1.2", old), ("TLSv1.3", new)) if not suites}
    if not versions:
        raise ConfigError(
            f"{key}: none of these is the IANA name of a suite that the enabled TLS versions have"
        )
    if "TLSv1.3" in versions and _PREFERRED_TLS13_SUITE not in new:
        cause = f"OpenSSL picks {_PREFERRED_TLS13_SUITE} for TLS 1.3, so list it too, or no TLS 1.3 suite"
        raise ConfigError(f"{key}: {cause}")
    if unknown := [name[:80] for name in names if _openssl_name(name) not in is_new]:
        warnings.append(printable(f"{key}: not available, and so not offered: {', '.join(unknown)}"))
    context.set_ciphers(":".join(old) or "ECDHE")  # With none, TLS 1.2 is off; but the list cannot be empty.
    return frozenset(chosen)


def _openssl_name(iana_name: str) -> str:
    exchange, found, cipher = iana_name.removeprefix("TLS_").partition("_WITH_")
    if not found:
        return iana_name  # TLS 1.3 has one name for each.
    cipher = (
        re.sub(r"^(AES|CAMELLIA|ARIA)_", r"\1", cipher).replace("_CBC", "").replace("1305_SHA256", "1305")
    )
    return (cipher if exchange == "RSA" else f"{exchange}_{cipher}").replace("_", "-")


def _load_key(context: ssl.SSLContext, store: Store, name: str) -> None:
    """Python loads keys only from files. This one is short-lived, and its password never leaves memory."""
    key, chain = read_key(store, name)
    password = secrets.token_hex().encode()
    pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(password))
    pem += b"".join(certificate.public_bytes(Encoding.PEM) for certificate in chain)
    try:
        # A memfd also works in a container that has no writable folder.
        in_memory = hasattr(os, "memfd_create")
        with open(os.memfd_create("key"), "wb") if in_memory else tempfile.NamedTemporaryFile() as file:
            file.write(pem)
            file.flush()
            context.load_cert_chain(
                f"/proc/self/fd/{file.fileno()}" if in_memory else file.name, None, password
            )
    except OSError as error:
        raise ConfigError(f"{name}.location: {store.location}: OpenSSL cannot use it: {error}") from None
