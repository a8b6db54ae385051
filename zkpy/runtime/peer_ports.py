"""Listening on this server's own peer addresses, which may come up late or change with a reconfig."""

import asyncio
import errno
import logging
import socket
from collections.abc import Callable

from zkpy.runtime.failures import EXIT_PEER_PORT, StartError

log = logging.getLogger(__name__)

_RETRY_S = 0.25

Endpoint = tuple[str, int]


class PeerPorts:
    def __init__(self, protocol: Callable[[], asyncio.Protocol]) -> None:
        self._protocol = protocol
        self._listeners: dict[Endpoint, asyncio.Server] = {}
        self._logged: set[Endpoint] = set()

    async def bind(self, endpoints: list[Endpoint], starting: bool = True) -> None:
        for endpoint in self._listeners.keys() - endpoints:
            self._listeners.pop(endpoint).close()
        for host, port in sorted(set(endpoints) - self._listeners.keys()):
            try:
                loop = asyncio.get_running_loop()
                self._listeners[host, port] = await loop.create_server(self._protocol, host or None, port)
            except OSError as error:
                text = f"cannot listen for peers on {host or '*'}:{port}: {error.strerror}"
                # In a container, a server's own name often resolves only some time after it has started.
                if starting and not isinstance(error, socket.gaierror) and error.errno != errno.EADDRNOTAVAIL:
                    raise StartError(text, EXIT_PEER_PORT) from error
                if (host, port) not in self._logged:
                    self._logged.add((host, port))
                    log.warning("For now, %s", text)

    async def keep_bound(self, endpoints: Callable[[], list[Endpoint]]) -> None:
        while True:
            await self.bind(endpoints(), starting=False)
            await asyncio.sleep(_RETRY_S)

    def close(self) -> None:
        for listener in self._listeners.values():
            listener.close()
