"""Writes that open and close sessions. Each is about the caller's session."""

from hmac import compare_digest
from typing import ClassVar

from zkpy.state.overlay import Overlay
from zkpy.state.records import Session
from zkpy.state.tags import BaseWrite
from zkpy.state.txns import Failed, SessionClosed, SessionOpened
from zkpy.wire import codes


class _SessionWrite(BaseWrite):
    needs_session: "ClassVar[bool]" = False
    frees_space: "ClassVar[bool]" = True


class _Handshake(_SessionWrite):
    timeout_ms: int
    password: bytes
    server_id: int
    address: str

    def _open(self, overlay: Overlay, generation: int) -> SessionOpened:
        session = Session(
            overlay.caller.session_id,
            self.timeout_ms,
            self.password,
            generation,
            self.server_id,
            self.address,
        )
        overlay.put_session(session)
        return SessionOpened(session)


class CreateSession(_Handshake):
    def prepare(self, overlay: Overlay) -> SessionOpened | Failed:
        if overlay.session() is not None:
            return Failed(codes.NODE_EXISTS)
        return self._open(overlay, generation=0)


class AttachSession(_Handshake):
    def prepare(self, overlay: Overlay) -> SessionOpened | Failed:
        session = overlay.session()
        if session is None or not compare_digest(session.password, self.password):
            return Failed(codes.SESSION_EXPIRED)
        return self._open(overlay, session.generation + 1)


class CloseSession(_SessionWrite):
    needs_session: "ClassVar[bool]" = True

    def prepare(self, overlay: Overlay) -> SessionClosed:
        overlay.close_session()
        return SessionClosed(overlay.caller.session_id, expired=False)


class ExpireSession(_SessionWrite):
    """The leader's own or an operator's, whatever the session's generation."""

    by_operator: bool = False

    def prepare(self, overlay: Overlay) -> SessionClosed | Failed:
        if overlay.session() is None:
            return Failed(codes.SESSION_EXPIRED)
        overlay.close_session()
        return SessionClosed(overlay.caller.session_id, expired=True, by_operator=self.by_operator)
