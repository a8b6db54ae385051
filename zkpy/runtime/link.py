"""Two channels to one server, and the conversation on them before the link is up."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Final, TypeVar

from msgspec import Struct, msgpack

from zkpy.errors import MalformedError, decoder
from zkpy.runtime.channel import Channel
from zkpy.state.identities import LoginError
from zkpy.text import printable
from zkpy.zab.messages import CONTROL, DATA

GREETING_LIMIT_S: Final = 2.0
LOOKUP_LIMIT_S: Final = 15.0  # For a step of a caller's proof that has to look names up.
LINK_ID_BYTES: Final = 16

_LOGIN_BYTES_MAX: Final = 256 << 10  # In all. It has room for the largest Kerberos ticket.
_FRAME_COST_BYTES: Final = 64  # So that empty frames count too.
_FAREWELL_S: Final = 0.1


class Terms(Struct, frozen=True, tag="zkpy-terms"):
    """Which logins one end can do, and which it insists on."""

    nonce: bytes
    has_secret: bool = False
    needs_secret: bool = False
    has_sasl: bool = False
    needs_sasl: bool = False


class Proofs(Struct, frozen=True, tag="zkpy-proofs"):
    digests: list[bytes]  # One for each shared secret.


class Token(Struct, frozen=True, tag="zkpy-token"):
    sasl: bytes


class Ready(Struct, frozen=True, tag="zkpy-ready"):
    pass


class Refusal(Struct, frozen=True, tag="zkpy-refusal"):
    reason: str


class Wait(Struct, frozen=True, tag="zkpy-wait"):
    """The dialled end is still at work on the proof. Without it, a slow end would look like a lost one."""


_WAIT: Final = msgpack.encode(Wait())

Step = TypeVar("Step", Terms, Proofs, Token, Ready)
_decode: Final[Callable[[bytes], object]] = decoder(Terms | Proofs | Token | Ready | Refusal)


class Link:
    def __init__(self, server_id: int, link_id: bytes = b"") -> None:
        self.server_id = server_id
        self.id = link_id
        self.channels: dict[int, Channel] = {}
        self.unlisted = False  # The other end is an observer that no server line here names.
        self.inbox: deque[bytes] = deque()  # What has come before the link is up, and is still unread.
        self.ended = asyncio.Event()
        self.on_wait: Callable[[], None] = lambda: None
        self._fault = ""
        self._stirred = asyncio.Event()
        self._room_bytes = _LOGIN_BYTES_MAX

    def close(self, fault: str = "") -> None:
        for channel in self.channels.values():
            channel.close()
        self._fault = self._fault or fault
        self.ended.set()
        self._stirred.set()

    def begin_login(self) -> None:
        control, data = self.channels[CONTROL], self.channels[DATA]
        control.frames.bytes_max = _LOGIN_BYTES_MAX
        control.on_frame = self._keep
        data.on_frame = lambda _: data.end("it sent data before it had logged in")

    def _keep(self, body: bytes) -> None:
        self._room_bytes -= len(body) + _FRAME_COST_BYTES
        if self._room_bytes < 0:
            self.channels[CONTROL].end(f"its login takes more than {_LOGIN_BYTES_MAX} bytes")
        elif body == _WAIT:
            self.on_wait()
        else:
            self.inbox.append(body)
            self._stirred.set()

    def send(self, step: object) -> None:
        self.channels[CONTROL].send(step)

    async def receive(self, kind: type[Step]) -> Step:
        """Raises LoginError if the other end misbehaves, and OSError if it refuses or has gone."""
        while not self.inbox:
            self.check_alive()
            self._stirred.clear()
            await self._stirred.wait()
        try:
            step = _decode(self.inbox.popleft())
        except MalformedError:
            step = None
        if isinstance(step, Refusal):
            raise ConnectionRefusedError(f'it refuses this server, saying "{printable(step.reason[:600])}"')
        if not isinstance(step, kind):
            raise LoginError("its login is malformed or out of turn")
        return step

    def check_alive(self) -> None:
        if self.ended.is_set():
            raise ConnectionResetError(self._fault or "it hung up; unless it is starting, its log says why")

    @asynccontextmanager
    async def agreeing(self) -> AsyncIterator[None]:
        """Around one end's checks. The other end hears the verdict, and must give a good one too."""
        try:
            yield
        except LoginError as error:
            self.send(Refusal(printable(str(error))))
            for channel in self.channels.values():
                channel.on_end = self.close
            # Closing at once could overtake the reason, by way of the other channel.
            with suppress(TimeoutError):
                await asyncio.wait_for(self.ended.wait(), _FAREWELL_S)
            raise
        self.send(Ready())
        await self.receive(Ready)
        self.check_alive()
