"""Client sockets: they carry bytes to and from the replica, and answer the four-letter words."""

import asyncio
import logging
import socket
from collections.abc import Iterator
from contextlib import aclosing
from typing import TYPE_CHECKING, cast

from mypy_extensions import mypyc_attr

from zkpy.admin.commands import WORDS
from zkpy.admin.slices import sliced
from zkpy.admin.words import answer, request_bytes
from zkpy.replica.connection import Connection

if TYPE_CHECKING:
    from zkpy.runtime.server import Server

log = logging.getLogger(__name__)

_INPUT_BYTES_HIGH = 16 << 10  # A connection whose requests must wait is read only this far ahead.


@mypyc_attr(allow_interpreted_subclasses=True)
class ClientSocket(asyncio.Protocol):
    __slots__ = (
        "_answering",
        "_backed_up",
        "_backlog",
        "_closing",
        "_drained",
        "_holding",
        "_large_after",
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
        self._backlog = bytearray()  # Output that waits for the transport, where each write has its overhead.
        self._backed_up = self._holding = self._closing = False
        self._large_after: int | None = None  # While a large request is arriving: how many came before it.
        self._answering: asyncio.Task[None] | None = None  # While a long answer to a word is being sent.
        self._drained: asyncio.Event | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        # With no allowance each write is tried at once, and any remainder calls `pause_writing`.
        self._transport.set_write_buffer_limits(0)
        address, port, *_ = transport.get_extra_info("peername") or ("", 0)
        if self._server.config.client_tcp_keep_alive:
            transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self.connection: Connection = self._replica.connections.open(address, port, self)
        sockname = transport.get_extra_info("sockname") or ("", 0)
        self.connection.secure = sockname[1] == self._server.view.secure_client_port
        self._server.budget.admit(self)
        if self._replica.connections.ready:
            self._server.flush_soon()

    def connection_lost(self, error: Exception | None) -> None:
        self._closing = True
        if self._answering:
            self._answering.cancel()
        self._server.budget.forget(self)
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
        if replica.origin.pending:
            self._server.hurry()

    def _open(self, data: bytes) -> bytes:
        """Returns what the replica is to see."""
        if self._closing:
            return b""
        data = self._opening = (self._opening or b"") + data
        if len(data) < 4:
            return b""
        if (name := data[:4].decode("latin-1")) not in WORDS:
            if name.isascii() and name.isalpha():
                self._replica.connections.refuse(self.connection, f"zkpy has no four-letter word {name!r}")
            self._opening = None
            return data
        if len(data) < request_bytes(name):
            return b""
        self._closing = True
        self._opening = b""
        self._server.budget.linger(self)
        reply = answer(self._server.view, data, self.connection.endpoint)
        if isinstance(reply, str):
            self._write(reply.encode(errors="replace"))
            self._end_answer()
        else:
            self._answering = self._server.loop.create_task(self._answer_in_slices(reply))
        return b""

    async def _answer_in_slices(self, pieces: Iterator[str]) -> None:
        budget = self._server.budget
        self._drained = asyncio.Event()
        async with aclosing(sliced(pieces, self._server.view.listings)) as chunks:
            async for chunk in chunks:
                if self not in budget.sockets or self._transport.is_closing():
                    return
                self._drained.clear()
                self._write(chunk)
                budget.forget(self)  # Its time to collect starts anew, behind the others'.
                budget.sockets.add(self)
                budget.linger(self)
                self._account()
                if self._backed_up:
                    await self._drained.wait()
        self._answering = None
        self._end_answer()

    def _end_answer(self) -> None:
        if self.connection.half_closed:
            self._transport.close()
        elif not self._transport.is_closing():
            # The caller's newline may be on its way, and closing with input unread would cause a reset.
            self._transport.write_eof()
        self._replica.connections.close(self.connection)
        self._replica.connections.ready.pop(self.connection, None)
        self._account()

    def eof_received(self) -> bool:
        """Requests that came before a half-close are still answered."""
        if self._closing and not self._answering:
            return False
        self.connection.half_closed = True
        self.carry_out()
        return True

    def pause_writing(self) -> None:
        self._backed_up = True

    def resume_writing(self) -> None:
        self._backed_up = False
        self._pinned_bytes = 0
        if self._drained:
            self._drained.set()
        # In the next flush, since uvloop calls this from within its own write.
        self._replica.connections.ready[self.connection] = None
        self._replica.on_drained(self.connection, len(self._backlog))
        self._account()
        self._server.flush_soon()

    @property
    def uncollected_bytes(self) -> int:
        return self._transport.get_write_buffer_size() + len(self._backlog)

    def carry_out(self) -> None:
        """Does what the replica has asked for on this connection."""
        connection, transport = self.connection, self._transport
        if self._closing:
            return
        out = connection.out
        if self._backed_up or self._backlog:
            self._backlog += b"".join(out)
            if not self._backed_up:
                self._write_backlog()
            self._replica.on_sent(connection, self.uncollected_bytes)
        elif out:
            self._write(out[0] if len(out) == 1 else b"".join(out))
            self._replica.on_sent(connection, self.uncollected_bytes if self._backed_up else 0)
        if connection.closed or (connection.half_closed and not connection.queue and connection.held is None):
            self._closing = True
            if self._backlog:
                self._write_backlog()
            transport.close()
            self._server.budget.linger(self)
            self._server.budget.end_turn(self)
            self._account()
        elif self._holding or self._backed_up or connection.partial or connection.held is not None:
            self._account()
            self._pace()

    def _write(self, data: bytes) -> None:
        self._transport.write(data)
        if self._backed_up:
            self._pinned_bytes += len(data)

    def _write_backlog(self) -> None:
        self._write(bytes(self._backlog))
        self._backlog = bytearray()

    def _pace(self) -> None:
        connection, budget = self.connection, self._server.budget
        if self._closing:
            return
        large = connection.held is None and bool(connection.partial) and connection.needed > _INPUT_BYTES_HIGH
        # A turn lasts until the request is taken in, which may be long after its last byte.
        if self._large_after not in (None, connection.received):
            self._large_after = None
            budget.end_turn(self)
        if large:
            self._large_after = connection.received
        reading = budget.take_turn(self) if large else connection.input_bytes < _INPUT_BYTES_HIGH
        if reading != self._reading and not connection.half_closed:
            self._reading = reading
            self._transport.resume_reading() if reading else self._transport.pause_reading()

    def _account(self) -> None:
        if self in self._server.budget.sockets:
            input_bytes, output_bytes = self.connection.input_bytes, self._pinned_bytes + len(self._backlog)
            self._holding = input_bytes + output_bytes > 0
            self._server.budget.account(self, input_bytes, output_bytes)

    def evict(self, reason: str) -> None:
        self._replica.connections.refuse(self.connection, reason)
        self.abort()

    def abort(self) -> None:
        self._closing = True
        self._transport.abort()
        self._server.budget.forget(self)
