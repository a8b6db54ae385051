"""How kazoo's and Curator's recipes lay out their znodes, and who holds a lock by each one's rules."""

import re
from typing import NamedTuple

from zkpy.admin.inspector.pacing import Work, path_chunks
from zkpy.state.records import EPHEMERAL
from zkpy.state.tree import State
from zkpy.wire.paths import parent_of
from zkpy.wire.stat import Stat

KAZOO_LOCK = "kazoo Lock or Election"
KAZOO_SHARED = "kazoo ReadLock and WriteLock"
KAZOO_SEMAPHORE = "kazoo Semaphore"
CURATOR_MUTEX = "Curator InterProcessMutex or LeaderSelector"
CURATOR_SHARED = "Curator InterProcessReadWriteLock"
CURATOR_LATCH = "Curator LeaderLatch"
CURATOR_SEMAPHORE = "Curator InterProcessSemaphoreV2"

_RECIPES = {
    b"__lock__": KAZOO_LOCK,
    b"__rlock__": KAZOO_SHARED,
    b"lock-": CURATOR_MUTEX,
    b"latch-": CURATOR_LATCH,
    b"__READ__": CURATOR_SHARED,
    b"__WRIT__": CURATOR_SHARED,
    b"lease-": CURATOR_SEMAPHORE,
}
_READERS = (b"__rlock__", b"__READ__")
# Curator puts `_c_UUID-` before its marks, and kazoo 32 hex digits.
_MARK = re.compile(rb"(__r?lock__|(?<=[-/])(?:lock-|latch-|lease-|__READ__|__WRIT__))([0-9]{10})\Z")
_MARK_BYTES_MAX = 19
_KAZOO_LEASE = re.compile(rb"/[0-9a-f]{32}\Z")
_KAZOO_GATE = b"-__lock__"  # Beside a semaphore: the lock at which those queue who want a lease.


class Contender(NamedTuple):
    sequence: int
    reader: bool
    path: bytes
    mark: bytes


class Lock(NamedTuple):
    path: bytes
    recipe: str
    holders: list[Contender]
    queue: list[Contender]


def _contender(state: State, path: bytes) -> Contender | None:
    if found := _MARK.search(path, max(0, len(path) - _MARK_BYTES_MAX)):
        mark, znode = found[1], state.znodes.get(path)
        # Only kazoo's locks can be asked to outlive their session.
        if znode and (znode.kind == EPHEMERAL or mark.endswith(b"lock__")):
            return Contender(int(found[2]), mark in _READERS, path, mark)
    return None


def _child(path: bytes, name: bytes) -> bytes:
    return path.rstrip(b"/") + b"/" + name


def _is_kazoo_lease(path: bytes) -> bool:
    return _KAZOO_LEASE.match(path, max(0, len(path) - 33)) is not None


def lock_path_of(state: State, path: bytes) -> bytes | None:
    """The path that the application names, if this znode holds or awaits a lock."""
    if (contender := _contender(state, path)) is None:
        leased = _is_kazoo_lease(path) and parent_of(path) + _KAZOO_GATE in state.znodes
        return parent_of(path) if leased else None
    parent = parent_of(path)
    if contender.mark == b"lease-":
        return parent_of(parent) if parent.endswith(b"/leases") else None
    if contender.mark == b"lock-" and parent.endswith(b"/locks"):
        return parent_of(parent) if _child(parent_of(parent), b"leases") in state.znodes else parent
    if parent.endswith(_KAZOO_GATE) and (semaphore := parent.removesuffix(_KAZOO_GATE)) in state.znodes:
        return semaphore
    return parent


def _line(state: State, parent: bytes) -> Work[list[Contender]]:
    """The contenders among its children, in turn. A short line is read at one instant."""
    line: list[Contender] = []
    for index, chunk in enumerate(path_chunks(list(state.children.get(parent, ())))):
        if index:
            yield
        line += filter(None, [_contender(state, path) for path in chunk])
    line.sort()
    return line


def _kazoo_semaphore(state: State, path: bytes) -> Work[Lock]:
    leases: list[Contender] = []
    for index, chunk in enumerate(path_chunks(list(state.children.get(path, ())))):
        if index:
            yield
        leases += [Contender(0, False, each, b"") for each in chunk if _is_kazoo_lease(each)]
    return Lock(path, KAZOO_SEMAPHORE, leases, (yield from _line(state, path + _KAZOO_GATE)))


def _curator_semaphore(state: State, path: bytes, leases: list[Contender]) -> Work[Lock]:
    """Whoever has the inner mutex makes its lease at once, and keeps the mutex until there is room for it."""
    queue = yield from _line(state, _child(path, b"locks"))
    if (
        leases
        and queue
        and (lease := state.znodes.get(leases[-1].path))
        and (gate := state.znodes.get(queue[0].path))
    ):
        newest, first = Stat.unpack(lease.stat), Stat.unpack(gate.stat)
        if newest.ephemeral_owner == first.ephemeral_owner and newest.czxid > first.czxid:
            leases.pop()
    return Lock(path, CURATOR_SEMAPHORE, leases, queue)


def read_lock(state: State, path: bytes) -> Work[Lock]:
    line = yield from _line(state, path)
    if not line:
        if path + _KAZOO_GATE in state.znodes:
            return (yield from _kazoo_semaphore(state, path))
        return (
            yield from _curator_semaphore(state, path, (yield from _line(state, _child(path, b"leases"))))
        )
    first = line[0]
    if first.reader:
        held = next((index for index, each in enumerate(line) if not each.reader), len(line))
    else:
        # Curator's writer can take the read lock too, and gives that znode its own number.
        held = 2 if len(line) > 1 and line[1].sequence == first.sequence else 1
    shared = first.mark == b"__lock__" and any(each.reader for each in line)
    return Lock(path, KAZOO_SHARED if shared else _RECIPES[first.mark], line[:held], line[held:])
