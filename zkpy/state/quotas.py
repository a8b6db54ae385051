"""Quotas: pairs of ordinary znodes under /zookeeper/quota, which the server notices.

Usage lives in the stats znode alone and follows from the transactions, so it is replicated, checksummed
and snapshotted like any other data. It leaves out the config znode's data, which each server fills itself.
"""

import logging
import re
from typing import TYPE_CHECKING, Final

from zkpy.state.prefixes import PrefixLengths
from zkpy.state.records import CONFIG_PATH, QUOTA_PATH
from zkpy.wire.jute import pack_buffer
from zkpy.wire.stat import Stat

if TYPE_CHECKING:
    from zkpy.state.tree import State

logger = logging.getLogger(__name__)

_LIMITS: Final = b"/zookeeper_limits"
_STATS: Final = b"/zookeeper_stats"

_FIELD: Final = re.compile(rb"(?:^|[,;])(\w+)=(-?\d{1,19})(?=[=,;]|\Z)")
# Twice what the four limits can take. They are parsed on each write, and a client may store anything.
_TEXT_BYTES_MAX: Final = 256


def _subject(path: bytes, name: bytes) -> bytes:
    """The path whose limits or stats znode this is, if any. It is empty for the root, which is ignored."""
    return path[len(QUOTA_PATH) : -len(name)] if path.endswith(name) else b""


class Quotas:
    """The paths that have a limits znode."""

    __slots__ = ("_lengths", "paths")

    def __init__(self) -> None:
        self.paths: dict[bytes, None] = {}
        self._lengths = PrefixLengths()

    def notice_inserted(self, path: bytes) -> None:
        if subject := _subject(path, _LIMITS):
            self.paths[subject] = None
            self._lengths.add(subject)

    def notice_removed(self, path: bytes) -> None:
        if subject := _subject(path, _LIMITS):
            del self.paths[subject]
            self._lengths.remove(subject)

    def nearest(self, path: bytes) -> bytes | None:
        return next((prefix for prefix in self._lengths.candidates(path) if prefix in self.paths), None)


def _read_fields(state: "State", path: bytes) -> dict[bytes, int] | None:
    znode = state.znodes.get(path)
    if znode is None:
        return None
    return {key: int(value) for key, value in _FIELD.findall(znode.data[4 : 4 + _TEXT_BYTES_MAX])}


def _write_usage(state: "State", path: bytes, count: int, size: int) -> None:
    """In place: no new version, and no watch event."""
    text = b"count=%d,bytes=%d" % (count, size)
    stat = Stat.unpack(state.znodes[path].stat)._replace(data_length=len(text))
    state.replace_data(path, pack_buffer(text), stat.pack())


def count_if_stats(state: "State", path: bytes) -> None:
    """Fill a new stats znode with the usage of its subtree."""
    if subject := _subject(path, _STATS):
        count = size = 0
        unvisited = [subject] if subject in state.znodes else []
        while unvisited:
            member = unvisited.pop()
            count += 1
            if member != CONFIG_PATH:
                size += len(state.znodes[member].data) - 4
            unvisited += state.children.get(member, ())
        _write_usage(state, path, count, size)


def charge(state: "State", path: bytes, count: int, size: int) -> None:
    """Add a change at `path` to the usage of the nearest quota."""
    if (count or size) and path != CONFIG_PATH and (subject := state.quotas.nearest(path)):
        stats_path = QUOTA_PATH + subject + _STATS
        usage = _read_fields(state, stats_path)
        if usage is not None:
            _write_usage(state, stats_path, usage.get(b"count", -1) + count, usage.get(b"bytes", -1) + size)


def would_exceed(state: "State", path: bytes, count: int, size: int) -> bool:
    """Whether a change would leave usage above a hard limit. Usage is the applied one, as in ZooKeeper."""
    subject = state.quotas.nearest(path)
    if subject is None:
        return False
    limits = _read_fields(state, QUOTA_PATH + subject + _LIMITS)
    usage = _read_fields(state, QUOTA_PATH + subject + _STATS)
    if limits is None or usage is None:
        return False
    for key, hard_key, change in ((b"count", b"countHardLimit", count), (b"bytes", b"byteHardLimit", size)):
        used = usage.get(key, -1)
        if change and 0 <= limits.get(hard_key, -1) < used + change:
            return True
        if max(used, 0) <= limits.get(key, -1) < used + change:
            logger.warning("%r passes its soft quota of %s=%d", subject.decode(), key.decode(), limits[key])
    return False
