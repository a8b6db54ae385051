"""Sessions that one server knows alone: local ones, and those of read-only mode. They take no zxid."""

from typing import TYPE_CHECKING

from zkpy.replica.connection import Connection
from zkpy.replica.expiry import Expiry
from zkpy.state.decoding import decode_write
from zkpy.state.records import Session
from zkpy.state.writes import CreateSession, makes_ephemeral
from zkpy.wire import codes, opcodes
from zkpy.wire.frames import reply
from zkpy.wire.jute import MarshallingError

if TYPE_CHECKING:
    from zkpy.replica.replica import Replica

_UPGRADE_BYTES = 128


def needs_own_server(opcode: int, buffer: bytes, start: int, end: int) -> bool:
    """Whether this write of a local session concerns the session, which the leader does not know."""
    if opcode == opcodes.SET_DATA:
        return False
    try:
        return opcode == opcodes.CLOSE_SESSION or makes_ephemeral(decode_write(opcode, buffer, start, end))
    except MarshallingError:
        return False


class LocalSessions:
    def __init__(self, replica: "Replica") -> None:
        self._replica = replica
        self.sessions: dict[int, Session] = {}
        self._expiry = Expiry((), replica.clock.monotonic_s())

    def open(self, session: Session) -> None:
        self.sessions[session.id] = session
        self._expiry.open(session, self._replica.clock.monotonic_s())

    def has_writes_under_way(self, session_id: int) -> bool:
        """No transaction fences a local session's old connection, so a re-attach must wait for these."""
        return session_id in self.sessions and any(
            pending.submission.caller.session_id == session_id for pending in self._replica.origin.pending
        )

    def forget(self, session_id: int) -> bool:
        self._expiry.close(session_id)
        return self.sessions.pop(session_id, None) is not None

    def end(self, session_id: int) -> None:
        connections = self._replica.connections
        if self.forget(session_id) and (connection := connections.by_session.get(session_id)):
            connections.close(connection)

    def end_all(self) -> None:
        for session_id in list(self.sessions):
            self.end(session_id)

    def touch(self, session_ids: set[int]) -> None:
        """Takes the local ones out of the set."""
        local = session_ids & self.sessions.keys()
        now_s = self._replica.clock.monotonic_s()
        self._expiry.report(self._replica.peer.id, local, now_s, now_s)
        session_ids -= local

    def tick(self, now_s: float) -> None:
        self.touch(self._replica.touched)
        for session_id in self._expiry.take_expired(now_s, len(self.sessions)):
            self.end(session_id)

    def on_write(self, connection: Connection, xid: int, opcode: int) -> bool:
        """Deals with a write that cannot be submitted as it is. Returns False if it must be tried again."""
        replica = self._replica
        if opcode == opcodes.CLOSE_SESSION:
            replica.connections.send(connection, reply(xid, replica.state.zxid))
            self.end(connection.session_id)
        elif connection.read_only or not replica.config.local_sessions_upgrading_enabled:
            code = codes.NOT_READ_ONLY if connection.read_only else codes.EPHEMERAL_ON_LOCAL_SESSION
            replica.connections.send(connection, reply(xid, replica.state.zxid, code))
        else:
            session = self.sessions[connection.session_id]
            upgrade = CreateSession(session.timeout_ms, session.password, session.server_id, session.address)
            replica.origin.submit_alone(connection, xid, upgrade, _UPGRADE_BYTES, lambda _: b"")
            return False
        return True
