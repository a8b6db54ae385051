"""Apache ZooKeeper's snapshots, read from a stream and written as chunks."""

from collections.abc import Iterator
from itertools import islice
from struct import Struct
from typing import Final, NamedTuple, Protocol

from zlib_ng.zlib_ng import adler32

from zkpy.apache.tree import (
    DIGEST_VERSION,
    STORED_STAT,
    Node,
    StoredStat,
    Tree,
    digest_share,
    show,
    stored_stat,
)
from zkpy.errors import MalformedError
from zkpy.state.acl import OPEN_ACL, Acl
from zkpy.state.records import BUILT_IN_PATHS, Session, Znode
from zkpy.state.rules import Rules
from zkpy.state.tree import State
from zkpy.wire.jute import LONG, MarshallingError, pack_buffer, pack_int, unpack_int
from zkpy.wire.paths import ROOT, is_valid, parent_of

FIELD_BYTES_MAX: Final = 2**30  # Far above any jute.maxbuffer that works.

_HEADER: Final = b"ZKSN" + pack_int(2)
_END: Final = pack_buffer(b"/")
_OPEN_ACL_ID: Final = -1
_SESSION: Final = Struct(">qi")
_DIGEST: Final = Struct(">qiq")
_SEAL_BYTES: Final = LONG.size + len(_END)
_TAILS_BYTES_MAX: Final = 128
_CHUNK_BYTES: Final = 256 * 1024
_SESSIONS_PER_CHUNK: Final = 10_000


class Stream(Protocol):
    def read(self, size: int, /) -> bytes:
        """May return fewer bytes, but none only at the end."""


class Snapshot(NamedTuple):
    tree: Tree
    # From the tails, which older releases lack.
    digest_zxid: int | None  # The last transaction that had been applied when writing ended.
    digest: int | None
    last_zxid: int | None

    @property
    def zxid(self) -> int:
        """The newest that it shows or names."""
        return max(self.tree.newest_zxid(), self.digest_zxid or 0, self.last_zxid or 0)

    def into_restored(self, rules: Rules) -> State:
        """Its tree with no sessions or ephemerals. Raises MalformedError if no server could have held it."""
        tree, zxid = self.tree, self.zxid
        for path in tree.nodes:
            if not is_valid(path):
                raise MalformedError(f"has the invalid path {show(path[:200])}")
        for path in BUILT_IN_PATHS:
            if StoredStat.unpack(tree.nodes[path].stat).owner:
                raise MalformedError(f"has a {show(path)} that is not persistent")
        for paths in tree.ephemerals().values():
            for path in paths:
                tree.delete(path, zxid)
        tree.timeouts_ms.clear()
        try:
            return tree.into_state(rules, zxid)
        except MarshallingError as error:
            raise MalformedError(f"has an ACL that cannot be decoded: {error}") from error


class _Input:
    """Takes fields from a stream, and sums all that has been taken."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._buffer = b""
        self._offset = 0
        self._passed = 0  # Bytes before the buffer.
        self._checksum = adler32(b"")  # Of those.

    def available(self, size: int) -> int:
        """How many bytes are left, counting no further than `size`."""
        self._checksum = adler32(self._buffer[: self._offset], self._checksum)
        self._passed += self._offset
        pieces = [self._buffer[self._offset :]]
        held = len(pieces[0])
        while held < size and (piece := self._stream.read(_CHUNK_BYTES)):
            pieces.append(piece)
            held += len(piece)
        self._buffer, self._offset = b"".join(pieces), 0
        return min(held, size)

    def take(self, size: int) -> bytes:
        if self._offset + size > len(self._buffer) and self.available(size) < size:
            raise MalformedError(f"is cut short after {self._passed + len(self._buffer)} bytes")
        start = self._offset
        self._offset = end = start + size
        return self._buffer[start:end]

    def take_long(self) -> int:
        value: int = LONG.unpack(self.take(8))[0]
        return value

    def take_count(self) -> int:
        """Also the length of a buffer. Null counts as empty."""
        return self._size(self.take(4))

    def take_encoded_buffer(self) -> bytes:
        length = self.take(4)
        return length + self.take(self._size(length))

    def _size(self, encoded: bytes) -> int:
        size: int = unpack_int(encoded)[0]
        if 0 <= size <= FIELD_BYTES_MAX:
            return size
        if size == -1:
            return 0
        raise MalformedError(f"has a length of {size} before offset {self._passed + self._offset}")

    def check_seal(self) -> None:
        self.available(0)
        expected = LONG.pack(self._checksum) + _END
        if self.take(_SEAL_BYTES) != expected:
            raise MalformedError("fails its checksum")


def read_snapshot(stream: Stream) -> Snapshot:
    """Raises MalformedError, with words that can follow the file's name."""
    source, tree = _Input(stream), Tree()
    if source.take(len(_HEADER)) != _HEADER:
        raise MalformedError("does not start as a ZooKeeper snapshot does")
    source.take_long()
    tree.timeouts_ms.update(_SESSION.unpack(source.take(_SESSION.size)) for _ in range(source.take_count()))
    acls = {source.take(LONG.size): _take_acl(source) for _ in range(source.take_count())}
    acls[LONG.pack(_OPEN_ACL_ID)] = OPEN_ACL
    nodes, take = tree.nodes, source.take
    while (path := take(source.take_count())) != b"/":
        if path and (path[:1] != b"/" or parent_of(path) not in nodes):
            raise MalformedError(f"has {show(path[:200])} without its parent")
        data = source.take_encoded_buffer()
        nodes[path or ROOT] = Node(data, acls.get(take(LONG.size)), take(STORED_STAT.size))
    source.check_seal()
    tree.add_built_ins()
    return Snapshot(tree, *_take_tails(source))


def _take_acl(source: _Input) -> bytes:
    entries = [
        source.take(4) + source.take_encoded_buffer() + source.take_encoded_buffer()
        for _ in range(source.take_count())
    ]
    return pack_int(len(entries)) + b"".join(entries)


def _take_tails(source: _Input) -> tuple[int | None, int | None, int | None]:
    """They have no tags, and each can be switched off, so they are told apart by what remains."""
    digest_zxid = digest = last_zxid = None
    if source.available(_TAILS_BYTES_MAX) > LONG.size + _SEAL_BYTES:
        digest_zxid = source.take_long()
        if source.take_count() < DIGEST_VERSION:
            source.take_encoded_buffer()
        else:
            digest = source.take_long()
        source.check_seal()
    if source.available(1):
        last_zxid = source.take_long()
        source.check_seal()
    return digest_zxid, digest, last_zxid


def dump(state: State) -> Iterator[bytes]:
    """The state as it is at this call, however it changes while the chunks are taken."""
    return _sealed(
        _chunks(state.zxid, list(state.sessions.values()), list(state.znodes), list(state.znodes.values()))
    )


def _sealed(chunks: Iterator[bytes | None]) -> Iterator[bytes]:
    checksum = adler32(b"")
    for chunk in chunks:
        encoded = LONG.pack(checksum) + _END if chunk is None else chunk
        checksum = adler32(encoded, checksum)
        yield encoded


def _chunks(
    zxid: int, sessions: list[Session], paths: list[bytes], znodes: list[Znode]
) -> Iterator[bytes | None]:
    """None stands for a seal."""
    yield _HEADER + LONG.pack(-1) + pack_int(len(sessions))
    rows = (_SESSION.pack(session.id, session.timeout_ms) for session in sessions)
    while chunk := b"".join(islice(rows, _SESSIONS_PER_CHUNK)):
        yield chunk

    in_use = dict.fromkeys([znode.acl for znode in znodes])
    listed = [acl for acl in in_use if acl.encoded != OPEN_ACL]
    ids: dict[Acl, bytes] = dict.fromkeys(in_use, LONG.pack(_OPEN_ACL_ID))
    ids.update((acl, LONG.pack(number)) for number, acl in enumerate(listed, 1))
    yield pack_int(len(listed)) + b"".join(ids[acl] + acl.encoded for acl in listed)

    digest, pending = 0, bytearray()
    for path, znode in zip(paths, znodes, strict=True):
        stat = stored_stat(znode)
        digest += digest_share(path, znode.data, stat)
        pending += b"".join((pack_buffer(path if path != ROOT else b""), znode.data, ids[znode.acl], stat))
        if len(pending) >= _CHUNK_BYTES:
            yield bytes(pending)
            pending.clear()
    yield bytes(pending) + _END
    yield from (None, _DIGEST.pack(zxid, DIGEST_VERSION, digest), None, LONG.pack(zxid), None)
