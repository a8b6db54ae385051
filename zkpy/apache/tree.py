"""A tree as Apache ZooKeeper stores it, and the way from there to zkpy's state and back.

Unlike a State it may be fuzzy: until its log has been replayed, a znode may lack its parent or its ACL.
"""

from collections import Counter
from struct import Struct
from typing import Final, NamedTuple

import msgspec
from zlib_ng.zlib_ng import crc32

from zkpy.errors import MalformedError
from zkpy.replica.passwords import apache_password
from zkpy.state import quotas
from zkpy.state.acl import OPEN_ACL, READ_ONLY_ACL
from zkpy.state.records import (
    CONFIG_PATH,
    CONTAINER,
    EPHEMERAL,
    PERSISTENT,
    QUOTA_PATH,
    ZOOKEEPER_PATH,
    Session,
    Znode,
)
from zkpy.state.rules import Rules
from zkpy.state.tree import State
from zkpy.wire.jute import EMPTY, INT_MAX
from zkpy.wire.paths import ROOT, parent_of
from zkpy.wire.stat import Stat, create_count

STORED_STAT: Final = Struct(">qqqqiiiqq")
DIGEST_VERSION: Final = 2

CONTAINER_OWNER: Final = -(2**63)
TTL_OWNER: Final = -(2**56)  # Plus the time to live. Release 3.5.3 added it to CONTAINER_OWNER instead.
_TTL_MASK: Final = 2**40 - 1


class StoredStat(NamedTuple):
    czxid: int = 0
    mzxid: int = 0
    ctime: int = 0
    mtime: int = 0
    version: int = 0
    creates: int = 0  # Called cversion on disk, though it leaves out deletes.
    aversion: int = 0
    owner: int = 0
    pzxid: int = 0

    @classmethod
    def unpack(cls, stat: bytes) -> "StoredStat":
        return cls._make(STORED_STAT.unpack(stat))

    def pack(self) -> bytes:
        return STORED_STAT.pack(*self)


class Node(msgspec.Struct, gc=False):
    data: bytes  # With its length in front.
    acl: bytes | None  # None if the snapshot's table was written before this ACL existed.
    stat: bytes

    def change_stat(self, **fields: int) -> None:
        self.stat = StoredStat.unpack(self.stat)._replace(**fields).pack()


class Tree:
    def __init__(self) -> None:
        self.nodes: dict[bytes, Node] = {}  # Parents first.
        self.timeouts_ms: dict[int, int] = {}  # By session.

    def add_built_ins(self) -> None:
        """Release 3.4 has no config znode."""
        for path in (ROOT, ZOOKEEPER_PATH, QUOTA_PATH):
            self.nodes.setdefault(path, Node(EMPTY, OPEN_ACL, StoredStat().pack()))
        self.nodes.setdefault(CONFIG_PATH, Node(EMPTY, READ_ONLY_ACL, StoredStat(aversion=-1).pack()))

    def digest(self) -> int:
        return sum(digest_share(path, node.data, node.stat) for path, node in self.nodes.items())

    def ephemerals(self) -> dict[int, list[bytes]]:
        owned: dict[int, list[bytes]] = {}
        for path, node in self.nodes.items():
            if (owner := _owner(node.stat)[0]) and self._kind(owner) == EPHEMERAL:
                owned.setdefault(owner, []).append(path)
        return owned

    def delete(self, path: bytes, zxid: int) -> None:
        if parent := self.nodes.get(parent_of(path)):
            self.nodes.pop(path, None)
            if zxid > StoredStat.unpack(parent.stat).pzxid:
                parent.change_stat(pzxid=zxid)

    def newest_zxid(self) -> int:
        """Of the changes that it shows. The config znode's mzxid need not be a transaction's."""
        zxid: int = max(max(_changes(node.stat)) for path, node in self.nodes.items() if path != CONFIG_PATH)
        return zxid

    def into_state(self, rules: Rules, zxid: int) -> State:
        """Empties this tree, so that a large one is not held twice. Raises MalformedError if it is fuzzy."""
        for owner, paths in self.ephemerals().items():
            if owner not in self.timeouts_ms:
                for path in paths:
                    self.delete(path, zxid)
        state = State(rules, built_in=False)
        state.zxid = zxid
        for session_id, timeout_ms in self.timeouts_ms.items():
            server_id = session_id >> 56 & 0xFF
            state.put_session(Session(session_id, timeout_ms, apache_password(session_id), 0, server_id, ""))
        self._move_nodes(state)
        # ZooKeeper changes these with no transaction.
        for path in [path for path in state.znodes if path.startswith(QUOTA_PATH + b"/")]:
            quotas.count_if_stats(state, path)
        return state

    def _move_nodes(self, state: State) -> None:
        nodes, paths = self.nodes, list(self.nodes)
        child_counts = Counter(map(parent_of, paths))
        child_counts[ROOT] -= 1
        for path in paths:
            node = nodes.pop(path)
            if node.acl is None:
                raise MalformedError(f"the ACL of {show(path)} is missing")
            czxid, mzxid, ctime, mtime, version, creates, aversion, owner, pzxid = STORED_STAT.unpack(
                node.stat
            )
            kind = self._kind(owner) if owner else PERSISTENT
            children = child_counts.get(path, 0)
            # Old releases let the count wrap. zkpy's stops at the top, so that no number comes twice.
            cversion = 2 * (creates if creates >= 0 else INT_MAX) - children
            stat = Stat(
                *(czxid, mzxid, ctime, mtime, version),
                cversion if cversion <= INT_MAX else cversion - 2**32,
                aversion,
                owner if kind == EPHEMERAL else 0,
                *(len(node.data) - 4, children, pzxid),
            )
            parent = state.insert(path, Znode(node.data, stat.pack(), state.acls.intern(node.acl), kind))
            if parent not in state.znodes:
                raise MalformedError(f"the parent of {show(path)} is missing")

    def _kind(self, owner: int) -> int:
        if owner == CONTAINER_OWNER:
            return CONTAINER
        if owner & ~_TTL_MASK in (TTL_OWNER, CONTAINER_OWNER) and owner not in self.timeouts_ms:
            return owner & _TTL_MASK
        return EPHEMERAL


_owner: Final = Struct(">44xq8x").unpack
_changes: Final = Struct(">8xq36xq").unpack


def stored_stat(znode: Znode) -> bytes:
    stat = Stat.unpack(znode.stat)
    if znode.kind == CONTAINER:
        owner = CONTAINER_OWNER
    else:
        owner = TTL_OWNER + znode.kind if znode.kind > 0 else stat.ephemeral_owner
    return STORED_STAT.pack(*stat[:5], create_count(znode.stat), stat.aversion, owner, stat.pzxid)


def digest_share(path: bytes, data: bytes, stat: bytes) -> int:
    """The tree's digest is the sum of these. pzxid moves up to follow the other two zxids."""
    if path.startswith(b"/zookeeper/"):
        return 0
    return crc32(b"".join((path if path != ROOT else b"", data[4:], stat[:16], stat[52:], stat[16:52])))


def show(path: bytes) -> str:
    return repr(path.decode(errors="replace"))
