"""One server's part in Zab: its links, its promise, its log, and the role that it holds.

Events come in as method calls. Effects are left in `outbox`, `disconnects` and the two disk lanes for
the shell to carry out, and committed batches go to the state machine.
"""

import logging
import math
from collections.abc import Iterable, Iterator
from itertools import chain
from random import Random

from msgspec.structs import replace

from zkpy.config.membership import Membership
from zkpy.config.model import Config
from zkpy.errors import MalformedError
from zkpy.zab.counters import Counters, Elections
from zkpy.zab.decree import Decree, decree_in, for_machine
from zkpy.zab.disk_watch import STALL_AT_LEAST_S, DiskWatch
from zkpy.zab.election import Looking
from zkpy.zab.follower import Follower
from zkpy.zab.jobs import NO_SPACE, Lane, SavePromise
from zkpy.zab.leader import Leader
from zkpy.zab.lineage import Lineage, is_unfounded, remedy, repeats
from zkpy.zab.log import Log
from zkpy.zab.machine import Bounds, Clock, Machine, Restorer
from zkpy.zab.messages import Introduce, Join, Message, Phase, Status
from zkpy.zab.records import NO_ZXID, Batch, Promise, Standing, epoch_of
from zkpy.zab.role import Role
from zkpy.zab.roster import Roster
from zkpy.zab.snapshotter import Snapshotter

log = logging.getLogger(__name__)


class _Restorer:
    def __init__(self, peer: "QuorumPeer") -> None:
        self._peer = peer
        self._state = peer.machine.restorer()
        self._head: Decree | None = None  # What Zab itself would have learnt from the batches.

    def feed(self, chunk: bytes) -> None:
        if self._head is None:
            self._head = Decree.decode(chunk)
        else:
            self._state.feed(chunk)

    def finish(self, zxid: int) -> None:
        if self._head is None:
            raise MalformedError("the snapshot is empty")
        self._state.finish(zxid)
        self._peer.enact(self._head)
        self._peer.counters.last_snapshot = zxid, self._peer.clock.wall_ms()


class QuorumPeer:
    def __init__(
        self, config: Config, machine: Machine, clock: Clock, random: Random, bounds: Bounds
    ) -> None:
        self.config = config
        self.machine = machine
        self.clock = clock
        self.random = random
        self.bounds = bounds
        self.id = config.server_id
        self.boot_id = random.getrandbits(63)
        self.roster = Roster(config)
        self.is_quorum = self.roster.is_quorum
        self.first_epoch = 0 if config.standalone else 1  # As in ZooKeeper.

        self.init_limit_s = config.init_limit * config.tick_time_ms / 1000
        self.sync_limit_s = config.sync_limit * config.tick_time_ms / 1000
        self._base_silence_s = self.silence_limit_s = min(config.silence_limit_ms / 1000, self.sync_limit_s)
        # The shortest session must outlast several heartbeats within a quarter of its timeout.
        self.heartbeat_s = max(0.005, min(self.silence_limit_s / 10, config.min_session_timeout_ms / 20_000))

        self.outbox: dict[int, list[Message]] = {}
        self.disconnects: list[int] = []
        self.log_lane = Lane()
        self.bulk_lane = Lane()

        self.log = Log(self.log_lane, self.roster, bounds.cache_bytes, lambda _: self.role.on_durable())
        self.snapshotter = Snapshotter(self)
        self.counters = Counters()
        self.elections = Elections(clock)
        self.promise = Promise()
        self.role = Role(self)
        self.statuses: dict[int, Status] = {}  # Of linked peers in this ensemble.
        self.contact_s = -math.inf  # No other leader had been elected by then.
        self.founder = config.db_autocreate and self.membership.on_loopback
        self.unproven: set[int] = set()  # Members whose port answers, though there is no link to them.
        self.unlisted: set[int] = set()  # Linked observers with no server line, whose address is unchecked.
        self.full = False
        self.diverged = False
        self.retiring = False

        self._heard_s: dict[int, float] = {}  # For each link that is up.
        self.strangers: set[int] = set()  # Members whose data is another ensemble's.
        self._serving_since_s = math.inf
        self._ticked_s = clock.monotonic_s()
        self._was_late = False
        self._failed_terms = 0
        self._disk_watch = DiskWatch(self)

    @property
    def membership(self) -> Membership:
        return self.roster.committed

    @property
    def voters(self) -> frozenset[int]:
        return self.roster.voters

    # Starting and stopping.

    def recover(
        self,
        promise: Promise,
        snapshot_zxid: int,
        chunks: Iterable[bytes],
        batches: Iterable[Batch],
        committed: int,
    ) -> None:
        self.promise = promise
        if snapshot_zxid != NO_ZXID:
            restorer = self.restorer()
            for chunk in chunks:
                restorer.feed(chunk)
            restorer.finish(snapshot_zxid)
            self.log.start_at(snapshot_zxid)
        for batch in batches:
            self.log.load(batch)
            self.commit(committed)
        self.save_promise(accepted_epoch=max(promise.accepted_epoch, epoch_of(self.log.last_zxid)))

    def start(self) -> None:
        self._ticked_s = self.clock.monotonic_s()
        self.counters.replayed, self.counters.commits = self.counters.commits, 0
        self.elections.begin("this server has started")
        self._become(Looking(self))

    def retire(self) -> None:
        """Prepares to stop: a leader hands over, and the server asks for no more votes."""
        self.retiring = True
        if isinstance(self.role, Leader):
            self.role.resign("it is stopping")
        self.announce()

    def stop(self) -> None:
        self._disk_watch.resume_at_s = math.inf
        self._become(Role(self))
        self.log.seal()

    @property
    def retired(self) -> bool:
        """Whether stopping now costs the ensemble nothing that waiting would save."""
        if not self.retiring or isinstance(self.role, Leader):
            return False
        # The others may need this server's vote only if they are no quorum without it, and then in vain.
        return self.find_leader() is not None or not self.is_quorum(self.statuses.keys())

    # Events from the shell.

    def link_up(self, server_id: int) -> None:
        self.link_down(server_id)
        self._heard_s[server_id] = self.clock.monotonic_s()
        self.send(server_id, self.status())

    def link_down(self, server_id: int) -> None:
        self._heard_s.pop(server_id, None)
        self.outbox.pop(server_id, None)
        if self.statuses.pop(server_id, None) is not None:
            self.role.on_peers_changed()

    def receive(self, sender: int, message: Message) -> None:
        if sender not in self._heard_s:
            return
        if type(message) is Status:
            self._on_status(sender, message)
            return
        if type(message) is Join and sender not in self.statuses:
            self._on_status(sender, message.status)  # The control channel is not always first.
        if sender not in self.statuses:
            return
        if type(message) is Introduce:
            self.roster.invite(message.members)
        else:
            try:
                self.role.on_message(sender, message)
            except MalformedError as error:
                self.disconnect(sender, f"it sent a payload that cannot be decoded: {error}")

    def _on_status(self, sender: int, status: Status) -> None:
        self._heard_s[sender] = self.clock.monotonic_s()
        ours, theirs = self.promise.ensemble_id, status.promise.ensemble_id
        unfounded = self.role.phase is Phase.LOOKING and is_unfounded(self.promise, self.log.last_zxid)
        if unfounded and sender in self.voters and repeats(theirs, ours):
            # Members that were each restored from one file become the ensemble of the last of them.
            self.save_promise(ensemble_id=(ours := theirs))
            self.statuses.clear()  # They were judged under the other identity.
            self.announce()
        if ours and theirs and ours != theirs:
            will_yield = repeats(ours, theirs) and is_unfounded(status.promise, status.last_zxid)
            if sender not in self.strangers and not (will_yield and self.id in status.voters):
                self.strangers.add(sender)
                log.error(
                    "Turning away server %d: its data belongs to ensemble %s, and ours to %s%s",
                    *(sender, theirs.hex(), ours.hex(), remedy(ours, theirs)),
                )
            self.statuses.pop(sender, None)
        else:
            self.strangers.discard(sender)
            self.statuses[sender] = status
            self._compare_membership(sender, status)
        self.role.on_peers_changed()

    def _compare_membership(self, sender: int, status: Status) -> None:
        latest = self.roster.latest
        if status.reconfigurable and status.version < latest.version and status.phase is Phase.LOOKING:
            self.send(sender, Introduce(latest.members))
        # A voter that knows of its removal will not lead, and backs no log shorter than its own. So those
        # that are left must hear from it that they no longer need its vote.
        learns = self.roster.changing and isinstance(self.role, Looking) and not self.diverged
        if learns and status.committed_version == latest.version:
            self.commit(latest.version)

    def electorate_of(self, server_id: int) -> frozenset[frozenset[int]]:
        """What a promise to that server must remember. With reconfig on, the log does."""
        voters = self.voters if server_id == self.id else self.statuses[server_id].voters
        return frozenset() if self.config.reconfig_enabled else frozenset({voters})

    def on_disk_done(self, lane: Lane, result: object, full: bool) -> None:
        if full != self.full:
            self.full = full
            log.warning("The disk is full; running on its reserve" if full else "The disk has space again")
            self.announce()
        if result is NO_SPACE and lane is self.log_lane:
            lane.running, lane.held = False, True  # The log has no gaps, so this job is tried again.
        else:
            lane.finish(result)

    def tick(self) -> bool:
        """Call every `heartbeat_s`. Returns False if it was too late to judge anybody's silence."""
        now_s = self.clock.monotonic_s()
        # After a pause of our own, what others sent meanwhile is still unread.
        self._was_late = now_s > self._ticked_s + 3 * self.heartbeat_s and not self._was_late
        self._ticked_s = now_s
        self.announce()
        self.role.heartbeat()
        if self._was_late:
            return False
        for server_id, heard_s in list(self._heard_s.items()):
            if now_s > heard_s + self.silence_limit_s:
                self.disconnect(server_id, f"it has been silent for {now_s - heard_s:.1f} s")
        self._disk_watch.tick(now_s)
        self.role.tick(now_s)
        self.snapshotter.tick(now_s)
        if now_s > self._serving_since_s + 10 * self.silence_limit_s:
            self.silence_limit_s = self._base_silence_s
        return True

    # Roles.

    def _become(self, role: Role) -> None:
        old, self.role = self.role, role
        old.stop()
        self.contact_s = min(self.contact_s, self.clock.monotonic_s())
        self._serving_since_s = math.inf
        if old.serving:
            self.machine.on_leaderless()
        self.announce()
        role.start()

    def look(self, reason: str, unheard: bool = False) -> None:
        """`unheard`: it led, and too few followers could hear it, so others should try first."""
        log.info("Looking for a leader: %s", reason)
        self.counters.elections += 1
        self.elections.begin(reason)
        self._failed_terms += self.role.phase is Phase.LEADING and (unheard or not self.role.serving)
        if self.role.phase in (Phase.LEADING, Phase.FOLLOWING) and not self.role.serving:
            self.on_failed_term()
        self._become(Looking(self))

    def follow(self, leader_id: int) -> None:
        self.elections.decide()
        self._become(Follower(self, leader_id))

    def lead(self, elector_boot_ids: set[int]) -> None:
        self.elections.decide()
        self._become(Leader(self, elector_boot_ids))

    def stall(self, reason: str) -> None:
        log.error("Leaving the quorum for now: %s", reason)
        self.elections.begin(reason)
        self._disk_watch.resume_at_s = self.clock.monotonic_s() + STALL_AT_LEAST_S
        self._become(Role(self))

    def on_failed_term(self) -> None:
        self.silence_limit_s = min(2 * self.silence_limit_s, self.sync_limit_s)

    def on_serving(self, contact_s: float) -> None:
        role = self.role
        leader_id = role.leader_id if isinstance(role, Follower) else self.id
        election = self.elections.end(self.promise.accepted_epoch, leader_id, following=leader_id != self.id)
        log.info(
            "%s in epoch %d, at %#x, after %d ms (%s)",
            "Leading" if leader_id == self.id else f"Following server {leader_id}",
            *(election.epoch, self.log.committed, election.duration_ms, election.reason),
        )
        if self.promise.standing is Standing.DAMAGED:
            log.warning("Repaired from the ensemble's data; this server counts again")
        electorates = self.electorate_of(leader_id)
        self.save_promise(standing=Standing.WHOLE, lost_zxid=NO_ZXID, electorates=electorates)
        self._serving_since_s, self._failed_terms = self.clock.monotonic_s(), 0
        self.on_contact(contact_s)
        self.machine.on_serving()

    def on_contact(self, contact_s: float) -> None:
        alone = self.role.phase is Phase.LEADING and self.is_quorum({self.id})
        if alone:
            self.contact_s = math.inf
        elif contact_s > self.contact_s or self.contact_s == math.inf:
            self.contact_s = contact_s

    def on_diverged(self, zxid: int) -> None:
        log.error("This server's state differs from the quorum's at %#x; it stops serving and resyncs", zxid)
        self.counters.digest_mismatches += 1
        self.diverged = True
        self.contact_s = -math.inf
        self.snapshotter.give_way()
        self.save_promise(standing=Standing.DAMAGED, lost_zxid=self.log.last_zxid)
        self.look("its state has diverged")

    def find_leader(self) -> int | None:
        """The leader in reach whose epoch is the latest, if this server may still follow it."""
        best, epoch = None, self.promise.accepted_epoch
        for server_id, status in self.statuses.items():
            leads = status.phase is Phase.LEADING and status.promise.accepted_epoch >= epoch
            # Whoever has a restored tree has its identity too, so a leader with none has other data.
            if leads and (status.promise.ensemble_id or not Lineage.of(self.promise.ensemble_id)):
                best, epoch = server_id, status.promise.accepted_epoch
        return best

    # For the roles.

    def status(self) -> Status:
        return Status(
            phase=self.role.phase,
            promise=self.promise,
            last_zxid=self.log.last_zxid,
            boot_id=self.boot_id,
            eligible=not (self.retiring or self.diverged) and self.id in self.voters,
            founder=self.founder,
            full=self.full,
            reconfigurable=self.config.reconfig_enabled,
            version=self.roster.latest.version if self.config.reconfig_enabled else 0,
            voters=self.voters,
            committed_version=self.roster.committed_version if self.config.reconfig_enabled else 0,
            failed_terms=self._failed_terms,
        )

    def announce(self) -> None:
        status = self.status()
        for server_id in self._heard_s:
            self.send(server_id, status)

    def send(self, server_id: int, message: Message) -> None:
        if server_id in self._heard_s:
            self.outbox.setdefault(server_id, []).append(message)

    def disconnect(self, server_id: int, reason: str) -> None:
        log.warning("Dropping the link to server %d: %s", server_id, reason)
        self.disconnects.append(server_id)
        self.link_down(server_id)

    def save_promise(self, **changes: object) -> None:
        promise = replace(self.promise, **changes)
        if promise != self.promise:
            self.promise = promise
            self.log_lane.submit(SavePromise(promise))

    def commit(self, zxid: int) -> None:
        history = self.log
        while history.tail and history.tail[0].zxid <= zxid:
            batch = history.commit_next()
            if decree := decree_in(batch):
                self.enact(decree)
            self.machine.apply(for_machine(batch, decree))
            self.snapshotter.count(batch)

    def enact(self, decree: Decree) -> None:
        if not self.promise.ensemble_id:
            self.save_promise(ensemble_id=decree.ensemble_id)
        if decree.membership and self.roster.on_committed(decree.membership):
            log.info("The membership is now: %s", " ".join(decree.membership.text().split()))
            self.machine.on_membership()

    def dump(self) -> Iterator[bytes]:
        membership = self.membership if self.membership.version else None
        return chain([Decree(self.promise.ensemble_id, membership).encode()], self.machine.dump())

    def restorer(self) -> Restorer:
        return _Restorer(self)
