"""A lone server's state, driven with requests that are encoded here by hand."""

import struct
from typing import NamedTuple

import msgspec

from zkpy.state import snapshot
from zkpy.state.decoding import decode_write
from zkpy.state.identities import authenticate, ip_identity
from zkpy.state.prepare import Preparer
from zkpy.state.reads import READERS
from zkpy.state.rules import Rules
from zkpy.state.tree import State
from zkpy.state.txns import Txn
from zkpy.state.watches import Notification, Watcher
from zkpy.state.writes import Caller, CreateSession, Write
from zkpy.wire import opcodes
from zkpy.wire.stat import Stat

OPEN = [(31, "world", "anyone")]
PASSWORD = b"p" * 16


def i32(value):
    return struct.pack(">i", value)


def buf(value):
    if value is None:
        return i32(-1)
    value = value.encode() if isinstance(value, str) else value
    return i32(len(value)) + value


def vector(items):
    return i32(-1) if items is None else i32(len(items)) + b"".join(map(buf, items))


def acl_vector(acl):
    if acl is None:
        return i32(-1)
    return i32(len(acl)) + b"".join(i32(perms) + buf(scheme) + buf(name) for perms, scheme, name in acl)


def create(path, data=b"", acl=OPEN, flags=0, opcode=opcodes.CREATE, ttl_ms=None):
    body = buf(path) + buf(data) + acl_vector(acl) + i32(flags)
    return (opcode, body) if ttl_ms is None else (opcodes.CREATE_TTL, body + struct.pack(">q", ttl_ms))


def delete(path, version=-1):
    return opcodes.DELETE, buf(path) + i32(version)


def check(path, version=-1):
    return opcodes.CHECK, buf(path) + i32(version)


def set_data(path, data=b"", version=-1):
    return opcodes.SET_DATA, buf(path) + buf(data) + i32(version)


def set_acl(path, acl, version=-1):
    return opcodes.SET_ACL, buf(path) + acl_vector(acl) + i32(version)


def multi_body(*ops):
    parts = [struct.pack(">i?i", opcode, False, code) + body for opcode, code, body in ops]
    return b"".join(parts) + struct.pack(">i?i", -1, True, -1)


def multi(*ops, opcode=opcodes.MULTI):
    return opcode, multi_body(*[(op, -1, body) for op, body in ops])


def exists(path, watch=False):
    return opcodes.EXISTS, buf(path) + bytes([watch])


def get_data(path, watch=False):
    return opcodes.GET_DATA, buf(path) + bytes([watch])


def get_children(path, watch=False, opcode=opcodes.GET_CHILDREN):
    return opcode, buf(path) + bytes([watch])


def get_acl(path):
    return opcodes.GET_ACL, buf(path)


def add_watch(path, mode):
    return opcodes.ADD_WATCH, buf(path) + i32(mode)


def set_watches(zxid, *lists):
    opcode = opcodes.SET_WATCHES if len(lists) == 3 else opcodes.SET_WATCHES2
    return opcode, struct.pack(">q", zxid) + b"".join(map(vector, lists))


def decode(request):
    opcode, body = request
    return decode_write(opcode, body, 0, len(body))


def round_trip(value, kind):
    return msgspec.msgpack.decode(msgspec.msgpack.encode(value), type=kind)


def load(chunks, rules):
    loader = snapshot.Loader(rules)
    for chunk in chunks:
        loader.feed(chunk)
    return loader.finish()


def contents(state):
    """All that replicas must agree on, order included."""
    return (
        [(path, node.data, node.stat, node.acl.encoded, node.kind) for path, node in state.znodes.items()],
        {path: state.listing(path) for path in state.znodes},
        {owner: list(paths) for owner, paths in state.ephemerals.items()},
        due(state, 2**62),
        list(state.quotas.paths),
        dict(state.sessions),
        (state.zxid, state.digest, state.ephemeral_count, state.approximate_data_size),
    )


class Reply(NamedTuple):
    xid: int
    zxid: int
    code: int
    body: bytes


def split_frames(data):
    while data:
        length, *header = struct.unpack_from(">iiqi", data)
        assert len(data) >= 4 + length
        yield Reply(*header, data[20 : 4 + length])
        data = data[4 + length :]


class Server:
    def __init__(self, **rules):
        self.rules = Rules(**rules)
        self.state = State(self.rules)
        self.preparer = Preparer(self.state, self.rules)
        self.time_ms = 1000

    def commit(self, caller, write):
        zxid = self.state.zxid + 1
        (txn,) = self.preparer.prepare(caller, [round_trip(write, Write)], zxid, self.time_ms)
        self.state.zxid = zxid
        round_trip(txn, Txn).apply(self.state, zxid)
        self.preparer.trim()
        for item in self.state.news:
            if isinstance(item, Notification):
                for client in item.watchers:
                    client.heard += split_frames(item.frame)
        self.news = self.state.news[:]
        self.state.news.clear()
        return txn


class Client(Watcher):
    def __init__(self, server, address="127.0.0.1"):
        super().__init__((ip_identity(address),))
        self.server = server
        self.heard = []
        self.session_id = 0x100 + server.state.zxid
        server.commit(self.caller, CreateSession(4000, PASSWORD, 1, address))

    @property
    def caller(self):
        return Caller(self.session_id, 0, self.identities)

    def login(self, credential, scheme="digest"):
        body = i32(0) + buf(scheme) + buf(credential)
        identities = authenticate(self.server.rules, self.identities, body, 0, len(body))
        self.identities = identities or self.identities
        return identities is not None

    def call(self, request):
        opcode, body = request
        state = self.server.state
        if opcode in READERS:
            data = READERS[opcode](state, self, 7, body, 0, len(body))
        else:
            data = self.server.commit(self.caller, decode(request)).reply(7, state.zxid)
        *events, answer = split_frames(data)
        self.heard += events
        assert answer.zxid == state.zxid
        return answer

    def code(self, request):
        return self.call(request).code

    def ok(self, request):
        answer = self.call(request)
        assert answer.code == 0
        return answer.body

    def stat(self, path):
        return Stat.unpack(self.ok(exists(path)))

    def data(self, path):
        return self.ok(get_data(path))[4:-68]

    def events(self):
        """The type and path of each event since the last call."""
        heard, self.heard = self.heard, []
        return [(struct.unpack_from(">i", event.body)[0], event.body[12:].decode()) for event in heard]


def due(state, time_ms):
    return [path for path in state.perishable if state.is_due(path, time_ms)]
