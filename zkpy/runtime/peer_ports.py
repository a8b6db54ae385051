"""Listening on this server's own peer addresses, which may come up late or change with a reconfig."""

import asyncio
import logging
import socket
from collections.abc import Callable

from zkpy.runtime.failures import EXIT_PEER_PORT, StartError
from zkpy.runtime.listener import NOT_HERE, Listener
from zkpy.runtime.resolver import Resolver

log = logging.getLogger(__name__)

_RETRY_S = 0.25

Endpoint = tuple[str, int]


class PeerPorts:
    def __init__(self, protocol: Callable[[], asyncio.Protocol]) -> None:
        self._protocol = protocol
        self._listeners: dict[Endpoint, Listener] = {}
        self._names = Resolver()
        self._logged: set[Endpoint] = set()

    async def bind(self, endpoints: list[Endpoint], starting: bool = True) -> None:
        for endpoint in self._listeners.keys() - endpoints:
            self._listeners.pop(endpoint).close()
        # Side by side, so that the ports of a name share one lookup.
        missing = sorted(set(endpoints) - self._listeners.keys())
        outcomes = await asyncio.gather(
            *(self._bind(host, port, starting) for host, port in missing), return_exceptions=True
        )
        if failure := next(filter(None, outcomes), None):
            raise failure

    async def _bind(self, host: str, port: int, starting: bool) -> None:
        try:
            self._listeners[host, port] = await Listener.open(self._protocol, host, port, self._names)
        except OSError as error:
            text = f"cannot listen for peers on {host or '*'}:{port}: {error.strerror}"
            # In a container, a server's own name often resolves only some time after it has started.
            if starting and not isinstance(error, socket.gaierror) and error.errno not in NOT_HERE:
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
