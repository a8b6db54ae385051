"""Client sockets that may speak TLS."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from zkpy.auth.subjects import subject_of
from zkpy.auth.tls import TlsContext
from zkpy.runtime.clients import ClientSocket
from zkpy.runtime.tls_layer import Pacer, TlsLayer

if TYPE_CHECKING:
    from zkpy.runtime.server import Server

# Each holds OpenSSL's buffers, which the budget for clients' input and output cannot see.
SESSIONLESS_MAX = 512
# A place is safe for this long. Otherwise a crowd would push each other out before any had finished.
_GRACE_S = 2.0


class TlsClients:
    def __init__(self, server: "Server", tls: Callable[[], TlsContext]) -> None:
        self.server = server
        self._tls = tls
        self._pacer = Pacer()
        self._newcomers: dict[_TlsClientSocket, None] = {}  # Oldest first. Some have got a session since.

    def accept(self, plain_too: bool) -> asyncio.Protocol:
        return TlsLayer(_TlsClientSocket(self), self._tls, self._pacer, plain_too=plain_too)

    def admit(self, client: "_TlsClientSocket") -> None:
        self._newcomers[client] = None
        if len(self._newcomers) > SESSIONLESS_MAX:
            self._newcomers = {each: None for each in self._newcomers if not each.connection.session_id}
        if len(self._newcomers) > SESSIONLESS_MAX:
            oldest = next(iter(self._newcomers))
            waited_s = self.server.replica.clock.monotonic_s() - oldest.connection.opened_s
            self.forget(victim := oldest if waited_s > _GRACE_S else client)
            victim.evict(f"more than {SESSIONLESS_MAX} TLS connections have no session")

    def forget(self, client: "_TlsClientSocket") -> None:
        self._newcomers.pop(client, None)


class _TlsClientSocket(ClientSocket):
    __slots__ = ("_owner",)

    def __init__(self, owner: TlsClients) -> None:
        super().__init__(owner.server)
        self._owner = owner

    def connection_lost(self, error: Exception | None) -> None:
        self._owner.forget(self)
        super().connection_lost(error)

    def on_tls_begun(self) -> None:
        if self.connection.closed:  # It was one too many, and gets no work done for it.
            self.abort()
        else:
            self._owner.admit(self)

    def on_tls_ready(self, certificate: bytes | None) -> None:
        if certificate:
            self._owner.server.replica.logins.on_certificate(self.connection, subject_of(certificate))

    def on_tls_failed(self, reason: str) -> None:
        self._owner.server.replica.connections.refuse(self.connection, reason)
        self._owner.server.flush_soon()
