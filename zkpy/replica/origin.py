"""This server's submissions, from a client's request to its reply, across any change of leader.

On catching up with a leader, the server has applied all that the leader held when they met. So each
submission that is still pending then can never commit, and is sent again: exactly once, and in order.
"""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from mypy_extensions import mypyc_attr

from zkpy.replica.connection import QUEUE_MAX, Connection
from zkpy.replica.connections import UNSENT_BYTES_MAX
from zkpy.replica.submissions import Outcome, Settled, Submission
from zkpy.state.txns import Failed, Txn
from zkpy.state.writes import Reconfig, Write
from zkpy.structs import Untracked
from zkpy.wire import codes

if TYPE_CHECKING:
    from zkpy.replica.replica import Replica

# Every client library knows this code, and it is true: for now the server only reads.
DISK_FULL = Failed(codes.NOT_READ_ONLY)

# Makes the reply to a handshake from its transaction, or to a sync, which has none.
Finish = Callable[[Txn | None], bytes]


class Pending(Untracked):
    submission: Submission
    connection: Connection
    finish: Finish | None
    since_s: float


@mypyc_attr(allow_interpreted_subclasses=True)
class Origin:
    def __init__(self, replica: "Replica") -> None:
        self._replica = replica
        self.id = replica.peer.boot_id
        self.pending: deque[Pending] = deque()
        self.pending_bytes = 0
        self.unsent: list[Submission] = []
        self._serial = 0
        self._settled: deque[Settled] = deque()
        self._forced_bytes = 0
        self._retries: list[tuple[Pending, Reconfig]] = []

    def submit(
        self, connection: Connection, writes: list[Write], cost_bytes: int, finish: Finish | None = None
    ) -> None:
        self._serial += 1
        submission = Submission(self.id, self._serial, connection.caller, writes, cost_bytes)
        self.pending.append(Pending(submission, connection, finish, self._replica.clock.monotonic_s()))
        self.unsent.append(submission)
        self.pending_bytes += cost_bytes
        connection.queued_bytes += cost_bytes

    def submit_alone(
        self, connection: Connection, xid: int, write: Write, cost_bytes: int, finish: Finish
    ) -> None:
        """For a connection with an empty queue. Its next request waits until this one is answered."""
        connection.queue.append(xid)
        connection.queue_max = 0
        self.submit(connection, [write], cost_bytes, finish)

    def tick(self, now_s: float) -> None:
        retries, self._retries = self._retries, []
        for pending, request in retries:
            connection, cost_bytes = pending.connection, pending.submission.cost_bytes
            self._release(pending)
            if not connection.closed:
                request.waited_s += now_s - pending.since_s
                # Its pings wait too, and it gives up after two thirds of its timeout.
                limit_s = min(connection.timeout_ms / 2000, self._replica.peer.init_limit_s)
                request.patient = request.waited_s < limit_s
                self._replica.touched.add(connection.session_id)
                self.submit(connection, [request], cost_bytes, pending.finish)

    def take_unsent(self) -> list[Submission]:
        unsent, self.unsent = self.unsent, []
        return unsent

    def on_new_leader(self) -> None:
        self.unsent = [pending.submission for pending in self.pending]
        # The report that named these sessions may have been lost with the old link.
        self._replica.touched.update([pending.connection.session_id for pending in self.pending])

    def on_leaderless(self) -> None:
        self._settled.clear()

    def abandon(self) -> None:
        """Forgets every submission, since a snapshot does not say what became of them."""
        self.pending.clear()
        self.unsent.clear()
        self._retries.clear()
        self.pending_bytes = 0

    def on_flush(self) -> None:
        self._forced_bytes = 0

    def claim(self, outcome: Outcome) -> Pending | None:
        """The submission that this outcome of ours answers. Those that it has overtaken get none."""
        pending = self.pending
        while pending and pending[0].submission.serial < outcome.serial:
            self._settle(pending.popleft())
        return pending.popleft() if pending and pending[0].submission.serial == outcome.serial else None

    def on_settled(self, settled: Settled) -> None:
        self._settled.append(settled)
        self.on_applied()

    def on_applied(self) -> None:
        settled, pending = self._settled, self.pending
        while settled and settled[0].zxid <= self._replica.state.zxid:
            serial = settled.popleft().serial
            while pending and pending[0].submission.serial <= serial:
                self._settle(pending.popleft())
        self._replica.requests.wake_starved()

    def _settle(self, pending: Pending) -> None:
        writes = pending.submission.writes
        if writes and isinstance(request := writes[0], Reconfig):
            self._retries.append((pending, request))
            return
        for _ in range(len(writes) or 1):
            self.answer(pending, DISK_FULL if writes else None, self._replica.state.zxid)
        self.complete(pending)

    def answer(self, pending: Pending, txn: Txn | None, zxid: int) -> None:
        """Replies to the head of the connection's queue, and then to the reads that waited behind it."""
        connection = pending.connection
        queue = connection.queue
        if not queue:
            return  # It was closed meanwhile.
        stats = self._replica.stats
        xid = queue.popleft()
        stats.outstanding -= 1
        finish = pending.finish
        frame = finish(txn) if finish else txn.reply(xid, zxid)  # type: ignore[union-attr, arg-type]
        connection.out.append(frame)
        connection.unsent_bytes += len(frame)
        while queue and type(waiting := queue[0]) is tuple:
            queue.popleft()
            stats.outstanding -= 1
            read, xid, body = waiting
            frame = read(self._replica.state, connection, xid, body, 0, len(body))
            connection.out.append(frame)
            connection.unsent_bytes += len(frame)
            self._forced_bytes += len(frame)
            if self._forced_bytes > UNSENT_BYTES_MAX:
                self._overflow(connection)

    def _overflow(self, connection: Connection) -> None:
        """Small replies were queued, and the znodes grew before their turn came."""
        self._forced_bytes = max(0, self._forced_bytes - connection.unsent_bytes)
        reason = f"the reads between its writes need more than {UNSENT_BYTES_MAX} bytes at once"
        self._replica.connections.refuse(connection, reason)
        connection.out.clear()

    def _release(self, pending: Pending) -> None:
        self.pending_bytes -= pending.submission.cost_bytes
        pending.connection.queued_bytes -= pending.submission.cost_bytes

    def complete(self, pending: Pending) -> None:
        replica, connection, submission = self._replica, pending.connection, pending.submission
        self._release(pending)
        connection.queue_max = QUEUE_MAX
        if connection.closed:
            return
        wait_s = replica.clock.monotonic_s() - pending.since_s
        replica.stats.waits.append((connection, len(submission.writes) or 1, wait_s))
        replica.connections.ready[connection] = None
        if connection.finished and not connection.queue:
            replica.connections.close(connection)
