"""Listening on one port, at each address of a name that this host has."""

import asyncio
import errno
import logging
import os
import socket
from collections.abc import Callable

from zkpy.runtime.resolver import Resolver

log = logging.getLogger(__name__)

_EXTRA_DESCRIPTORS = 7

NOT_HERE = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)


def is_here(address: str) -> bool:
    """Whether this host has the address, which is a literal."""
    try:
        family, kind, _, _, endpoint = socket.getaddrinfo(address, 0, type=socket.SOCK_STREAM)[0]
        with socket.socket(family, kind) as trial:
            trial.bind(endpoint)
    except OSError:
        return False
    return True


class Listener:
    def __init__(self) -> None:
        self._servers: list[asyncio.Server] = []
        self.addresses: set[str] = set()

    @classmethod
    async def open(
        cls,
        accept: Callable[[], asyncio.Protocol],
        host: str,
        port: int,
        names: Resolver,
        backlog: int = 100,
        wide: bool = False,
    ) -> "Listener":
        """An empty host means all interfaces. Raises OSError if no address is here, or one is taken."""
        listener, skipped = cls(), dict[str, OSError]()
        try:
            for address in await names.addresses(host) if host else ("0.0.0.0", "::"):
                try:
                    await listener._add(accept, address, port, backlog)
                    port = listener.port  # If the kernel chose it, the other addresses share it.
                except OSError as error:
                    if error.errno not in NOT_HERE:
                        raise
                    skipped[address] = error
            if wide:
                await listener._widen(accept, backlog)
        except BaseException:
            listener.close()
            raise
        if not listener._servers:
            raise next(iter(skipped.values()))
        if host and skipped:
            log.info("Port %d of %s is not open at %s, which this host lacks", port, host, ", ".join(skipped))
        return listener

    async def _add(
        self, accept: Callable[[], asyncio.Protocol], address: str, port: int, backlog: int
    ) -> None:
        server = await asyncio.get_running_loop().create_server(accept, address, port, backlog=backlog)
        if not server.sockets:  # The loop passes over a family that the kernel lacks.
            server.close()
            raise OSError(errno.EAFNOSUPPORT, os.strerror(errno.EAFNOSUPPORT))
        self._servers.append(server)
        self.addresses.add(address)

    async def _widen(self, accept: Callable[[], asyncio.Protocol], backlog: int) -> None:
        """libuv accepts one connection a turn for each descriptor, and a busy turn is long."""
        for server in self._servers * _EXTRA_DESCRIPTORS:
            copy = socket.socket(fileno=os.dup(server.sockets[0].fileno()))
            loop = asyncio.get_running_loop()
            self._servers.append(await loop.create_server(accept, sock=copy, backlog=backlog))

    @property
    def port(self) -> int:
        return int(self._servers[0].sockets[0].getsockname()[1])

    def close(self) -> None:
        for server in self._servers:
            server.close()
