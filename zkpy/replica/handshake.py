"""A connection's first frame, which opens a session or re-attaches one.

Both are writes. The leader checks the password, so a wrong one leaves the rightful connection alone.
"""

from functools import partial
from typing import TYPE_CHECKING

from zkpy.replica.connection import Connection
from zkpy.state.txns import SessionOpened, Txn
from zkpy.state.writes import AttachSession, Caller, CreateSession
from zkpy.wire.frames import ConnectRequest, connect_reply, decode_connect
from zkpy.wire.jute import MarshallingError
from zkpy.zab.messages import Phase

if TYPE_CHECKING:
    from zkpy.replica.replica import Replica

HANDSHAKE_BYTES_MAX = 1024  # A real one takes 45.
_PASSWORD_BYTES = 16
_COST_BYTES = 128


class Handshakes:
    def __init__(self, replica: "Replica") -> None:
        self._replica = replica
        # ZooKeeper's layout: the server, 40 bits of the clock at start-up, and a counter.
        self._id_prefix = int.from_bytes([replica.config.server_id & 0xFF], signed=True) << 56
        # The counter starts at random, since a clock that is set back can show the same time at two starts.
        self._id_counter = (replica.clock.wall_ms() % 2**40) << 16 | replica.peer.random.getrandbits(16)

    def begin(self, connection: Connection, body: bytes) -> bool:
        """Returns False if the frame must wait, because an election should soon be over."""
        replica = self._replica
        config, peer, refuse = replica.config, replica.peer, replica.connections.refuse
        try:
            request = decode_connect(body)
        except MarshallingError as error:
            refuse(connection, f"its first frame is no handshake: {error}")
            return True
        if peer.retiring:
            replica.connections.close(connection)
        elif not peer.role.serving:
            if replica.expects_leader():
                return False
            refuse(connection, "this server is not serving, as it has no leader")
        elif peer.role.phase is Phase.LEADING and not (config.leader_serves or config.standalone):
            refuse(connection, "this server leads, and leaderServes is no")
        elif request.last_zxid_seen > replica.state.zxid:
            seen, ours = request.last_zxid_seen, replica.state.zxid
            refuse(connection, f"it has seen zxid {seen:#x}, and this server's last zxid is {ours:#x}")
        else:
            self._submit(connection, request)
        return True

    def _submit(self, connection: Connection, request: ConnectRequest) -> None:
        replica = self._replica
        config = replica.config
        timeout_ms = min(
            max(request.timeout_ms, config.min_session_timeout_ms), config.max_session_timeout_ms
        )
        connection.lease_s = min(timeout_ms / 4000, replica.peer.sync_limit_s)
        write: AttachSession | CreateSession
        if session_id := request.session_id:
            write = AttachSession(timeout_ms, request.password, config.server_id, connection.address)
        else:
            self._id_counter = self._id_counter % (2**56 - 1) + 1
            session_id = self._id_prefix | self._id_counter
            password = replica.peer.random.randbytes(_PASSWORD_BYTES)
            write = CreateSession(timeout_ms, password, config.server_id, connection.address)
        connection.caller = Caller(session_id, 0, connection.identities)
        connection.queue.append(0)
        replica.stats.outstanding += 1
        replica.origin.submit(connection, [write], _COST_BYTES, partial(self._finish, connection, request))

    def _finish(self, connection: Connection, request: ConnectRequest, txn: Txn | None) -> bytes:
        connections = self._replica.connections
        if type(txn) is not SessionOpened:
            connection.finished = True
            # To a new session "expired" would be untrue: its id was taken, and the client just tries again.
            return connect_reply(0, 0, bytes(_PASSWORD_BYTES), _flag(request)) if request.session_id else b""
        session = txn.session
        connection.session_id = session.id
        connection.caller = Caller(session.id, session.generation, connection.identities)
        connections.attach(connection)
        self._replica.touched.add(session.id)
        return connect_reply(session.timeout_ms, session.id, session.password, _flag(request))


def _flag(request: ConnectRequest) -> bool | None:
    return None if request.read_only is None else False
