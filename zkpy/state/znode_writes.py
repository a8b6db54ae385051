"""Writes to one znode: the checks of each, in the order that ZooKeeper makes them."""

from typing import ClassVar, Final

from zkpy.state import acl, quotas
from zkpy.state.overlay import Overlay, Pending
from zkpy.state.records import BUILT_IN_PATHS, CONTAINER, EPHEMERAL, PERSISTENT, is_reapable
from zkpy.state.tags import BaseWrite
from zkpy.state.txns import AclSet, Checked, Created, DataSet, Deleted, Failed
from zkpy.wire import codes, opcodes, paths, stat
from zkpy.wire.jute import INT_MAX
from zkpy.wire.stat import ANY_VERSION, Stat, after_set_data

# Create flags are an enumeration, not bits.
KNOWN_FLAGS: Final = frozenset(range(7))
CONTAINER_FLAG: Final = 4
TTL_FLAGS: Final = frozenset({5, 6})
_EPHEMERAL_FLAGS: Final = frozenset({1, 3})
_SEQUENTIAL_FLAGS: Final = frozenset({2, 3, 6})

_SLASH: Final = ord("/")
_NUL: Final = 0
_TTL_MS_MAX: Final = 2**40 - 1

_PathOrNull = bytes | None


def _missing(path: bytes) -> Failed:
    """A path that exists is valid, so only one that does not needs validating."""
    return Failed(codes.NO_NODE if paths.is_valid(path) else codes.BAD_ARGUMENTS)


class Create(BaseWrite):
    opcode: int
    path: "_PathOrNull"
    data: bytes
    acl: bytes
    flags: int
    ttl_ms: int

    def prepare(self, overlay: Overlay) -> Created | Failed:
        path, flags, zxid = self.path, self.flags, overlay.zxid
        if flags in TTL_FLAGS:
            if not overlay.rules.extended_types_enabled:
                return Failed(codes.UNIMPLEMENTED)
            if not 0 < self.ttl_ms <= _TTL_MS_MAX:
                return Failed(codes.BAD_ARGUMENTS)
        elif flags not in KNOWN_FLAGS or self.opcode == opcodes.CREATE_TTL:
            return Failed(codes.BAD_ARGUMENTS)
        if path is None:
            return Failed(codes.MARSHALLING_ERROR)
        head, slash, name = path.rpartition(b"/")
        if not slash or _NUL in path:
            return Failed(codes.BAD_ARGUMENTS)
        resolved = acl.resolve(overlay.rules, self.acl, overlay.caller.identities)
        if isinstance(resolved, int):
            return Failed(resolved)
        parent_path = head or paths.ROOT
        parent = overlay.find(parent_path)
        if parent is None:
            return Failed(codes.NO_NODE)
        if not overlay.permits(parent.acl, acl.CREATE):
            return Failed(codes.NO_AUTH)
        if flags in _SEQUENTIAL_FLAGS:
            number = stat.create_count(parent.stat)
            if number == INT_MAX:
                return Failed(codes.BAD_ARGUMENTS)
            digits = b"%010d" % number
            path, name = path + digits, name + digits
        if (head == paths.ROOT or not paths.is_valid_name(name)) and path != paths.ROOT:
            return Failed(codes.BAD_ARGUMENTS)
        if overlay.find(path) is not None:
            return Failed(codes.NODE_EXISTS)
        if parent.kind == EPHEMERAL:
            return Failed(codes.NO_CHILDREN_FOR_EPHEMERALS)
        size = len(self.data) - 4
        if overlay.enforces_quota and quotas.would_exceed(overlay.state, path, 1, size):
            return Failed(codes.QUOTA_EXCEEDED)

        kind, owner = self.kind(), 0
        if kind == EPHEMERAL:
            owner = overlay.caller.session_id
            overlay.note_ephemeral(path)
        new_stat = stat.of_new_znode(zxid, overlay.time_ms, owner, size)
        parent_stat = stat.after_child_created(parent.stat, zxid)
        overlay.pending[parent_path] = Pending(parent_stat, parent.acl, parent.kind, zxid)
        overlay.pending[path] = Pending(new_stat, overlay.state.acls.intern(resolved), kind, zxid)
        return Created(path, self.data, resolved, kind, new_stat, parent_stat, self.opcode != opcodes.CREATE)

    def kind(self) -> int:
        # The opcode comes first: the container flag alone makes an ordinary znode.
        if self.opcode == opcodes.CREATE_CONTAINER:
            return CONTAINER
        if self.opcode == opcodes.CREATE_TTL:
            return self.ttl_ms
        return EPHEMERAL if self.flags in _EPHEMERAL_FLAGS else PERSISTENT


class Delete(BaseWrite):
    frees_space: "ClassVar[bool]" = True

    path: "_PathOrNull"
    version: int

    def prepare(self, overlay: Overlay) -> Deleted | Failed:
        path = self.path
        if path is None:
            return Failed(codes.MARSHALLING_ERROR)
        if _SLASH not in path or _NUL in path or path in BUILT_IN_PATHS:
            return Failed(codes.BAD_ARGUMENTS)
        parent = overlay.find(paths.parent_of(path))
        if parent is None:
            return Failed(codes.NO_NODE)
        if not overlay.permits(parent.acl, acl.DELETE):
            return Failed(codes.NO_AUTH)
        znode = overlay.find(path)
        if znode is None:
            return Failed(codes.NO_NODE)
        if self.version != ANY_VERSION and self.version != stat.data_version(znode.stat):
            return Failed(codes.BAD_VERSION)
        if stat.child_count(znode.stat):
            return Failed(codes.NOT_EMPTY)
        return Deleted(path, overlay.delete(path))


class SetData(BaseWrite):
    path: bytes
    data: bytes
    version: int

    def prepare(self, overlay: Overlay) -> DataSet | Failed:
        path = self.path
        znode = overlay.find(path)
        if znode is None:
            return _missing(path)
        if not znode.acl.everyone & acl.WRITE and not overlay.permits(znode.acl, acl.WRITE):
            return Failed(codes.NO_AUTH)
        size = len(self.data) - 4
        if overlay.enforces_quota and quotas.would_exceed(
            overlay.state, path, 0, size - Stat.unpack(znode.stat).data_length
        ):
            return Failed(codes.QUOTA_EXCEEDED)
        new_stat = after_set_data(znode.stat, self.version, overlay.zxid, overlay.time_ms, size)
        if new_stat is None:
            return Failed(codes.BAD_VERSION)
        overlay.pending[path] = Pending(new_stat, znode.acl, znode.kind, overlay.zxid)
        return DataSet(path, self.data, new_stat)


class SetAcl(BaseWrite):
    path: bytes
    acl: bytes
    aversion: int

    def prepare(self, overlay: Overlay) -> AclSet | Failed:
        if not paths.is_valid(self.path):
            return Failed(codes.BAD_ARGUMENTS)
        resolved = acl.resolve(overlay.rules, self.acl, overlay.caller.identities)
        if isinstance(resolved, int):
            return Failed(resolved)
        znode = overlay.find(self.path)
        if znode is None:
            return Failed(codes.NO_NODE)
        if not overlay.permits(znode.acl, acl.ADMIN):
            return Failed(codes.NO_AUTH)
        current = Stat.unpack(znode.stat)
        if self.aversion not in (ANY_VERSION, current.aversion):
            return Failed(codes.BAD_VERSION)
        new_stat = current._replace(aversion=stat.next_version(current.aversion)).pack()
        overlay.put(self.path, new_stat, overlay.state.acls.intern(resolved), znode.kind)
        return AclSet(self.path, resolved, new_stat)


class Check(BaseWrite):
    frees_space: "ClassVar[bool]" = True

    path: bytes
    version: int

    def prepare(self, overlay: Overlay) -> Checked | Failed:
        znode = overlay.find(self.path)
        if znode is None:
            return _missing(self.path)
        if not overlay.permits(znode.acl, acl.READ):
            return Failed(codes.NO_AUTH)
        if self.version != ANY_VERSION and self.version != stat.data_version(znode.stat):
            return Failed(codes.BAD_VERSION)
        return Checked()


class Reap(BaseWrite):
    """The leader's own deletion of a container or TTL znode, which a write under way may have revived."""

    needs_session: "ClassVar[bool]" = False
    frees_space: "ClassVar[bool]" = True

    path: bytes

    def prepare(self, overlay: Overlay) -> Deleted | Failed:
        znode = overlay.find(self.path)
        if znode is None:
            return Failed(codes.NO_NODE)
        if not is_reapable(overlay.rules, znode.kind, znode.stat, overlay.time_ms):
            return Failed(codes.BAD_VERSION)
        return Deleted(self.path, overlay.delete(self.path))
