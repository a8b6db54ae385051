"""The event loop of one embedded server, whose outgoing connections can be cut.

It is asyncio's own, since libuv keeps a pool of threads and a pipe for the rest of the process's life.
"""

import asyncio
import errno
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from zkpy.testing.pauses import system_time_s

_TURNS_TO_ACCEPT = 3  # From `accept` to the protocol's `connection_made`.


class _Socket(socket.socket):
    """`close` alone would end nothing while a forked child has a copy of the descriptor."""

    def __init__(self, plain: socket.socket) -> None:
        super().__init__(fileno=plain.detach())
        self.setblocking(False)
        self._pid = os.getpid()

    def close(self) -> None:
        if os.getpid() == self._pid:
            with suppress(OSError):
                self.shutdown(socket.SHUT_RDWR)
        super().close()


class Loop(asyncio.SelectorEventLoop):
    def __init__(self, is_cut_off: Callable[[int], bool]) -> None:
        """`is_cut_off` tells whether a port lies beyond a partition."""
        super().__init__()
        self.set_debug(False)
        self._is_cut_off = is_cut_off
        self._listeners: list[asyncio.Server] = []
        self._dialled: WeakKeyDictionary[asyncio.Transport, int] = WeakKeyDictionary()

    def time(self) -> float:
        return system_time_s()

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

    # asyncio has no public way to the socket of each connection, or to the closing of a listener.

    def _make_socket_transport(self, plain: socket.socket, *arguments: Any, **options: Any) -> Any:
        return super()._make_socket_transport(_Socket(plain), *arguments, **options)  # type: ignore[misc]

    def _stop_serving(self, plain: socket.socket) -> None:
        super()._stop_serving(_Socket(plain))  # type: ignore[misc]

    def cut(self) -> None:
        """Breaks the connections that cross a new partition."""
        for transport, port in list(self._dialled.items()):
            if self._is_cut_off(port) and not transport.is_closing():
                transport.abort()

    async def stop_accepting(self) -> None:
        """asyncio leaks a connection whose listener closes just after accepting it."""
        for listener in self._listeners:
            for each in listener.sockets:
                self.remove_reader(each.fileno())
        for _ in range(_TURNS_TO_ACCEPT):
            await asyncio.sleep(0)
