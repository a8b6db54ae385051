"""Requests as a client encodes them, and what it reads from the replies. Paths here include the chroot."""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from zkpy.wire import codes, opcodes
from zkpy.wire.frames import MULTI_END, pack_multi_header, read_multi_header
from zkpy.wire.jute import LONG, Reader, pack_buffer, pack_buffers, pack_int, pack_string
from zkpy.wire.stat import ANY_VERSION, STAT_BYTES, Stat

# A client gives itself this code; no server sends it.
CONNECTION_LOSS = -4

# Create modes. The first two add up.
EPHEMERAL, SEQUENTIAL, CONTAINER, WITH_TTL, SEQUENTIAL_WITH_TTL = 1, 2, 4, 5, 6


class Watch(Enum):
    """In the order of the lists in setWatches2."""

    DATA = auto()
    EXISTS = auto()
    CHILD = auto()
    PERSISTENT = auto()
    PERSISTENT_RECURSIVE = auto()


class Acl(NamedTuple):
    perms: int
    scheme: str
    id: str


OPEN_ACL = (Acl(31, "world", "anyone"),)


class Request(NamedTuple):
    opcode: int
    body: bytes = b""
    leaves: tuple[Watch, str] | None = None  # a watch, and its path


class Reply(Reader):
    """Its body can be read if `code` is OK."""

    __slots__ = ("code",)

    def __init__(self, code: int, frame: bytes = b"", start: int = 0) -> None:
        super().__init__(frame, start)
        self.code = code

    def read_text(self) -> str:
        return self.read_string() or ""

    def read_texts(self) -> list[str]:
        return [self.read_text() for _ in range(self.read_int())]

    def read_stat(self) -> Stat:
        start = self.skip(STAT_BYTES)
        return Stat.unpack(self.buffer[start : self.offset])

    def read_acl(self) -> list[Acl]:
        return [Acl(self.read_int(), self.read_text(), self.read_text()) for _ in range(self.read_int())]

    def read_results(self) -> Iterator[tuple[int, str | Stat | None]]:
        """Of a multi: each op's code, with a create's path or a setData's Stat."""
        while (opcode := read_multi_header(self)) is not None:
            if opcode == opcodes.ERROR:
                yield self.read_int(), None
            elif opcode == opcodes.SET_DATA:
                yield codes.OK, self.read_stat()
            elif opcode in (opcodes.DELETE, opcodes.CHECK):
                yield codes.OK, None
            else:
                yield codes.OK, self.read_text()
                if opcode != opcodes.CREATE:
                    self.skip(STAT_BYTES)


def about(opcode: int, path: str, rest: bytes = b"") -> Request:
    return Request(opcode, pack_string(path) + rest)


def exists(path: str, watch: bool = False) -> Request:
    return _read(opcodes.EXISTS, path, Watch.DATA if watch else None)


def get_data(path: str, watch: bool = False) -> Request:
    return _read(opcodes.GET_DATA, path, Watch.DATA if watch else None)


def get_children(path: str, watch: bool = False) -> Request:
    """The reply has the names, then the Stat."""
    return _read(opcodes.GET_CHILDREN2, path, Watch.CHILD if watch else None)


def create(
    path: str, data: bytes | None, acl: Iterable[Acl] = OPEN_ACL, mode: int = 0, ttl_ms: int = 0
) -> Request:
    rest = pack_buffer(data) + _pack_acl(acl) + pack_int(mode)
    if mode in (WITH_TTL, SEQUENTIAL_WITH_TTL):
        return about(opcodes.CREATE_TTL, path, rest + LONG.pack(ttl_ms))
    return about(opcodes.CREATE_CONTAINER if mode == CONTAINER else opcodes.CREATE, path, rest)


def delete(path: str, version: int = ANY_VERSION) -> Request:
    return about(opcodes.DELETE, path, pack_int(version))


def set_data(path: str, data: bytes | None, version: int = ANY_VERSION) -> Request:
    return about(opcodes.SET_DATA, path, pack_buffer(data) + pack_int(version))


def set_acl(path: str, acl: Iterable[Acl], version: int) -> Request:
    return about(opcodes.SET_ACL, path, _pack_acl(acl) + pack_int(version))


def multi(ops: Iterable[Request]) -> Request:
    body = b"".join([pack_multi_header(op.opcode, False, -1) + op.body for op in ops])
    return Request(opcodes.MULTI, body + MULTI_END)


def add_watch(path: str, kind: Watch) -> Request:
    mode = pack_int(kind is Watch.PERSISTENT_RECURSIVE)
    return Request(opcodes.ADD_WATCH, pack_string(path) + mode, (kind, path))


def set_watches(last_zxid: int, kind: Watch, paths: Iterable[str]) -> Request:
    lists = [pack_buffers([path.encode() for path in paths] if each is kind else []) for each in Watch]
    return Request(opcodes.SET_WATCHES2, LONG.pack(last_zxid) + b"".join(lists))


def reconfig(joining: str | None, leaving: str | None, members: str | None, version: int) -> Request:
    lists = [pack_buffer(None if text is None else text.encode()) for text in (joining, leaving, members)]
    return Request(opcodes.RECONFIG, b"".join(lists) + LONG.pack(version))


def _read(opcode: int, path: str, watch: Watch | None) -> Request:
    return Request(opcode, pack_string(path) + (b"\1" if watch else b"\0"), watch and (watch, path))


def _pack_acl(acl: Iterable[Acl]) -> bytes:
    entries = [pack_int(entry.perms) + pack_string(entry.scheme) + pack_string(entry.id) for entry in acl]
    return pack_int(len(entries)) + b"".join(entries)
