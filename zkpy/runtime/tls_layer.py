"""TLS between a socket and a protocol, which sees an ordinary transport.

The loop's own TLS would hide a connection until its handshake is over, take 256 KB for each, and have no
half-close. Here the protocol is connected at once, so its limits on count and time cover the handshake too.
"""

import asyncio
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol, cast

from zkpy.auth.tls import TlsContext

HANDSHAKE_BYTES_MAX = 64 << 10
_RECORD_BYTES = 16 << 10  # A MemoryBIO never shrinks, so it gets no more than this at a time.
_HANDSHAKE_RECORD = 0x16  # No frame and no four-letter word starts with this byte.
_TURN_S = 0.01


class TlsUser(Protocol):
    """What the protocol above the layer hears, beyond what an asyncio.Protocol does."""

    def on_tls_begun(self) -> None: ...

    def on_tls_ready(self, certificate: bytes | None) -> None:
        """`certificate` is the other side's, verified, in DER. Raising ValueError fails the handshake."""

    def on_tls_failed(self, reason: str) -> None:
        """The layer passes nothing more, and the protocol is to close it."""


class Pacer:
    """Handshakes take a millisecond each, so a crowd of them is spread over turns of the loop."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._begun: dict[TlsLayer, None] = {}  # These go first, so that a crowd still gets through.
        self._new: dict[TlsLayer, None] = {}
        self._due = False

    def add(self, layer: "TlsLayer", begun: bool) -> None:
        (self._begun if begun else self._new)[layer] = None
        self._run_soon()

    def discard(self, layer: "TlsLayer") -> None:
        self._begun.pop(layer, None)
        self._new.pop(layer, None)

    def _run_soon(self) -> None:
        if not self._due and (self._begun or self._new):
            self._due = True
            self._loop.call_soon(self._run)

    def _run(self) -> None:
        until_s = time.monotonic() + _TURN_S
        try:
            while (waiting := self._begun or self._new) and time.monotonic() < until_s:
                layer = next(iter(waiting))
                del waiting[layer]
                layer.shake_hands()
        finally:
            self._due = False
            self._run_soon()


class TlsLayer(asyncio.Protocol, asyncio.Transport):
    """With `dialled`, the host's name, it is the side that dials. Write only after `on_tls_ready`.

    With `plain_too`, a connection that does not start with TLS passes through as it is.
    """

    def __init__(
        self,
        protocol: asyncio.Protocol,
        tls: Callable[[], TlsContext],
        pacer: Pacer,
        *,
        plain_too: bool = False,
        dialled: str | None = None,
    ) -> None:
        self._protocol = protocol
        self._user = cast(TlsUser, protocol)
        self._tls = tls
        self._pacer = pacer
        self._plain_too = plain_too
        self._dialled = dialled
        self._receive: Callable[[bytes], None] = self._gather if dialled else self._decide
        self._ssl: ssl.SSLObject | None = None
        self._early = bytearray()  # What waits for the pacer.
        self._handshake_bytes = 0
        self._plain = self._ready = self._ended = self._input_ended = self._told_eof = False

    # As the socket's protocol.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)
        self._protocol.connection_made(self)
        if self._dialled and not self._ended:
            self._pacer.add(self, begun=False)

    def connection_lost(self, error: Exception | None) -> None:
        self._end()
        self._protocol.connection_lost(error)
        del self._protocol, self._user  # The cycle would keep OpenSSL's memory until a collection.

    def data_received(self, data: bytes) -> None:
        self._receive(data)

    def eof_received(self) -> bool | None:
        if self._early:
            self._input_ended = True
            return True
        if self._told_eof:
            return True
        self._told_eof = True
        if not (stays_open := self._protocol.eof_received()):
            self.close()
        return stays_open

    def pause_writing(self) -> None:
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._protocol.resume_writing()

    def _decide(self, data: bytes) -> None:
        if data[0] == _HANDSHAKE_RECORD:
            self._receive = self._gather
            self._user.on_tls_begun()
        elif self._plain_too:
            self._plain, self._receive = True, self._protocol.data_received
        else:
            self._fail("it does not speak TLS, and this port takes nothing else")
        self._receive(data)

    def _gather(self, data: bytes) -> None:
        self._early += data
        if self._ssl is None and len(self._early) > HANDSHAKE_BYTES_MAX:
            self._fail(f"its TLS handshake takes more than {HANDSHAKE_BYTES_MAX} bytes")
            return
        # In TLS 1.3 any amount of data may follow the last message, so the rest waits in the kernel.
        if len(self._early) > HANDSHAKE_BYTES_MAX:
            self._socket.pause_reading()
        self._pacer.add(self, begun=self._ssl is not None)

    def shake_hands(self) -> None:
        """The pacer's call: takes the handshake as far as the bytes so far allow."""
        if self._ssl is None:
            context, self._suites = self._tls()
            self._in, self._out = ssl.MemoryBIO(), ssl.MemoryBIO()
            self._ssl = context.wrap_bio(self._in, self._out, not self._dialled, self._dialled)
        allowed = HANDSHAKE_BYTES_MAX - self._handshake_bytes
        self._handshake_bytes += self._in.write(self._early[:allowed])
        rest, self._early = bytes(self._early[allowed:]), bytearray()
        try:
            self._ssl.do_handshake()
            if (suite := (self._ssl.cipher() or ("",))[0]) not in self._suites:
                raise ValueError(f"{suite} is not among the cipher suites in use")
            self._socket.write(self._out.read())
            self._ready, self._receive = True, self._decrypt
            self._socket.resume_reading()
            self._user.on_tls_ready(self._ssl.getpeercert(binary_form=True))
        except ssl.SSLWantReadError:
            self._socket.write(self._out.read())
            if self._handshake_bytes >= HANDSHAKE_BYTES_MAX:
                self._fail(f"its TLS handshake takes more than {HANDSHAKE_BYTES_MAX} bytes")
        except (ssl.SSLError, ValueError) as error:
            if isinstance(error, ssl.SSLError):
                self._socket.write(self._out.read())  # The alert.
            self._fail(f"its TLS handshake failed: {_cause(error)}")
        else:
            self._receive(rest)
        if self._input_ended and not self._ended:
            self.eof_received()

    def _decrypt(self, data: bytes) -> None:
        session = cast(ssl.SSLObject, self._ssl)
        parts: list[bytes] = []
        finished = False
        for offset in range(0, len(data) or 1, _RECORD_BYTES):
            self._in.write(data[offset : offset + _RECORD_BYTES])
            try:
                # Reading until it raises would be simpler, and costs more than a small request.
                while not finished and (self._in.pending or session.pending()):
                    parts.append(session.read(_RECORD_BYTES))
                    finished = not parts[-1]
            except ssl.SSLWantReadError:
                continue
            except ssl.SSLError as error:
                self._fail(f"its TLS stream broke: {_cause(error)}")
                return
        # What OpenSSL answers by itself leaves with the next write, and must not pile up until then.
        if self._out.pending > _RECORD_BYTES:
            self._fail("it keeps asking for new TLS keys")
            return
        if finished:
            self._receive = _drop
        if plain := b"".join(parts):
            self._protocol.data_received(plain)
        if finished and not self._ended:
            self.eof_received()

    def _fail(self, reason: str) -> None:
        self._ready = False
        self._end()
        self._user.on_tls_failed(reason)

    def _end(self) -> None:
        self._ended, self._receive = True, _drop
        self._ssl, self._early = None, bytearray()
        self._pacer.discard(self)

    # As the protocol's transport.

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if self._plain:
            self._socket.write(data)
        elif self._ready and self._ssl:
            view, records = memoryview(data), []
            try:
                for offset in range(0, len(view), _RECORD_BYTES):
                    self._ssl.write(view[offset : offset + _RECORD_BYTES])
                    records.append(self._out.read())
            except ssl.SSLError as error:  # The other side can cause it, with half a handshake message.
                self._fail(f"its TLS stream broke: {_cause(error)}")
            else:
                self._socket.write(b"".join(records))

    def write_eof(self) -> None:
        """What arrives afterwards is dropped."""
        self._say_goodbye()
        self._socket.write_eof()

    def close(self) -> None:
        self._say_goodbye()
        self._socket.close()

    def _say_goodbye(self) -> None:
        if self._ready and self._ssl:
            with suppress(ssl.SSLError):  # It would like to wait for the other side's.
                self._ssl.unwrap()
            self._socket.write(self._out.read())
        self._end()

    def abort(self) -> None:
        self._end()
        self._socket.abort()

    def is_closing(self) -> bool:
        return self._socket.is_closing()

    def pause_reading(self) -> None:
        self._socket.pause_reading()

    def resume_reading(self) -> None:
        self._socket.resume_reading()

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        return self._socket.get_extra_info(name, default)

    def get_write_buffer_size(self) -> int:
        return self._socket.get_write_buffer_size()

    def set_write_buffer_limits(self, high: int | None = None, low: int | None = None) -> None:
        self._socket.set_write_buffer_limits(high, low)


def _drop(data: bytes) -> None:
    pass


def _cause(error: Exception) -> str:
    return getattr(error, "verify_message", None) or getattr(error, "reason", None) or str(error)
