"""A server's view of its log: the uncommitted tail, recent batches, and how much is on disk."""

from collections import deque
from functools import partial

from zkpy.errors import InvariantError
from zkpy.zab.decree import decree_in
from zkpy.zab.jobs import Append, Callback, Install, Lane, Seal, Truncate
from zkpy.zab.records import NO_ZXID, Batch
from zkpy.zab.roster import Roster

_BATCH_OVERHEAD_BYTES = 256


def weight(batch: Batch) -> int:
    """The memory that a batch takes, for bounds that must also hold for tiny batches."""
    return len(batch.payload) + _BATCH_OVERHEAD_BYTES


class Log:
    def __init__(self, lane: Lane, roster: Roster, cache_bytes: int, on_durable: Callback) -> None:
        self.lane = lane
        self.last_zxid = NO_ZXID
        self.committed = NO_ZXID  # Also the last zxid applied.
        self.durable = NO_ZXID
        self.tail: deque[Batch] = deque()  # Logged, and not known to be committed.
        self.tail_bytes = 0
        self.unsynced_bytes = 0
        self._roster = roster
        self._on_durable = on_durable
        self._cache: deque[Batch] = deque()  # Committed, and kept for followers that are a little behind.
        self._cache_room = cache_bytes
        self._by_previous: dict[int, Batch] = {}
        self._generation = 0  # Raised by each cut, so that an older write cannot vouch for a newer batch.
        self._sealed: int | None = NO_ZXID

    def after(self, zxid: int) -> Batch | None:
        return self._by_previous.get(zxid)

    def load(self, batch: Batch) -> None:
        """Takes a batch that is on disk already."""
        self._extend(batch)
        self.durable = batch.zxid

    def append(self, batch: Batch) -> None:
        self._extend(batch)
        self.unsynced_bytes += weight(batch)
        self._sealed = None
        lane = self.lane
        waiting = lane.queue[-1][0] if len(lane.queue) > lane.running else None
        if type(waiting) is Append:
            waiting.batches.append(batch)
            waiting.committed = self.committed
        else:
            job = Append([batch], self.committed)
            lane.submit(job, partial(self._on_appended, self._generation, job))

    def _extend(self, batch: Batch) -> None:
        if not self.last_zxid == batch.previous < batch.zxid:
            raise InvariantError(f"{batch.zxid:#x} follows {batch.previous:#x}, not {self.last_zxid:#x}")
        self.last_zxid = batch.zxid
        self.tail.append(batch)
        self.tail_bytes += weight(batch)
        self._by_previous[batch.previous] = batch
        if (decree := decree_in(batch)) and decree.membership:
            self._roster.on_logged(decree.membership)

    def _on_appended(self, generation: int, job: Append, _: object) -> None:
        self.unsynced_bytes -= sum(map(weight, job.batches))
        self._on_synced(generation, job.batches[-1].zxid, None)

    def _on_synced(self, generation: int, zxid: int, _: object) -> None:
        if generation == self._generation:
            self.durable = zxid
            self._on_durable(zxid)

    def commit_next(self) -> Batch:
        batch = self.tail.popleft()
        size = weight(batch)
        self.tail_bytes -= size
        self.committed = batch.zxid
        cache = self._cache
        cache.append(batch)
        self._cache_room -= size
        # What is not yet on disk could not be read back from there.
        while self._cache_room < 0 and cache and cache[0].zxid <= self.durable:
            self._evict()
        return batch

    def _evict(self) -> None:
        batch = self._cache.popleft()
        self._cache_room += weight(batch)
        del self._by_previous[batch.previous]

    def truncate(self, zxid: int) -> None:
        if zxid < self.committed:
            raise InvariantError(f"truncating to {zxid:#x}, below the committed {self.committed:#x}")
        self._drop_tail(zxid)
        self.durable = min(self.durable, zxid)
        self.lane.submit(Truncate(zxid), partial(self._on_synced, self._generation, zxid))

    def _drop_tail(self, zxid: int) -> None:
        while self.tail and self.tail[-1].zxid > zxid:
            batch = self.tail.pop()
            self.tail_bytes -= weight(batch)
            del self._by_previous[batch.previous]
        self.last_zxid = zxid
        self._generation += 1
        self._roster.on_cut(zxid)

    def start_at(self, zxid: int) -> None:
        """Begins from a snapshot that is on disk already."""
        self.last_zxid = self.committed = self.durable = self._sealed = zxid

    def install(self, zxid: int) -> None:
        """Replaces the whole history with the snapshot that was just received."""
        self._drop_tail(NO_ZXID)
        while self._cache:
            self._evict()
        self.start_at(zxid)
        self.durable = NO_ZXID
        self.lane.submit(Install(zxid), partial(self._on_synced, self._generation, zxid))

    def seal(self) -> None:
        """Records that the last batch is synced, so that damage to it cannot pass for a torn write."""
        if self._sealed != self.committed:
            self._sealed = self.committed
            self.lane.submit(Seal(self.committed))
