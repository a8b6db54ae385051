"""The state as a run of small msgpack chunks: a header, the sessions, the znodes (parents first), an upload.

The chunks are an on-disk format. Indexes are not stored; they are rebuilt on loading.
"""

import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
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
    upload_count: int = 0
    last_restore: tuple[int, int] = (0, 0)


class SessionsChunk(msgspec.Struct, array_like=True, tag=1):
    sessions: list[Session]


class ZnodesChunk(msgspec.Struct, array_like=True, tag=2):
    # Those that no earlier chunk has. They are numbered through the whole snapshot.
    acls: list[bytes]
    rows: list[_Row]


class _Uploaded(msgspec.Struct, array_like=True, tag=3):
    upload_id: int
    chunk: bytes


Chunk = _Header | SessionsChunk | ZnodesChunk | _Uploaded
decode_chunk: Final[Callable[[bytes], Chunk]] = decoder(Chunk)


def dump(state: State) -> Iterator[bytes]:
    """The state as it is at this call, however it changes while the chunks are taken."""
    uploaded = [_Uploaded(state.upload.id, chunk) for chunk in state.upload.chunks] if state.upload else []
    header = _Header(
        state.zxid, len(state.sessions), len(state.znodes), state.digest, len(uploaded), state.last_restore
    )
    znodes = _captured(state)
    znodes = chain([next(znodes)], znodes)  # Taking the root begins the capture.
    return map(
        msgspec.msgpack.encode, chain(_chunks(header, list(state.sessions.values()), znodes), uploaded)
    )


def _captured(state: State) -> Iterator[tuple[bytes, Znode]]:
    """Only the paths are copied. Touching every znode as well would hold the loop several times as long."""
    znodes, earlier = state.znodes, dict[bytes, Znode]()
    paths = list(reversed(znodes))
    state.captures += (earlier,)
    try:
        while paths:
            path = paths.pop()
            yield path, earlier.pop(path) if path in earlier else znodes[path]
    finally:
        state.captures = tuple(other for other in state.captures if other is not earlier)


def _chunks(
    header: _Header, sessions: list[Session], znodes: Iterator[tuple[bytes, Znode]]
) -> Iterator[_Header | SessionsChunk | ZnodesChunk]:
    yield header
    for start in range(0, len(sessions), _SESSIONS_PER_CHUNK):
        yield SessionsChunk(sessions[start : start + _SESSIONS_PER_CHUNK])
    numbers: dict[Acl, int] = {}
    chunk, size = ZnodesChunk([], []), 0
    for path, znode in znodes:
        if size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = ZnodesChunk([], []), 0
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
        self._header: _Header | None = None
        self._acls: list[Acl] = []

    def feed(self, chunk: bytes) -> None:
        try:
            match decode_chunk(chunk):
                case _Header() as header:
                    self._header = header
                case SessionsChunk(sessions):
                    for session in sessions:
                        self._state.put_session(session)
                case ZnodesChunk(new_acls, rows):
                    acls, insert = self._acls, self._state.insert
                    acls += map(self._state.acls.intern, new_acls)
                    for path, data, stat, number, kind in rows:
                        insert(path, Znode(data, stat, acls[number], kind))
                case _Uploaded(upload_id, inner):
                    self._state.upload = self._state.upload or Upload(upload_id, self._state.rules)
                    self._state.upload.add(inner)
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
        if header.upload_count != (len(state.upload.chunks) if state.upload else 0):
            raise MalformedError("the snapshot lacks a part of the restore that was under way")
        if not state.znodes.keys() >= BUILT_IN_PATHS:
            raise MalformedError("the snapshot lacks a built-in znode")
        if state.digest != header.digest:
            raise MalformedError(
                f"the snapshot's digest is {state.digest:#x}, but should be {header.digest:#x}"
            )
        state.zxid, state.last_restore = header.zxid, header.last_restore
        return state


class Upload:
    """A tree on its way to replace the state's. It is built as its chunks come, so the swap takes no time."""

    def __init__(self, upload_id: int, rules: Rules) -> None:
        self.id = upload_id
        self.chunks: list[bytes] = []  # Kept, since a snapshot of the state must carry them.
        self.loader = Loader(rules)

    def add(self, chunk: bytes) -> None:
        self.chunks.append(chunk)
        with suppress(MalformedError):  # Applying cannot fail. What it leaves out keeps it from being whole.
            self.loader.feed(chunk)

    def is_whole(self) -> bool:
        try:
            return not self.loader.finish().sessions
        except MalformedError:
            return False
