"""Requests that one server answers from its applied state, those about watches included."""

import struct
from collections.abc import Callable
from typing import Final

from zkpy.state.acl import ADMIN, READ
from zkpy.state.records import Znode
from zkpy.state.tree import State
from zkpy.state.watches import CHILDREN_CHANGED, CREATED, DATA_CHANGED, DELETED, Watcher, WatchTable
from zkpy.wire import codes, opcodes
from zkpy.wire.frames import (
    MULTI_END,
    PING_XID,
    REPLY_HEADER_BYTES,
    multi_error,
    notification,
    pack_multi_header,
    pack_reply_header,
    read_multi_header,
    reply,
)
from zkpy.wire.jute import (
    EMPTY,
    MarshallingError,
    Reader,
    mend_utf8,
    pack_buffers,
    pack_int,
    pack_string,
    unpack_int,
)
from zkpy.wire.paths import ROOT
from zkpy.wire.stat import STAT_BYTES, Stat

# A small multiRead could otherwise ask for gigabytes.
MULTI_READ_BYTES_MAX: Final = 64 * 1024 * 1024

# Takes the xid, a buffer and the bounds of the request's body in it, and returns whole frames.
Read = Callable[[State, Watcher, int, bytes, int, int], bytes]
# Returns the reply's body or an error code, and may raise MarshallingError.
_Answer = Callable[[State, Watcher, Reader], bytes | int]

_TOO_MANY_WATCHES: Final = codes.QUOTA_EXCEEDED
_CATCH_UP_ZXID: Final = -1
_HEADER_AND_STAT_BYTES: Final = REPLY_HEADER_BYTES + STAT_BYTES
_NAME_BYTES: Final = 32
_JAVA_BLANKS: Final = bytes(range(33))


def _lookup(opcode: int) -> Read:
    """exists, getData, getChildren and getChildren2: most of all traffic, so decoded in place."""
    wants_data = opcode == opcodes.GET_DATA
    is_exists = opcode == opcodes.EXISTS
    wants_stat = opcode != opcodes.GET_CHILDREN

    def read(state: State, watcher: Watcher, xid: int, buffer: bytes, start: int, end: int) -> bytes:
        try:
            (length,) = unpack_int(buffer, start)
        except struct.error:
            length = -1
        start += 4
        flag_offset = start + length
        if length < 0 or flag_offset >= end:
            return reply(xid, state.zxid, codes.MARSHALLING_ERROR)
        path = buffer[start:flag_offset]
        znode = state.znodes.get(path or ROOT)
        if znode is None:
            code = _absent(state, watcher, path, buffer[flag_offset]) if is_exists else codes.NO_NODE
            return reply(xid, state.zxid, code)
        if not znode.acl.everyone & READ and not znode.acl.allows(state.rules, watcher.identities, READ):
            return reply(xid, state.zxid, codes.NO_AUTH)
        if buffer[flag_offset]:
            watches = state.watches
            if not watches.add(watches.data if wants_data or is_exists else watches.child, watcher, path):
                return reply(xid, state.zxid, _TOO_MANY_WATCHES)
        body = znode.data if wants_data else b"" if is_exists else state.listing(path or ROOT)
        if wants_stat:
            header = pack_reply_header(_HEADER_AND_STAT_BYTES + len(body), xid, state.zxid, 0)
            return b"".join((header, body, znode.stat))
        return reply(xid, state.zxid, codes.OK, body)

    return read


def expected_reply_bytes(state: State, opcode: int, body: bytes) -> int:
    """About how much data a read with this body would return now."""
    path = body[4:-1]
    if opcode == opcodes.GET_DATA:
        znode = state.znodes.get(path)
        return 0 if znode is None else len(znode.data)
    return 0 if opcode == opcodes.EXISTS else _NAME_BYTES * len(state.children.get(path, ()))


def _absent(state: State, watcher: Watcher, path: bytes, watch: int) -> int:
    """The error for `exists` on a missing znode: the one failed read that sets its watch."""
    if b"\0" in path:
        return codes.BAD_ARGUMENTS
    if watch and not state.watches.add(state.watches.data, watcher, path):
        return _TOO_MANY_WATCHES
    return codes.NO_NODE


def _ping(state: State, watcher: Watcher, xid: int, buffer: bytes, start: int, end: int) -> bytes:
    return pack_reply_header(REPLY_HEADER_BYTES, PING_XID, state.zxid, codes.OK)


def _framed(answer: _Answer) -> Read:
    def read(state: State, watcher: Watcher, xid: int, buffer: bytes, start: int, end: int) -> bytes:
        try:
            outcome = answer(state, watcher, Reader(buffer, start, end))
        except MarshallingError:
            outcome = codes.MARSHALLING_ERROR
        if isinstance(outcome, int):
            return reply(xid, state.zxid, outcome)
        return reply(xid, state.zxid, codes.OK, outcome)

    return read


def _read_path(reader: Reader) -> bytes:
    return reader.read_required_buffer() or ROOT


def _permitted(state: State, watcher: Watcher, path: bytes, permissions: int) -> Znode | int:
    znode = state.znodes.get(path)
    if znode is None:
        return codes.NO_NODE
    return znode if znode.acl.allows(state.rules, watcher.identities, permissions) else codes.NO_AUTH


def _get_acl(state: State, watcher: Watcher, reader: Reader) -> bytes | int:
    znode = _permitted(state, watcher, _read_path(reader), READ | ADMIN)
    if isinstance(znode, int):
        return znode
    is_admin = znode.acl.allows(state.rules, watcher.identities, ADMIN)
    return (znode.acl.encoded if is_admin else znode.acl.masked()) + znode.stat


def _get_all_children_number(state: State, watcher: Watcher, reader: Reader) -> bytes | int:
    path = reader.read_required_buffer()
    znode = _permitted(state, watcher, path or ROOT, READ)
    if isinstance(znode, int):
        return znode
    # To ZooKeeper, "/" lies below the empty path.
    return pack_int(state.descendant_count(path) if path else len(state.znodes))


def _get_ephemerals(state: State, watcher: Watcher, reader: Reader) -> bytes:
    prefix = reader.read_buffer() or b""
    if prefix.strip(_JAVA_BLANKS) in (b"", ROOT):
        prefix = ROOT
    owned = state.ephemerals.get(watcher.session_id, ())
    return pack_buffers([path for path in owned if path.startswith(prefix)])


def _who_am_i(state: State, watcher: Watcher, reader: Reader) -> bytes:
    entries = [
        pack_string(held.scheme)
        + pack_string(held.id.partition(":")[0] if held.scheme == "digest" else held.id)
        for held in watcher.identities
    ]
    return pack_int(len(entries)) + b"".join(entries)


def _multi_read(state: State, watcher: Watcher, reader: Reader) -> bytes | int:
    parts: list[bytes] = []
    size = 0
    while (opcode := read_multi_header(reader)) is not None:
        if opcode not in (opcodes.GET_DATA, opcodes.GET_CHILDREN):
            return codes.MARSHALLING_ERROR
        path = _read_path(reader)
        reader.read_bool()  # A multiRead sets no watches.
        znode = _permitted(state, watcher, path, READ)
        if isinstance(znode, int):
            parts.append(multi_error(znode))
            continue
        body = (znode.data, znode.stat) if opcode == opcodes.GET_DATA else (state.listing(path),)
        size += sum(map(len, body))
        if size > MULTI_READ_BYTES_MAX:
            return codes.BAD_ARGUMENTS
        parts += (pack_multi_header(opcode, False, codes.OK), *body)
    return b"".join([*parts, MULTI_END])


def _add_watch(state: State, watcher: Watcher, reader: Reader) -> bytes | int:
    path, mode = reader.read_buffer() or b"", reader.read_int()
    if mode not in (0, 1):
        return codes.MARSHALLING_ERROR
    watches = state.watches
    added = watches.add(watches.recursive if mode else watches.persistent, watcher, path)
    # The reply's body is an error code again.
    return EMPTY if added else _TOO_MANY_WATCHES


def _held_watches(state: State, watcher: Watcher, reader: Reader) -> tuple[bytes, list[WatchTable]]:
    """The path that a checkWatches or removeWatches names, and the tables in which it matches."""
    path, watch_type = reader.read_buffer() or b"", reader.read_int()
    watches = state.watches
    by_type = {
        1: [watches.child],
        2: [watches.data],
        3: list(watches.tables),
        4: [watches.persistent],
        5: [watches.recursive],
    }
    if watch_type not in by_type:
        raise MarshallingError(f"no watch has type {watch_type}")
    return path, [table for table in by_type[watch_type] if table.holds(watcher, path)]


def _check_watches(state: State, watcher: Watcher, reader: Reader) -> int:
    _, tables = _held_watches(state, watcher, reader)
    return codes.OK if tables else codes.NO_WATCHER


def _remove_watches(state: State, watcher: Watcher, reader: Reader) -> int:
    path, tables = _held_watches(state, watcher, reader)
    for table in tables:
        state.watches.remove(table, watcher, path)
    return codes.OK if tables else codes.NO_WATCHER


def _missed_event(state: State, path: bytes, event: int, seen_zxid: int) -> int | None:
    """What a one-shot watch for `event` would have reported since `seen_zxid`, if anything."""
    znode = state.znodes.get(path or ROOT)
    if znode is None:
        return None if event == CREATED else DELETED
    stat = Stat.unpack(znode.stat)
    missed = event == CREATED or (stat.mzxid if event == DATA_CHANGED else stat.pzxid) > seen_zxid
    return event if missed else None


def _set_watches(list_count: int) -> Read:
    """A reconnected client sets its watches again, and is first told what its one-shot watches missed."""

    def read(state: State, watcher: Watcher, xid: int, buffer: bytes, start: int, end: int) -> bytes:
        reader = Reader(buffer, start, end)
        try:
            seen_zxid = reader.read_long()
            lists = [reader.read_buffers() for _ in range(list_count)]
        except MarshallingError:
            return reply(xid, state.zxid, codes.MARSHALLING_ERROR)

        watches = state.watches
        tables = (watches.data, watches.data, watches.child, watches.persistent, watches.recursive)
        one_shot_events = (DATA_CHANGED, CREATED, CHILDREN_CHANGED, None, None)
        events: list[bytes] = []

        def resume() -> int:
            """As in ZooKeeper, what comes before a null has its effect."""
            code: int = codes.OK
            for paths, table, event in zip(lists, tables, one_shot_events, strict=False):
                if paths is None:
                    return codes.MARSHALLING_ERROR
                for path in paths:
                    if event and path is None:
                        return codes.MARSHALLING_ERROR
                    path = path or b""
                    if event and (missed := _missed_event(state, path, event, seen_zxid)):
                        events.append(notification(_CATCH_UP_ZXID, missed, mend_utf8(path)))
                    elif not watches.add(table, watcher, path):
                        code = _TOO_MANY_WATCHES
            return code

        answer = reply(xid, state.zxid, resume())
        return b"".join([*events, answer])

    return read


READERS: Final[dict[int, Read]] = {
    opcodes.EXISTS: _lookup(opcodes.EXISTS),
    opcodes.GET_DATA: _lookup(opcodes.GET_DATA),
    opcodes.GET_CHILDREN: _lookup(opcodes.GET_CHILDREN),
    opcodes.GET_CHILDREN2: _lookup(opcodes.GET_CHILDREN2),
    opcodes.PING: _ping,
    opcodes.GET_ACL: _framed(_get_acl),
    opcodes.GET_ALL_CHILDREN_NUMBER: _framed(_get_all_children_number),
    opcodes.GET_EPHEMERALS: _framed(_get_ephemerals),
    opcodes.WHO_AM_I: _framed(_who_am_i),
    opcodes.MULTI_READ: _framed(_multi_read),
    opcodes.ADD_WATCH: _framed(_add_watch),
    opcodes.CHECK_WATCHES: _framed(_check_watches),
    opcodes.REMOVE_WATCHES: _framed(_remove_watches),
    opcodes.SET_WATCHES: _set_watches(list_count=3),
    opcodes.SET_WATCHES2: _set_watches(list_count=5),
}
