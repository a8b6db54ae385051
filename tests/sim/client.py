"""A client that speaks the real protocol and keeps its session as ZooKeeper's libraries do.

It pings after a third of its timeout, gives a connection up after two thirds in silence, and then
re-attaches to any server. Its `Session` checks all that it is told.
"""

import logging
import math
import struct
from collections import deque

from tests.harness import protocol as wire
from tests.sim import model
from tests.sim.session import Call, Contact, Session
from tests.sim.timeline import Violation
from zkpy.replica.requests import UNSENT_BYTES_HIGH

log = logging.getLogger(__name__)

_EVENT_XID, _PING_XID = -1, -2
_pack_header = struct.Struct(">iii").pack


class Socket:
    """A client's TCP connection. Its server side mirrors `zkpy.runtime.clients`."""

    def __init__(self, client, server):
        self.server = server
        self.severed = False  # Nothing passes any more, not even a close.
        self._client = client
        self._process = server.process
        self._timeline = client.cluster.timeline
        self._arrival_s = [0.0, 0.0]
        self._connection = None
        self._closing = False
        self._backed_up = False
        self._to_server(self._accept)

    @property
    def dead(self):
        return self.severed or not self._process.alive

    def _carry(self, direction, *event):
        if not self.severed:
            timeline = self._timeline
            delay_s = self._client.cluster.network.latency_s * timeline.random.random()
            self._arrival_s[direction] = arrival_s = max(self._arrival_s[direction], timeline.now_s + delay_s)
            timeline.at(arrival_s, *event)

    def _to_server(self, *event):
        self._carry(0, self._process.step, *event)

    def write(self, data):
        self._to_server(self._receive, data)

    def close(self):
        self._to_server(self._lose)

    # The server's side.

    def _accept(self):
        self._connection = self._process.replica.connections.open("10.0.1.1", 1024, self)

    def _receive(self, data):
        if not self._closing:
            self._process.replica.requests.receive(self._connection, data)
            self.carry_out()

    def _lose(self):
        self._closing = True
        self._process.replica.connections.close(self._connection)

    def carry_out(self):
        connection = self._connection
        if self._closing:
            return
        if connection.out:
            contact = Contact(self._process.peer, self._timeline.now_s)
            if not self._backed_up and self._timeline.random.random() < self._client.cluster.slow_readers:
                self._back_up()
            self._carry(1, self._client.on_data, self, b"".join(connection.out), contact)
            self._process.replica.on_sent(connection, UNSENT_BYTES_HIGH + 1 if self._backed_up else 0)
        if connection.closed:
            self.close_from_server()

    def _back_up(self):
        """As if the replies were large, and the client slow to collect them."""
        timeline = self._timeline
        self._backed_up = True
        self._arrival_s[1] = max(self._arrival_s[1], timeline.now_s + timeline.spread(0.002, 0.1))
        timeline.at(self._arrival_s[1], self._process.step, self._drain)

    def _drain(self):
        self._backed_up = False
        if not self._closing:
            self._client.cluster.ledger.coverage["requests held for a slow reader"] += (
                self._connection.held is not None
            )
            self._process.replica.on_drained(self._connection)

    def close_from_server(self):
        self._closing = True
        self._carry(1, self._client.on_closed, self)


class SimClient:
    def __init__(self, cluster, timeout_s, servers=None, accepts_read_only=False):
        self.accepts_read_only = accepts_read_only
        self.cluster = cluster
        self.timeout_s = timeout_s
        self.servers = servers  # Those that it may use; None is all.
        self.session = None
        self.socket = None
        self.disconnects = 0
        self.active = True
        self.calls = deque()  # Unanswered.
        self._timeline = cluster.timeline
        self._xid = 0
        self._dialled_zxid = 0  # The last one committed when it began to connect.
        self._sent_s = self._heard_s = 0.0
        self._connect()

    @property
    def connected(self):
        return self.session is not None and self.session.connected

    def value(self, padding=0):
        """Data that no other write carries."""
        calls = self.cluster.ledger.calls
        value = b"%d" % len(calls) + b"." * padding
        calls[value] = None
        return value

    def send(self, *ops):
        """Pipelines the ops, and returns their calls."""
        ledger, now_s, data, calls = self.cluster.ledger, self._timeline.now_s, b"", []
        for op in ops:
            self._xid += 1
            opcode, body = op.request()
            xid = _PING_XID if op is model.PING else self._xid
            calls.append(call := Call(self.session, op, xid, opcode, now_s, ledger.last_zxid))
            for value in model.values_of(op):
                ledger.calls[value] = call
            data += _pack_header(len(body) + 8, xid, opcode) + body
        self.calls += calls
        self._sent_s = now_s
        if self._timeline.random.random() < 0.1:
            cut = self._timeline.random.randrange(1, len(data))
            self.socket.write(data[:cut])
            data = data[cut:]
        self.socket.write(data)
        return calls

    def vanish(self):
        """Its machine is gone: it sends nothing more, not even a close."""
        self.active = False
        if self.socket:
            self.socket.severed = True
            self.hang_up()

    def hang_up(self):
        socket, self.socket = self.socket, None
        socket.close()
        if self.connected:
            log.info("Session %#x has lost %s", self.session.id, socket.server)
            self.disconnects += 1
            self.session.on_disconnected(self.calls)
            if self.session.read_only:
                self.session = None
        for call in self.calls:
            call.done = True
        self.calls = deque()
        self._timeline.after(self._timeline.spread(0.002, 2), self._connect)

    # For stories: each waits for its reply.

    def call(self, op):
        self.cluster.run_until(lambda: self.connected)
        (call,) = self.send(op)
        self.cluster.run_until(lambda: call.done)
        return call

    def write(self, op):
        call = self.call(op)
        assert call.err == 0, f"{call} ended with {call.err}"
        return call

    def create(self, path, flags=wire.PERSISTENT, padding=0):
        return self.write(model.Create(path, self.value(padding), flags))

    def set(self, path, padding=0):
        return self.write(model.SetData(path, self.value(padding)))

    def exists(self, path):
        self.write(model.SYNC)
        err = self.call(model.Exists(path)).err
        assert err in (0, model.NO_NODE)
        return err == 0

    # The connection.

    def _connect(self):
        if not self.active:
            return
        timeline, session = self._timeline, self.session
        servers = [server for server in self.servers or self.cluster.servers.values() if server.process]
        if not servers:
            timeline.after(1, self._connect)
            return
        self.socket = Socket(self, timeline.random.choice(servers))
        known = (session.id, session.password, session.zxid) if session else ()
        handshake = wire.handshake(int(self.timeout_s * 1000), *known, read_only=self.accepts_read_only)
        self.socket.write(wire.buffer(handshake))
        self._dialled_zxid = self.cluster.ledger.last_zxid
        self._sent_s = self._heard_s = timeline.now_s
        timeline.after(self.timeout_s / 3, self._wake, self.socket)

    def _wake(self, socket):
        if socket is not self.socket:
            return
        now_s, third_s = self._timeline.now_s, self.timeout_s / 3
        give_up_s = self._heard_s + 2 * third_s
        if not self.connected or now_s >= give_up_s:
            self.hang_up()
            return
        if now_s >= self._sent_s + third_s:
            self.send(model.PING)
        self._timeline.at(min(give_up_s, self._sent_s + third_s), self._wake, socket)

    def on_closed(self, socket):
        if socket is self.socket:
            self.hang_up()

    def on_data(self, socket, data, contact):
        frames = wire.Reader(data)
        while frames.rest and socket is self.socket:
            self._heard_s = self._timeline.now_s
            frame = wire.Reader(frames.buffer())
            if self.connected:
                self._on_frame(frame, contact)
            else:
                self._on_handshake(frame, contact)

    def _on_handshake(self, frame, contact):
        ledger = self.cluster.ledger
        _, timeout_ms, session_id = frame.unpack(">iiq")
        if not timeout_ms:
            # A session that is still local may be lost at any time.
            if ledger.sessions.get(self.session.id, math.inf) <= self._dialled_zxid or (
                self.session.id not in ledger.closed and not self.session.began_local
            ):
                raise Violation("no early expiry", f"{self.session.id:#x} is open, but said to have expired")
            self.session = None
            self.hang_up()
            return
        password, (read_only,) = frame.buffer(), frame.unpack("?")
        if read_only and not self.accepts_read_only:
            raise Violation("read-only mode", f"{session_id:#x} did not ask for a read-only server")
        if self.session is None:
            config = self.socket.server.config
            local = config.local_sessions_enabled and not config.standalone
            self.session = Session(ledger, session_id, password, timeout_ms / 1000, local, read_only)
            ledger.holders[session_id] = self.session
        log.info("Session %#x is on %s", session_id, self.socket.server)
        if (restore := self.session.on_attached(self._sent_s, contact)) is not None:
            self.send(restore)

    def _on_frame(self, frame, contact):
        xid, zxid, err = frame.unpack(">iqi")
        if xid == _EVENT_XID:
            self.session.on_event(wire.Event(zxid, frame.int32(), frame.int32(), frame.string()))
            return
        if not self.calls or self.calls[0].xid != xid:
            raise Violation("session order", f"a reply to xid {xid}, while {list(self.calls)} wait")
        call = self.calls.popleft()
        call.done, call.zxid, call.err = True, zxid, err
        call.value = None if err else frame.body(call.opcode)
        frame.finish()
        self.session.on_reply(call, contact)
        if type(call.op) is model.CloseSession:
            self.hang_up()
            self.session = None
