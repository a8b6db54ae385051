"""The applied state: znodes, sessions, and the indexes that follow from them.

Nothing here checks anything; the leader did that when it prepared the transaction.
"""

from collections import Counter
from typing import TYPE_CHECKING, Final

import msgspec
from zlib_ng.zlib_ng import crc32

from zkpy.state import quotas
from zkpy.state.acl import READ_ONLY_ACL, Acl, AclTable
from zkpy.state.quotas import Quotas
from zkpy.state.records import (
    CONFIG_PATH,
    EPHEMERAL,
    PERSISTENT,
    QUOTA_PATH,
    ZOOKEEPER_PATH,
    Session,
    Znode,
    is_reapable,
)
from zkpy.state.rules import Rules
from zkpy.state.watches import CHILDREN_CHANGED, CREATED, DATA_CHANGED, DELETED, Notification, Watches
from zkpy.structs import Untracked
from zkpy.wire.jute import EMPTY, pack_buffer, pack_buffers
from zkpy.wire.paths import ROOT, parent_of
from zkpy.wire.stat import Stat, after_children_deleted, ephemeral_owner

if TYPE_CHECKING:
    from zkpy.state.snapshot import Upload
    from zkpy.state.txns import Restored, SessionClosed, SessionOpened

# The paths below /zookeeper/quota sort between these. Comparing is quicker than `startswith`.
_QUOTA_PATHS_START: Final = QUOTA_PATH + b"/"
_QUOTA_PATHS_END: Final = QUOTA_PATH + b"0"

_DIGEST_MASK: Final = 2**63 - 1
_PRIME: Final = 2**30 - 35


def _checksum(path: bytes, znode: Znode) -> int:
    """A znode's share of the digest. It is a sum, so a change re-reads only the parts that it touches."""
    seed = crc32(path)
    return (
        crc32(znode.data, seed) + crc32(znode.stat, seed) + seed * (znode.acl.checksum + znode.kind) % _PRIME
    )


def _session_checksum(session: Session) -> int:
    return crc32(msgspec.msgpack.encode(session))


class EphemeralsDeleted(Untracked):
    session: Session
    paths: list[bytes]


class State:
    __slots__ = (
        "_checksums",
        "_listings",
        "acls",
        "approximate_data_size",
        "captures",
        "children",
        "ephemeral_count",
        "ephemerals",
        "last_restore",
        "news",
        "perishable",
        "quotas",
        "rules",
        "sessions",
        "upload",
        "watches",
        "znodes",
        "zxid",
    )

    def __init__(self, rules: Rules, *, built_in: bool = True) -> None:
        self.rules = rules
        self.zxid = 0
        # In order of creation, so a parent comes before its children.
        self.znodes: dict[bytes, Znode] = {}
        self.sessions: dict[int, Session] = {}
        # What applying has caused, in the order that clients must hear it. The caller drains it.
        self.news: list[Notification | SessionOpened | SessionClosed | EphemeralsDeleted | Restored] = []
        self.upload: Upload | None = None
        self.last_restore = (0, 0)  # Its upload's id, and its zxid.
        # For each dump under way: the znodes that have changed since it began, as they were then.
        self.captures: tuple[dict[bytes, Znode], ...] = ()
        self.watches = Watches(rules)
        self.acls = AclTable()
        self.quotas = Quotas()
        # The indexes share the path objects of `znodes`. They are dicts because the garbage collector skips
        # a dict of bytes, and because their order is the same on every replica.
        self.children: dict[bytes, dict[bytes, None]] = {}
        self.ephemerals: dict[int, dict[bytes, None]] = {}
        self.perishable: dict[bytes, None] = {}
        self._listings: dict[bytes, bytes] = {}
        self.ephemeral_count = 0
        self.approximate_data_size = 0
        self._checksums = 0
        if built_in:
            # ZooKeeper never counted these as created, hence the negative cversions.
            for path, stat, acl in (
                (ROOT, Stat(cversion=-1, num_children=1), self.acls.open),
                (ZOOKEEPER_PATH, Stat(cversion=-2, num_children=2), self.acls.open),
                (CONFIG_PATH, Stat(aversion=-1), self.acls.intern(READ_ONLY_ACL)),
                (QUOTA_PATH, Stat(), self.acls.open),
            ):
                self.insert(path, Znode(EMPTY, stat.pack(), acl, PERSISTENT))

    @property
    def digest(self) -> int:
        """Equal on replicas at the same zxid. It leaves out the config znode, which each fills itself."""
        return (self._checksums - _checksum(CONFIG_PATH, self.znodes[CONFIG_PATH])) & _DIGEST_MASK

    @property
    def znode_count(self) -> int:
        """As ZooKeeper reports it, with the root counted twice."""
        return len(self.znodes) + 1

    @property
    def watch_count(self) -> int:
        return self.watches.count

    def listing(self, path: bytes) -> bytes:
        """The names of a znode's children as a jute vector, kept until they change."""
        listing = self._listings.get(path)
        if listing is None:
            children = self.children.get(path)
            if children is None:
                return EMPTY
            name_start = 1 if path == ROOT else len(path) + 1
            listing = self._listings[path] = pack_buffers([child[name_start:] for child in children])
        return listing

    def descendant_count(self, path: bytes) -> int:
        if path == ROOT:
            return len(self.znodes) - 1
        count = 0
        unvisited = [path] if path in self.children else []
        while unvisited:
            children = self.children[unvisited.pop()]
            count += len(children)
            unvisited += children.keys() & self.children.keys()
        return count

    def is_due(self, path: bytes, time_ms: int) -> bool:
        """Whether this is a container or TTL znode that is to be reaped."""
        znode = self.znodes.get(path)
        return znode is not None and is_reapable(self.rules, znode.kind, znode.stat, time_ms)

    # Changes as clients know them: with quotas and watches.

    def create(self, path: bytes, znode: Znode, parent_stat: bytes, zxid: int) -> None:
        parent_path = self.insert(path, znode)
        self._replace_stat(parent_path, parent_stat)
        if _QUOTA_PATHS_START <= path < _QUOTA_PATHS_END:
            quotas.count_if_stats(self, path)
        if self.quotas.paths:
            quotas.charge(self, path, 1, len(znode.data) - 4)
        if self.watches.count:
            self._fire(CREATED, path, znode.acl, zxid)
            self._fire(CHILDREN_CHANGED, parent_path, self.znodes[parent_path].acl, zxid)

    def delete(self, path: bytes, parent_stat: bytes, zxid: int) -> None:
        self._replace_stat(self._remove(path, zxid), parent_stat)

    def set_data(self, path: bytes, data: bytes, stat: bytes, zxid: int) -> None:
        old = self.replace_data(path, data, stat)
        if self.quotas.paths:
            quotas.charge(self, path, 0, len(data) - len(old.data))
        if self.watches.count:
            self._fire(DATA_CHANGED, path, old.acl, zxid)

    def set_acl(self, path: bytes, acl: Acl, stat: bytes) -> None:
        old = self.znodes[path]
        self._preserve(path, old)
        self.znodes[path] = new = Znode(old.data, stat, acl, old.kind)
        self._checksums += _checksum(path, new) - _checksum(path, old)

    def set_config(self, text: bytes, version: int, in_ensemble: bool) -> None:
        """Fill /zookeeper/config on this server alone. `version` is the membership's."""
        old = self.znodes[CONFIG_PATH]
        data = pack_buffer(text)
        stat = Stat.unpack(old.stat)._replace(
            mzxid=version, version=-1 if in_ensemble else 0, data_length=len(text)
        )
        self.replace_data(CONFIG_PATH, data, stat.pack())
        if data != old.data:
            self._fire(DATA_CHANGED, CONFIG_PATH, old.acl, self.zxid)

    def become(self, other: "State") -> None:
        """Takes over its znodes and sessions, and fires no watch. The membership on show stays this one's."""
        config = self.znodes[CONFIG_PATH]
        self.captures = ()  # They go on reading the old znodes, which no longer change.
        self.znodes, self.sessions, self.acls = other.znodes, other.sessions, other.acls
        self.children, self.ephemerals, self.perishable = other.children, other.ephemerals, other.perishable
        self.quotas, self._listings, self._checksums = other.quotas, other._listings, other._checksums
        self.ephemeral_count, self.approximate_data_size = other.ephemeral_count, other.approximate_data_size
        shown = Stat.unpack(config.stat)
        stat = Stat.unpack(self.znodes[CONFIG_PATH].stat)._replace(
            mzxid=shown.mzxid, version=shown.version, data_length=shown.data_length
        )
        self.replace_data(CONFIG_PATH, config.data, stat.pack())

    def put_session(self, session: Session) -> None:
        if old := self.sessions.get(session.id):
            self._checksums -= _session_checksum(old)
        self.sessions[session.id] = session
        self._checksums += _session_checksum(session)

    def close_session(self, session_id: int, zxid: int) -> None:
        session = self.sessions.pop(session_id)
        self._checksums -= _session_checksum(session)
        if ephemerals := self.ephemerals.get(session_id):
            paths = list(ephemerals)
            for path, count in Counter([self._remove(path, zxid) for path in paths]).items():
                self._replace_stat(path, after_children_deleted(self.znodes[path].stat, zxid, count))
            if self.rules.audit:
                self.news.append(EphemeralsDeleted(session, paths))

    # Their parts, which keep the indexes and the digest.

    def insert(self, path: bytes, znode: Znode) -> bytes:
        """Store and index a new znode, and return its parent's path."""
        self.znodes[path] = znode
        self._checksums += _checksum(path, znode)
        self.approximate_data_size += len(path) + len(znode.data) - 4
        parent_path = parent_of(path)
        siblings = self.children.get(parent_path)
        if siblings is not None:
            siblings[path] = None
            if parent_path in self._listings:
                del self._listings[parent_path]
        elif path != ROOT:
            self.children[parent_path] = {path: None}
        if znode.kind == EPHEMERAL:
            self.ephemerals.setdefault(ephemeral_owner(znode.stat), {})[path] = None
            self.ephemeral_count += 1
        elif znode.kind != PERSISTENT:
            self.perishable[path] = None
        if _QUOTA_PATHS_START <= path < _QUOTA_PATHS_END:
            self.quotas.notice_inserted(path)
        return parent_path

    def replace_data(self, path: bytes, data: bytes, stat: bytes) -> Znode:
        """Returns the znode as it was."""
        old = self.znodes[path]
        if self.captures:
            self._preserve(path, old)
        self.znodes[path] = Znode(data, stat, old.acl, old.kind)
        seed = crc32(path)
        self._checksums += (
            crc32(data, seed) - crc32(old.data, seed) + crc32(stat, seed) - crc32(old.stat, seed)
        )
        self.approximate_data_size += len(data) - len(old.data)
        return old

    def _replace_stat(self, path: bytes, stat: bytes) -> None:
        old = self.znodes[path]
        if self.captures:
            self._preserve(path, old)
        self.znodes[path] = Znode(old.data, stat, old.acl, old.kind)
        seed = crc32(path)
        self._checksums += crc32(stat, seed) - crc32(old.stat, seed)

    def _remove(self, path: bytes, zxid: int) -> bytes:
        """All of a delete but the parent's Stat. Returns the parent's path."""
        znode = self.znodes.pop(path)
        if self.captures:
            self._preserve(path, znode)
        self._checksums -= _checksum(path, znode)
        self.approximate_data_size -= len(path) + len(znode.data) - 4
        parent_path = parent_of(path)
        siblings = self.children[parent_path]
        del siblings[path]
        if not siblings:
            del self.children[parent_path]
        if parent_path in self._listings:
            del self._listings[parent_path]
        if znode.kind == EPHEMERAL:
            owner = ephemeral_owner(znode.stat)
            owned = self.ephemerals[owner]
            del owned[path]
            if not owned:
                del self.ephemerals[owner]
            self.ephemeral_count -= 1
        elif znode.kind != PERSISTENT:
            del self.perishable[path]
        if self.quotas.paths:
            if _QUOTA_PATHS_START <= path < _QUOTA_PATHS_END:
                self.quotas.notice_removed(path)
            quotas.charge(self, path, -1, 4 - len(znode.data))
        if self.watches.count:
            self._fire(DELETED, path, znode.acl, zxid)
            self._fire(CHILDREN_CHANGED, parent_path, self.znodes[parent_path].acl, zxid)
        return parent_path

    def _preserve(self, path: bytes, znode: Znode) -> None:
        for earlier in self.captures:
            earlier.setdefault(path, znode)

    def _fire(self, event: int, path: bytes, acl: Acl, zxid: int) -> None:
        if notification := self.watches.fire(event, path, acl, zxid):
            self.news.append(notification)
