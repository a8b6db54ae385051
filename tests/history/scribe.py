"""Writes a server's folders with no server, so that a test decides each time, snapshot and purge."""

from itertools import chain

from zkpy.history.archive import Archive
from zkpy.replica.submissions import Outcome, encode
from zkpy.state import snapshot
from zkpy.state.decoding import decode_write
from zkpy.state.prepare import Preparer
from zkpy.state.rules import Rules
from zkpy.state.tree import State
from zkpy.state.writes import AttachSession, Caller, CreateSession
from zkpy.storage.onlooker import Onlooker
from zkpy.storage.store import Storage
from zkpy.zab.decree import Decree
from zkpy.zab.records import NO_ZXID, Batch

START_MS = 1_700_000_000_000


class Scribe:
    def __init__(self, disk, settings):
        self.disk, self.settings = disk, settings
        self.storage = Storage(disk, settings)
        self.storage.lock()
        self.storage.recover(has_peers=False)
        self.storage.append([Batch(NO_ZXID, 0, Decree(b"ensemble").encode())], NO_ZXID)
        self.state = State(Rules())
        self.time_ms = START_MS
        self._preparer = Preparer(self.state, Rules())

    def log(self, session_id, *writes):
        """One batch, a second after the last. Returns its zxid."""
        state, previous = self.state, self.state.zxid
        session = state.sessions.get(session_id)
        self.time_ms += 1000
        caller = Caller(session_id, session.generation if session else 0, ())
        txns = self._preparer.prepare(caller, writes, previous + 1, self.time_ms)
        for state.zxid, txn in enumerate(txns, previous + 1):
            txn.apply(state, state.zxid)
        state.news.clear()
        self._preparer.trim()
        payload = encode([Outcome(1, 0, session_id, self.time_ms, txns)])
        self.storage.append([Batch(previous, state.zxid, payload)], previous)
        return state.zxid

    def do(self, session_id, *requests):
        return self.log(session_id, *(decode_write(op, body, 0, len(body)) for op, body in requests))

    def connect(self, session_id, address):
        kind = AttachSession if session_id in self.state.sessions else CreateSession
        self.log(session_id, kind(30_000, b"password", 1, address))

    def snapshot(self):
        self.storage.begin_snapshot(self.state.zxid)
        for chunk in chain([Decree(b"ensemble").encode()], snapshot.dump(self.state)):
            self.storage.write_chunk(chunk)
        self.storage.finish_snapshot(received=False)

    def archive(self, sealed=True):
        if sealed:
            self.storage.seal(self.state.zxid)
        return Archive(Onlooker(self.disk, self.settings.data_dir, self.settings.data_log_dir))
