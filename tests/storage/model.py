"""Drives a Storage, and keeps beside it what recovery may find."""

from dataclasses import dataclass, replace
from random import Random

from tests.sim.disk import SimDisk, small_settings
from zkpy.storage.store import Storage
from zkpy.zab.records import NO_ZXID, Batch, Promise, Standing

DAY_MS = 24 * 60 * 60 * 1000


def chunks_of(zxid):
    return [b"tree at %d" % zxid, b"", bytes([zxid % 251]) * 90]


@dataclass(frozen=True)
class State:
    promise: Promise = Promise()  # noqa: RUF009
    base: int = NO_ZXID  # The installed snapshot.
    batches: tuple = ()
    snapshots: tuple = ()
    committed: int = NO_ZXID

    @property
    def last(self):
        return self.batches[-1].zxid if self.batches else self.base

    def after(self, zxid):
        return [batch for batch in self.batches if batch.zxid > zxid]

    def until(self, zxid):
        return replace(self, batches=tuple(batch for batch in self.batches if batch.zxid <= zxid))


class Server:
    def __init__(self, seed=0, disk=None, **settings):
        self.random = Random(seed)
        self.disk = disk or SimDisk(Random(seed))
        self.settings = small_settings(**settings)
        self.state = State()
        self.pending = []  # The states that the call in progress may leave behind.
        self.storage = None

    def open(self, has_peers=False):
        if self.storage:
            self.storage.close()
        self.storage = Storage(self.disk, self.settings)
        self.storage.lock()
        recovered = self.storage.recover(has_peers)
        return recovered._replace(chunks=list(recovered.chunks), batches=list(recovered.batches))

    def start(self, has_peers=False):
        """Recovers, and checks that nothing is lost and nothing made up."""
        found = self.open(has_peers)
        zxid = found.snapshot_zxid
        assert found.chunks == ([] if zxid == NO_ZXID else chunks_of(zxid))
        matches = [
            state
            for state in [self.state, *self.pending]
            if found.promise == state.promise
            and zxid in (state.base, *state.snapshots)
            and found.batches == state.after(zxid)
            and state.committed <= found.committed <= state.last
        ]
        assert matches, (found, self.state, self.pending)
        assert found.committed <= max(zxid, *(state.committed for state in [self.state, *self.pending]))
        self.state, self.pending = replace(matches[-1], committed=found.committed), []
        return found

    def call(self, method, arguments, *outcomes):
        self.pending = list(outcomes)
        method(*arguments)
        self.state, self.pending = outcomes[-1], []

    def append(self, count=1, size=None, commit=True):
        state, outcomes = self.state, []
        committed = state.last if commit else state.committed
        for _ in range(count):
            payload = self.random.randbytes(self.random.choice((0, 20, 200, 700)) if size is None else size)
            # Zxids come round again after a truncation, which is when a stale record could slip in.
            batch = Batch(state.last, state.last + 2, payload)
            state = replace(state, batches=(*state.batches, batch), committed=committed)
            outcomes.append(state)
        self.call(self.storage.append, (list(state.batches[-count:]), committed), *outcomes)

    def seal(self):
        self.call(self.storage.seal, (self.state.last,), replace(self.state, committed=self.state.last))

    def truncate(self, zxid):
        self.call(self.storage.truncate, (zxid,), self.state.until(zxid))

    def promise(self):
        promise = Promise(self.state.promise.accepted_epoch + 1, Standing.WHOLE, ensemble_id=b"e" * 16)
        self.call(self.storage.save_promise, (promise,), replace(self.state, promise=promise))

    def write_snapshot(self, zxid):
        self.storage.begin_snapshot(zxid)
        for chunk in chunks_of(zxid):
            self.storage.write_chunk(chunk)

    def snapshot(self):
        zxid = self.state.last
        if zxid != NO_ZXID:
            self.write_snapshot(zxid)
            state = replace(self.state, snapshots=(*self.state.snapshots, zxid), committed=zxid)
            self.call(self.storage.finish_snapshot, (False,), state)

    def receive(self, zxid):
        self.write_snapshot(zxid)
        self.storage.finish_snapshot(True)

    def install(self, zxid):
        self.receive(zxid)
        self.call(self.storage.install, (zxid,), State(self.state.promise, zxid, committed=zxid))

    def purge(self):
        self.storage.purge(2 * DAY_MS)

    def read_all(self, zxid, max_bytes=500):
        batches = []
        while more := self.storage.read_log(batches[-1].zxid if batches else zxid, max_bytes):
            batches += more
        return batches

    def random_step(self):
        random, state = self.random, self.state
        match random.choice("aaaaauuuttspnnirgl"):
            case "a":
                self.append(random.randint(1, 3))
            case "u":
                self.append(random.randint(1, 4), commit=False)
            case "t":
                self.truncate(
                    random.choice([state.committed, *(b.zxid for b in state.after(state.committed))])
                )
            case "s":
                self.seal()
            case "p":
                self.promise()
            case "n":
                self.snapshot()
            case "i":
                self.install(max(0, state.last + random.randint(-6, 6)))
            case "r":
                self.receive(state.last + 100)
            case "g":
                self.purge()
            case "l":
                zxid = max((state.base, *state.snapshots))
                assert self.read_all(zxid) == state.after(zxid)

    def files(self, prefix):
        return [path for path in self.disk.paths() if path.rpartition("/")[2].startswith(prefix)]

    def image(self):
        return {path: self.disk.content(path) for path in self.disk.paths()}

    def restore(self, image):
        self.disk.kill()
        self.disk.wipe()
        for path, content in image.items():
            self.disk.put(path, content)
