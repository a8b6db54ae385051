"""The leader's part of the state machine, for one established epoch: it turns submissions into batches."""

import logging
from collections import deque
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, cast

from zkpy.config.membership import Membership
from zkpy.replica.expiry import Expiry
from zkpy.replica.origin import DISK_FULL
from zkpy.replica.reaper import Reaper
from zkpy.replica.reconfig import judge
from zkpy.replica.restoring import Uploads
from zkpy.replica.submissions import Outcome, Settled, Submission, encode, own_submission
from zkpy.state.prepare import Preparer
from zkpy.state.txns import Restored, SessionOpened, Txn
from zkpy.state.writes import Caller, ExpireSession, Reap, Reconfig, Restore, Write
from zkpy.text import hex_id
from zkpy.zab.leader import Leader

if TYPE_CHECKING:
    from zkpy.replica.replica import Replica

log = logging.getLogger(__name__)

_EXPIRIES_PER_TICK = 1000
_TURN_S = 0.01
_JUDGED_APART = frozenset({Reconfig, Restore})


class Primary:
    def __init__(self, replica: "Replica", leader: Leader) -> None:
        now_s = replica.clock.monotonic_s()
        self._replica = replica
        self._leader = leader
        self._preparer = Preparer(replica.state, replica.rules)
        self._reaper = Reaper(replica.config, now_s)
        self.expiry = Expiry(replica.state.sessions.values(), now_s)
        self._intake: deque[tuple[int, Submission]] = deque()  # Each with the server that it came from.
        self._links: dict[int, object] = {}  # Replaced whenever a follower joins or is lost.
        self._uploads = Uploads(replica.state, replica.peer.init_limit_s, now_s)
        self._swapping = False  # Nothing can be prepared against a tree that is about to be replaced.
        self._refusing = False
        self.pending_syncs = 0  # Servers' syncs, or refused writes, that wait for a round of heartbeats.

    @property
    def has_work(self) -> bool:
        return bool(self._intake) and self._leader.has_room and not self._swapping

    def accept(self, server_id: int, submissions: Iterable[Submission]) -> None:
        self._intake += [(server_id, submission) for submission in submissions]

    def forget(self, server_id: int) -> None:
        """Nothing from a follower's old link may take effect once it has met us on a new one."""
        self._intake = deque(entry for entry in self._intake if entry[0] != server_id)
        self._links[server_id] = object()

    def on_applied(self) -> None:
        self._preparer.trim()

    def on_restored(self) -> None:
        self._preparer = Preparer(self._replica.state, self._replica.rules)
        self._swapping = False

    def tick(self, now_s: float) -> None:
        replica = self._replica
        self.expiry.report(replica.peer.id, replica.take_touched(), now_s, now_s)
        if not self._leader.has_room:
            return
        if drop := self._uploads.abandoned(now_s):
            self._put_first(0, drop)
        for path in self._reaper.take_due(replica.state, now_s, replica.clock.wall_ms()):
            self._put_first(0, Reap(path))
        for session_id in self.expiry.take_expired(now_s, _EXPIRIES_PER_TICK):
            if session := replica.state.sessions.get(session_id):
                log.info(
                    "Session %s has expired: %s was silent for its timeout of %d ms",
                    *(hex_id(session_id), session.address, session.timeout_ms),
                )
            replica.stats.sessions_expired += 1
            self._put_first(session_id, ExpireSession())

    def _put_first(self, session_id: int, write: Write) -> None:
        """Ahead of the rest, so that no re-attach is granted to a session that is about to go."""
        self._intake.appendleft((self._replica.peer.id, own_submission(session_id, write)))

    def propose(self) -> None:
        """Prepares what has come in, as one batch."""
        replica, leader, intake = self._replica, self._leader, self._intake
        peer, now_s = replica.peer, replica.clock.monotonic_s
        until_s, time_ms = now_s() + _TURN_S, replica.clock.wall_ms()
        short_of_space = leader.short_of_space
        if short_of_space != self._refusing:
            self._refusing = short_of_space
            refusal = "Refusing writes that free no space: too few voters have room on their disks"
            log.warning(refusal if short_of_space else "Taking all writes again")
        zxid = peer.log.last_zxid
        room_bytes = peer.bounds.message_bytes
        outcomes = []
        membership = None
        unlogged: dict[int, int] = {}  # For each server, its last serial that gets no outcome.
        while intake and room_bytes > 0 and membership is None and now_s() <= until_s:
            server_id, submission = intake.popleft()
            caller, writes = submission.caller, submission.writes
            if not writes or (short_of_space and not any(write.frees_space for write in writes)):
                unlogged[server_id] = submission.serial
                continue
            if short_of_space:
                txns = self._prepare_sparingly(caller, writes, zxid + 1, time_ms)
            else:
                txns = self._preparer.prepare(caller, writes, zxid + 1, time_ms)
            if type(request := writes[0]) in _JUDGED_APART:
                verdict = self._judge(request, txns[0], zxid + 1)
                if verdict is None:
                    unlogged[server_id] = submission.serial
                    continue
                if isinstance(verdict, Membership):
                    membership = verdict  # Its zxid is its version, so the batch ends here.
                else:
                    txns = [verdict]
                    if type(verdict) is Restored:
                        self._swapping, room_bytes = True, 0
            elif type(opened := txns[0]) is SessionOpened:
                self.expiry.open(opened.session, now_s())
            outcomes.append(Outcome(submission.origin, submission.serial, caller.session_id, time_ms, txns))
            zxid += len(txns)
            room_bytes -= submission.cost_bytes
        if outcomes:
            payload = encode(outcomes)
            replica.decoded[zxid] = outcomes
            replica.stats.count_proposal(zxid - peer.log.last_zxid, len(payload))
            leader.propose(payload, zxid, membership)
        for server_id, serial in unlogged.items():
            self.pending_syncs += 1
            leader.confirm(
                partial(self._settle, server_id, self._links.get(server_id), Settled(serial, zxid))
            )

    def _judge(self, request: Write, prepared: Txn, zxid: int) -> Membership | Txn | None:
        if isinstance(request, Restore):
            return self._uploads.judge(request, self._refusing, self._replica.clock.monotonic_s())
        return judge(self._replica, self._leader, cast(Reconfig, request), prepared, zxid)

    def _prepare_sparingly(self, caller: Caller, writes: list[Write], zxid: int, time_ms: int) -> list[Txn]:
        return [
            self._preparer.prepare(caller, [write], own_zxid, time_ms)[0] if write.frees_space else DISK_FULL
            for own_zxid, write in enumerate(writes, zxid)
        ]

    def _settle(self, server_id: int, link: object, settled: Settled) -> None:
        self.pending_syncs -= 1
        if server_id == self._replica.peer.id:
            self._replica.origin.on_settled(settled)
        elif link is self._links.get(server_id):
            self._leader.send_note(server_id, encode(settled))
