"""Which connections watch which paths. Watches are local to a server, and are not replicated."""

import logging
from collections.abc import Collection
from typing import Final

from mypy_extensions import mypyc_attr

from zkpy.state.acl import READ, Acl
from zkpy.state.identities import Identities
from zkpy.state.prefixes import PrefixLengths
from zkpy.state.rules import Rules
from zkpy.structs import Untracked
from zkpy.text import hex_id
from zkpy.wire.frames import notification

logger = logging.getLogger(__name__)

CREATED: Final = 1
DELETED: Final = 2
DATA_CHANGED: Final = 3
CHILDREN_CHANGED: Final = 4

# Per connection. A watch counts as its path plus the overhead.
WATCH_BYTES_MAX: Final = 128 * 1024 * 1024
WATCH_OVERHEAD_BYTES: Final = 200
# For all connections together. Real paths are far shorter, and a few such watches would take gigabytes.
LONG_PATH_BYTES: Final = 4096
LONG_PATHS_BYTES_MAX: Final = 128 * 1024 * 1024


@mypyc_attr(allow_interpreted_subclasses=True)
class Watcher:
    """A connection, as far as reads and watches know it. It is compared and hashed by identity."""

    __slots__ = ("identities", "session_id", "watch_bytes", "watch_refused")

    def __init__(self, identities: Identities) -> None:
        self.identities = identities
        self.session_id = 0
        self.watch_bytes = 0
        self.watch_refused = False


class Notification(Untracked):
    """One event, and all who are to be sent it."""

    frame: bytes
    watchers: list[Watcher]


class WatchTable:
    """The watches of one mode."""

    __slots__ = ("by_path", "by_watcher", "lengths")

    def __init__(self, lengths: PrefixLengths | None = None) -> None:
        # Most paths have one watcher, which then needs no dict.
        self.by_path: dict[bytes, Watcher | dict[Watcher, None]] = {}
        self.by_watcher: dict[Watcher, dict[bytes, None]] = {}
        self.lengths = lengths

    def holds(self, watcher: Watcher, path: bytes) -> bool:
        return path in self.by_watcher.get(watcher, ())

    def watchers_of(self, path: bytes) -> Collection[Watcher]:
        held = self.by_path.get(path, ())
        return (held,) if isinstance(held, Watcher) else held

    def add(self, watcher: Watcher, path: bytes) -> None:
        self.by_watcher.setdefault(watcher, {})[path] = None
        held = self.by_path.setdefault(path, watcher)
        if isinstance(held, dict):
            held[watcher] = None
        elif held is not watcher:
            self.by_path[path] = {held: None, watcher: None}
        if self.lengths:
            self.lengths.add(path)

    def remove(self, watcher: Watcher, path: bytes) -> None:
        paths = self.by_watcher[watcher]
        del paths[path]
        if not paths:
            del self.by_watcher[watcher]
        held = self.by_path[path]
        if isinstance(held, dict) and len(held) > 1:
            del held[watcher]
        else:
            del self.by_path[path]
        if self.lengths:
            self.lengths.remove(path)


class Watches:
    __slots__ = (
        "_lengths",
        "_long_bytes",
        "_one_shots",
        "_rules",
        "child",
        "count",
        "data",
        "persistent",
        "recursive",
        "tables",
    )

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._lengths = PrefixLengths()
        self.count = self._long_bytes = 0
        self.data = WatchTable()
        self.child = WatchTable()
        self.persistent = WatchTable()
        self.recursive = WatchTable(self._lengths)
        self.tables = (self.data, self.child, self.persistent, self.recursive)
        self._one_shots: dict[int, tuple[WatchTable, ...]] = {
            CREATED: (self.data,),
            DELETED: (self.data, self.child),
            DATA_CHANGED: (self.data,),
            CHILDREN_CHANGED: (self.child,),
        }

    def add(self, table: WatchTable, watcher: Watcher, path: bytes) -> bool:
        """Set a watch. False if the connection has as many as it may."""
        if table.holds(watcher, path):
            return True
        watch_bytes = watcher.watch_bytes + len(path) + WATCH_OVERHEAD_BYTES
        long_bytes = self._long_bytes + (len(path) if len(path) > LONG_PATH_BYTES else 0)
        if watch_bytes > WATCH_BYTES_MAX or long_bytes > LONG_PATHS_BYTES_MAX:
            if not watcher.watch_refused:
                watcher.watch_refused = True
                logger.warning(
                    "Refusing watches of session %s: those of a connection may take %d bytes, "
                    "and all those on paths longer than %d bytes may take %d",
                    *(hex_id(watcher.session_id), WATCH_BYTES_MAX, LONG_PATH_BYTES, LONG_PATHS_BYTES_MAX),
                )
            return False
        watcher.watch_bytes, self._long_bytes = watch_bytes, long_bytes
        table.add(watcher, path)
        self.count += 1
        return True

    def remove(self, table: WatchTable, watcher: Watcher, path: bytes) -> None:
        table.remove(watcher, path)
        watcher.watch_bytes -= len(path) + WATCH_OVERHEAD_BYTES
        self.count -= 1
        if len(path) > LONG_PATH_BYTES:
            self._long_bytes -= len(path)

    def forget(self, watcher: Watcher) -> None:
        """Drop the watches of a connection that has closed."""
        if watcher.watch_bytes:
            for table in self.tables:
                for path in list(table.by_watcher.get(watcher, ())):
                    self.remove(table, watcher, path)

    def fire(self, event: int, path: bytes, acl: Acl, zxid: int) -> Notification | None:
        """Use up the one-shot watches that an event matches, and say who may hear of it."""
        matched: list[Watcher] = []
        for table in self._one_shots[event]:
            if path in table.by_path:
                for watcher in list(table.watchers_of(path)):
                    self.remove(table, watcher, path)
                    matched.append(watcher)
        if path in self.persistent.by_path:
            matched += self.persistent.watchers_of(path)
        if self.recursive.by_path and event != CHILDREN_CHANGED:
            for prefix in self._lengths.candidates(path):
                matched += self.recursive.watchers_of(prefix)
        if not acl.everyone & READ:
            matched = [watcher for watcher in matched if acl.allows(self._rules, watcher.identities, READ)]
        if not matched:
            return None
        return Notification(notification(zxid, event, path), list(dict.fromkeys(matched)))
