"""Finding the locks and elections in the tree, and telling who holds each and for how long."""

from zkpy.admin.call import Access, Call, Fields
from zkpy.admin.inspector import arguments
from zkpy.admin.inspector.pacing import Work, chunks, keep_least, paced, path_chunks
from zkpy.admin.inspector.recipes import (
    CURATOR_SHARED,
    KAZOO_SEMAPHORE,
    KAZOO_SHARED,
    Contender,
    Lock,
    lock_path_of,
    read_lock,
)
from zkpy.admin.inspector.tree import data_of
from zkpy.admin.view import ServerView
from zkpy.state.tree import State
from zkpy.text import hex_id
from zkpy.wire.paths import parent_of
from zkpy.wire.stat import Stat, create_count

LOCKS_MAX = 1000
CONTENDERS_MAX = 10_000  # A page of locks ends once it lists this many.
_IDENTIFIER_BYTES_MAX = 200


def _lock_paths(state: State, top: bytes, after: bytes, count: int) -> Work[list[bytes]]:
    """It looks at every ephemeral, and for locks that outlive their sessions at each znode's oldest child."""
    below, least = top.rstrip(b"/") + b"/", list[bytes]()

    def consider(paths: list[bytes]) -> Work[None]:
        for chunk in path_chunks(paths):
            found = set(filter(None, [lock_path_of(state, path) for path in chunk]))
            wanted = {each for each in found if each > after and (each == top or each.startswith(below))}
            keep_least(least, list(wanted.difference(least)) if wanted else [], count)
            yield

    gathered: list[bytes] = []
    for owner in list(state.ephemerals):
        gathered += state.ephemerals.get(owner, ())
        if len(gathered) >= 250:
            yield from consider(gathered)
            gathered = []
    yield from consider(gathered)
    for parents in chunks(list(state.children)):
        yield from consider([next(iter(held)) for each in parents if (held := state.children.get(each))])
    return least


def held_since_ms(
    view: ServerView, lock: Lock, holder: Contender, stat: Stat, now_ms: int
) -> tuple[int, int]:
    """The earliest and the latest that it can have got the lock.

    A waiter holds from when the last one in its way went. The tree does not keep that time, but it lies
    between the waiter's own creation and the last change among its siblings.
    """
    state, parent = view.replica.state, parent_of(holder.path)
    parent_stat = state.znodes[parent].stat
    changed = Stat.unpack(parent_stat).pzxid
    if lock.recipe == KAZOO_SEMAPHORE or holder.sequence == 0:
        return stat.ctime, stat.ctime
    newest = Stat.unpack(state.znodes[next(reversed(state.children[parent]))].stat)
    if newest.czxid == changed:
        return stat.ctime, max(stat.ctime, newest.ctime)
    earliest_ms, latest_ms = view.timeline.bounds_ms(changed, now_ms)
    # If all who came after it are still there, then the last to go was the one before it.
    behind = create_count(parent_stat) - 1 - holder.sequence
    alone = len(lock.holders) == 1 and not holder.reader and parent == lock.path
    earliest_ms = max(stat.ctime, earliest_ms) if alone and behind == len(lock.queue) else stat.ctime
    return earliest_ms, max(earliest_ms, latest_ms)


def _contenders(call: Call, lock: Lock, some: list[Contender], holding: bool) -> Work[list[Fields]]:
    view, rows = call.view, list[Fields]()
    for index, contender in enumerate(some, 1):
        if index % 100 == 0:
            yield
        state, now_ms = view.replica.state, view.replica.clock.wall_ms()
        if (znode := state.znodes.get(contender.path)) is None:
            continue
        stat = Stat.unpack(znode.stat)
        session = state.sessions.get(stat.ephemeral_owner)
        shared = lock.recipe in (KAZOO_SHARED, CURATOR_SHARED)
        row: Fields = {
            "path": contender.path.decode(errors="replace"),
            "mode": ("read" if contender.reader else "write") if shared else None,
            "session": session and hex_id(session.id),
            "address": session and session.address,
            "server_id": session and session.server_id,
            "asked_ms_ago": max(0, now_ms - stat.ctime),
        }
        if holding:
            earliest_ms, latest_ms = held_since_ms(view, lock, contender, stat, now_ms)
            row |= {"held_ms_min": max(0, now_ms - latest_ms), "held_ms_max": max(0, now_ms - earliest_ms)}
        if call.access is Access.TRUSTED:
            row["identifier"] = (data_of(znode, _IDENTIFIER_BYTES_MAX) or b"").decode(errors="replace")
        rows.append(row)
    return rows


def _page(call: Call, top: bytes, limit: int, shown: int) -> Work[Fields]:
    state, listed = call.view.replica.state, 0
    paths = yield from _lock_paths(state, top, arguments.raw_text(call, "after"), limit + 1)
    found: list[Fields] = []
    for index, path in enumerate(paths):
        if index == limit or listed >= CONTENDERS_MAX:
            return {"locks": found, "next": paths[index - 1].decode(errors="replace")}
        lock = yield from read_lock(state, path)
        if lock.holders or lock.queue:
            listed += len(holders := lock.holders[:shown]) + len(queue := lock.queue[:shown])
            found.append(
                {
                    "path": path.decode(errors="replace"),
                    "recipe": lock.recipe,
                    "holder_count": len(lock.holders),
                    "queue_length": len(lock.queue),
                    "holders": (yield from _contenders(call, lock, holders, holding=True)),
                    "queue": (yield from _contenders(call, lock, queue, holding=False)),
                }
            )
        yield
    return {"locks": found, "next": None}


async def locks(call: Call) -> Fields:
    limit = arguments.count(call, "limit", 100, LOCKS_MAX)
    shown = arguments.count(call, "contenders", 20, CONTENDERS_MAX)
    return await paced(_page(call, arguments.path(call), limit, shown), call.view.listings)
