"""Deciding when to take a snapshot, writing it a chunk at a time, and purging afterwards."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from zkpy.zab.jobs import NO_SPACE, AbortSnapshot, BeginSnapshot, FinishSnapshot, Purge, WriteChunk
from zkpy.zab.records import NO_ZXID, Batch

if TYPE_CHECKING:
    from zkpy.zab.peer import QuorumPeer

log = logging.getLogger(__name__)

_RETRY_S = 10.0
_PURGE_INTERVAL_S = 600.0


class Snapshotter:
    def __init__(self, peer: "QuorumPeer") -> None:
        self._peer = peer
        self._logged_bytes = 0  # Since the last snapshot began.
        self._logged_txns = 0
        self._chunks: Iterator[bytes] | None = None  # Also tells a callback whether it is out of date.
        self._zxid = NO_ZXID
        self._retry_at_s: float | None = None
        self._purge_at_s = 0.0
        self._begun_s = -_RETRY_S

    def count(self, batch: Batch) -> None:
        self._logged_bytes += len(batch.payload)
        txns = 0 if batch.opens_epoch else batch.zxid - batch.previous
        self._logged_txns += txns
        self._peer.counters.commits += txns

    def give_way(self) -> None:
        """Abandons a snapshot in progress: storage writes one at a time, and the leader's is coming."""
        if self._chunks is not None:
            self._chunks = None
            self._peer.bulk_lane.submit(AbortSnapshot())
        self._logged_bytes = self._logged_txns = 0

    def _due(self, now_s: float) -> bool:
        peer = self._peer
        if self._retry_at_s is not None:
            return now_s >= self._retry_at_s
        config = peer.config
        limit_bytes = max(peer.bounds.snapshot_after_bytes, peer.machine.size_bytes())
        return (
            self._logged_bytes >= min(limit_bytes, config.snap_size_limit_bytes or limit_bytes)
            or (config.snap_count is not None and self._logged_txns >= config.snap_count)
            # Only a snapshot lets the logs that fill the disk be purged.
            or (peer.full and self._logged_bytes >= peer.bounds.snapshot_after_bytes // 32)
            or (peer.full and self._logged_bytes > 0 and now_s >= self._begun_s + _RETRY_S)
        )

    def tick(self, now_s: float) -> None:
        peer = self._peer
        # A server that is not serving may be installing a snapshot, or hold a state that is wrong.
        if self._chunks is None and peer.role.serving and self._due(now_s):
            self._logged_bytes = self._logged_txns = 0
            self._begun_s = now_s
            self._zxid, self._chunks, self._retry_at_s = peer.log.committed, peer.dump(), None
            peer.bulk_lane.submit(BeginSnapshot(self._zxid), partial(self._write_next, self._chunks))
        if now_s >= self._purge_at_s:
            self.purge()

    def purge(self) -> None:
        peer = self._peer
        self._purge_at_s = peer.clock.monotonic_s() + _PURGE_INTERVAL_S
        peer.bulk_lane.submit(Purge(peer.clock.wall_ms()))

    def _going(self, chunks: Iterator[bytes], result: object) -> bool:
        if chunks is self._chunks and result is NO_SPACE:
            log.warning("No space for a snapshot at %#x; trying again in %g s", self._zxid, _RETRY_S)
            self._chunks, self._retry_at_s = None, self._peer.clock.monotonic_s() + _RETRY_S
            self.purge()
        return chunks is self._chunks

    def _write_next(self, chunks: Iterator[bytes], result: object) -> None:
        if not self._going(chunks, result):
            return
        chunk = next(chunks, None)
        if chunk is None:
            # The state can be ahead of this server's own log, and a snapshot must not be.
            self._peer.log_lane.after_all(partial(self._finish, chunks))
        else:
            self._peer.bulk_lane.submit(WriteChunk(chunk), partial(self._write_next, chunks))

    def _finish(self, chunks: Iterator[bytes], _: object) -> None:
        if chunks is self._chunks:
            self._peer.bulk_lane.submit(FinishSnapshot(received=False), partial(self._on_finished, chunks))

    def _on_finished(self, chunks: Iterator[bytes], result: object) -> None:
        if self._going(chunks, result):
            clock, counters = self._peer.clock, self._peer.counters
            took_ms = (clock.monotonic_s() - self._begun_s) * 1000
            log.info("Took a snapshot at %#x, in %d ms", self._zxid, took_ms)
            counters.snapshots_taken += 1
            counters.snapshot_ms.add(took_ms)
            counters.last_snapshot = self._zxid, clock.wall_ms()
            self._chunks = None
            self.purge()
