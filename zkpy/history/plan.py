"""What it takes to put a subtree back as it was. Planning reads the folders and talks to no server."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from zkpy.history.archive import Archive, HistoryError
from zkpy.history.counters import first_unissued
from zkpy.replica.replay import Replay
from zkpy.state.acl import Acl, stored_entries
from zkpy.state.records import EPHEMERAL, ZOOKEEPER_PATH, Znode
from zkpy.state.tree import State
from zkpy.wire.paths import ROOT, parent_of
from zkpy.wire.stat import create_count
from zkpy.zab.records import NO_ZXID

# The digest user that stands in the ACL of a znode while it is worked on.
WORKER = "zkpy-recover"


class Change(Struct, gc=False):
    path: bytes
    now: Znode | None
    then: Znode
    creates: bool  # With `now`, it takes the place of a childless znode of another kind.
    sets_data: bool = False
    sets_acl: bool = False
    counter: int = 0  # If not 0, the next sequence number must be raised to this.


@dataclass
class Plan:
    path: bytes
    zxid: int
    now_zxid: int
    changes: list[Change] = field(default_factory=list)  # Parents first.
    deletes: list[tuple[bytes, Znode]] = field(default_factory=list)  # Children first.
    # What is not put back.
    lost_ephemerals: list[bytes] = field(default_factory=list)
    kept: list[bytes] = field(default_factory=list)  # Newer, but live ephemerals or above one.
    # Newer, but their counters must live on, or above one.
    numbering: list[bytes] = field(default_factory=list)
    blocked: list[bytes] = field(default_factory=list)  # A live ephemeral has their place.
    other_kind: list[bytes] = field(default_factory=list)
    # They bore a working ACL at `zxid`, and get it back.
    worked_on: list[bytes] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not self.changes and not self.deletes


def make_plan(archive: Archive, path: bytes, zxid: int) -> Plan:
    if (path + b"/").startswith(ZOOKEEPER_PATH + b"/"):
        raise HistoryError(f"{ZOOKEEPER_PATH.decode()} is the server's own, and is left alone")
    then, now = _states(archive, path, zxid)
    if path not in then and path not in now.znodes:
        raise HistoryError(f"{path.decode()} did not exist at {zxid:#x}, and does not now")
    plan = Plan(path, zxid, now.zxid)
    changes, reborn = _compare(plan, then, now)
    newer = [each for each in _walk(now, path) if each not in then or then[each].kind == EPHEMERAL]
    used = {each for each in newer if create_count(now.znodes[each].stat)}
    numbers = first_unissued(archive, reborn | used) if reborn or used else {}
    for each, number in numbers.items():
        if each not in changes:
            changes[each] = Change(each, now.znodes[each], now.znodes[each], creates=False)
        change = changes[each]
        if change.creates or (change.now and create_count(change.now.stat) < number):
            change.counter = number
    for change in changes.values():
        if change.creates or change.sets_data or change.sets_acl or change.counter:
            plan.changes.append(change)
            if (change.creates or change.sets_acl) and _is_worked_on(change.then.acl):
                plan.worked_on.append(change.path)
    _plan_deletes(plan, newer, then, now, numbers)
    return plan


def _states(archive: Archive, path: bytes, zxid: int) -> tuple[dict[bytes, Znode], State]:
    """The subtree and its ancestors at `zxid`, parents first; and the whole state now."""
    base = archive.onlooker.base(zxid)
    replay = Replay(archive.chunks(base))
    batches = archive.batches(base.zxid if base else NO_ZXID, archive.onlooker.committed, "Replaying the log")
    state = replay.run(batches, zxid)
    if state.zxid != zxid:
        raise HistoryError(f"the log has no transaction {zxid:#x}")
    paths = chain(_ancestors(path), _walk(state, path)) if path in state.znodes else ()
    then = {each: state.znodes[each] for each in paths}
    return then, replay.run(batches)


def _ancestors(path: bytes) -> list[bytes]:
    ancestors = []
    while path != ROOT:
        ancestors.append(path := parent_of(path))
    return ancestors[::-1]


def _walk(state: State, path: bytes) -> Iterator[bytes]:
    """Depth first, so that a parent's first child comes right after it."""
    unvisited = [path] if path in state.znodes else []
    while unvisited:
        if (path := unvisited.pop()) != ZOOKEEPER_PATH:
            yield path
            if path in state.children:
                unvisited += reversed(state.children[path])


def _compare(plan: Plan, then: dict[bytes, Znode], now: State) -> tuple[dict[bytes, Change], set[bytes]]:
    """What may have to be written, and the paths whose counter has started again, or will."""
    changes: dict[bytes, Change] = {}
    reborn: set[bytes] = set()
    blocked: set[bytes] = set()
    for path, old in then.items():
        current = now.znodes.get(path)
        if current is old and old.kind != EPHEMERAL:
            continue
        same_life = current is not None and current.stat[:8] == old.stat[:8]  # The czxid.
        if old.kind == EPHEMERAL:
            if not same_life:
                plan.lost_ephemerals.append(path)
            continue
        if (current and current.kind == EPHEMERAL) or (blocked and parent_of(path) in blocked):
            blocked.add(path)
            plan.blocked.append(path)
            continue
        if not same_life:
            reborn.add(path)
        if current and len(path) < len(plan.path):
            # An ancestor stays as it is, unless an interrupted run has left it half done.
            old = replace(current, acl=old.acl) if _is_worked_on(current.acl) else current
        if current is None or (current.kind != old.kind and path not in now.children):
            changes[path] = Change(path, current, old, creates=True)
            continue
        if current.kind != old.kind:
            plan.other_kind.append(path)
        sets_acl = not _same_acl(current.acl, old.acl)
        changes[path] = Change(path, current, old, False, current.data != old.data, sets_acl)
    return changes, reborn


def _plan_deletes(
    plan: Plan, newer: list[bytes], then: Container[bytes], now: State, numbered: Container[bytes]
) -> None:
    """A parent that has issued sequence numbers stays: made again by a client, it would count from 0."""
    above_ephemeral: set[bytes] = set()
    above_counter: set[bytes] = set()
    for path in reversed(newer):
        current = now.znodes[path]
        if current.kind == EPHEMERAL or path in above_ephemeral:
            above_ephemeral.add(parent_of(path))
            if path not in then:
                plan.kept.append(path)
        elif path in numbered or path in above_counter:
            above_counter.add(parent_of(path))
            plan.numbering.append(path)
        else:
            plan.deletes.append((path, current))
    plan.kept.reverse()
    plan.numbering.reverse()


def _same_acl(one: Acl, other: Acl) -> bool:
    """A stored ACL can have duplicates, which writing it again drops."""
    return one.encoded == other.encoded or {*stored_entries(one.encoded)} == {*stored_entries(other.encoded)}


def _is_worked_on(acl: Acl) -> bool:
    return any(identity.id.startswith(f"{WORKER}:") for _, identity in stored_entries(acl.encoded))
