"""Leading one epoch.

The leader logs a batch that opens the epoch. Once a quorum has synced it, the whole log before it is
committed and the epoch is established; only then does the state machine serve or propose.
"""

import logging
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from zkpy.config.membership import Membership, is_wildcard
from zkpy.zab.audit import Tally
from zkpy.zab.decree import Decree, decree_in
from zkpy.zab.learner import Learner
from zkpy.zab.messages import (
    Ack,
    Audit,
    ChunkAck,
    Digest,
    Diverged,
    Join,
    Message,
    Note,
    Phase,
    Ping,
    Pong,
    UpToDate,
    Welcome,
)
from zkpy.zab.records import COUNTER_MASK, NO_ZXID, Batch, Standing
from zkpy.zab.role import Role

if TYPE_CHECKING:
    from zkpy.zab.peer import QuorumPeer

log = logging.getLogger(__name__)


class Leader(Role):
    phase = Phase.LEADING

    def __init__(self, peer: "QuorumPeer", elector_boot_ids: set[int]) -> None:
        super().__init__(peer)
        self.epoch = peer.promise.accepted_epoch
        self.learners: dict[int, Learner] = {}
        self.started_s = self.confirmed_s = peer.clock.monotonic_s()
        self._opening_zxid = self.epoch << 32
        self._inherited_zxid = peer.log.last_zxid
        self._elector_boot_ids = elector_boot_ids
        self._deferred: dict[int, Join] = {}
        self._round = 0
        self._rounds: deque[tuple[int, float, list[Callable[[], None]]]] = deque()  # Not yet confirmed.
        self._confirmed_round = 0
        self._for_next_round: list[Callable[[], None]] = []
        self._tally = Tally(NO_ZXID, peer.is_quorum)
        self._audit_at_s = 0.0
        self._resignation: tuple[str, float] | None = None

    def start(self) -> None:
        peer = self.peer
        inherited = [decree.ensemble_id for batch in peer.log.tail if (decree := decree_in(batch))]
        ensemble_id = (
            peer.promise.ensemble_id or next(filter(None, inherited), None) or peer.random.randbytes(8)
        )
        decree = Decree(ensemble_id, self._first_membership())
        peer.log.append(Batch(peer.log.last_zxid, self._opening_zxid, decree.encode()))

    def _first_membership(self) -> Membership | None:
        """With reconfig on, the first leader's server lines become everybody's."""
        config, membership = self.peer.config, self.peer.roster.latest
        hosts = [address.host for member in membership.members for address in member.addresses]
        if (
            config.standalone
            or not config.reconfig_enabled
            or membership.version
            or any(map(is_wildcard, hosts))
        ):
            return None
        return replace(membership, version=self._opening_zxid)

    def stop(self) -> None:
        for learner in self.learners.values():
            learner.drop()

    # For the state machine.

    @property
    def has_room(self) -> bool:
        history, bounds = self.peer.log, self.peer.bounds
        return (
            self.serving
            and self._resignation is None
            and history.tail_bytes < bounds.uncommitted_bytes
            and history.unsynced_bytes < bounds.unsynced_bytes
        )

    @property
    def short_of_space(self) -> bool:
        """True if a write could only be committed out of some disk's reserve."""
        peer = self.peer
        if peer.full:
            return True
        if not any(status.full for status in peer.statuses.values()):
            return False
        return not peer.is_quorum(self._with_space() | {peer.id})

    def synced(self) -> set[int]:
        return {self.peer.id, *(learner.id for learner in self.learners.values() if learner.up_to_date)}

    def propose(self, payload: bytes, zxid: int, membership: Membership | None = None) -> None:
        peer = self.peer
        if membership is not None:
            payload = Decree(membership=membership, payload=payload).encode()
        peer.log.append(Batch(peer.log.last_zxid, zxid, payload))
        if membership is not None:
            peer.on_contact(self.confirmed_s)  # It may no longer be a quorum alone.
        if zxid & COUNTER_MASK >= peer.bounds.counter_max:
            self.resign("the epoch's zxids are running out")

    def confirm(self, then: Callable[[], None]) -> None:
        """Calls back once a quorum has shown, after this call, that it still has this leader."""
        self._for_next_round.append(then)

    def send_note(self, follower: int, payload: bytes) -> None:
        self.peer.send(follower, Note(payload))

    def resign(self, reason: str) -> None:
        """Stops proposing, and steps down once the followers have everything."""
        if self._resignation is None:
            self._resignation = reason, self.peer.clock.monotonic_s() + self.peer.heartbeat_s

    # Events.

    def on_message(self, sender: int, message: Message) -> None:
        learner = self.learners.get(sender)
        if type(message) is Join:
            self._on_join(sender, message)
        elif learner is None:
            return
        elif type(message) is Ack:
            learner.on_ack(message.zxid)
            self._commit()
        elif type(message) is Note:
            self.peer.machine.on_note(sender, message.payload)
        elif type(message) is Pong and message.epoch == self.epoch:
            learner.round, learner.follower_s = message.round, message.follower_s
            learner.heard_s = self.peer.clock.monotonic_s()
            self.peer.machine.on_report(sender, message.report, message.leader_s)
            self._confirm_rounds()
        elif type(message) is ChunkAck:
            learner.send_chunk()
        elif type(message) is Digest:
            self._on_digest(learner, message)

    def _on_join(self, sender: int, join: Join) -> None:
        peer = self.peer
        if join.status.promise.accepted_epoch != self.epoch:
            return
        self._drop(sender)
        if not self.serving and self._inherited_zxid < join.status.last_zxid < self._opening_zxid:
            # It would not have voted for this log. Only an established epoch may cut its tail.
            self._deferred[sender] = join
            return
        counts = (
            join.status.promise.standing is Standing.WHOLE or join.status.boot_id in self._elector_boot_ids
        )
        peer.send(sender, Welcome(join.serial))
        self.learners[sender] = Learner(peer, sender, join, counts=counts, round=self._round)
        peer.machine.on_follower_joined(sender)
        if not counts:
            self.confirm(lambda: None)

    def _drop(self, server_id: int) -> None:
        self._deferred.pop(server_id, None)
        if learner := self.learners.pop(server_id, None):
            learner.drop()
            self.peer.machine.on_follower_lost(server_id)

    def on_peers_changed(self) -> None:
        peer = self.peer
        for server_id in [*self.learners, *self._deferred]:
            if server_id not in peer.statuses:
                self._drop(server_id)
        for server_id, status in peer.statuses.items():
            # Such a server cannot follow this epoch, so an election must open one above it.
            if status.promise.accepted_epoch > self.epoch and status.phase in (Phase.LOOKING, Phase.LEADING):
                peer.look(f"server {server_id} has accepted epoch {status.promise.accepted_epoch}")
                return
        if not peer.is_quorum({peer.id, *peer.statuses}):
            peer.look("too few voters are in reach")

    def on_durable(self) -> None:
        self._commit()
        self._resign_if_full()  # At once, so that no write is refused that another leader would take.

    def _resign_if_full(self) -> None:
        if self.peer.full and self.peer.is_quorum(self._with_space()):
            self.resign("its disk is full")

    def _agreed(self, values: list[tuple[int, int]]) -> int:
        """The highest value that a quorum has reached, from pairs of value and server id."""
        values.sort(reverse=True)
        reached = set()
        for value, server_id in values:
            reached.add(server_id)
            if self.peer.is_quorum(reached):
                return value
        return NO_ZXID

    def _commit(self) -> None:
        peer = self.peer
        acked = [(learner.acked, learner.id) for learner in self.learners.values() if learner.counts]
        acked.append((peer.log.durable, peer.id))
        zxid = self._agreed(acked)
        # Copies of an older epoch's batch do not commit it: a later leader could still lack it.
        if zxid >= self._opening_zxid:
            revision = peer.roster.revision
            peer.commit(zxid)
            if not self.serving:
                self._establish()
            if peer.roster.revision != revision:
                if peer.id not in peer.voters:
                    self.resign("it is no longer a voter")
                self._commit()  # The new voters alone may have more.

    def _establish(self) -> None:
        peer = self.peer
        self.serving = True
        peer.on_serving(self.confirmed_s)
        for server_id, join in list(self._deferred.items()):
            self._on_join(server_id, join)

    def heartbeat(self) -> None:
        peer = self.peer
        now_s = peer.clock.monotonic_s()
        self._round += 1
        self._rounds.append((self._round, now_s, self._for_next_round))
        self._for_next_round = []
        for learner in self.learners.values():
            peer.send(learner.id, Ping(self.epoch, self._round, now_s, learner.contact_s(self.confirmed_s)))
        self._confirm_rounds()

    def _confirm_rounds(self) -> None:
        peer = self.peer
        answered = [(learner.round, learner.id) for learner in self.learners.values() if learner.counts]
        agreed = self._agreed([*answered, (self._round, peer.id)])
        while self._rounds and self._rounds[0][0] <= agreed:
            self._confirmed_round, self.confirmed_s, callbacks = self._rounds.popleft()
            if self.serving:
                peer.on_contact(self.confirmed_s)
            for then in callbacks:
                then()

    def flush(self) -> None:
        if self._for_next_round:
            self.heartbeat()
        for learner in self.learners.values():
            learner.pump()
            if not learner.up_to_date and self.serving:
                self._admit(learner)
        if self._resignation is not None:
            self._step_down(*self._resignation)

    def _admit(self, learner: Learner) -> None:
        peer = self.peer
        if min(learner.acked, peer.log.committed) < learner.met_zxid:
            return
        # A server that lost data may have helped to elect a later leader. A quorum without it knows.
        if learner.counts or self._confirmed_round > learner.met_round:
            learner.counts = learner.up_to_date = True
            learner.progress_s = peer.clock.monotonic_s()
            peer.send(learner.id, UpToDate(learner.contact_s(self.confirmed_s)))
            peer.counters.diffs_sent += not learner.got_snapshot
            log.info("Server %d has caught up, at %#x", learner.id, learner.acked)

    def _step_down(self, reason: str, deadline_s: float) -> None:
        peer = self.peer
        last_zxid = peer.log.last_zxid
        drained = peer.log.committed == last_zxid and all(
            learner.acked == last_zxid for learner in self.learners.values() if learner.up_to_date
        )
        if drained or peer.clock.monotonic_s() > deadline_s:
            peer.look(reason)

    def _with_space(self) -> set[int]:
        return {i for i in self.synced() - {self.peer.id} if not self.peer.statuses[i].full}

    def _another_may_find_space(self) -> bool:
        """Voters that are cut off from this leader may be in another's reach."""
        peer = self.peer
        return self.short_of_space and peer.is_quorum(
            self._with_space() | (peer.voters.difference(peer.statuses) - ({peer.id} if peer.full else set()))
        )

    def tick(self, now_s: float) -> None:
        peer = self.peer
        if now_s > self.confirmed_s + peer.silence_limit_s:
            peer.look(f"no quorum has answered for {now_s - self.confirmed_s:.1f} s", unheard=True)
            return
        for learner in list(self.learners.values()):
            name, limit_s = (
                ("syncLimit", peer.sync_limit_s) if learner.up_to_date else ("initLimit", peer.init_limit_s)
            )
            if now_s > learner.progress_s + limit_s:
                peer.disconnect(learner.id, f"it has not kept up for {limit_s:g} s ({name})")
        if not self.current:
            return
        self._resign_if_full()
        if now_s > self.started_s + 2 * peer.sync_limit_s and self._another_may_find_space():
            peer.look("too few of the voters in its reach have disk space", unheard=True)
            return
        if self.serving and now_s >= self._audit_at_s:
            self._audit_at_s = now_s + min(1.0, peer.sync_limit_s / 4)
            self._audit()

    def _audit(self) -> None:
        peer = self.peer
        if not self._tally.unanimous:
            log.error("The replicas differ at %#x, and no quorum agrees on which is right", self._tally.zxid)
        self._tally = Tally(peer.log.committed, peer.is_quorum)
        self._tally.add(peer.id, peer.machine.digest())
        for learner in self.learners.values():
            learner.pump()
            if learner.up_to_date and learner.sent >= peer.log.committed:
                peer.send(learner.id, Audit())

    def _on_digest(self, learner: Learner, message: Digest) -> None:
        peer = self.peer
        learner.progress_s = peer.clock.monotonic_s()
        if message.zxid != self._tally.zxid:
            return
        self._tally.add(learner.id, message.digest)
        for server_id in self._tally.take_outliers():
            if server_id == peer.id:
                peer.on_diverged(message.zxid)
            else:
                log.error("Server %d differs from the quorum at %#x", server_id, message.zxid)
                peer.send(server_id, Diverged(message.zxid))
                self._drop(server_id)
