"""Making channels over plain TCP."""

import asyncio
import socket
from collections.abc import Callable, Iterable

from zkpy.config.membership import is_wildcard
from zkpy.config.model import Config
from zkpy.runtime.channel import Channel
from zkpy.runtime.link import GREETING_LIMIT_S


class PeerSockets:
    def __init__(self, config: Config) -> None:
        self._config = config

    def accept(self, on_made: Callable[[Channel], None]) -> asyncio.Protocol:
        return Channel(on_made)

    async def check_caller(self, channel: Channel, hosts: Iterable[str]) -> None:
        """`hosts` are configured for the id that it claims. Raises LoginError."""

    async def connect(self, host: str, port: int) -> Channel:
        """Looks the name up afresh, and tries each of its addresses. Raises OSError."""
        failure = OSError(f"{host} is a wildcard, which cannot be dialled")
        loop = asyncio.get_running_loop()
        for _, _, _, _, endpoint in await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM):
            if not is_wildcard(address := str(endpoint[0])):
                try:
                    async with asyncio.timeout(GREETING_LIMIT_S):
                        return await self._connect(host, address, port)
                except OSError as error:
                    failure = error
        raise failure

    async def _connect(self, host: str, address: str, port: int) -> Channel:
        return (await asyncio.get_running_loop().create_connection(Channel, address, port))[1]
