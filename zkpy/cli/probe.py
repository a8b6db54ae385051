"""Questions to a server on this machine, from outside its process."""

import errno
import os
import socket
from contextlib import suppress
from pathlib import Path

from zkpy.config.model import Config

TCP_LISTEN = "0A"  # the state column of /proc/net/tcp


def client_host(config: Config) -> str:
    return config.client_address or "localhost"


def ask_srvr(config: Config, timeout_s: float) -> str:
    """The reply to `srvr`, which no whitelist turns off; empty if there is none."""
    try:
        with socket.create_connection((client_host(config), config.client_port), timeout_s) as connection:
            connection.sendall(b"srvr")
            with connection.makefile("rb") as reply:
                return reply.read(1 << 16).decode(errors="replace")
    except OSError:
        return ""


def client_port_is_taken(config: Config) -> bool:
    """Any other reason why the port cannot be bound is left for the server to report."""
    try:
        host = config.client_address or None
        endpoints = socket.getaddrinfo(host, config.client_port, 0, socket.SOCK_STREAM, 0, socket.AI_PASSIVE)
    except OSError:
        return False
    for family, _, _, _, endpoint in endpoints:
        try:
            socket.create_server(endpoint, family=family).close()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return True
    return False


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
