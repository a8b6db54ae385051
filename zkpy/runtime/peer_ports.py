"""Listening on this server's own peer addresses, which may come up late, move, or change with a reconfig."""

import asyncio
import logging
import socket
from collections.abc import Callable
from contextlib import suppress

from zkpy.runtime.failures import EXIT_PEER_PORT, StartError
from zkpy.runtime.listener import NOT_HERE, Listener, is_here
from zkpy.runtime.resolver import Resolver
from zkpy.text import host_and_port

log = logging.getLogger(__name__)

_RETRY_S = 0.25
_FIRST_LOOKUP_LIMIT_S = 0.5  # The client port opens after this, and health checks are waiting for it.
_LOOKUP_EVERY_S = 2.0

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
            async with asyncio.timeout(_FIRST_LOOKUP_LIMIT_S if starting else None):
                self._listeners[host, port] = await Listener.open(self._protocol, host, port, self._names)
        except TimeoutError:
            self._warn_once(
                host, port, f"cannot listen for peers on {host_and_port(host, port)}: the lookup is slow"
            )
        except OSError as error:
            text = f"cannot listen for peers on {host_and_port(host or '*', port)}: {error.strerror}"
            # In a container, a server's own name often resolves only some time after it has started.
            if starting and not isinstance(error, socket.gaierror) and error.errno not in NOT_HERE:
                raise StartError(text, EXIT_PEER_PORT) from error
            self._warn_once(host, port, text)
        else:
            if (host, port) in self._logged:
                self._logged.remove((host, port))
                log.info("Now listening for peers on %s", host_and_port(host or "*", port))

    def _warn_once(self, host: str, port: int, text: str) -> None:
        if (host, port) not in self._logged:
            self._logged.add((host, port))
            log.warning("For now, %s", text)

    async def keep_bound(self, endpoints: Callable[[], list[Endpoint]]) -> None:
        await asyncio.gather(self._keep_binding(endpoints), self._follow_names())

    async def _keep_binding(self, endpoints: Callable[[], list[Endpoint]]) -> None:
        while True:
            await self.bind(endpoints(), starting=False)
            await asyncio.sleep(_RETRY_S)

    async def _follow_names(self) -> None:
        while True:
            await asyncio.sleep(_LOOKUP_EVERY_S)
            for host in {host for host, _ in self._listeners if host}:
                with suppress(OSError):
                    self._release_if_moved(host, set(filter(is_here, await self._names.addresses(host))))

    def _release_if_moved(self, host: str, addresses: set[str]) -> None:
        """Only a new address of this host counts, so that a stale or failed lookup closes nothing."""
        for endpoint, listener in list(self._listeners.items()):
            if endpoint[0] == host and addresses - listener.addresses:
                log.info("Moving peer port %d of %s to %s", endpoint[1], host, ", ".join(sorted(addresses)))
                self._listeners.pop(endpoint).close()

    def close(self) -> None:
        for listener in self._listeners.values():
            listener.close()
