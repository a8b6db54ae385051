"""Making channels over plain TCP."""

import asyncio
import socket
from collections.abc import Callable, Iterable
from weakref import WeakKeyDictionary

from zkpy.config.membership import is_wildcard
from zkpy.config.model import Config
from zkpy.runtime.channel import Channel
from zkpy.runtime.link import GREETING_LIMIT_S
from zkpy.runtime.resolver import Resolver

_HEAD_START_S = 0.25  # For each address of a name over the next, as in RFC 8305.


class PeerSockets:
    def __init__(self, config: Config, names: Resolver | None = None) -> None:
        self._names = names or Resolver()
        self._config = config
        self._dialled: WeakKeyDictionary[Channel, str] = WeakKeyDictionary()  # With its zone, if it has one.

    def accept(self, on_made: Callable[[Channel], None]) -> asyncio.Protocol:
        return Channel(lambda channel: on_made(self._tuned(channel)))

    def _tuned(self, channel: Channel) -> Channel:
        if self._config.tcp_keep_alive and not channel.transport.is_closing():
            channel.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        return channel

    async def check_caller(self, channel: Channel, hosts: Iterable[str]) -> None:
        """`hosts` are configured for the id that it claims. Raises LoginError."""

    async def connect(self, host: str, port: int) -> Channel:
        """Looks the name up afresh, and takes the first of its addresses to answer. Raises OSError."""
        untried = [address for address in await self._names.addresses(host) if not is_wildcard(address)]
        if not untried:
            raise OSError(f"{host} is a wildcard, which cannot be dialled")
        attempts: list[asyncio.Task[Channel]] = []
        try:
            while True:
                if untried:
                    attempts.append(asyncio.create_task(self._connect_in_time(host, untried.pop(0), port)))
                if not (running := [attempt for attempt in attempts if not attempt.done()]):
                    causes = (str(attempt.exception()) or "no answer" for attempt in attempts)
                    raise OSError("; ".join(dict.fromkeys(causes)))
                await asyncio.wait(running, timeout=_HEAD_START_S, return_when=asyncio.FIRST_COMPLETED)
                for attempt in attempts:
                    if attempt.done() and not isinstance(attempt.exception(), OSError):
                        attempts.remove(attempt)
                        return attempt.result()
        finally:
            for attempt in attempts:
                attempt.cancel()
                attempt.add_done_callback(_close_loser)

    async def _connect_in_time(self, host: str, address: str, port: int) -> Channel:
        """`address` is one that `host` has resolved to. Raises OSError."""
        async with asyncio.timeout(GREETING_LIMIT_S):
            channel = await self._connect(host, address, port)
        self._dialled[channel] = address
        return self._tuned(channel)

    async def connect_beside(self, channel: Channel, host: str, port: int) -> Channel:
        """To another port at the address that `channel` has reached. Raises OSError."""
        return await self._connect_in_time(host, self._dialled[channel], port)

    async def _connect(self, host: str, address: str, port: int) -> Channel:
        return (await asyncio.get_running_loop().create_connection(Channel, address, port))[1]


def _close_loser(attempt: asyncio.Task[Channel]) -> None:
    if not attempt.cancelled() and not attempt.exception():
        attempt.result().close()
