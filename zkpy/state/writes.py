"""Every write, and the multi that joins several."""

from enum import IntEnum
from typing import ClassVar, Final

from zkpy.state import acl
from zkpy.state.overlay import Overlay
from zkpy.state.records import CONFIG_PATH, EPHEMERAL, Caller
from zkpy.state.session_writes import AttachSession, CloseSession, CreateSession, ExpireSession
from zkpy.state.tags import BaseWrite
from zkpy.state.txns import Checked, Created, Failed, MultiDone, MultiFailed, OpTxn
from zkpy.state.znode_writes import (
    Check,
    Create,
    Delete,
    Reap,
    SetAcl,
    SetData,
)
from zkpy.wire import codes
from zkpy.wire.jute import Reader

__all__ = [
    "AttachSession",
    "Caller",
    "CloseSession",
    "CreateSession",
    "ExpireSession",
    "Reap",
    "Reconfig",
    "Refused",
    "Restore",
    "RestoreStep",
    "Write",
    "makes_ephemeral",
]

# The ACLs of one multi once `auth` is expanded: four times what a default frame can spell out.
MULTI_ACL_BYTES_MAX: Final = 4 * 1024 * 1024

Op = Create | Delete | SetData | Check


class Refused(BaseWrite):
    """A write whose failure is already known. It still takes its turn, and a zxid."""

    code: int

    def prepare(self, overlay: Overlay) -> Failed:
        return Failed(self.code)


class Multi(BaseWrite):
    ops: "list[Op]"

    @property
    def frees_space(self) -> bool:  # type: ignore[override]
        return all(op.frees_space for op in self.ops)

    def prepare(self, overlay: Overlay) -> MultiDone | MultiFailed | Failed:
        overlay.begin_multi()
        txn = self._prepare_ops(overlay)
        overlay.end_multi(keep=type(txn) is MultiDone)
        return txn

    def _prepare_ops(self, overlay: Overlay) -> MultiDone | MultiFailed | Failed:
        done: list[OpTxn] = []
        acl_growth_bytes = 0
        for op in self.ops:
            txn = op.prepare(overlay)
            if type(txn) is Created and type(op) is Create:
                acl_growth_bytes += len(txn.acl) - len(op.acl)
                if acl_growth_bytes > MULTI_ACL_BYTES_MAX:
                    txn = Failed(codes.INVALID_ACL)
            if isinstance(txn, Failed):
                # A null where a string is needed spoils the whole request, not just its op.
                if txn.code == codes.MARSHALLING_ERROR:
                    return txn
                return MultiFailed(len(done), txn.code, len(self.ops) - len(done) - 1)
            done.append(txn)
        return MultiDone(done)


class Reconfig(BaseWrite):
    """Preparing it checks only the session and the permission. The membership is not part of the state."""

    frees_space: "ClassVar[bool]" = True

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


class RestoreStep(IntEnum):
    CHUNK = 0
    SWAP = 1
    DROP = 2


class Restore(BaseWrite):
    """A step in replacing the tree. No client sends it, and the leader judges it apart from the tree."""

    needs_session: "ClassVar[bool]" = False
    frees_space: "ClassVar[bool]" = True  # Its refusal for want of space must be a transaction.

    id: int
    step: RestoreStep
    index: int = 0
    chunk: bytes = b""

    def prepare(self, overlay: Overlay) -> Failed:
        return Failed(codes.BAD_ARGUMENTS)


_SessionWrite = CreateSession | AttachSession | CloseSession | ExpireSession
Write = Op | SetAcl | Reap | Multi | Refused | Reconfig | Restore | _SessionWrite


def makes_ephemeral(write: Write) -> bool:
    ops = write.ops if isinstance(write, Multi) else [write]
    return any(isinstance(op, Create) and op.kind() == EPHEMERAL for op in ops)
