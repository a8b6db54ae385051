"""zkCli's TLS and SASL settings. Each is honoured or refused, and their libraries load only if one is set."""

import socket
from collections.abc import Callable, Mapping
from typing import NamedTuple

from zkpy.config.entry import Entry

# Takes a connected socket and the host's name. Raises OSError.
Secure = Callable[[socket.socket, str], socket.socket]
# Takes the host's name and a way to trade tokens with it. Returns why the login failed, if it did.
Login = Callable[[str, Callable[[bytes], bytes]], str | None]

SHARED_VARIABLE = "JVMFLAGS"  # The server reads it too, so not all of it is meant for a client.
_VARIABLES = ("CLIENT_JVMFLAGS", SHARED_VARIABLE)  # the later one wins


class Security(NamedTuple):
    secure: Secure | None = None
    login: Login | None = None
    warnings: tuple[str, ...] = ()


def read_security(client_configuration: str | None, environ: Mapping[str, str]) -> Security:
    """From a properties file, which wins, and the -D flags. Raises ConfigError."""
    if client_configuration is None and not any("-D" in environ.get(name, "") for name in _VARIABLES):
        return Security()
    from zkpy.config.sources import read_entries, read_flags
    from zkpy.shell.properties import Properties

    warnings: list[str] = []
    entries: list[Entry] = read_flags(environ, warnings, _VARIABLES)
    if client_configuration is not None:
        entries += read_entries(client_configuration, warnings)
    properties = Properties(entries)
    secure = login = None
    if properties.switch("zookeeper.client.secure", False):
        from zkpy.shell.tls import read_tls

        secure = read_tls(properties, warnings)
    elif properties.text("zookeeper.client.secure"):
        properties.dismiss("zookeeper.ssl.")
    if not properties.switch("zookeeper.sasl.client", True):
        properties.dismiss("zookeeper.sasl.", "zookeeper.server.", "java.security.")
    elif jaas_file := properties.text("java.security.auth.login.config"):
        from zkpy.shell.sasl import read_login

        login = read_login(jaas_file, properties)
    properties.judge_the_rest(warnings)
    return Security(secure, login, tuple(warnings))
