"""ZooKeeper's client protocol, from the client's side.

It shares no code with zkpy.wire, so that a mistake there cannot cancel itself out. It checks nothing that it
sends: None is a null, and a path may be given as raw bytes.
"""

import struct
from enum import IntEnum
from typing import NamedTuple


class Op(IntEnum):
    CLOSE_SESSION = -11
    ERROR = -1
    CREATE = 1
    DELETE = 2
    EXISTS = 3
    GET_DATA = 4
    SET_DATA = 5
    GET_ACL = 6
    SET_ACL = 7
    GET_CHILDREN = 8
    SYNC = 9
    PING = 11
    GET_CHILDREN2 = 12
    CHECK = 13
    MULTI = 14
    CREATE2 = 15
    RECONFIG = 16
    CHECK_WATCHES = 17
    REMOVE_WATCHES = 18
    CREATE_CONTAINER = 19
    CREATE_TTL = 21
    MULTI_READ = 22
    AUTH = 100
    SET_WATCHES = 101
    SASL = 102
    GET_EPHEMERALS = 103
    GET_ALL_CHILDREN_NUMBER = 104
    SET_WATCHES2 = 105
    ADD_WATCH = 106
    WHO_AM_I = 107


PERSISTENT, EPHEMERAL, SEQUENTIAL, EPHEMERAL_SEQUENTIAL, CONTAINER, TTL, TTL_SEQUENTIAL = range(7)
OPEN_ACL = ((31, "world", "anyone"),)
NO_NODE = -101


class Request(NamedTuple):
    op: int
    body: bytes = b""


class Stat(NamedTuple):
    czxid: int
    mzxid: int
    ctime: int
    mtime: int
    version: int
    cversion: int
    aversion: int
    ephemeral_owner: int
    data_length: int
    num_children: int
    pzxid: int


class Reply(NamedTuple):
    xid: int
    zxid: int
    err: int
    op: int
    value: object


class Event(NamedTuple):
    zxid: int
    type: int
    state: int
    path: str


class Result(NamedTuple):
    """One entry of a multi's reply."""

    op: int
    err: int
    value: object


def int32(number):
    return struct.pack(">i", number)


def int64(number):
    return struct.pack(">q", number)


def buffer(value):
    if value is None:
        return int32(-1)
    raw = value.encode() if isinstance(value, str) else value
    return int32(len(raw)) + raw


def vector(items, encode=buffer):
    return int32(-1) if items is None else int32(len(items)) + b"".join(map(encode, items))


def _acl(entries):
    return vector(entries, lambda entry: int32(entry[0]) + buffer(entry[1]) + buffer(entry[2]))


def handshake(timeout_ms=30_000, session_id=0, password=bytes(16), last_zxid=0, read_only=False):
    """A connect request. `read_only=None` leaves that byte out, as some clients do."""
    tail = b"" if read_only is None else bytes([read_only])
    return struct.pack(">iqiq", 0, last_zxid, timeout_ms, session_id) + buffer(password) + tail


def create(path, data=b"", flags=PERSISTENT, acl=OPEN_ACL, op=Op.CREATE, ttl_ms=0):
    ttl = int64(ttl_ms) if op == Op.CREATE_TTL else b""
    return Request(op, buffer(path) + buffer(data) + _acl(acl) + int32(flags) + ttl)


def set_data(path, data, version=-1):
    return Request(Op.SET_DATA, buffer(path) + buffer(data) + int32(version))


def set_acl(path, acl, version=-1):
    return Request(Op.SET_ACL, buffer(path) + _acl(acl) + int32(version))


def _path_only(op):
    return lambda path: Request(op, buffer(path))


def _path_and_watch(op):
    return lambda path, watch=False: Request(op, buffer(path) + bytes([watch]))


def _path_and_int(op, default):
    return lambda path, number=default: Request(op, buffer(path) + int32(number))


get_acl = _path_only(Op.GET_ACL)
sync = _path_only(Op.SYNC)
get_ephemerals = _path_only(Op.GET_EPHEMERALS)
get_all_children_number = _path_only(Op.GET_ALL_CHILDREN_NUMBER)
exists = _path_and_watch(Op.EXISTS)
get_data = _path_and_watch(Op.GET_DATA)
get_children = _path_and_watch(Op.GET_CHILDREN)
get_children2 = _path_and_watch(Op.GET_CHILDREN2)
delete = _path_and_int(Op.DELETE, -1)  # the version
check = _path_and_int(Op.CHECK, -1)
check_watches = _path_and_int(Op.CHECK_WATCHES, 3)  # the type of watch; 3 is any
remove_watches = _path_and_int(Op.REMOVE_WATCHES, 3)
add_watch = _path_and_int(Op.ADD_WATCH, 1)  # the mode; 1 is recursive

PING = Request(Op.PING)
WHO_AM_I = Request(Op.WHO_AM_I)
CLOSE_SESSION = Request(Op.CLOSE_SESSION)


def multi(requests, op=Op.MULTI):
    entries = b"".join(struct.pack(">i?i", each.op, False, -1) + each.body for each in requests)
    return Request(op, entries + struct.pack(">i?i", -1, True, -1))


def set_watches(zxid, *path_lists):
    """Give the data, exist and child lists; with the persistent and recursive ones it is a setWatches2."""
    op = Op.SET_WATCHES if len(path_lists) == 3 else Op.SET_WATCHES2
    return Request(op, int64(zxid) + b"".join(map(vector, path_lists)))


def auth(scheme, credential):
    return Request(Op.AUTH, int32(0) + buffer(scheme) + buffer(credential))


def sasl(token):
    return Request(Op.SASL, buffer(token))


def reconfig(joining=None, leaving=None, new_members=None, from_config=-1):
    return Request(Op.RECONFIG, buffer(joining) + buffer(leaving) + buffer(new_members) + int64(from_config))


class Reader:
    """Reads one frame from a server, strictly."""

    def __init__(self, frame):
        self.rest = memoryview(frame)

    def unpack(self, layout):
        values = struct.unpack_from(layout, self.rest)
        self.rest = self.rest[struct.calcsize(layout) :]
        return values

    def int32(self):
        return self.unpack(">i")[0]

    def buffer(self):
        length = self.int32()
        return None if length == -1 else self.unpack(f"{length}s")[0]

    def string(self):
        raw = self.buffer()
        return None if raw is None else raw.decode()

    def vector(self, read_item):
        count = self.int32()
        return None if count == -1 else [read_item() for _ in range(count)]

    def strings(self):
        return self.vector(self.string)

    def stat(self):
        return Stat(*self.unpack(">qqqqiiiqiiq"))

    def acl(self):
        return self.vector(lambda: (self.int32(), self.string(), self.string()))

    def identities(self):
        return self.vector(lambda: (self.string(), self.string()))

    def results(self):
        results = []
        while (header := self.unpack(">i?i")) != (-1, True, -1):
            op, _, err = header
            results.append(Result(op, err, self.body(op)))
        return results

    def body(self, op):
        """None, the only field, or a tuple of the fields."""
        fields = tuple(read(self) for read in _REPLY_FIELDS.get(op, ()))
        return fields[0] if len(fields) == 1 else fields or None

    def finish(self):
        if self.rest:
            raise ValueError(f"{len(self.rest)} bytes are left over in a frame: {bytes(self.rest[:64])!r}")


_REPLY_FIELDS = {
    Op.ERROR: [Reader.int32],
    Op.CREATE: [Reader.string],
    Op.CREATE2: [Reader.string, Reader.stat],
    Op.CREATE_CONTAINER: [Reader.string, Reader.stat],
    Op.CREATE_TTL: [Reader.string, Reader.stat],
    Op.EXISTS: [Reader.stat],
    Op.GET_DATA: [Reader.buffer, Reader.stat],
    Op.SET_DATA: [Reader.stat],
    Op.GET_ACL: [Reader.acl, Reader.stat],
    Op.SET_ACL: [Reader.stat],
    Op.GET_CHILDREN: [Reader.strings],
    Op.GET_CHILDREN2: [Reader.strings, Reader.stat],
    Op.SYNC: [Reader.string],
    Op.MULTI: [Reader.results],
    Op.MULTI_READ: [Reader.results],
    Op.RECONFIG: [Reader.buffer, Reader.stat],
    Op.SASL: [Reader.buffer],
    Op.GET_EPHEMERALS: [Reader.strings],
    Op.GET_ALL_CHILDREN_NUMBER: [Reader.int32],
    Op.ADD_WATCH: [Reader.int32],
    Op.WHO_AM_I: [Reader.identities],
}
