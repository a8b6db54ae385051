"""The event loop of one embedded server, whose outgoing connections can be cut.

It is asyncio's own, since libuv keeps a pool of threads and a pipe for the rest of the process's life.
"""

import asyncio
import errno
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

_TURNS_TO_ACCEPT = 3  # From `accept` to the protocol's `connection_made`.


class Loop(asyncio.SelectorEventLoop):
    def __init__(self, is_cut_off: Callable[[int], bool]) -> None:
        """`is_cut_off` tells whether a port lies beyond a partition."""
        super().__init__()
        self.set_debug(False)
        self._is_cut_off = is_cut_off
        self._listeners: list[asyncio.Server] = []
        self._dialled: WeakKeyDictionary[asyncio.Transport, int] = WeakKeyDictionary()

    async def create_server(self, *arguments: Any, **options: Any) -> asyncio.Server:
        self._listeners.append(listener := await super().create_server(*arguments, **options))
        return listener

    async def create_connection(
        self, protocol_factory: Any, host: Any = None, port: Any = None, **options: Any
    ) -> tuple[asyncio.Transport, Any]:
        if not self._is_cut_off(port):
            transport, protocol = await super().create_connection(protocol_factory, host, port, **options)
            if not self._is_cut_off(port):
                self._dialled[transport] = port
                return transport, protocol
            transport.abort()
        raise OSError(errno.ENETUNREACH, "it is cut off by partition()")

    def cut(self) -> None:
        """Breaks the connections that cross a new partition."""
        for transport, port in list(self._dialled.items()):
            if self._is_cut_off(port) and not transport.is_closing():
                transport.abort()

    async def stop_accepting(self) -> None:
        """asyncio leaks a connection whose listener closes just after accepting it."""
        for listener in self._listeners:
            for socket in listener.sockets:
                self.remove_reader(socket.fileno())
        for _ in range(_TURNS_TO_ACCEPT):
            await asyncio.sleep(0)
