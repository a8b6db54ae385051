"""The state as it will be once all that the leader has prepared is applied."""

from collections import Counter
from typing import Final

from zkpy.errors import InvariantError
from zkpy.state.acl import Acl
from zkpy.state.records import EPHEMERAL, LOCAL_GENERATION, Caller, Session, Znode
from zkpy.state.rules import Rules
from zkpy.state.tree import State
from zkpy.structs import Untracked
from zkpy.wire import codes
from zkpy.wire.paths import parent_of
from zkpy.wire.stat import after_children_deleted, ephemeral_owner

_DELETED: Final = b""


class Pending(Untracked):
    """A znode as the transaction `zxid` leaves it. No check needs its data."""

    stat: bytes
    acl: Acl
    kind: int
    zxid: int


_NO_CHANGES: Final[dict[bytes, Pending]] = {}


class Overlay:
    """An entry that has since been applied equals the state, so it does no harm until it is trimmed."""

    __slots__ = (
        "_ephemerals",
        "_outer",
        "_sessions",
        "_trim_zxid",
        "caller",
        "enforces_quota",
        "pending",
        "rules",
        "session_error",
        "state",
        "time_ms",
        "zxid",
    )

    def __init__(self, state: State, rules: Rules) -> None:
        self.state = state
        self.rules = rules
        self.enforces_quota = rules.enforce_quota
        self.pending: dict[bytes, Pending] = {}
        self._outer = _NO_CHANGES  # Within a multi: what was pending before it.
        self._sessions: dict[int, tuple[int, Session | None]] = {}
        # Session -> path -> zxid of ephemerals that it may have created; `pending` has the last word.
        self._ephemerals: dict[int, dict[bytes, int]] = {}
        self._trim_zxid = 0
        # The write being prepared.
        self.caller = Caller(0, 0, ())
        self.session_error = codes.OK
        self.zxid = 0
        self.time_ms = 0

    def begin(self, caller: Caller, time_ms: int) -> None:
        self.caller = caller
        self.time_ms = time_ms
        self._judge(self.session())

    def find(self, path: bytes) -> Znode | Pending | None:
        found = self.pending.get(path) or self._outer.get(path) or self.state.znodes.get(path)
        return found if found is not None and found.stat else None

    def permits(self, acl: Acl, permission: int) -> bool:
        return bool(acl.everyone & permission) or acl.allows(self.rules, self.caller.identities, permission)

    def put(self, path: bytes, stat: bytes, acl: Acl, kind: int) -> None:
        self.pending[path] = Pending(stat, acl, kind, self.zxid)

    def note_ephemeral(self, path: bytes) -> None:
        self._ephemerals.setdefault(self.caller.session_id, {})[path] = self.zxid

    def delete(self, path: bytes) -> bytes:
        """Returns the parent's new Stat."""
        self.pending[path] = self._tombstone()
        return self._lose_children(parent_of(path), 1)

    def begin_multi(self) -> None:
        """Until it ends, changes to znodes are kept apart, as they may yet be dropped."""
        self._outer, self.pending = self.pending, {}

    def end_multi(self, *, keep: bool) -> None:
        if keep:
            self._outer.update(self.pending)
        self.pending, self._outer = self._outer, _NO_CHANGES

    def session(self) -> Session | None:
        """The caller's session, unless it is unknown or closing."""
        pending = self._sessions.get(self.caller.session_id)
        return pending[1] if pending else self.state.sessions.get(self.caller.session_id)

    def put_session(self, session: Session | None) -> None:
        self._sessions[self.caller.session_id] = (self.zxid, session)
        self._judge(session)

    def close_session(self) -> None:
        self.put_session(None)
        session_id = self.caller.session_id
        candidates = self.state.ephemerals.get(session_id, {}) | self._ephemerals.pop(session_id, {})
        owned = [
            path
            for path in candidates
            if (znode := self.find(path))
            and znode.kind == EPHEMERAL
            and ephemeral_owner(znode.stat) == session_id
        ]
        if owned:
            self.pending.update(dict.fromkeys(owned, self._tombstone()))
            for parent_path, count in Counter(map(parent_of, owned)).items():
                self._lose_children(parent_path, count)

    def trim(self) -> None:
        """Sweep when all that the last sweep kept is applied, so no entry is looked at more than twice."""
        applied = self.state.zxid
        if applied >= self.zxid:
            self.pending.clear()
            self._sessions.clear()
            self._ephemerals.clear()
        elif applied >= self._trim_zxid:
            self._trim_zxid = self.zxid
            self.pending = {path: entry for path, entry in self.pending.items() if entry.zxid > applied}
            self._sessions = {key: entry for key, entry in self._sessions.items() if entry[0] > applied}
            self._ephemerals = {
                session_id: unapplied
                for session_id, paths in self._ephemerals.items()
                if (unapplied := {path: zxid for path, zxid in paths.items() if zxid > applied})
            }

    def _judge(self, session: Session | None) -> None:
        if session is None:
            self.session_error = (
                codes.OK if self.caller.generation == LOCAL_GENERATION else codes.SESSION_EXPIRED
            )
        else:
            self.session_error = (
                codes.OK if session.generation == self.caller.generation else codes.SESSION_MOVED
            )

    def _tombstone(self) -> Pending:
        return Pending(_DELETED, self.state.acls.open, 0, self.zxid)

    def _lose_children(self, path: bytes, count: int) -> bytes:
        parent = self.find(path)
        if parent is None:
            raise InvariantError(f"{path!r} has children but does not exist")
        stat = after_children_deleted(parent.stat, self.zxid, count)
        self.put(path, stat, parent.acl, parent.kind)
        return stat
