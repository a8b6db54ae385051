"""Writes to one znode: how each is decoded, and its checks in the order that ZooKeeper makes them."""

from typing import ClassVar, Final

from zkpy.state import acl, quotas
from zkpy.state.overlay import BaseWrite, Overlay, Pending
from zkpy.state.records import BUILT_IN_PATHS, CONTAINER, EPHEMERAL, PERSISTENT, is_reapable
from zkpy.state.txns import AclSet, Checked, Created, DataSet, Deleted, Failed
from zkpy.wire import codes, opcodes, paths, stat
from zkpy.wire.jute import INT_MAX, MarshallingError, Reader, skip_buffer, unpack_int
from zkpy.wire.stat import ANY_VERSION, Stat, after_set_data

# Create flags are an enumeration, not bits.
KNOWN_FLAGS: Final = range(7)
CONTAINER_FLAG: Final = 4
TTL_FLAGS: Final = (5, 6)
_EPHEMERAL_FLAGS: Final = (1, 3)
_SEQUENTIAL_FLAGS: Final = (2, 3, 6)

_SLASH: Final = ord("/")
_NUL: Final = 0
_NO_TTL: Final = -1
_TTL_MS_MAX: Final = 2**40 - 1


def _missing(path: bytes) -> Failed:
    """A path that exists is valid, so only one that does not needs validating."""
    return Failed(codes.NO_NODE if paths.is_valid(path) else codes.BAD_ARGUMENTS)


class Create(BaseWrite, tag=1):
    opcode: int
    path: bytes | None
    data: bytes
    acl: bytes
    flags: int
    ttl_ms: int

    @staticmethod
    def read(opcode: int, reader: Reader) -> "Create":
        return Create(
            opcode,
            reader.read_buffer(),
            reader.read_encoded_buffer(),
            acl.read_acl(reader),
            reader.read_int(),
            reader.read_long() if opcode == opcodes.CREATE_TTL else _NO_TTL,
        )

    def _ttl_fits_flags(self) -> bool:
        if self.flags in TTL_FLAGS:
            return 0 < self.ttl_ms <= _TTL_MS_MAX
        return self.opcode != opcodes.CREATE_TTL

    def prepare(self, overlay: Overlay) -> Created | Failed:
        path, flags = self.path, self.flags
        if flags in TTL_FLAGS and not overlay.rules.extended_types_enabled:
            return Failed(codes.UNIMPLEMENTED)
        if flags not in KNOWN_FLAGS or not self._ttl_fits_flags():
            return Failed(codes.BAD_ARGUMENTS)
        if path is None:
            return Failed(codes.MARSHALLING_ERROR)
        if _SLASH not in path or _NUL in path:
            return Failed(codes.BAD_ARGUMENTS)
        resolved = acl.resolve(overlay.rules, self.acl, overlay.caller.identities)
        if isinstance(resolved, int):
            return Failed(resolved)
        parent_path = paths.parent_of(path)
        parent = overlay.find(parent_path)
        if parent is None:
            return Failed(codes.NO_NODE)
        if not overlay.permits(parent.acl, acl.CREATE):
            return Failed(codes.NO_AUTH)
        if flags in _SEQUENTIAL_FLAGS:
            number = stat.create_count(parent.stat)
            if number == INT_MAX:
                return Failed(codes.BAD_ARGUMENTS)
            path += b"%010d" % number
        if not paths.is_valid(path):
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
        new_stat = stat.of_new_znode(overlay.zxid, overlay.time_ms, owner, size)
        parent_stat = stat.after_child_created(parent.stat, overlay.zxid)
        overlay.put(parent_path, parent_stat, parent.acl, parent.kind)
        overlay.put(path, new_stat, overlay.state.acls.intern(resolved), kind)
        return Created(path, self.data, resolved, kind, new_stat, parent_stat, self.opcode != opcodes.CREATE)

    def kind(self) -> int:
        # The opcode comes first: the container flag alone makes an ordinary znode.
        if self.opcode == opcodes.CREATE_CONTAINER:
            return CONTAINER
        if self.opcode == opcodes.CREATE_TTL:
            return self.ttl_ms
        return EPHEMERAL if self.flags in _EPHEMERAL_FLAGS else PERSISTENT


class Delete(BaseWrite, tag=2):
    frees_space: ClassVar[bool] = True

    path: bytes | None
    version: int

    @staticmethod
    def read(reader: Reader) -> "Delete":
        return Delete(reader.read_buffer(), reader.read_int())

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
        current = Stat.unpack(znode.stat)
        if self.version not in (ANY_VERSION, current.version):
            return Failed(codes.BAD_VERSION)
        if current.num_children:
            return Failed(codes.NOT_EMPTY)
        return Deleted(path, overlay.delete(path))


class SetData(BaseWrite, tag=3):
    path: bytes
    data: bytes
    version: int

    @staticmethod
    def decode(buffer: bytes, start: int, end: int) -> "SetData":
        """The commonest write, so it does without a Reader. A null path reads as empty: both are invalid."""
        data_start = skip_buffer(buffer, start, end)
        data_end = skip_buffer(buffer, data_start, end)
        if data_end + 4 > end:
            raise MarshallingError
        return SetData(
            buffer[start + 4 : data_start], buffer[data_start:data_end], unpack_int(buffer, data_end)[0]
        )

    @staticmethod
    def read(reader: Reader) -> "SetData":
        write = SetData.decode(reader.buffer, reader.offset, reader.end)
        reader.skip(4 + len(write.path) + len(write.data) + 4)
        return write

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


class SetAcl(BaseWrite, tag=4):
    path: bytes
    acl: bytes
    aversion: int

    @staticmethod
    def read(reader: Reader) -> "SetAcl":
        return SetAcl(reader.read_buffer() or b"", acl.read_acl(reader), reader.read_int())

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


class Check(BaseWrite, tag=5):
    frees_space: ClassVar[bool] = True

    path: bytes
    version: int

    @staticmethod
    def read(reader: Reader) -> "Check":
        return Check(reader.read_buffer() or b"", reader.read_int())

    def prepare(self, overlay: Overlay) -> Checked | Failed:
        znode = overlay.find(self.path)
        if znode is None:
            return _missing(self.path)
        if not overlay.permits(znode.acl, acl.READ):
            return Failed(codes.NO_AUTH)
        if self.version not in (ANY_VERSION, Stat.unpack(znode.stat).version):
            return Failed(codes.BAD_VERSION)
        return Checked()


class Reap(BaseWrite, tag=6):
    """The leader's own deletion of a container or TTL znode, which a write under way may have revived."""

    needs_session: ClassVar[bool] = False
    frees_space: ClassVar[bool] = True

    path: bytes

    def prepare(self, overlay: Overlay) -> Deleted | Failed:
        znode = overlay.find(self.path)
        if znode is None:
            return Failed(codes.NO_NODE)
        if not is_reapable(overlay.rules, znode.kind, znode.stat, overlay.time_ms):
            return Failed(codes.BAD_VERSION)
        return Deleted(self.path, overlay.delete(self.path))
