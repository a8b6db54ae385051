"""How transactions and writes are encoded: as arrays that start with these numbers.

Transactions are the log's format, and writes are the peer protocol's, so never change or reuse a number.
They stand here because mypyc drops the keywords of a class statement. It also keeps a generic type of a field
only if that is in quotes, and a union only by a name in quotes.
"""

from typing import ClassVar, Final

from msgspec import Struct

_ABSTRACT: Final = -1

_TXN_TAGS: Final = {
    "Failed": 0,
    "Created": 1,
    "Deleted": 2,
    "DataSet": 3,
    "AclSet": 4,
    "Checked": 5,
    "MultiDone": 6,
    "MultiFailed": 7,
    "SessionOpened": 8,
    "SessionClosed": 9,
    "ChunkUploaded": 10,
    "UploadDropped": 11,
    "Restored": 12,
    "TaggedTxn": _ABSTRACT,
    "_Txn": _ABSTRACT,
}

_WRITE_TAGS: Final = {
    "Refused": 0,
    "Create": 1,
    "Delete": 2,
    "SetData": 3,
    "SetAcl": 4,
    "Check": 5,
    "Reap": 6,
    "Multi": 7,
    "CreateSession": 10,
    "AttachSession": 11,
    "CloseSession": 12,
    "ExpireSession": 13,
    "Reconfig": 14,
    "Restore": 15,
    "BaseWrite": _ABSTRACT,
    "_SessionWrite": _ABSTRACT,
    "_Handshake": _ABSTRACT,
}


class TaggedTxn(Struct, array_like=True, gc=False, tag=_TXN_TAGS.__getitem__):
    pass


class BaseWrite(Struct, array_like=True, gc=False, tag=_WRITE_TAGS.__getitem__):
    """A request to change the state."""

    # Whether the caller's session must be alive, and of the caller's generation.
    needs_session: ClassVar[bool] = True
    # Whether a server with a full disk still takes it.
    frees_space: ClassVar[bool] = False
