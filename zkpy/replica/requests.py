"""Turning a connection's bytes into answers and submissions, in the order sent.

A read is answered at once unless an earlier write of its connection is on its way; then it joins the
connection's queue. A frame that can be neither answered nor queued is held, with all that follows it,
until the obstacle is gone. Every bound on what one client can cost the others is enforced that way.
"""

import struct
from typing import TYPE_CHECKING, Final

from zkpy.replica.connection import Connection
from zkpy.replica.handshake import HANDSHAKE_BYTES_MAX
from zkpy.replica.local_sessions import needs_own_server
from zkpy.state.decoding import DECODERS
from zkpy.state.reads import READERS, expected_reply_bytes
from zkpy.state.records import CONFIG_PATH, LOCAL_GENERATION
from zkpy.state.tree import State
from zkpy.state.txns import Failed, Txn
from zkpy.state.watches import Watcher
from zkpy.state.writes import Reconfig, Write
from zkpy.wire import codes, opcodes
from zkpy.wire.frames import reply
from zkpy.wire.jute import NULL, MarshallingError, Reader, mend_utf8, pack_buffer, unpack_int

if TYPE_CHECKING:
    from zkpy.replica.replica import Replica

UNSENT_BYTES_HIGH: Final = 256 << 10  # Past this, a connection's requests wait for it to collect replies.
_QUEUED_BYTES_MAX: Final = 1 << 20  # Of one connection's writes.
_PENDING_BYTES_MAX: Final = 4 << 20  # Of all connections' writes. Small ones may pass it.
_SMALL_FRAME_BYTES: Final = 4096
_SMALL_REPLY_BYTES: Final = 16 << 10
_WRITE_OVERHEAD_BYTES: Final = 128
_TURN_S: Final = 0.01  # After this much work in one turn of the loop, heavy connections wait for the next.
_TURN_BYTES: Final = 8 << 20  # Of replies to held requests, before the shell sends and accounts for them.
_CHECK_EVERY: Final = 16  # Quick requests between two looks at the clock.
_HEAVY_S: Final = 0.0003

_unpack_header: Final = struct.Struct(">iii").unpack_from
_HEADER_BYTES: Final = 12
_QUICK_READS: Final = {
    opcode: READERS[opcode]
    for opcode in (
        opcodes.GET_DATA,
        opcodes.EXISTS,
        opcodes.GET_CHILDREN,
        opcodes.GET_CHILDREN2,
        opcodes.PING,
    )
}


def _undecodable(state: State, watcher: Watcher, xid: int, buffer: bytes, start: int, end: int) -> bytes:
    return reply(xid, state.zxid, codes.MARSHALLING_ERROR)


class Requests:
    def __init__(self, replica: "Replica") -> None:
        self._replica = replica
        self._now_s = replica.clock.monotonic_s
        self._max_frame_bytes = replica.config.max_frame_bytes
        self._outstanding_max = replica.config.global_outstanding_limit
        self._spent_s = 0.0
        self._congested = False
        self.runnable: dict[Connection, None] = {}  # Held, and worth another try.
        self._starved: dict[Connection, None] = {}  # Held until the server as a whole has moved on.

    def grant(self, connection: Connection) -> None:
        """Decides anew what a connection may ask, after its session or its identities have changed."""
        admitted = self._replica.logins.admits(connection)
        connection.quick_reads = _QUICK_READS if admitted else {}
        connection.decoders = DECODERS if admitted and not connection.read_only else {}

    def receive(self, connection: Connection, data: bytes) -> None:
        self._replica.stats.received_bytes += len(data)
        if connection.held is not None:
            connection.partial += data
            self._replica.touched.add(connection.session_id)
        elif not connection.partial:
            self._serve(connection, data, 0)
        else:
            connection.partial += data
            self._serve_partial(connection)

    def _serve_partial(self, connection: Connection) -> None:
        if len(connection.partial) >= connection.needed:
            data, connection.partial = bytes(connection.partial), bytearray()
            self._serve(connection, data, 0)

    def wake(self, connection: Connection) -> None:
        if connection.held is not None and connection.unsent_bytes <= UNSENT_BYTES_HIGH:
            self.runnable[connection] = None

    def wake_starved(self) -> None:
        if self._starved:
            self.runnable, self._starved = self._starved | self.runnable, {}

    def set_congested(self, congested: bool) -> bool:
        """While the shell holds too much output, large replies wait. Returns whether any may now go on."""
        relieved = self._congested and not congested
        self._congested = congested
        if relieved:
            self.wake_starved()
        return relieved

    def resume(self) -> None:
        """Starts a new turn, and gives held connections their share of it, longest waiting first."""
        self._spent_s = 0.0
        made_bytes = 0
        for connection in list(self.runnable):
            if made_bytes > _TURN_BYTES:
                break
            if self._spent_s > _TURN_S and connection.heavy:
                continue
            del self.runnable[connection]
            if (data := connection.take_held()) is not None:
                self._serve(connection, data, connection.held_offset)
                if connection.held is None and connection.partial:
                    self._serve_partial(connection)
                self._replica.connections.ready[connection] = None
                made_bytes += connection.unsent_bytes

    def _serve(self, connection: Connection, data: bytes, offset: int) -> None:
        replica = self._replica
        started_s = self._now_s()
        if connection.closed | connection.finished:  # With `or`, mypy would take both for false to the end.
            return
        if not connection.session_id:
            self._greet(connection, data, offset)
            return
        silent_s = started_s - replica.peer.contact_s
        if silent_s > connection.lease_s and not replica.connections.check_lease(connection, silent_s):
            return
        replica.touched.add(connection.session_id)
        size = len(data)
        if self._spent_s > _TURN_S and (connection.heavy or size - offset > _SMALL_FRAME_BYTES):
            connection.heavy = True
            self._hold(connection, data, offset, self.runnable)
            return

        state, stats, queue, out = replica.state, replica.stats, connection.queue, connection.out
        queued_before = len(queue)
        # A busy server still takes one request from each connection, so that no flood shuts anybody out.
        room = (connection.queue_max if stats.outstanding < self._outstanding_max else 1) - queued_before
        unsent_bytes = connection.unsent_bytes
        local = connection.caller.generation == LOCAL_GENERATION
        writes: list[Write] = []
        cost_bytes = count = 0
        check_at = _CHECK_EVERY
        wait_in: dict[Connection, None] | None = None
        whole = True
        while size - offset >= _HEADER_BYTES:
            length, xid, opcode = _unpack_header(data, offset)
            start, end = offset + _HEADER_BYTES, offset + 4 + length
            if end > size or not 8 <= length <= self._max_frame_bytes:
                whole = False
                break
            if unsent_bytes > UNSENT_BYTES_HIGH or room <= 0:
                break
            if count == check_at:
                check_at += _CHECK_EVERY
                if self._now_s() > started_s + _TURN_S:
                    wait_in = self.runnable
                    break
            if (read := connection.quick_reads.get(opcode)) is not None and length <= _SMALL_FRAME_BYTES:
                if not queue:
                    if (
                        self._congested
                        and expected_reply_bytes(state, opcode, data[start:end]) > _SMALL_REPLY_BYTES
                    ):
                        wait_in = self._starved
                        break
                    frame = read(state, connection, xid, data, start, end)
                    out.append(frame)
                    unsent_bytes += len(frame)
                else:
                    body = data[start:end]
                    # Once queued it must be answered before the next write, collected or not.
                    if expected_reply_bytes(state, opcode, body) > _SMALL_REPLY_BYTES:
                        break
                    queue.append((read, xid, body))
                    room -= 1
            elif (decode := connection.decoders.get(opcode)) is not None and not (
                local and needs_own_server(opcode, data, start, end)
            ):
                if connection.queued_bytes + cost_bytes > _QUEUED_BYTES_MAX:
                    break
                if length > _SMALL_FRAME_BYTES and replica.origin.pending_bytes > _PENDING_BYTES_MAX:
                    wait_in = self._starved
                    break
                try:
                    decode(data, start, end, writes)
                except MarshallingError:
                    if not queue:
                        out.append(_undecodable(state, connection, xid, data, start, end))
                        unsent_bytes += len(out[-1])
                    else:
                        queue.append((_undecodable, xid, b""))
                        room -= 1
                else:
                    queue.append(xid)
                    room -= 1
                    cost_bytes += length * connection.growth + _WRITE_OVERHEAD_BYTES
                    if opcode == opcodes.CLOSE_SESSION:
                        connection.finished = True
                        end = size
            elif opcode == opcodes.SYNC and connection.decoders:
                if writes:
                    replica.origin.submit(connection, writes, cost_bytes)
                    writes, cost_bytes = [], 0
                if not self._sync(connection, xid, data[start:end]):
                    break
                room -= 1
            elif queue:
                break
            elif self._congested and opcode == opcodes.MULTI_READ:
                wait_in = self._starved
                break
            elif count and self._now_s() > started_s + _TURN_S:
                wait_in = self.runnable
                break
            else:
                connection.unsent_bytes = unsent_bytes
                done = self._run_alone(connection, xid, opcode, data[start:end])
                unsent_bytes = connection.unsent_bytes
                if not done:
                    break
                if connection.closed:
                    end = size
                if queue:
                    room = 0
            offset = end
            count += 1
        else:
            whole = False

        connection.unsent_bytes = unsent_bytes
        if count:
            connection.last = opcode, xid if xid > 0 else connection.last[1], state.zxid, started_s
        connection.received += count
        stats.received += count
        stats.outstanding += len(queue) - queued_before
        if writes:
            replica.origin.submit(connection, writes, cost_bytes)
        if whole:
            self._hold(connection, data, offset, wait_in)
        elif offset < size:
            self._keep_partial(connection, data, offset, 8, self._max_frame_bytes)
        else:
            connection.needed = 0
        spent_s = self._now_s() - started_s
        self._spent_s += spent_s
        connection.heavy = spent_s > _HEAVY_S

    @staticmethod
    def _hold(
        connection: Connection, data: bytes, offset: int, wait_in: dict[Connection, None] | None
    ) -> None:
        """With no list to wait in, it is woken when one of its writes ends or its replies are sent."""
        connection.held, connection.held_offset = data, offset
        if wait_in is not None:
            wait_in[connection] = None

    def _keep_partial(self, connection: Connection, data: bytes, offset: int, least: int, most: int) -> None:
        """Keeps the start of a frame, unless its length shows that it is none."""
        connection.partial[:0] = memoryview(data)[offset:]
        connection.needed = 4
        if len(connection.partial) < 4:
            return
        (length,) = unpack_int(connection.partial, 0)
        connection.needed += length
        if length > most:
            limit = "jute.maxbuffer is" if connection.session_id else "a handshake may take at most"
            self._replica.connections.refuse(connection, f"a frame of {length} bytes, and {limit} {most}")
        elif length < least:
            self._replica.connections.refuse(connection, f"a frame of {length} bytes cannot hold a request")

    def _greet(self, connection: Connection, data: bytes, offset: int) -> None:
        if connection.queue:
            self._hold(connection, data, offset, None)  # Sent without waiting for the handshake's reply.
            return
        length = unpack_int(data, 0)[0] if len(data) >= 4 else -1
        if not 0 <= length <= min(HANDSHAKE_BYTES_MAX, len(data) - 4):
            self._keep_partial(connection, data, 0, 0, HANDSHAKE_BYTES_MAX)
            return
        end = 4 + length
        if not self._replica.handshakes.begin(connection, data[4:end]):
            self._hold(connection, data, 0, self._starved)
            return
        connection.received += 1
        self._replica.stats.received += 1
        self._replica.stats.handshakes += 1
        connection.needed = 0
        if end < len(data) and not connection.closed:
            self._hold(connection, data, end, None if connection.queue else self.runnable)

    def _sync(self, connection: Connection, xid: int, body: bytes) -> bool:
        replica = self._replica
        if connection.queued_bytes > _QUEUED_BYTES_MAX:
            return False
        code: int = codes.OK
        try:
            path = Reader(body).read_buffer()
            echo = NULL if path is None else pack_buffer(mend_utf8(path))
        except MarshallingError:
            code, echo = codes.MARSHALLING_ERROR, b""
        connection.queue.append(xid)
        cost_bytes = len(body) + _WRITE_OVERHEAD_BYTES
        replica.origin.submit(
            connection, [], cost_bytes, lambda _: reply(xid, replica.state.zxid, code, echo)
        )
        return True

    def _run_alone(self, connection: Connection, xid: int, opcode: int, body: bytes) -> bool:
        """Handles a request that needs an empty queue. Returns False if it must be handled again."""
        replica = self._replica
        connections = replica.connections
        if opcode == opcodes.AUTH:
            replica.logins.on_auth(connection, xid, body)
        elif opcode == opcodes.SASL:
            replica.logins.on_sasl(connection, xid, body)
        elif not connection.quick_reads:
            replica.logins.on_unadmitted(connection, xid)
        elif (read := READERS.get(opcode)) is not None:
            connections.send(connection, read(replica.state, connection, xid, body, 0, len(body)))
        elif opcode == opcodes.RECONFIG and not connection.read_only:
            self._reconfig(connection, xid, body)
        elif opcode in DECODERS or opcode in (opcodes.SYNC, opcodes.RECONFIG):
            return replica.local_sessions.on_write(connection, xid, opcode)
        else:
            connections.send(connection, reply(xid, -1, codes.UNIMPLEMENTED))
            connections.refuse(connection, f"it sent the unknown opcode {opcode}")
        return True

    def _reconfig(self, connection: Connection, xid: int, body: bytes) -> None:
        replica = self._replica

        def finish(txn: Txn | None) -> bytes:
            state = replica.state
            if isinstance(txn, Failed):
                return txn.reply(xid, state.zxid)
            znode = state.znodes[CONFIG_PATH]
            return reply(xid, state.zxid, codes.OK, znode.data + znode.stat)

        try:
            replica.origin.submit_alone(connection, xid, Reconfig.decode(body), len(body), finish)
        except MarshallingError:
            replica.connections.send(connection, reply(xid, replica.state.zxid, codes.MARSHALLING_ERROR))
