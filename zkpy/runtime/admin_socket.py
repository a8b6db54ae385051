"""One HTTP caller. It stands between the socket and aiohttp, and bounds what a stranger can hold."""

import asyncio
import logging
from collections.abc import Callable
from typing import cast

log = logging.getLogger(__name__)

Handlers = Callable[[], asyncio.Protocol]

# aiohttp reads ahead of a handler by less than this, so an upload has its login checked in time.
_STRANGER_BYTES_MAX = 1 << 20


class AdminSocket(asyncio.Protocol):
    def __init__(
        self,
        site: Callable[[], asyncio.Task[Handlers]],
        on_open: Callable[["AdminSocket"], None],
        on_close: Callable[["AdminSocket"], None],
        idle_s: float,
    ) -> None:
        self._site, self._on_open, self._on_close, self._idle_s = site, on_open, on_close, idle_s
        self._loop = asyncio.get_running_loop()
        self._handler: asyncio.Protocol | None = None
        self._early = b""  # What came before there was a handler.
        self._received_bytes = 0
        self._moved_s = self._loop.time()
        self._backed_up = False
        self.subject: str | None = None
        self.trusted = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.address: str = (transport.get_extra_info("peername") or ("",))[0]
        self._timer = self._loop.call_later(self._idle_s, self._check_idle)
        self._on_open(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._timer.cancel()
        self._on_close(self)
        if self._handler:
            self._handler.connection_lost(error)

    def data_received(self, data: bytes) -> None:
        first = not self._received_bytes
        self._received_bytes += len(data)
        if self.trusted:  # A stranger gains no time by trickling.
            self._moved_s = self._loop.time()
        elif self._received_bytes > _STRANGER_BYTES_MAX:
            self.drop(f"it has sent more than {_STRANGER_BYTES_MAX} bytes with no login")
            return
        if self._handler:
            self._handler.data_received(data)
            return
        self._early += data
        self.transport.pause_reading()
        if first:
            self._site().add_done_callback(self._hand_over)

    def _hand_over(self, site: asyncio.Task[Handlers]) -> None:
        if site.cancelled() or self.transport.is_closing():
            return
        if error := site.exception():
            self.drop(f"the HTTP server failed to load: {error!r}")
            return
        early, self._early = self._early, b""
        self.transport.resume_reading()
        self._handler = site.result()()
        self._handler.connection_made(self.transport)
        self._handler.data_received(early)

    def eof_received(self) -> bool:
        """A request that came before a half-close, as from netcat, is still answered."""
        return self._received_bytes > 0 and not self.trusted

    def pause_writing(self) -> None:
        self._backed_up, self._moved_s = True, self._loop.time()
        if self._handler:
            self._handler.pause_writing()

    def resume_writing(self) -> None:
        self._backed_up, self._moved_s = False, self._loop.time()
        if self._handler:
            self._handler.resume_writing()

    def _check_idle(self) -> None:
        if self.trusted and not self._backed_up:  # It may be waiting for us, as for a restore.
            self._moved_s = self._loop.time()
        if (left_s := self._moved_s + self._idle_s - self._loop.time()) > 0.001:
            self._timer = self._loop.call_later(left_s, self._check_idle)
        else:
            self.drop(f"it has stalled for {self._idle_s:g} s (admin.idleTimeout)")

    def drop(self, reason: str) -> None:
        log.info("Closing the HTTP connection of %s: %s", self.address, reason)
        self._on_close(self)
        self.transport.abort()

    # As the TLS layer calls it.

    def on_tls_begun(self) -> None:
        pass

    def on_tls_ready(self, certificate: bytes | None) -> None:
        from zkpy.auth.subjects import subject_of

        self.subject = subject_of(certificate) if certificate else None

    def on_tls_failed(self, reason: str) -> None:
        log.warning("Closing the HTTP connection of %s: %s", self.address, reason)
        self.transport.close()
