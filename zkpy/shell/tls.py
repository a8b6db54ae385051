"""TLS for a client, from the `zookeeper.ssl.` properties."""

import socket
from typing import Any

from zkpy.auth.host_names import names_any
from zkpy.auth.tls import make_context
from zkpy.config.entry import ConfigError
from zkpy.config.keys import tls_keys
from zkpy.config.model import Store, TlsSettings
from zkpy.shell.properties import Properties
from zkpy.shell.security import Secure

_PREFIX = "zookeeper.ssl."


def read_tls(properties: Properties, warnings: list[str]) -> Secure:
    """Raises ConfigError."""
    for name in ("crl", "ocsp", "allowReverseDnsLookup", "context.supplier.class"):
        properties.refuse(_PREFIX + name)
    properties.refuse("zookeeper.fips-mode")
    verify_host = properties.switch(f"{_PREFIX}hostnameVerification", True)
    settings = _settings(properties)
    context, suites = make_context(settings, _PREFIX, warnings, dialling=True)
    if not settings.trust_store.location:
        context.load_default_certs()

    def secure(plain: socket.socket, host: str) -> socket.socket:
        secured = context.wrap_socket(plain, server_hostname=host)
        suite, _, _ = secured.cipher() or ("", "", 0)
        if suite not in suites:
            cause = f"the server chose {suite}, which {_PREFIX}ciphersuites does not list"
        elif verify_host and not names_any(secured.getpeercert(binary_form=True) or b"", [host]):
            cause = f"the server's certificate does not name {host}"
        else:
            return secured
        secured.close()
        raise ConnectionError(cause)

    return secure


def _settings(properties: Properties) -> TlsSettings:
    fields: dict[str, dict[str, Any]] = {"": {}, ".key_store": {}, ".trust_store": {}}
    for key in tls_keys(_PREFIX, ""):
        owner, _, name = (key.field or "").rpartition(".")
        if (value := properties.value(key.name, key.kind)) is not None:
            fields[owner][name] = value
    key_store, trust_store = Store(**fields[".key_store"]), Store(**fields[".trust_store"])
    for name, store in (("keyStore", key_store), ("trustStore", trust_store)):
        if store != Store() and not store.location:
            raise ConfigError(f"{_PREFIX}{name}.location: not set, though other keys of that store are")
    return TlsSettings(key_store=key_store, trust_store=trust_store, **fields[""])
