"""A connection's first frame, which opens a session or re-attaches one.

Unless the session is local, both are writes. The password is checked first, so a wrong one leaves the
rightful connection alone.
"""

from functools import partial
from hmac import compare_digest
from typing import TYPE_CHECKING

from zkpy.replica.connection import Connection
from zkpy.replica.passwords import PASSWORD_BYTES, apache_password
from zkpy.state.records import LOCAL_GENERATION, Session
from zkpy.state.txns import SessionOpened, Txn
from zkpy.state.writes import AttachSession, Caller, CreateSession
from zkpy.wire.frames import ConnectRequest, connect_reply, decode_connect
from zkpy.wire.jute import MarshallingError
from zkpy.zab.messages import Phase

if TYPE_CHECKING:
    from zkpy.replica.replica import Replica

HANDSHAKE_BYTES_MAX = 1024  # A real one takes 45.
_COST_BYTES = 128


class Handshakes:
    def __init__(self, replica: "Replica") -> None:
        self._replica = replica
        # ZooKeeper's layout: the server, 40 bits of the clock at start-up, and a counter.
        self._id_prefix = int.from_bytes([replica.config.server_id & 0xFF], signed=True) << 56
        # The counter starts at random, since a clock that is set back can show the same time at two starts.
        self._id_counter = (replica.clock.wall_ms() % 2**40) << 16 | replica.peer.random.getrandbits(16)

    def begin(self, connection: Connection, body: bytes) -> bool:
        """Returns False if the frame must wait, for an election or for its local session's writes."""
        replica = self._replica
        config, peer, refuse = replica.config, replica.peer, replica.connections.refuse
        try:
            request = decode_connect(body)
        except MarshallingError as error:
            refuse(connection, f"its first frame is no handshake: {error}")
            return True
        if peer.retiring:
            replica.connections.close(connection)
        elif replica.read_only and not request.read_only:
            refuse(connection, "this server is read-only, as it has no leader")
        elif (
            replica.read_only
            and request.session_id
            and request.session_id not in replica.local_sessions.sessions
        ):
            # Never "expired": the session may have begun, or become global, after all that this server has.
            refuse(connection, "only a leader can re-attach its session, and this server has none")
        elif not (peer.role.serving or replica.read_only):
            if replica.expects_leader():
                return False
            refuse(connection, "this server is not serving, as it has no leader")
        elif peer.role.phase is Phase.LEADING and not (config.leader_serves or config.standalone):
            refuse(connection, "this server leads, and leaderServes is no")
        elif request.last_zxid_seen > replica.state.zxid:
            seen, ours = request.last_zxid_seen, replica.state.zxid
            refuse(connection, f"it has seen zxid {seen:#x}, and this server's last zxid is {ours:#x}")
        elif replica.local_sessions.has_writes_under_way(request.session_id):
            return False
        else:
            self._open(connection, request)
        return True

    def _open(self, connection: Connection, request: ConnectRequest) -> None:
        replica = self._replica
        config = replica.config
        timeout_ms = min(
            max(request.timeout_ms, config.min_session_timeout_ms), config.max_session_timeout_ms
        )
        session_id, password = request.session_id, request.password
        if not session_id:
            self._id_counter = self._id_counter % (2**56 - 1) + 1
            session_id = self._id_prefix | self._id_counter
            password = (
                apache_password(session_id)
                if config.apache_session_passwords
                else replica.peer.random.randbytes(PASSWORD_BYTES)
            )
        connection.read_only = replica.read_only
        if not connection.read_only:
            connection.lease_s = min(timeout_ms / 4000, replica.peer.sync_limit_s)
        known = replica.local_sessions.sessions.get(session_id)
        starts_local = config.local_sessions_enabled and not config.standalone and not request.session_id
        if known or starts_local or connection.read_only:
            opened = None
            if not request.session_id or (known and compare_digest(known.password, password)):
                session = Session(
                    session_id, timeout_ms, password, LOCAL_GENERATION, config.server_id, connection.address
                )
                replica.local_sessions.open(session)
                opened = SessionOpened(session)
                if old := replica.connections.by_session.get(session_id):
                    replica.connections.close(old)
            replica.connections.send(connection, self._finish(connection, request, opened))
            if connection.finished:
                replica.connections.close(connection)
            return
        replica.stats.reattaches += bool(request.session_id)
        kind = AttachSession if request.session_id else CreateSession
        write = kind(timeout_ms, password, config.server_id, connection.address)
        connection.caller = Caller(session_id, 0, connection.identities)
        replica.stats.outstanding += 1
        replica.origin.submit_alone(
            connection, 0, write, _COST_BYTES, partial(self._finish, connection, request)
        )

    def _finish(self, connection: Connection, request: ConnectRequest, txn: Txn | None) -> bytes:
        replica = self._replica
        flag = None if request.read_only is None else connection.read_only
        if type(txn) is not SessionOpened:
            connection.finished = True
            # To a new session "expired" would be untrue: its id was taken, and the client just tries again.
            return connect_reply(0, 0, bytes(PASSWORD_BYTES), flag) if request.session_id else b""
        session = txn.session
        connection.session_id, connection.timeout_ms = session.id, session.timeout_ms
        connection.caller = Caller(session.id, session.generation, connection.identities)
        replica.connections.attach(connection)
        replica.requests.grant(connection)
        replica.touched.add(session.id)
        return connect_reply(session.timeout_ms, session.id, session.password, flag)
