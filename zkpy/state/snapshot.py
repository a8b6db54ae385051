"""The state as a run of small msgpack chunks: a header, the sessions, then the znodes, parents first.

The chunks are an on-disk format. Indexes are not stored; they are rebuilt on loading.
"""

import struct
from collections.abc import Iterator
from typing import Final

import msgspec

from zkpy.errors import MalformedError, decoder
from zkpy.state.acl import Acl
from zkpy.state.records import BUILT_IN_PATHS, Session, Znode
from zkpy.state.rules import Rules
from zkpy.state.tree import State
from zkpy.wire.jute import MarshallingError

_CHUNK_BYTES: Final = 256 * 1024
# A znode's Stat and msgpack's framing, and a little more so that a chunk of tiny znodes is as quick as any.
_ZNODE_OVERHEAD_BYTES: Final = 128
_SESSIONS_PER_CHUNK: Final = 2000

# Path, data, Stat, the ACL's number and kind.
_Row = tuple[bytes, bytes, bytes, int, int]


class _Header(msgspec.Struct, array_like=True, tag=0):
    zxid: int
    session_count: int
    znode_count: int
    digest: int


class _Sessions(msgspec.Struct, array_like=True, tag=1):
    sessions: list[Session]


class _Znodes(msgspec.Struct, array_like=True, tag=2):
    # Those that no earlier chunk has. They are numbered through the whole snapshot.
    acls: list[bytes]
    rows: list[_Row]


def dump(state: State) -> Iterator[bytes]:
    """The state as it is at this call, however it changes while the chunks are taken."""
    header = _Header(state.zxid, len(state.sessions), len(state.znodes), state.digest)
    # Two lists are quicker to make than a copy of the dict, and smaller.
    znodes = zip(list(state.znodes), list(state.znodes.values()), strict=True)
    return map(msgspec.msgpack.encode, _chunks(header, list(state.sessions.values()), znodes))


def _chunks(
    header: _Header, sessions: list[Session], znodes: Iterator[tuple[bytes, Znode]]
) -> Iterator[_Header | _Sessions | _Znodes]:
    yield header
    for start in range(0, len(sessions), _SESSIONS_PER_CHUNK):
        yield _Sessions(sessions[start : start + _SESSIONS_PER_CHUNK])
    numbers: dict[Acl, int] = {}
    chunk, size = _Znodes([], []), 0
    for path, znode in znodes:
        if size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = _Znodes([], []), 0
        number = numbers.get(znode.acl)
        if number is None:
            number = numbers[znode.acl] = len(numbers)
            chunk.acls.append(znode.acl.encoded)
            size += len(znode.acl.encoded)
        chunk.rows.append((path, znode.data, znode.stat, number, znode.kind))
        size += len(path) + len(znode.data) + _ZNODE_OVERHEAD_BYTES
    yield chunk


class Loader:
    """Builds a state from the chunks of `dump`. Both methods raise MalformedError if they are not whole."""

    def __init__(self, rules: Rules) -> None:
        self._state = State(rules, built_in=False)
        self._decode = decoder(_Header | _Sessions | _Znodes)
        self._header: _Header | None = None
        self._acls: list[Acl] = []

    def feed(self, chunk: bytes) -> None:
        try:
            match self._decode(chunk):
                case _Header() as header:
                    self._header = header
                case _Sessions(sessions):
                    for session in sessions:
                        self._state.put_session(session)
                case _Znodes(new_acls, rows):
                    acls, insert = self._acls, self._state.insert
                    acls += map(self._state.acls.intern, new_acls)
                    for path, data, stat, number, kind in rows:
                        insert(path, Znode(data, stat, acls[number], kind))
        except (MalformedError, MarshallingError, IndexError, struct.error) as error:
            raise MalformedError(f"a chunk of the snapshot cannot be decoded: {error}") from error

    def finish(self) -> State:
        state, header = self._state, self._header
        if header is None:
            raise MalformedError("the snapshot has no header")
        if (len(state.sessions), len(state.znodes)) != (header.session_count, header.znode_count):
            raise MalformedError(
                f"the snapshot has {len(state.sessions)} sessions and {len(state.znodes)} znodes, "
                f"but should have {header.session_count} and {header.znode_count}"
            )
        if not state.znodes.keys() >= BUILT_IN_PATHS:
            raise MalformedError("the snapshot lacks a built-in znode")
        if state.digest != header.digest:
            raise MalformedError(
                f"the snapshot's digest is {state.digest:#x}, but should be {header.digest:#x}"
            )
        state.zxid = header.zxid
        return state
