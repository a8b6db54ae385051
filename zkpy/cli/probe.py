"""Questions to a server on this machine, from outside its process."""

import errno
import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from zkpy.config.model import Config, TlsSettings
from zkpy.config.security import tls_settings
from zkpy.config.settings import PREFIX, Settings
from zkpy.config.sources import read_flags

if TYPE_CHECKING:
    import ssl

TCP_LISTEN = "0A"  # the state column of /proc/net/tcp


def client_endpoints(config: Config) -> list[tuple[str, int]]:
    """The plain port first. An empty host is all interfaces."""
    both = (config.client_address, config.client_port), (config.secure_client_host, config.secure_client_port)
    return [(host, port) for host, port in both if port is not None]


class Probe:
    """Asks on the plain port if there is one. Making one may raise ConfigError."""

    def __init__(self, config: Config) -> None:
        host, self.port = client_endpoints(config)[0]
        self.host = host or "localhost"
        self.tls = _tls_context(config.tls) if config.tls and config.client_port is None else None
        self.alert = ""  # why the server last refused the TLS handshake

    def ask(self, word: str, timeout_s: float) -> str:
        """The reply, or nothing. No whitelist turns off `srvr` or `wait`."""
        return self.exchange(word.encode(), timeout_s).decode(errors="replace")

    def exchange(self, request: bytes, timeout_s: float) -> bytes:
        """For a request after whose answer the server hangs up."""
        try:
            with (
                socket.create_connection((self.host, self.port), timeout_s) as plain,
                self.tls.wrap_socket(plain) if self.tls else plain as connection,
                connection.makefile("rb") as reply,
            ):
                with suppress(OSError):  # The server may have refused already, and reading tells why.
                    connection.sendall(request)
                return reply.read(1 << 16)
        except OSError as error:
            if "ALERT" in (reason := getattr(error, "reason", None) or ""):
                self.alert = reason
            return b""


def _tls_context(server: TlsSettings) -> "ssl.SSLContext":
    """Shows the certificate that CLIENT_JVMFLAGS names, or else the server's own."""
    from zkpy.auth.tls import make_probe_context

    flags = read_flags(os.environ, [], ("CLIENT_JVMFLAGS",))
    flags = [flag for flag in flags if flag.key.startswith(f"{PREFIX}ssl.keyStore.")]
    given = tls_settings(Settings("CLIENT_JVMFLAGS", flags, [], []), "tls").key_store
    return make_probe_context(replace(server, key_store=given) if given.location else server, "ssl.")


def taken_client_port(config: Config) -> int | None:
    """Any other reason why a port cannot be bound is left for the server to report."""
    for host, port in client_endpoints(config):
        try:
            endpoints = socket.getaddrinfo(host or None, port, 0, socket.SOCK_STREAM, 0, socket.AI_PASSIVE)
        except OSError:
            continue
        for family, _, _, _, endpoint in endpoints:
            try:
                socket.create_server(endpoint, family=family).close()
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    return port
    return None


def listens_on(pid: int, port: int) -> bool:
    """Whether that very process has the port. Only Linux can tell; elsewhere it is taken on trust."""
    if not os.path.exists("/proc/net/tcp"):
        return True
    open_files = set()
    with suppress(OSError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                open_files.add(os.readlink(descriptor))
    for table in Path("/proc/net/tcp"), Path("/proc/net/tcp6"):
        for row in table.read_text().splitlines()[1:] if table.exists() else ():
            _, local, _, state, _, _, _, _, _, inode, *_ = row.split()
            if state == TCP_LISTEN and local.endswith(f":{port:04X}") and f"socket:[{inode}]" in open_files:
                return True
    return False
