"""Every write, the multi that joins several, and the decoder for each opcode."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, Final

from zkpy.state import acl
from zkpy.state.overlay import BaseWrite, Caller, Overlay
from zkpy.state.records import CONFIG_PATH, EPHEMERAL
from zkpy.state.session_writes import AttachSession, CloseSession, CreateSession, ExpireSession
from zkpy.state.txns import Checked, Created, Failed, MultiDone, MultiFailed, OpTxn
from zkpy.state.znode_writes import (
    CONTAINER_FLAG,
    KNOWN_FLAGS,
    TTL_FLAGS,
    Check,
    Create,
    Delete,
    Reap,
    SetAcl,
    SetData,
)
from zkpy.wire import codes, opcodes
from zkpy.wire.frames import read_multi_header
from zkpy.wire.jute import NULL, MarshallingError, Reader

__all__ = [
    "DECODERS",
    "AttachSession",
    "Caller",
    "CloseSession",
    "CreateSession",
    "ExpireSession",
    "Reap",
    "Reconfig",
    "Refused",
    "Write",
    "makes_ephemeral",
]

# The ACLs of one multi once `auth` is expanded: four times what a default frame can spell out.
MULTI_ACL_BYTES_MAX: Final = 4 * 1024 * 1024

Op = Create | Delete | SetData | Check


class Refused(BaseWrite, tag=0):
    """A write whose failure is already known. It still takes its turn, and a zxid."""

    code: int

    def prepare(self, overlay: Overlay) -> Failed:
        return Failed(self.code)


class Multi(BaseWrite, tag=7):
    ops: list[Op]

    @property
    def frees_space(self) -> bool:  # type: ignore[override]
        return all(op.frees_space for op in self.ops)

    def prepare(self, overlay: Overlay) -> MultiDone | MultiFailed | Failed:
        layer = overlay.nested()
        done: list[OpTxn] = []
        acl_growth_bytes = 0
        for op in self.ops:
            txn = op.prepare(layer)
            if isinstance(op, Create) and isinstance(txn, Created):
                acl_growth_bytes += len(txn.acl) - len(op.acl)
                if acl_growth_bytes > MULTI_ACL_BYTES_MAX:
                    txn = Failed(codes.INVALID_ACL)
            if isinstance(txn, Failed):
                # A null where a string is needed spoils the whole request, not just its op.
                if txn.code == codes.MARSHALLING_ERROR:
                    return txn
                return MultiFailed(len(done), txn.code, len(self.ops) - len(done) - 1)
            done.append(txn)
        overlay.merge(layer)
        return MultiDone(done)


class Reconfig(BaseWrite, tag=14):
    """Preparing it checks only the session and the permission. The membership is not part of the state."""

    frees_space: ClassVar[bool] = True

    joining: str
    leaving: str
    new_members: str
    from_config: int
    waited_s: float = 0.0  # For joiners to catch up.
    patient: bool = True  # Whether its client can wait longer.

    @staticmethod
    def decode(body: bytes) -> "Reconfig":
        reader = Reader(body)
        joining, leaving, new_members = (reader.read_string() or "" for _ in range(3))
        return Reconfig(joining, leaving, new_members, reader.read_long())

    def prepare(self, overlay: Overlay) -> Checked | Failed:
        znode = overlay.find(CONFIG_PATH)
        return Checked() if znode and overlay.permits(znode.acl, acl.WRITE) else Failed(codes.NO_AUTH)


_SessionWrite = CreateSession | AttachSession | CloseSession | ExpireSession
Write = Op | SetAcl | Reap | Multi | Refused | Reconfig | _SessionWrite


def makes_ephemeral(write: Write) -> bool:
    ops = write.ops if isinstance(write, Multi) else [write]
    return any(isinstance(op, Create) and op.kind() == EPHEMERAL for op in ops)


_CREATE_OPCODES: Final = (opcodes.CREATE, opcodes.CREATE2, opcodes.CREATE_CONTAINER, opcodes.CREATE_TTL)
_OP_READERS: Final[dict[int, Callable[[Reader], Op]]] = {
    **{opcode: partial(Create.read, opcode) for opcode in _CREATE_OPCODES},
    opcodes.DELETE: Delete.read,
    opcodes.SET_DATA: SetData.read,
    opcodes.CHECK: Check.read,
}


class _NullAclError(MarshallingError):
    """The one fault in a multi for which ZooKeeper spends no zxid."""


def _read_op(opcode: int, reader: Reader) -> Op:
    if opcode not in _OP_READERS:
        raise MarshallingError(f"a multi cannot hold opcode {opcode}")
    op = _OP_READERS[opcode](reader)
    if isinstance(op, Create):
        # Here, unlike outside a multi, the flags can overrule the opcode.
        if opcode != opcodes.CREATE_TTL:
            if op.acl == NULL and op.flags in KNOWN_FLAGS:
                raise _NullAclError("a null ACL in a multi")
            if op.flags not in KNOWN_FLAGS or op.flags in TTL_FLAGS:
                raise MarshallingError(f"opcode {opcode} cannot have flags {op.flags}")
        elif op.flags not in TTL_FLAGS:
            op.opcode = opcodes.CREATE
        if op.flags == CONTAINER_FLAG:
            op.opcode = opcodes.CREATE_CONTAINER
    return op


def _read_multi(reader: Reader) -> Multi | Refused:
    ops: list[Op] = []
    has_null_path = False
    try:
        while (opcode := read_multi_header(reader)) is not None:
            # Every op starts with its path.
            has_null_path |= reader.buffer.startswith(NULL, reader.offset)
            ops.append(_read_op(opcode, reader))
    except _NullAclError:
        raise
    except MarshallingError:
        # Unlike a single write, a multi that cannot be decoded takes a zxid.
        return Refused(codes.MARSHALLING_ERROR)
    return Refused(codes.MARSHALLING_ERROR) if has_null_path else Multi(ops)


def _decoder(read: Callable[[Reader], Write]) -> Callable[[bytes, int, int], Write]:
    return lambda buffer, start, end: read(Reader(buffer, start, end))


# Each takes a buffer and the bounds of the request's body in it, and may raise MarshallingError.
DECODERS: Final[dict[int, Callable[[bytes, int, int], Write]]] = {
    **{opcode: _decoder(_OP_READERS[opcode]) for opcode in _CREATE_OPCODES},
    opcodes.DELETE: _decoder(Delete.read),
    opcodes.SET_DATA: SetData.decode,
    opcodes.SET_ACL: _decoder(SetAcl.read),
    opcodes.MULTI: _decoder(_read_multi),
    opcodes.CLOSE_SESSION: lambda buffer, start, end: CloseSession(),
}
