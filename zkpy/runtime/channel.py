"""One TCP connection between two servers: length-prefixed frames, and the greetings that open it."""

import asyncio
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import Final, cast

from msgspec import Struct, msgpack

from zkpy.errors import decoder

PROTOCOL_VERSION: Final = 1
GREETING_BYTES_MAX: Final = 4096

_TLS_HANDSHAKE: Final = b"\x16\x03"
_LENGTH: Final = struct.Struct(">I")
_encode: Final = msgpack.Encoder().encode


class Hello(Struct, frozen=True, tag="zkpy-hello"):
    """Opens each of a link's channels. Fields go by name, so that any version can read another's."""

    version: int
    sender: int
    receiver: int
    link_id: bytes  # Random, and known to the two ends alone.
    channel: int
    observer: bool = False  # By its own server line, which the receiver may lack.


class Challenge(Struct, frozen=True, tag="zkpy-challenge"):
    """Sent to the address configured for the server that a `Hello` claims to be from."""

    link_id: bytes
    nonce: bytes


class Echo(Struct, frozen=True, tag="zkpy-echo"):
    nonce: bytes


Greeting = Hello | Challenge | Echo
decode_greeting: Final[Callable[[bytes], Greeting]] = decoder(Greeting)


class FrameError(ValueError):
    pass


def frame(messages: Iterable[object]) -> bytes:
    parts: list[bytes] = []
    for message in messages:
        body = _encode(message)
        parts += (_LENGTH.pack(len(body)), body)
    return b"".join(parts)


class Frames:
    """Cuts a stream into frames. A length is checked before any of its body is kept."""

    def __init__(self) -> None:
        self.bytes_max = GREETING_BYTES_MAX
        self._partial = bytearray()
        self._needed = 0

    def feed(self, data: bytes) -> Iterator[bytes]:
        if self._partial:
            self._partial += data
            if len(self._partial) < self._needed:
                return
            data, self._partial = bytes(self._partial), bytearray()
        offset, size = 0, len(data)
        self._needed = _LENGTH.size
        while size - offset >= _LENGTH.size:
            (length,) = _LENGTH.unpack_from(data, offset)
            if length > self.bytes_max:
                raise FrameError(f"a frame of {length} bytes, where {self.bytes_max} is the most")
            start = offset + _LENGTH.size
            if start + length > size:
                self._needed += length
                break
            offset = start + length
            yield data[start:offset]
        if offset < size:
            self._partial += memoryview(data)[offset:]


class Channel(asyncio.Protocol):
    """Whoever owns it at the moment sets its callbacks."""

    def __init__(self, on_made: Callable[["Channel"], None] = lambda _: None) -> None:
        self.on_frame: Callable[[bytes], None] = lambda _: None
        self.on_end: Callable[[str], None] = lambda _: None
        self.on_secured: Callable[[], None] = lambda: None
        self.frames = Frames()
        self.closed = False
        self.certificate: bytes | None = None  # The other side's, from a trusted issuer, in DER.
        self._on_made = on_made

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.transport.set_write_buffer_limits(0)  # Each write is tried at once.
        self.address = (transport.get_extra_info("peername") or ("?",))[0]
        self._on_made(self)

    def data_received(self, data: bytes) -> None:
        try:
            for body in self.frames.feed(data):
                if self.closed:
                    return
                self.on_frame(body)
        except FrameError as error:
            self.end("it speaks TLS, and this port does not" if data[:2] == _TLS_HANDSHAKE else str(error))

    def on_tls_begun(self) -> None:
        pass

    def on_tls_ready(self, certificate: bytes | None) -> None:
        self.certificate = certificate
        self.on_secured()

    def on_tls_failed(self, reason: str) -> None:
        self.end(reason)

    def connection_lost(self, error: Exception | None) -> None:
        self.end("")

    def send(self, *messages: object) -> None:
        if not self.transport.is_closing():
            self.transport.write(frame(messages))

    def end(self, fault: str) -> None:
        """Closes it and tells the owner, with what was wrong if the other side did more than hang up."""
        if not self.closed:
            self.close()
            self.on_end(fault)

    def close(self) -> None:
        self.closed = True
        self.transport.abort()
