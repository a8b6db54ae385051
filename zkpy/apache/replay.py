"""Applying Apache ZooKeeper's transactions to a tree that may show some of them already.

So nothing is checked, and a change to a znode that is missing is skipped: a later transaction deletes it.
"""

from enum import IntEnum
from typing import Final

from zkpy.apache.tree import CONTAINER_OWNER, DIGEST_VERSION, STORED_STAT, TTL_OWNER, Node, StoredStat, Tree
from zkpy.apache.txn_log import TXN_HEADER
from zkpy.errors import MalformedError
from zkpy.state.acl import read_acl
from zkpy.wire.jute import Reader
from zkpy.wire.paths import parent_of


class TxnType(IntEnum):
    CLOSE_SESSION = -11
    CREATE_SESSION = -10
    ERROR = -1
    CREATE = 1
    DELETE = 2
    SET_DATA = 5
    SET_ACL = 7
    CHECK = 13
    MULTI = 14
    CREATE2 = 15
    RECONFIG = 16
    CREATE_CONTAINER = 19
    DELETE_CONTAINER = 20
    CREATE_TTL = 21


_DIGEST_BYTES: Final = 12


class Replay:
    def __init__(self, tree: Tree) -> None:
        self.digest: int | None = None  # What the tree's should be now, if the log says.
        self.reconfig_zxid = 0
        self._tree = tree
        self._nodes = tree.nodes
        self._ephemerals = {owner: dict.fromkeys(paths) for owner, paths in tree.ephemerals().items()}
        self._session_id = self._zxid = self._time_ms = 0
        self._handlers = {
            TxnType.CLOSE_SESSION: self._close_session,
            TxnType.CREATE_SESSION: self._create_session,
            TxnType.CREATE: self._create,
            TxnType.DELETE: self._delete,
            TxnType.SET_DATA: self._set_data,
            TxnType.SET_ACL: self._set_acl,
            TxnType.CHECK: self._check,
            TxnType.MULTI: self._multi,
            TxnType.CREATE2: self._create,
            TxnType.RECONFIG: self._reconfig,
            TxnType.CREATE_CONTAINER: self._create_container,
            TxnType.DELETE_CONTAINER: self._delete,
            TxnType.CREATE_TTL: self._create_ttl,
        }

    def apply(self, payload: bytes) -> None:
        """Raises MalformedError or MarshallingError."""
        self._session_id, _, self._zxid, self._time_ms, kind = TXN_HEADER.unpack_from(payload)
        if kind != TxnType.ERROR:
            body = Reader(payload, TXN_HEADER.size)
            self._apply(kind, body)
            has_digest = body.end - body.offset == _DIGEST_BYTES and body.read_int() == DIGEST_VERSION
            self.digest = body.read_long() if has_digest else None

    def _apply(self, kind: int, body: Reader) -> None:
        handler = self._handlers.get(kind)  # type: ignore[call-overload]
        if handler is None:
            raise MalformedError(f"its type, {kind}, is unknown")
        handler(body)

    def _create_session(self, body: Reader) -> None:
        self._tree.timeouts_ms[self._session_id] = body.read_int()

    def _close_session(self, body: Reader) -> None:
        # Before 3.6, or by a setting, there is no list. A digest may follow all the same, and starts as a
        # list of two would; but two paths do not fit in its eight bytes.
        listed = body.read_buffers() if body.end - body.offset and not _is_digest(body) else None
        for path in listed or ():
            self._tree.delete(path or b"", self._zxid)
        for path in self._ephemerals.pop(self._session_id, ()):
            if (node := self._nodes.get(path)) and StoredStat.unpack(node.stat).owner == self._session_id:
                self._tree.delete(path, self._zxid)
        self._tree.timeouts_ms.pop(self._session_id, None)

    def _create(self, body: Reader) -> None:
        path, data, acl = body.read_required_buffer(), body.read_encoded_buffer(), read_acl(body)
        ephemeral = body.read_bool()
        creates = body.read_int() if body.offset < body.end else -1  # Absent before 3.4.
        self._add(path, data, acl, creates, self._session_id if ephemeral else 0)
        if ephemeral:
            self._ephemerals.setdefault(self._session_id, {})[path] = None

    def _create_container(self, body: Reader) -> None:
        path, data, acl = body.read_required_buffer(), body.read_encoded_buffer(), read_acl(body)
        self._add(path, data, acl, body.read_int(), CONTAINER_OWNER)

    def _create_ttl(self, body: Reader) -> None:
        path, data, acl = body.read_required_buffer(), body.read_encoded_buffer(), read_acl(body)
        self._add(path, data, acl, body.read_int(), TTL_OWNER | body.read_long())

    def _add(self, path: bytes, data: bytes, acl: bytes, creates: int, owner: int) -> None:
        nodes, zxid, time_ms = self._nodes, self._zxid, self._time_ms
        parent = nodes.get(parent_of(path))
        if parent is None:
            return
        # All that has happened to a znode that exists already is still to come in the log.
        existed = nodes.pop(path, None) is not None
        nodes[path] = Node(data, acl, STORED_STAT.pack(zxid, zxid, time_ms, time_ms, 0, 0, 0, owner, zxid))
        stat = STORED_STAT.unpack(parent.stat)
        if creates == -1 and not existed:
            creates = stat[5] + 1
        if creates > stat[5]:
            parent.stat = STORED_STAT.pack(*stat[:5], creates, *stat[6:8], zxid)

    def _delete(self, body: Reader) -> None:
        self._tree.delete(body.read_required_buffer(), self._zxid)

    def _set_data(self, body: Reader) -> None:
        path, data, version = body.read_required_buffer(), body.read_encoded_buffer(), body.read_int()
        if node := self._nodes.get(path):
            node.data = data
            node.change_stat(version=version, mzxid=self._zxid, mtime=self._time_ms)

    def _reconfig(self, body: Reader) -> None:
        self.reconfig_zxid = self._zxid
        self._set_data(body)

    def _set_acl(self, body: Reader) -> None:
        path, acl, aversion = body.read_required_buffer(), read_acl(body), body.read_int()
        if node := self._nodes.get(path):
            node.acl = acl
            node.change_stat(aversion=aversion)

    def _check(self, body: Reader) -> None:
        body.read_buffer()
        body.read_int()

    def _multi(self, body: Reader) -> None:
        parts = [(body.read_int(), body.read_required_buffer()) for _ in range(body.read_int())]
        # A failed multi keeps the parts before the failure as if they were to be applied.
        if all(kind != TxnType.ERROR for kind, _ in parts):
            for kind, part in parts:
                self._apply(kind, Reader(part))


def _is_digest(body: Reader) -> bool:
    return body.end - body.offset == _DIGEST_BYTES and body.buffer[body.offset + 3] == DIGEST_VERSION
