"""Following one leader, as a voter or as an observer.

The leader sends everything after this server's commit point. Batches that the log holds already are
skipped, and the first that differs cuts the log there: whatever followed was never committed.
"""

import logging
from typing import TYPE_CHECKING

from zkpy.errors import InvariantError, MalformedError
from zkpy.zab.decree import decree_in, for_machine
from zkpy.zab.jobs import NO_SPACE, AbortSnapshot, BeginSnapshot, FinishSnapshot, WriteChunk
from zkpy.zab.machine import Restorer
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
    Propose,
    SnapshotBegin,
    SnapshotChunk,
    SnapshotEnd,
    UpToDate,
    Welcome,
)
from zkpy.zab.records import NO_ZXID
from zkpy.zab.role import Role

if TYPE_CHECKING:
    from zkpy.zab.peer import QuorumPeer

log = logging.getLogger(__name__)


class Follower(Role):
    phase = Phase.FOLLOWING

    def __init__(self, peer: "QuorumPeer", leader_id: int) -> None:
        super().__init__(peer)
        self.leader_id = leader_id
        self.epoch = peer.statuses[leader_id].promise.accepted_epoch
        self._serial = peer.random.getrandbits(63)
        self._welcomed = False
        self._matched = NO_ZXID  # The log is known to equal the leader's up to here.
        self._acked = NO_ZXID
        self._restorer: Restorer | None = None
        self._snapshot_zxid = NO_ZXID
        self._heard_s = peer.clock.monotonic_s()

    def start(self) -> None:
        peer = self.peer
        peer.save_promise(accepted_epoch=self.epoch)
        peer.log_lane.after_all(self._join)

    def _join(self, _: object) -> None:
        peer = self.peer
        if self.current:
            if not peer.diverged:
                self._matched = peer.log.committed
            seed_digest = None
            if self._rests_on_seed():
                seed_digest = peer.machine.digest()
                self._acked = self._matched  # An ack of the seed would pass for one of the leader's snapshot.
            now_s = peer.clock.monotonic_s()
            self._send(
                Join(self._serial, peer.status(), peer.log.committed, now_s, peer.diverged, seed_digest)
            )

    def _rests_on_seed(self) -> bool:
        """Its own seed, or that of a leader which fell before it could commit the ensemble's identity."""
        promise, committed = self.peer.promise, self.peer.log.committed
        return committed != NO_ZXID and (committed == promise.seed_zxid or not promise.ensemble_id)

    def stop(self) -> None:
        if self._restorer is not None:
            self.peer.bulk_lane.cancel(WriteChunk, FinishSnapshot)
            self.peer.bulk_lane.submit(AbortSnapshot())

    def _send(self, message: Message) -> None:
        self.peer.send(self.leader_id, message)

    def send_note(self, payload: bytes) -> None:
        self._send(Note(payload))

    def on_peers_changed(self) -> None:
        peer = self.peer
        status = peer.statuses.get(self.leader_id)
        if status is None:
            peer.look(f"the link to leader {self.leader_id} is down")
        elif status.phase is not Phase.LEADING or status.promise.accepted_epoch != self.epoch:
            peer.look(f"leader {self.leader_id} has stepped down")
        elif peer.find_leader() != self.leader_id:
            peer.look("a later epoch has a leader")

    def tick(self, now_s: float) -> None:
        if now_s > self._heard_s + self.peer.init_limit_s:
            self.peer.disconnect(self.leader_id, "the leader has not taken it on within initLimit")

    def on_message(self, sender: int, message: Message) -> None:
        peer = self.peer
        if sender != self.leader_id:
            return
        if type(message) is Ping:
            self._on_ping(message)
        elif not self._welcomed:
            self._welcomed = type(message) is Welcome and message.serial == self._serial
        elif type(message) is Propose:
            self._on_propose(message)
        elif type(message) is Note:
            peer.machine.on_note(sender, message.payload)
        elif type(message) is Audit:
            self._send(Digest(peer.log.committed, peer.machine.digest()))
        elif type(message) is UpToDate:
            self.serving = True
            peer.on_serving(message.contact_s)
        elif type(message) is Diverged:
            peer.on_diverged(message.zxid)
        elif type(message) is SnapshotBegin:
            self._on_snapshot_begin(message.zxid)
        elif type(message) is SnapshotChunk and self._restorer is not None:
            self._restorer.feed(message.chunk)
            peer.bulk_lane.submit(WriteChunk(message.chunk), self._on_chunk_written)
        elif type(message) is SnapshotEnd:
            peer.bulk_lane.submit(FinishSnapshot(received=True), self._on_snapshot_written)

    def _on_ping(self, ping: Ping) -> None:
        peer = self.peer
        if ping.epoch == self.epoch:
            self._heard_s = peer.clock.monotonic_s()
            if self.serving:
                peer.on_contact(ping.contact_s)
            self._send(Pong(self.epoch, ping.round, ping.leader_s, self._heard_s, peer.machine.report()))

    def _on_propose(self, message: Propose) -> None:
        history = self.peer.log
        for batch in message.batches:
            if batch.previous != self._matched:
                raise InvariantError(f"the leader skipped from {self._matched:#x} to {batch.previous:#x}")
            own = history.after(batch.previous)
            if own is None or own.zxid != batch.zxid:
                self.peer.machine.check(for_machine(batch, decree_in(batch)))
                if history.last_zxid != batch.previous:
                    log.info("Cutting uncommitted %#x back to %#x", history.last_zxid, batch.previous)
                    history.truncate(batch.previous)
                history.append(batch)
            self._matched = batch.zxid
        self.peer.commit(min(message.committed, self._matched))

    def flush(self) -> None:
        zxid = min(self.peer.log.durable, self._matched)
        if zxid > self._acked and self._welcomed:
            self._acked = zxid
            self._send(Ack(zxid))

    def _on_snapshot_begin(self, zxid: int) -> None:
        peer = self.peer
        if not peer.diverged and any(batch.zxid == zxid for batch in peer.log.tail):
            # Installing it would drop later batches, which this server may have acknowledged.
            peer.commit(zxid)
            peer.look("its own log already holds the leader's snapshot")
            return
        log.info("Receiving a snapshot at %#x from leader %d", zxid, self.leader_id)
        self._snapshot_zxid, self._restorer = zxid, peer.restorer()
        peer.snapshotter.give_way()
        peer.bulk_lane.submit(BeginSnapshot(zxid), self._stored)

    def _stored(self, result: object) -> bool:
        if self.current and result is NO_SPACE:
            self.peer.stall("the leader's snapshot does not fit on its disk")
        return self.current

    def _on_chunk_written(self, result: object) -> None:
        if self._stored(result):
            self._send(ChunkAck())

    def _on_snapshot_written(self, result: object) -> None:
        peer = self.peer
        if self._stored(result) and self._restorer is not None:
            try:
                self._restorer.finish(self._snapshot_zxid)
            except MalformedError as error:
                peer.disconnect(self.leader_id, str(error))
                return
            peer.log.install(self._snapshot_zxid)
            self._restorer, self._matched, self._acked = None, self._snapshot_zxid, NO_ZXID
            peer.diverged = False
