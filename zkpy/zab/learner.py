"""The leader's side of one follower or observer: what it has been sent, and what it needs next.

Catching up and keeping up are one stream. It starts at the follower's commit point and comes from
memory, else from the log on disk, else from a snapshot. A window bounds what is on its way.
"""

import logging
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

from zkpy.zab.jobs import ReadLog
from zkpy.zab.log import weight
from zkpy.zab.messages import Join, Propose, SnapshotBegin, SnapshotChunk, SnapshotEnd
from zkpy.zab.records import NO_ZXID, Batch

if TYPE_CHECKING:
    from zkpy.zab.peer import QuorumPeer

log = logging.getLogger(__name__)


class Learner:
    def __init__(self, peer: "QuorumPeer", server_id: int, join: Join, *, counts: bool, round: int) -> None:
        now_s = peer.clock.monotonic_s()
        self.id = server_id
        self.counts = counts  # False while it may have forgotten what it once promised.
        self.up_to_date = self.got_snapshot = False
        self.met_zxid = peer.log.last_zxid
        self.met_round = round
        self.sent = join.committed
        self.acked = NO_ZXID
        self.round = 0  # The last ping that it answered.
        self.follower_s = join.follower_s  # Its clock, as of `heard_s` on ours.
        self.heard_s = now_s
        self.progress_s = now_s
        self.dropped = False
        self._peer = peer
        self._told = NO_ZXID
        self._in_flight: deque[tuple[int, int]] = deque()
        self._room = peer.bounds.window_bytes
        self._reading = False
        self._installing = False
        self._chunks: Iterator[bytes] | None = None
        self._read_bytes = 0
        # Equal zxids prove nothing about a seed, so only the very same state is built on.
        same = join.committed == peer.log.committed and join.seed_digest == peer.machine.digest()
        if join.wants_snapshot or (join.seed_digest is not None and not same):
            self._begin_snapshot()

    def drop(self) -> None:
        self.dropped = True
        self._chunks = None  # While a dump lives, the state keeps the old version of all that changes.

    def contact_s(self, confirmed_s: float) -> float:
        """A time on the follower's clock before which both it and a quorum still had this leader."""
        return self.follower_s + min(0.0, confirmed_s - self.heard_s)

    def on_ack(self, zxid: int) -> None:
        self.acked = zxid
        if zxid >= self.sent:
            self._installing = False
        in_flight = self._in_flight
        while in_flight and in_flight[0][0] <= zxid:
            self._room += in_flight.popleft()[1]
        if not self.up_to_date:
            self.progress_s = self._peer.clock.monotonic_s()

    def pump(self) -> None:
        """Sends the batches that fit the window, and the commit point."""
        if self._reading or self._installing:
            return
        peer = self._peer
        history = peer.log
        while self._room > 0 and self.sent != history.last_zxid:
            batch = history.after(self.sent)
            if batch is None:
                self._reading = True
                peer.bulk_lane.submit(ReadLog(self.sent, peer.bounds.message_bytes), self._on_read)
                break
            batches, size = [batch], weight(batch)
            while size < peer.bounds.message_bytes and (batch := history.after(batch.zxid)):
                batches.append(batch)
                size += weight(batch)
            self._propose(batches, size)
        if self._told < history.committed and self._told < self.sent:
            self._told = history.committed
            peer.send(self.id, Propose([], history.committed))

    def _propose(self, batches: list[Batch], size: int) -> None:
        self.sent = batches[-1].zxid
        self._room -= size
        self._in_flight.append((self.sent, size))
        self._told = self._peer.log.committed
        self._peer.send(self.id, Propose(batches, self._told))

    def _on_read(self, batches: list[Batch] | None) -> None:
        self._reading = False
        if self.dropped:
            return
        peer = self._peer
        # The gap's size is not known beforehand. Once it has cost as much as a snapshot, one is sent.
        too_far = self._read_bytes > max(peer.bounds.snapshot_after_bytes, peer.machine.size_bytes())
        if batches is None or (too_far and not self.up_to_date):
            self._begin_snapshot()
        else:
            self._read_bytes += (size := sum(map(weight, batches)))
            self._propose(batches, size)

    def _begin_snapshot(self) -> None:
        peer = self._peer
        if self.up_to_date:
            # Its clients' writes are on their way, so it must rejoin to learn that they were cut off.
            peer.disconnect(self.id, "it has fallen behind the oldest log")
            return
        log.info("Sending server %d a snapshot at %#x", self.id, peer.log.committed)
        peer.counters.snapshots_sent += 1
        self.got_snapshot, self._installing, self._read_bytes = True, True, 0
        self.sent = peer.log.committed
        self._chunks = peer.dump()
        peer.send(self.id, SnapshotBegin(self.sent))
        for _ in range(peer.bounds.chunks_in_flight):
            self.send_chunk()

    def send_chunk(self) -> None:
        self.progress_s = self._peer.clock.monotonic_s()
        if self._chunks is None:
            return
        chunk = next(self._chunks, None)
        if chunk is None:
            self._chunks = None
        self._peer.send(self.id, SnapshotEnd() if chunk is None else SnapshotChunk(chunk))
