"""Client sockets: they carry bytes to and from the replica, and answer the four-letter words."""

import asyncio
import logging
import resource
import socket
from typing import TYPE_CHECKING, cast

from zkpy.admin.words import WORDS, answer
from zkpy.replica.connection import Connection

if TYPE_CHECKING:
    from zkpy.runtime.server import Server

log = logging.getLogger(__name__)

HELD_BYTES_MAX = 96 << 20  # Input not yet handled and output not yet collected, of all clients together.
_INPUT_BYTES_HIGH = 16 << 10  # A connection whose requests must wait is read only this far ahead.
_RESERVED_DESCRIPTORS = 128  # For the disk and for peers.
_LINGER_S = 10.0


class Clients:
    """Keeps all client sockets together within the server's memory and file descriptors."""

    def __init__(self, server: "Server") -> None:
        self._server = server
        self._descriptors_max = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self.sockets: set[ClientSocket] = set()
        self._lingering: dict[ClientSocket, float] = {}  # Closed, with output still to go. Oldest first.
        self._holders: dict[ClientSocket, int] = {}  # In the order in which they began to hold memory.
        self._held_bytes = 0

    def admit(self, client: "ClientSocket") -> None:
        self.sockets.add(client)
        limit = self._descriptors_max
        if limit == resource.RLIM_INFINITY or len(self.sockets) <= max(
            limit - _RESERVED_DESCRIPTORS, limit // 2
        ):
            return
        # The newcomer has no session either, so it goes only if everybody else has one.
        idle = self._server.replica.connections.oldest_sessionless()
        victim = next(iter(self._lingering), None) or (idle.shell if idle else client)
        victim.evict(f"{len(self.sockets)} connections are open, and the limit on open files is {limit}")

    def forget(self, client: "ClientSocket") -> None:
        self.sockets.discard(client)
        self._lingering.pop(client, None)
        self._held_bytes -= self._holders.pop(client, 0)

    def linger(self, client: "ClientSocket") -> None:
        self._lingering[client] = self._server.loop.time() + _LINGER_S

    def account(self, client: "ClientSocket", held_bytes: int) -> None:
        self._held_bytes += held_bytes - self._holders.get(client, 0)
        if not held_bytes:
            self._holders.pop(client, None)
            return
        self._holders[client] = held_bytes
        while self._held_bytes > HELD_BYTES_MAX:
            reason = f"clients hold {self._held_bytes} bytes of unfinished requests and uncollected replies"
            next(iter(self._holders)).evict(
                f"{reason}, the limit is {HELD_BYTES_MAX}, and it has held longest"
            )

    def tick(self) -> None:
        now_s = self._server.loop.time()
        while self._lingering and next(iter(self._lingering.values())) < now_s:
            next(iter(self._lingering)).evict("it does not collect its last replies")


class ClientSocket(asyncio.Protocol):
    __slots__ = (
        "_backed_up",
        "_closing",
        "_holding",
        "_opening",
        "_pinned_bytes",
        "_reading",
        "_replica",
        "_server",
        "_transport",
        "connection",
    )

    def __init__(self, server: "Server") -> None:
        self._server = server
        self._replica = server.replica
        self._opening: bytes | None = b""  # The first bytes, until there are enough to tell a word.
        self._reading = True
        self._pinned_bytes = 0  # The transport keeps the whole of a write until its last byte has gone.
        self._backed_up = self._holding = self._closing = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        # With no allowance each write is tried at once, and any remainder calls `pause_writing`.
        self._transport.set_write_buffer_limits(0)
        address, port, *_ = transport.get_extra_info("peername") or ("", 0)
        if self._server.config.client_tcp_keep_alive:
            transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self.connection: Connection = self._replica.connections.open(address, port, self)
        self._server.clients.admit(self)
        if self._replica.connections.ready:
            self._server.flush_soon()

    def connection_lost(self, error: Exception | None) -> None:
        self._closing = True
        self._server.clients.forget(self)
        self._replica.connections.close(self.connection)
        self._replica.connections.ready.pop(self.connection, None)

    def data_received(self, data: bytes) -> None:
        if self._opening is not None and not (data := self._open(data)):
            return
        replica = self._replica
        try:
            replica.requests.receive(self.connection, data)
        except Exception:
            # Nothing replicated changes on this path, so the fault ends with the connection.
            log.exception("Failed to handle a request from %s", self.connection)
            replica.connections.close(self.connection)
        self.carry_out()
        if replica.origin.unsent or replica.requests.runnable or replica.connections.ready:
            self._server.flush_soon()

    def _open(self, data: bytes) -> bytes:
        """Returns what the replica is to see."""
        if self._closing:
            return b""
        data = self._opening = (self._opening or b"") + data
        if len(data) < 4:
            return b""
        if (name := data[:4].decode("latin-1")) not in WORDS:
            self._opening = None
            return data
        self._transport.write(answer(self._server.view, name).encode(errors="replace"))
        # The caller's newline may be on its way, and closing with input unread would reset the connection.
        self._transport.write_eof()
        self._closing = True
        self._replica.connections.close(self.connection)
        self._replica.connections.ready.pop(self.connection, None)
        self._server.clients.linger(self)
        self._account()
        return b""

    def eof_received(self) -> bool:
        """Requests that came before a half-close are still answered."""
        connection = self.connection
        connection.half_closed = True
        return not connection.closed and (bool(connection.queue) or connection.held is not None)

    def pause_writing(self) -> None:
        self._backed_up = True

    def resume_writing(self) -> None:
        self._backed_up = False
        self._pinned_bytes = 0
        self._replica.on_drained(self.connection)
        self._account()
        self._server.flush_soon()

    def carry_out(self) -> None:
        """Does what the replica has asked for on this connection."""
        connection, transport = self.connection, self._transport
        if self._closing:
            return
        if out := connection.out:
            transport.write(data := out[0] if len(out) == 1 else b"".join(out))
            if self._backed_up:
                self._pinned_bytes = max(self._pinned_bytes, len(data))
            self._replica.on_sent(connection, transport.get_write_buffer_size() if self._backed_up else 0)
        if connection.closed or (connection.half_closed and not connection.queue and connection.held is None):
            self._closing = True
            transport.close()
            self._server.clients.linger(self)
        elif connection.held is not None or not self._reading:
            reading = connection.held is None or connection.input_bytes < _INPUT_BYTES_HIGH
            if reading != self._reading and not connection.half_closed:
                self._reading = reading
                transport.resume_reading() if reading else transport.pause_reading()
        if self._holding or self._backed_up or connection.partial or connection.held is not None:
            self._account()

    def _account(self) -> None:
        if self in self._server.clients.sockets:
            output_bytes = max(self._pinned_bytes, self._transport.get_write_buffer_size())
            held_bytes = self.connection.input_bytes + output_bytes
            self._holding = held_bytes > 0
            self._server.clients.account(self, held_bytes)

    def evict(self, reason: str) -> None:
        self._replica.connections.refuse(self.connection, reason)
        self.abort()

    def abort(self) -> None:
        self._closing = True
        self._transport.abort()
        self._server.clients.forget(self)
