"""Transactions: the outcome of each write, as the leader decided it.

These are the log's format. Each has a number in `tags`. Add fields only at the end, with a default.
`data` is a jute `buf` and `acl` a jute vector; every Stat is the one that results.
"""

from typing import Final

from zkpy.errors import InvariantError
from zkpy.state.records import Session, Znode
from zkpy.state.snapshot import Upload
from zkpy.state.tags import TaggedTxn
from zkpy.state.tree import State
from zkpy.wire import codes, frames, opcodes
from zkpy.wire.frames import MULTI_END, REPLY_HEADER_BYTES, multi_error, pack_multi_header, pack_reply_header
from zkpy.wire.jute import pack_int
from zkpy.wire.stat import STAT_BYTES

_HEADER_AND_STAT_BYTES: Final = REPLY_HEADER_BYTES + STAT_BYTES
_RESULT_HEADERS: Final = {
    opcode: pack_multi_header(opcode, False, codes.OK)
    for opcode in (opcodes.CREATE, opcodes.CREATE2, opcodes.DELETE, opcodes.SET_DATA, opcodes.CHECK)
}


class _Txn(TaggedTxn):
    def apply(self, state: State, zxid: int) -> None:
        """Change the state, and add what clients must hear to its news."""

    def reply(self, xid: int, zxid: int) -> bytes:
        """The frame that answers the write."""
        return pack_reply_header(REPLY_HEADER_BYTES, xid, zxid, codes.OK)


class Failed(_Txn):
    code: int

    def reply(self, xid: int, zxid: int) -> bytes:
        return frames.reply(xid, zxid, self.code)


class Created(_Txn):
    path: bytes
    data: bytes
    acl: bytes
    kind: int
    stat: bytes
    parent_stat: bytes
    reply_has_stat: bool

    def apply(self, state: State, zxid: int) -> None:
        znode = Znode(self.data, self.stat, state.acls.intern(self.acl), self.kind)
        state.create(self.path, znode, self.parent_stat, zxid)

    def reply(self, xid: int, zxid: int) -> bytes:
        return frames.reply(xid, zxid, codes.OK, self._body())

    def result(self) -> bytes:
        opcode = opcodes.CREATE2 if self.reply_has_stat else opcodes.CREATE
        return _RESULT_HEADERS[opcode] + self._body()

    def _body(self) -> bytes:
        return pack_int(len(self.path)) + self.path + (self.stat if self.reply_has_stat else b"")


class Deleted(_Txn):
    path: bytes
    parent_stat: bytes

    def apply(self, state: State, zxid: int) -> None:
        state.delete(self.path, self.parent_stat, zxid)

    def result(self) -> bytes:
        return _RESULT_HEADERS[opcodes.DELETE]


class DataSet(_Txn):
    path: bytes
    data: bytes
    stat: bytes

    def apply(self, state: State, zxid: int) -> None:
        state.set_data(self.path, self.data, self.stat, zxid)

    def reply(self, xid: int, zxid: int) -> bytes:
        return pack_reply_header(_HEADER_AND_STAT_BYTES, xid, zxid, 0) + self.stat

    def result(self) -> bytes:
        return _RESULT_HEADERS[opcodes.SET_DATA] + self.stat


class AclSet(_Txn):
    path: bytes
    acl: bytes
    stat: bytes

    def apply(self, state: State, zxid: int) -> None:
        state.set_acl(self.path, state.acls.intern(self.acl), self.stat)

    def reply(self, xid: int, zxid: int) -> bytes:
        return frames.reply(xid, zxid, codes.OK, self.stat)


class Checked(_Txn):
    def result(self) -> bytes:
        return _RESULT_HEADERS[opcodes.CHECK]


# What a multi may hold. `result` is an op's part of the reply.
OpTxn = Created | Deleted | DataSet | Checked


class MultiDone(_Txn):
    ops: "list[OpTxn]"

    def apply(self, state: State, zxid: int) -> None:
        for op in self.ops:
            op.apply(state, zxid)

    def reply(self, xid: int, zxid: int) -> bytes:
        return frames.reply(xid, zxid, codes.OK, b"".join([op.result() for op in self.ops]) + MULTI_END)


class MultiFailed(_Txn):
    ops_before: int
    code: int
    ops_after: int

    def reply(self, xid: int, zxid: int) -> bytes:
        results = (
            multi_error(codes.OK) * self.ops_before
            + multi_error(self.code)
            + multi_error(codes.RUNTIME_INCONSISTENCY) * self.ops_after
        )
        # The error is in the results alone; the header says OK.
        return frames.reply(xid, zxid, codes.OK, results + MULTI_END)


class SessionOpened(_Txn):
    """A session was created or re-attached. Its client is answered with `frames.connect_reply`."""

    session: Session

    def apply(self, state: State, zxid: int) -> None:
        state.put_session(self.session)
        state.news.append(self)


class SessionClosed(_Txn):
    """Also deletes every znode whose Stat names the session as its owner."""

    session_id: int
    expired: bool
    by_operator: bool = False

    def apply(self, state: State, zxid: int) -> None:
        state.close_session(self.session_id, zxid)
        state.news.append(self)


class ChunkUploaded(_Txn):
    """The next chunk of a snapshot that is to replace the tree."""

    upload_id: int
    chunk: bytes

    def apply(self, state: State, zxid: int) -> None:
        state.upload = state.upload or Upload(self.upload_id, state.rules)
        state.upload.add(self.chunk)


class UploadDropped(_Txn):
    def apply(self, state: State, zxid: int) -> None:
        state.upload = None


class Restored(_Txn):
    """The upload replaces the tree, and every session expires."""

    def apply(self, state: State, zxid: int) -> None:
        if (upload := state.upload) is None:
            raise InvariantError(f"the restore at {zxid:#x} has no upload")
        state.news.append(self)
        state.news += [SessionClosed(session_id, expired=True) for session_id in state.sessions]
        state.become(upload.loader.finish())
        state.upload, state.last_restore = None, (upload.id, zxid)


_RestoreTxn = ChunkUploaded | UploadDropped | Restored
Txn = Failed | OpTxn | AclSet | MultiDone | MultiFailed | SessionOpened | SessionClosed | _RestoreTxn
