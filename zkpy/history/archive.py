"""A server's log and snapshots, read with a report of progress."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

from zkpy.replica.replay import outcomes_in
from zkpy.replica.submissions import Outcome
from zkpy.state.records import Session
from zkpy.state.snapshot import SessionsChunk, ZnodesChunk, decode_chunk
from zkpy.storage.errors import DamageError
from zkpy.storage.onlooker import Onlooker
from zkpy.storage.segment import RECORD_HEAD_BYTES
from zkpy.storage.snapshot import Snapshot
from zkpy.zab.records import NO_ZXID, Batch

T = TypeVar("T")

# Takes what is being done, how much of it is done, and how much there is.
Meter = Callable[[str, int, int], None]

_REPORTS = 200  # For each stage.


class HistoryError(Exception):
    """The message names the cause."""


def no_meter(stage: str, done: int, total: int) -> None:
    pass


def metered(
    items: Iterable[T], size: Callable[[T], int], total: int, stage: str, meter: Meter
) -> Iterator[T]:
    done = reported = 0
    step = total // _REPORTS
    meter(stage, 0, total)
    for item in items:
        yield item
        done += size(item)
        if done > reported + step:
            meter(stage, reported := done, total)


class Archive:
    def __init__(self, onlooker: Onlooker, meter: Meter = no_meter) -> None:
        self.onlooker = onlooker
        self.meter = meter
        self.first_zxid = onlooker.first_zxid
        self.is_whole = self.first_zxid == NO_ZXID  # The log has all that ever happened.

    def batches(self, after_zxid: int, until_zxid: int, stage: str = "Reading the log") -> Iterator[Batch]:
        return metered(
            self.onlooker.batches(after_zxid, until_zxid),
            lambda batch: RECORD_HEAD_BYTES + len(batch.payload),
            self.onlooker.log_bytes(after_zxid, until_zxid),
            stage,
            self.meter,
        )

    def outcomes(
        self, after_zxid: int, until_zxid: int, stage: str = "Reading the log"
    ) -> Iterator[tuple[int, Outcome]]:
        """Each with the zxid of its first transaction."""
        for batch in self.batches(after_zxid, until_zxid, stage):
            zxid = batch.previous + 1
            for outcome in outcomes_in(batch):
                yield zxid, outcome
                zxid += len(outcome.txns)

    def chunks(self, snapshot: Snapshot | None) -> Iterator[bytes]:
        size = snapshot.size if snapshot else 0
        return metered(self.onlooker.chunks(snapshot), len, size, "Reading a snapshot", self.meter)

    def oldest_snapshot(self) -> Snapshot | None:
        """All that tells of the time before the log. None if there was no such time."""
        if self.is_whole:
            return None
        *older, newest = self.onlooker.snapshots
        for snapshot in older:
            with suppress(DamageError):
                return self.onlooker.base(snapshot.zxid)
        return self.onlooker.base(newest.zxid)

    def skim(
        self, snapshot: Snapshot | None, sessions: list[Session]
    ) -> Iterator[tuple[bytes, bytes, bytes, int, int]]:
        """Yields each znode's path, data, Stat, ACL number and kind, and keeps no tree. Fills `sessions`."""
        chunks = self.chunks(snapshot)
        next(chunks, None)  # Zab's own.
        for chunk in map(decode_chunk, chunks):
            if isinstance(chunk, SessionsChunk):
                sessions += chunk.sessions
            elif isinstance(chunk, ZnodesChunk):
                yield from chunk.rows
