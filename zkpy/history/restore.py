"""Carrying out a plan through ordinary writes, any prefix of which leaves a tree that a new plan can finish.

A znode whose own ACL would hinder the work bears a working ACL until the end: the ACL that it is to have, and
an entry for the worker. While its counter is too low, that ACL lets nobody else create under it.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from zkpy.history.archive import HistoryError, Meter, metered
from zkpy.history.plan import WORKER, Change, Plan
from zkpy.shell import requests
from zkpy.shell.batches import batches
from zkpy.shell.client import Client
from zkpy.shell.requests import Reply, Request
from zkpy.state import acl
from zkpy.state.records import CONTAINER, PERSISTENT, Znode
from zkpy.wire import codes, opcodes
from zkpy.wire.jute import Reader
from zkpy.wire.paths import parent_of
from zkpy.wire.stat import Stat, create_count, next_version

CHANGED = "it has changed since the plan was made"
_REASONS = {
    codes.NO_NODE: CHANGED,
    codes.NODE_EXISTS: CHANGED,
    codes.BAD_VERSION: CHANGED,
    codes.NO_CHILDREN_FOR_EPHEMERALS: CHANGED,
    codes.NOT_EMPTY: "it still has children",
    codes.NO_AUTH: "an ACL forbids it; log in with --auth, and give the server's -D flags in SERVER_JVMFLAGS",
    codes.INVALID_ACL: "the server does not take its ACL",
    codes.QUOTA_EXCEEDED: "a quota forbids it",
    codes.UNIMPLEMENTED: "the server has TTL znodes turned off",
    codes.BAD_ARGUMENTS: "the server takes no such request",
}
_MULTI_BYTES_MAX = 128 * 1024  # The server does nothing else while it prepares one.
_OP_OVERHEAD_BYTES = 9
_FRAME_OVERHEAD_BYTES = 8 + _OP_OVERHEAD_BYTES
_FILLER = f".{WORKER}"  # The child that is created and deleted to move a counter.


class _Step(NamedTuple):
    """Writes to one znode that take effect together."""

    path: bytes
    ops: list[Request]
    now: Znode | None = None  # The incarnation that they are meant for.
    creates: bool = False
    perishes: bool = False  # It may be reaped unless its first child comes with it.

    @property
    def size(self) -> int:
        return _size(self.ops)


def _size(ops: list[Request]) -> int:
    return sum([len(op.body) + _OP_OVERHEAD_BYTES for op in ops])


def _data(znode: Znode) -> bytes | None:
    return Reader(znode.data).read_buffer()


@lru_cache(maxsize=1024)
def _entries(encoded: bytes) -> tuple[requests.Acl, ...]:
    return tuple(requests.Acl(perms, who.scheme, who.id) for perms, who in acl.stored_entries(encoded))


def _filler(path: bytes) -> list[Request]:
    child = f"{path.decode().rstrip('/')}/{_FILLER}"
    return [requests.create(child, b""), requests.delete(child)]


class Restorer:
    def __init__(
        self, plan: Plan, client: Client, worker: requests.Acl, frame_bytes_max: int, meter: Meter
    ) -> None:
        self._plan = plan
        self._client = client
        self._worker = worker
        self._meter = meter
        self._frame_bytes_max = frame_bytes_max
        self._multi_bytes_max = min(_MULTI_BYTES_MAX, frame_bytes_max - _FRAME_OVERHEAD_BYTES)
        self._failures: dict[bytes, str] = {}
        self._absent: set[bytes] = set()  # Not created, so nothing below them is.
        self._working: set[bytes] = set()  # These bear a working ACL.
        self._touched: set[bytes] = set()
        self._slow: list[Change] = []  # Their counters take more than one multi.
        self._gaining = {parent_of(change.path) for change in plan.changes if change.creates}
        self._losing = {parent_of(path) for path, _ in plan.deletes}
        self._losing |= {parent_of(change.path) for change in plan.changes if change.creates and change.now}

    def run(self, touched: set[bytes]) -> dict[bytes, str]:
        """Returns why each znode that was left out was. `touched` have been written since the plan."""
        plan, self._touched = self._plan, touched
        for change in plan.changes:
            # It may have come and gone, and issued numbers that the plan knows nothing of.
            if change.creates and change.path in touched:
                self._fail(_Step(change.path, [], creates=True), CHANGED)
        self._set_acls(self._openings())
        self._working -= self._failures.keys()
        changes = metered(plan.changes, lambda _: 1, len(plan.changes), "Writing", self._meter)
        self._write(chain.from_iterable(map(self._steps, changes)))
        deletes = metered(plan.deletes, lambda _: 1, len(plan.deletes), "Deleting", self._meter)
        self._write(
            _Step(path, [requests.delete(path.decode(), Stat.unpack(now.stat).version)], now)
            for path, now in deletes
        )
        unraised = {change.path for change in self._slow if not self._raise_counter(change)}
        self._working -= self._absent
        for path in self._set_acls(self._closings(unraised)):
            self._working.discard(path)
        for change in plan.changes:
            if change.path in self._working:
                left = f"its ACL may still have the user {WORKER}"
                left += ", and let nobody else create" if change.counter else ""
                self._failures[change.path] = f"{self._failures.get(change.path, 'it lacks a child')}; {left}"
        return self._failures

    @property
    def has_working_acls(self) -> bool:
        return bool(self._working)

    # What to write.

    def _needs(self, change: Change) -> int:
        return (
            (acl.CREATE if change.path in self._gaining or change.counter else 0)
            | (acl.DELETE if change.path in self._losing or change.counter else 0)
            | (acl.WRITE if change.sets_data else 0)
        )

    def _shortfall(self, change: Change) -> int:
        start = create_count(change.now.stat) if change.now and not change.creates else 0
        return max(0, change.counter - start)

    def _is_slow(self, change: Change) -> bool:
        if not change.counter:
            return False
        own_bytes = 2 * len(change.path) + len(change.then.data) + len(change.then.acl.encoded) + 256
        return own_bytes + self._shortfall(change) * _size(_filler(change.path)) > self._multi_bytes_max

    def _working_acl(self, change: Change) -> list[requests.Acl]:
        mask = acl.ALL & ~acl.CREATE if change.counter else acl.ALL
        entries = [entry._replace(perms=entry.perms & mask) for entry in _entries(change.then.acl.encoded)]
        return [*entries, self._worker]

    def _openings(self) -> Iterator[_Step]:
        for change in self._plan.changes:
            if (now := change.now) and not change.creates:
                hinders = change.sets_acl and self._needs(change) & ~now.acl.everyone
                inside = len(change.path) >= len(self._plan.path)
                if hinders or (inside and self._is_slow(change)):
                    self._working.add(change.path)
                    aversion = Stat.unpack(now.stat).aversion
                    request = requests.set_acl(change.path.decode(), self._working_acl(change), aversion)
                    yield _Step(change.path, [request], now)

    def _steps(self, change: Change) -> Iterator[_Step]:
        path, now, then = change.path, change.now, change.then
        fillers = []
        if slow := self._is_slow(change):
            self._slow.append(change)
        elif change.counter:
            fillers = _filler(path) * self._shortfall(change)
        if change.creates:
            yield from self._creation(change, slow, fillers)
        elif now:
            if fillers:
                yield _Step(path, fillers, now, perishes=now.kind == CONTAINER)
            if change.sets_data:
                version = Stat.unpack(now.stat).version
                yield _Step(path, [requests.set_data(path.decode(), _data(then), version)], now)

    def _creation(self, change: Change, slow: bool, fillers: list[Request]) -> Iterator[_Step]:
        path, now, then = change.path, change.now, change.then
        name = path.decode()
        ops = [requests.delete(name, Stat.unpack(now.stat).version)] if now else []
        # A setData can hold more than a create.
        apart = 4 * len(path) + len(then.data) + len(then.acl.encoded) + 512 > self._frame_bytes_max
        entries: Iterable[requests.Acl] = _entries(then.acl.encoded)
        if slow or (self._needs(change) | (acl.WRITE if apart else 0)) & ~then.acl.everyone:
            self._working.add(path)
            entries = self._working_acl(change)
            # If the server does not know us as the worker, this fails the create that would lock us out.
            fillers = fillers or _filler(path)
        mode = {PERSISTENT: 0, CONTAINER: requests.CONTAINER}.get(then.kind, requests.WITH_TTL)
        ops.append(requests.create(name, b"" if apart else _data(then), entries, mode, then.kind))
        yield _Step(path, ops + fillers, now, True, then.kind != PERSISTENT and path in self._gaining)
        if apart:
            yield _Step(path, [requests.set_data(name, _data(then), 0)])

    def _closings(self, unraised: set[bytes]) -> Iterator[_Step]:
        # The worker stays in the ACL of a parent that lacks a child, or the next run might be locked out.
        unfinished = {parent_of(path) for path in self._absent}
        for change in self._plan.changes:
            path, now = change.path, None if change.creates else change.now
            aversion = Stat.unpack(now.stat).aversion if now else 0
            if path in self._working:
                if path in unraised or (path in unfinished and not change.counter):
                    continue
                aversion = next_version(aversion) if now else 0
            elif not change.sets_acl:
                continue
            request = requests.set_acl(path.decode(), _entries(change.then.acl.encoded), aversion)
            yield _Step(path, [request], now)

    # Writing it.

    def _write(self, steps: Iterable[_Step]) -> None:
        batch: list[_Step] = []
        total = 0
        for step in steps:
            size = step.size
            glued = batch and batch[-1].perishes
            limit = self._frame_bytes_max - _FRAME_OVERHEAD_BYTES if glued else self._multi_bytes_max
            if total + size > limit:
                self._commit(self._still_there(batch))
                batch, total = [], 0
            batch.append(step)
            total += size
        self._commit(self._still_there(batch))

    def _commit(self, steps: list[_Step]) -> None:
        """All in one multi; if that fails, each half by itself, so that one znode holds up no other."""
        if self._absent:
            steps = [step for step in steps if not self._is_absent(step)]
        if not steps:
            return
        ops = [op for step in steps for op in step.ops]
        request = ops[0] if len(ops) == 1 else requests.multi(ops)
        if 8 + len(request.body) > self._frame_bytes_max:
            reason: str | None = "it is larger than jute.maxbuffer now allows"
        else:
            reason = self._refusal(request, self._client.ask(request))
        if reason and len(steps) == 1:
            self._fail(steps[0], reason)
        elif reason:
            self._commit(steps[: len(steps) // 2])
            self._commit(steps[len(steps) // 2 :])

    def _set_acls(self, steps: Iterable[_Step]) -> list[bytes]:
        """Returns the paths that took them. No multi can hold these."""
        done = []
        for batch in batches(steps, lambda step: step.size, _MULTI_BYTES_MAX):
            left = self._still_there(batch)
            replies = list(self._client.ask_all(step.ops[0] for step in left))
            for step, reply in zip(left, replies, strict=True):
                if reason := self._refusal(step.ops[0], reply):
                    self._fail(step, reason)
                else:
                    done.append(step.path)
        return done

    def _raise_counter(self, change: Change) -> bool:
        path, filler = change.path, _filler(change.path)
        if path in self._absent:
            return False
        request = requests.exists(path.decode())
        reply = self._client.ask(request)
        reason = self._refusal(request, reply)
        # The children that have come back have moved it already.
        missing = 0 if reason else change.counter - create_count(reply.read_stat().pack())
        per_multi = max(1, self._multi_bytes_max // _size(filler))
        for done in range(0, missing, per_multi):
            self._meter("Raising a counter", done, missing)
            request = requests.multi(filler * min(per_multi, missing - done))
            if reason := self._refusal(request, self._client.ask(request)):
                break
        if reason:
            self._failures[path] = f"its sequence counter is still too low: {reason}"
        return not reason

    def _still_there(self, steps: list[_Step]) -> list[_Step]:
        """A version cannot tell a znode from one that has taken its place, so the czxid is checked first."""
        asked = [requests.exists(step.path.decode()) for step in steps if step.now]
        replies = iter(list(self._client.ask_all(asked)))
        left = []
        for step in steps:
            if step.now:
                reply = next(replies)
                if reply.code == codes.NO_NODE and [op.opcode for op in step.ops] == [opcodes.DELETE]:
                    continue
                if reply.code == codes.NO_AUTH:
                    same = step.path not in self._touched  # Its Stat is hidden, so only the log can tell.
                else:
                    same = not self._refusal(asked[0], reply) and _is_same(step, step.now, reply.read_stat())
                if not same:
                    self._fail(step, CHANGED)
                    continue
            left.append(step)
        return left

    def _is_absent(self, step: _Step) -> bool:
        if step.creates and parent_of(step.path) in self._absent:
            self._absent.add(step.path)
        return step.path in self._absent

    def _fail(self, step: _Step, reason: str) -> None:
        self._failures.setdefault(step.path, reason)
        if step.creates:
            self._absent.add(step.path)

    def _refusal(self, request: Request, reply: Reply) -> str | None:
        """Raises HistoryError for a failure that is not about the znode."""
        code = reply.code
        if not code and request.opcode == opcodes.MULTI:
            results = reply.read_results()
            first = next(results)
            if first[1] is None:  # Otherwise it is a create's or a setData's, and all went well.
                code = next((code for code, _ in chain([first], results) if code), codes.OK)
        if code and code not in _REASONS:
            lost = code in (requests.CONNECTION_LOSS, codes.SESSION_EXPIRED, codes.SESSION_MOVED)
            raise HistoryError("the connection was lost" if lost else f"the server failed with code {code}")
        return _REASONS.get(code)


def _is_same(step: _Step, planned: Znode, found: Stat) -> bool:
    # One that is deleted or replaced must have issued no more numbers.
    if step.ops[0].opcode == opcodes.DELETE and create_count(found.pack()) != create_count(planned.stat):
        return False
    return found.czxid == Stat.unpack(planned.stat).czxid
