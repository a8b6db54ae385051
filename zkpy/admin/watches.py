"""The commands about watches. As in ZooKeeper, they leave out child watches.

A listing captures only keys, and looks each up when its turn comes. So it shows no watch that had gone by
then, and may lack those set since it began.
"""

from collections.abc import Iterator

from zkpy.admin.call import Call, Fields
from zkpy.admin.json_text import Pairs
from zkpy.state.watches import Watcher, WatchTable
from zkpy.text import hex_id, printable_path

_COMPARED_PATHS_MAX = 20_000


def path_text(path: bytes) -> str:
    return path.decode(errors="replace")


def _tables(call: Call) -> list[WatchTable]:
    watches = call.view.replica.state.watches
    return [table for table in watches.tables if table is not watches.child and table.by_path]


def _watchers(tables: list[WatchTable]) -> dict[Watcher, object]:
    watchers: dict[Watcher, object] = {}
    for table in tables:
        watchers |= table.by_watcher
    return watchers


def summary_fields(call: Call) -> Fields:
    tables = _tables(call)
    *smaller, largest = sorted((table.by_path for table in tables), key=len) or [{}]
    others = sum(map(len, smaller))
    # Past the limit, a path that is watched in two modes counts twice.
    if others <= _COMPARED_PATHS_MAX:
        others = len({path for paths in smaller for path in paths if path not in largest})
    return {
        "num_connections": len(_watchers(tables)),
        "num_paths": len(largest) + others,
        "num_total_watches": sum(sum(map(len, table.by_watcher.values())) for table in tables),
    }


def summary_text(call: Call) -> str:
    return "{} connections watching {} paths\nTotal watches:{}\n".format(*summary_fields(call).values())


def _by_session(call: Call) -> Iterator[tuple[int, Iterator[bytes] | None]]:
    tables = _tables(call)

    def paths_of(watcher: Watcher) -> Iterator[bytes]:
        for index, table in enumerate(tables):
            earlier = [held for other in tables[:index] if (held := other.by_watcher.get(watcher))]
            for path in list(table.by_watcher.get(watcher, ())):
                if not (earlier and any(path in held for held in earlier)):
                    yield path

    for watcher in list(_watchers(tables)):
        watching = any(watcher in table.by_watcher for table in tables)
        yield watcher.session_id, paths_of(watcher) if watching else None


def _by_path(call: Call) -> Iterator[tuple[bytes, list[int] | None]]:
    tables = _tables(call)
    for index, table in enumerate(tables):
        earlier, later = tables[:index], tables[index:]
        for path in list(table.by_path):
            if earlier and any(path in other.by_path for other in earlier):
                yield path, None
            else:
                ids = {watcher.session_id: None for each in later for watcher in each.watchers_of(path)}
                yield path, list(ids) or None


def by_session_text(call: Call) -> Iterator[str]:
    for session_id, paths in _by_session(call):
        yield f"{hex_id(session_id)}\n" if paths else ""
        yield from (f"\t{printable_path(path)}\n" for path in paths or ())
    yield "\n"


def by_path_text(call: Call) -> Iterator[str]:
    for path, ids in _by_path(call):
        yield f"{printable_path(path)}\n" if ids else ""
        for session_id in ids or ():
            yield f"\t{hex_id(session_id)}\n"
    yield "\n"


def by_session_fields(call: Call) -> Fields:
    pairs = ((i, map(path_text, paths) if paths else None) for i, paths in _by_session(call))
    return {"session_id_to_watched_paths": Pairs(pairs)}


def by_path_fields(call: Call) -> Fields:
    return {"path_to_session_ids": Pairs((path_text(path), ids) for path, ids in _by_path(call))}
