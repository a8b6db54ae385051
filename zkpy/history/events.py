"""Who did what to a znode or a subtree, as the log tells it."""

from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct

from zkpy.history.archive import Archive
from zkpy.replica.submissions import Outcome
from zkpy.state.records import EPHEMERAL, PERSISTENT, Session
from zkpy.state.txns import (
    AclSet,
    Created,
    DataSet,
    Deleted,
    MultiDone,
    Restored,
    SessionClosed,
    SessionOpened,
    Txn,
)
from zkpy.wire.paths import ROOT
from zkpy.wire.stat import Stat, ephemeral_owner

_ZNODE_TXNS = frozenset({Created, DataSet, AclSet, Deleted})


class Action(StrEnum):
    CREATE = "create"
    SET = "set"
    SET_ACL = "setAcl"
    DELETE = "delete"
    RESTORE = "restore"


class Cause(StrEnum):
    REQUEST = "request"
    MULTI = "multi"
    CLOSED = "session closed"
    EXPIRED = "session expired"
    ENDED = "session ended by an operator"
    REAPED = "reaped"
    RESTORED = "the whole tree was replaced"


class Event(Struct, gc=False):
    zxid: int
    time_ms: int
    session_id: int  # 0 is the leader itself.
    address: str | None
    cause: Cause
    action: Action
    path: bytes
    data: bytes | None = None  # A jute `buf`, if the action has one.
    acl: bytes | None = None
    kind: int = PERSISTENT


class Tracker:
    """Follows what the log leaves out: where each session is, and which ephemerals die with it."""

    def __init__(self, path: bytes, subtree: bool = True) -> None:
        self._path = path
        # No path starts with a NUL.
        self._prefix = b"\0" if not subtree else ROOT if path == ROOT else path + b"/"
        self._addresses: dict[int, str] = {}
        self._owners: dict[bytes, int] = {}
        self._ephemerals: dict[int, dict[bytes, None]] = {}

    def learn_the_start(self, archive: Archive) -> None:
        """Takes from the oldest snapshot what was already so when the log began."""
        snapshot = archive.oldest_snapshot()
        if snapshot is None:
            return
        sessions: list[Session] = []
        for path, _, stat, _, kind in archive.skim(snapshot, sessions):
            if kind == EPHEMERAL and self._covers(path) and Stat.unpack(stat).czxid <= archive.first_zxid:
                self._note_owner(path, stat)
        self._addresses = {session.id: session.address for session in sessions}
        if any(session.generation for session in sessions):
            # Whoever re-attached before the snapshot may have been elsewhere until then.
            for _, outcome in archive.outcomes(archive.first_zxid, snapshot.zxid, "Tracing sessions"):
                if any(type(txn) is SessionOpened for txn in outcome.txns):
                    self._addresses.pop(outcome.session_id, None)

    def follow(self, outcomes: Iterator[tuple[int, Outcome]]) -> Iterator[Event]:
        path, prefix = self._path, self._prefix
        for first_zxid, outcome in outcomes:
            for zxid, txn in enumerate(outcome.txns, first_zxid):
                if type(txn) in _ZNODE_TXNS:
                    subject: bytes = txn.path  # type: ignore[union-attr]
                    if subject.startswith(prefix) or subject == path:
                        cause = Cause.REQUEST if outcome.session_id else Cause.REAPED
                        yield self._describe(zxid, outcome, cause, txn)
                elif type(txn) is MultiDone:
                    for op in txn.ops:
                        if isinstance(op, Created | DataSet | Deleted) and self._covers(op.path):
                            yield self._describe(zxid, outcome, Cause.MULTI, op)
                elif type(txn) is SessionOpened:
                    self._addresses[txn.session.id] = txn.session.address
                elif type(txn) is SessionClosed:
                    yield from self._close(zxid, outcome.time_ms, txn)
                elif type(txn) is Restored:
                    self._addresses, self._owners, self._ephemerals = {}, {}, {}
                    yield Event(zxid, outcome.time_ms, 0, None, Cause.RESTORED, Action.RESTORE, path)

    def _covers(self, path: bytes) -> bool:
        return path.startswith(self._prefix) or path == self._path

    def _describe(self, zxid: int, outcome: Outcome, cause: Cause, txn: Txn) -> Event:
        who = zxid, outcome.time_ms, outcome.session_id, self._addresses.get(outcome.session_id), cause
        match txn:
            case Created():
                self._note_owner(txn.path, txn.stat)
                return Event(*who, Action.CREATE, txn.path, txn.data, txn.acl, txn.kind)
            case DataSet():
                self._note_owner(txn.path, txn.stat)
                return Event(*who, Action.SET, txn.path, txn.data)
            case AclSet():
                self._note_owner(txn.path, txn.stat)
                return Event(*who, Action.SET_ACL, txn.path, acl=txn.acl)
            case Deleted():
                if owner := self._owners.pop(txn.path, 0):
                    del self._ephemerals[owner][txn.path]
                return Event(*who, Action.DELETE, txn.path)
        raise TypeError(txn)

    def _note_owner(self, path: bytes, stat: bytes) -> None:
        if owner := ephemeral_owner(stat):
            self._owners[path] = owner
            self._ephemerals.setdefault(owner, {})[path] = None

    def _close(self, zxid: int, time_ms: int, txn: SessionClosed) -> Iterator[Event]:
        address = self._addresses.pop(txn.session_id, None)
        cause = Cause.ENDED if txn.by_operator else Cause.EXPIRED if txn.expired else Cause.CLOSED
        for path in self._ephemerals.pop(txn.session_id, ()):
            del self._owners[path]
            yield Event(zxid, time_ms, txn.session_id, address, cause, Action.DELETE, path)


def events_of(archive: Archive, path: bytes, subtree: bool = True) -> Iterator[Event]:
    """Oldest first, and with those past the onlooker's commit mark."""
    tracker = Tracker(path, subtree)
    tracker.learn_the_start(archive)
    return tracker.follow(archive.outcomes(archive.first_zxid, archive.onlooker.last_zxid))
