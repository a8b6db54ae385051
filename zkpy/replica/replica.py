"""One server, less its sockets, files and timers.

The shell reports events, here and to `peer`, and then calls `flush` once per turn of its loop. After that
it carries out the effects: `connections.ready`, and the peer's outbox, disconnects and disk lanes.
"""

import logging
import math
from collections.abc import Iterable, Iterator
from random import Random
from typing import Protocol

from mypy_extensions import mypyc_attr

from zkpy.config.model import Config
from zkpy.errors import InvariantError, MalformedError
from zkpy.replica.connection import Connection
from zkpy.replica.connections import Connections
from zkpy.replica.endings import Endings
from zkpy.replica.handshake import Handshakes
from zkpy.replica.local_sessions import LocalSessions
from zkpy.replica.logins import Logins
from zkpy.replica.origin import Origin
from zkpy.replica.primary import Primary
from zkpy.replica.requests import Requests
from zkpy.replica.rules import rules_of
from zkpy.replica.stats import Stats
from zkpy.replica.submissions import (
    Outcome,
    Submission,
    decode_outcomes,
    decode_session_ids,
    decode_settled,
    decode_submissions,
    encode,
    own_submission,
)
from zkpy.state import snapshot
from zkpy.state.tree import EphemeralsDeleted, State
from zkpy.state.txns import SessionClosed, SessionOpened, Txn
from zkpy.state.watches import Notification
from zkpy.state.writes import Caller, CreateSession, ExpireSession
from zkpy.text import hex_id
from zkpy.zab.follower import Follower
from zkpy.zab.leader import Leader
from zkpy.zab.machine import Bounds, Clock
from zkpy.zab.peer import QuorumPeer
from zkpy.zab.records import Batch, Standing

log = logging.getLogger(__name__)

_WAITS_UNFOLDED_MAX = 200  # A whole heartbeat's at once would show in the slowest replies.
_ZNODE_OVERHEAD_BYTES = 80  # In a snapshot.


class Audit(Protocol):
    """Told of what this server's own clients have changed."""

    def writes(self, connection: Connection, submission: Submission, txns: list[Txn]) -> None: ...

    def ephemerals(self, session_id: int, paths: list[bytes]) -> None: ...


class _Restorer:
    def __init__(self, replica: "Replica") -> None:
        self._replica = replica
        self._loader = snapshot.Loader(replica.rules)
        self.feed = self._loader.feed

    def finish(self, zxid: int) -> None:
        state = self._loader.finish()
        if state.zxid != zxid:
            raise MalformedError(f"the snapshot at {zxid:#x} holds the state at {state.zxid:#x}")
        self._replica.adopt(state)


@mypyc_attr(allow_interpreted_subclasses=True)
class Replica:
    def __init__(self, config: Config, clock: Clock, random: Random, bounds: Bounds | None = None) -> None:
        self.config = config
        self.clock = clock
        self.rules = rules_of(config)
        self.stats = Stats()
        self.endings = Endings()
        self.peer = QuorumPeer(config, self, clock, random, bounds or Bounds())
        self.connections = Connections(self)
        self.origin = Origin(self)
        self.handshakes = Handshakes(self)
        self.requests = Requests(self)
        self.logins = Logins(self)
        self.local_sessions = LocalSessions(self)
        self.primary: Primary | None = None
        self.started: bool = False
        self.read_only: bool = False
        self.audit: Audit | None = None
        self.touched: set[int] = set()  # Sessions heard from since the last report to the leader.
        self._leaderless_since_s = -math.inf
        self._shortest_lease_s = min(config.min_session_timeout_ms / 4000, self.peer.sync_limit_s)
        self.adopt(State(self.rules))

    def adopt(self, state: State) -> None:
        if self.origin.pending or self.connections.by_session:
            self.connections.close_sessions(
                "a snapshot does not tell what became of their writes and watches"
            )
            self.origin.abandon()
        self.state = state
        self.endings.start_from(state.sessions.values())
        self.decoded: dict[int, list[Outcome]] = {}  # By zxid, so that applying need not decode a batch.
        self.local_sessions.end_all()
        self._show_membership()

    def _show_membership(self) -> None:
        membership = self.peer.membership
        self._membership_changed = False
        self.state.set_config(membership.text().encode(), membership.version, not self.config.standalone)
        self._spread_news()

    # Events from the shell.

    def start(self) -> None:
        """Call after `peer.recover`."""
        self._leaderless_since_s = self.clock.monotonic_s()
        self.started = True
        self.peer.start()

    def stop(self) -> None:
        """Call once `peer.retired`. The server may exit when the log lane is empty."""
        self.connections.close_sessions("this server is stopping")
        self.peer.stop()

    def end_session(self, session_id: int) -> None:
        """Expires it now. A change of leader can lose the request, so repeat it until the session is gone."""
        if session_id in self.local_sessions.sessions:
            self.local_sessions.end(session_id)
        else:
            self.origin.unsent.append(own_submission(session_id, ExpireSession(by_operator=True)))

    def on_sent(self, connection: Connection, unsent_bytes: int) -> None:
        """The shell has taken `out`, and this much of all it took is still in its buffer."""
        count = len(connection.out)
        connection.out.clear()
        connection.sent += count
        self.stats.sent += count
        eased = count or unsent_bytes < connection.unsent_bytes
        connection.unsent_bytes = unsent_bytes
        if eased and connection.held is not None:
            self.requests.wake(connection)

    def on_drained(self, connection: Connection, unsent_bytes: int = 0) -> None:
        """The shell has room again for this connection's output, and keeps only this much of it."""
        connection.unsent_bytes = unsent_bytes + sum(map(len, connection.out))
        self.requests.wake(connection)

    def tick(self) -> None:
        """Call every `peer.heartbeat_s`."""
        self.stats.fold()
        if not self.peer.tick():
            return
        now_s = self.clock.monotonic_s()
        self.local_sessions.tick(now_s)
        self.origin.tick(now_s)
        if self.primary is not None:
            self.primary.tick(now_s)
        elif self.config.read_only_mode_enabled:
            self._consider_read_only()
        self._check_leases(self.connections.all, now_s)
        self.connections.close_silent(now_s)
        self.requests.wake_starved()

    def _consider_read_only(self) -> None:
        peer = self.peer
        # A server that has lost data would show a tree that never was the latest.
        whole = peer.promise.standing is Standing.WHOLE
        if whole and not (self.read_only or peer.role.serving or peer.retiring or self.expects_leader()):
            log.warning("Serving read-only clients until there is a leader")
            self.connections.close_sessions("this server has become read-only")
            self.local_sessions.end_all()
            self.read_only = True

    @property
    def has_work(self) -> bool:
        """Whether `flush` should be called again without waiting for an event."""
        return bool(
            self.requests.runnable
            or (self.origin.unsent and self.peer.role.serving)
            or (self.primary is not None and self.primary.has_work)
        )

    def flush(self, new_turn: bool = True) -> None:
        peer = self.peer
        self.origin.on_flush()
        if new_turn:
            self.requests.resume()
        if self.origin.unsent and peer.role.serving:
            self._submit(self.origin.take_unsent())
        if self.primary is not None and self.primary.has_work:
            self.primary.propose()
        peer.role.flush()
        if len(self.stats.waits) > _WAITS_UNFOLDED_MAX:
            self.stats.fold()
        if self.connections.ready:
            self._check_leases(self.connections.ready, self.clock.monotonic_s())

    def _check_leases(self, connections: Iterable[Connection], now_s: float) -> None:
        silent_s = now_s - self.peer.contact_s
        if silent_s > self._shortest_lease_s:
            for connection in list(connections):
                self.connections.check_lease(connection, silent_s)

    def _submit(self, submissions: list[Submission]) -> None:
        role = self.peer.role
        if isinstance(role, Follower):
            first = size = 0
            for index, submission in enumerate(submissions, 1):
                size += submission.cost_bytes
                if size > self.peer.bounds.message_bytes or index == len(submissions):
                    role.send_note(encode(submissions[first:index]))
                    first, size = index, 0
        elif self.primary is not None:
            self.primary.accept(self.peer.id, submissions)

    def expects_leader(self) -> bool:
        return self.clock.monotonic_s() < self._leaderless_since_s + self.peer.silence_limit_s

    def take_touched(self) -> set[int]:
        touched, self.touched = self.touched, set()
        self.local_sessions.touch(touched)
        return touched

    # The state machine, as Zab calls it.

    def check(self, batch: Batch) -> None:
        if not batch.opens_epoch:
            self.decoded[batch.zxid] = decode_outcomes(batch.payload)

    def apply(self, batch: Batch) -> None:
        state, origin = self.state, self.origin
        if batch.opens_epoch:
            state.zxid = batch.zxid
            if self._membership_changed:
                self._show_membership()
            # What is left of earlier epochs was cut from the log.
            self.decoded = {zxid: held for zxid, held in self.decoded.items() if zxid > batch.zxid}
            return
        primary, news, zxid = self.primary, state.news, batch.previous
        outcomes = self.decoded.pop(batch.zxid, None)
        reconfig_zxid = batch.zxid if self._membership_changed else None
        for outcome in outcomes or decode_outcomes(batch.payload):
            pending = origin.claim(outcome) if outcome.origin == origin.id else None
            for txn in outcome.txns:
                state.zxid = zxid = zxid + 1
                txn.apply(state, zxid)
                if zxid == reconfig_zxid:
                    self._show_membership()
                if news:
                    self._spread_news(outcome.time_ms)
                if pending is not None:
                    origin.answer(pending, txn, zxid)
            if pending is not None:
                if self.audit is not None:
                    self.audit.writes(pending.connection, pending.submission, outcome.txns)
                origin.complete(pending)
        if zxid != batch.zxid:
            raise InvariantError(f"the batch that ends at {batch.zxid:#x} has transactions up to {zxid:#x}")
        origin.on_applied()
        if primary is not None:
            primary.on_applied()

    def _spread_news(self, time_ms: int = 0) -> None:
        connections = self.connections
        for item in self.state.news:
            if isinstance(item, Notification):
                watcher: Connection
                for watcher in item.watchers:  # type: ignore[assignment]
                    connections.send(watcher, item.frame)
            elif isinstance(item, SessionOpened):
                session = item.session
                self.endings.on_opened(session)
                upgraded = self.local_sessions.forget(session.id)
                if (old := connections.by_session.get(session.id)) is None:
                    continue
                if upgraded:
                    old.caller = Caller(session.id, session.generation, old.identities)
                else:
                    connections.close(old)
            elif isinstance(item, EphemeralsDeleted):
                # Not while the log is replayed at a start, which would repeat old lines.
                if self.audit and self.started and item.session.server_id == self.peer.id:
                    self.audit.ephemerals(item.session.id, item.paths)
            elif isinstance(item, SessionClosed):
                ending = self.endings.on_closed(item, time_ms)
                if self.primary is not None:
                    self.primary.expiry.close(item.session_id)
                    if item.by_operator:
                        log.info(
                            "An operator has ended session %s of %s", hex_id(item.session_id), ending.address
                        )
                # A connection that closes its own session is closed after the reply.
                if item.expired and (old := connections.by_session.get(item.session_id)) is not None:
                    connections.close(old)
            else:
                self._on_restored()
        self.state.news.clear()

    def _on_restored(self) -> None:
        if self.started:
            count, zxid = self.state.znode_count, self.state.zxid
            log.warning(
                "A restore has replaced the tree at %#x, with %d znodes; all sessions expire", zxid, count
            )
        self.connections.close_sessions("the tree has been restored")
        self.local_sessions.end_all()
        # A local session that is on its way to becoming global knows the old tree too.
        for pending in list(self.origin.pending):
            if any(type(write) is CreateSession for write in pending.submission.writes):
                expire = ExpireSession(by_operator=True)
                self.origin.submit(pending.connection, [expire], pending.submission.cost_bytes)
        if self.primary is not None:
            self.primary.on_restored()

    def on_membership(self) -> None:
        # Clients see it with the zxid that is its version, which a snapshot has passed already.
        self._membership_changed = True
        if self.state.zxid >= self.peer.membership.version:
            self._show_membership()

    def digest(self) -> int:
        return self.state.digest

    def size_bytes(self) -> int:
        return self.state.approximate_data_size + _ZNODE_OVERHEAD_BYTES * self.state.znode_count

    def dump(self) -> Iterator[bytes]:
        return snapshot.dump(self.state)

    def restorer(self) -> _Restorer:
        return _Restorer(self)

    def on_serving(self) -> None:
        role = self.peer.role
        if self.read_only:
            self.read_only = False
            self.local_sessions.end_all()
        if isinstance(role, Leader):
            self.primary = Primary(self, role)
            if not (self.config.leader_serves or self.config.standalone):
                self.connections.close_sessions("this server now leads, and leaderServes is no")
        self.origin.on_new_leader()
        self.requests.wake_starved()

    def on_leaderless(self) -> None:
        self.primary = None
        self._leaderless_since_s = self.clock.monotonic_s()
        self.origin.on_leaderless()
        if self.peer.diverged:
            self.connections.close_sessions("this server's state has diverged")

    def on_note(self, sender: int, payload: bytes) -> None:
        if self.primary is None:
            self.origin.on_settled(decode_settled(payload))
        else:
            self.primary.accept(sender, decode_submissions(payload))

    def report(self) -> bytes:
        return encode(self.take_touched())

    def on_report(self, follower: int, payload: bytes, until_s: float) -> None:
        if self.primary is not None:
            self.primary.expiry.report(
                follower, decode_session_ids(payload), until_s, self.clock.monotonic_s()
            )

    def on_follower_joined(self, follower: int) -> None:
        self.on_report(follower, encode([]), -math.inf)

    def on_follower_lost(self, follower: int) -> None:
        if self.primary is not None:
            self.primary.forget(follower)
            self.primary.expiry.lose(follower)
