"""From the bytes of a request to its write. Most of them are read in place, as this is the hot path."""

from collections.abc import Callable
from typing import Any, Final

from zkpy.state.acl import acl_at
from zkpy.state.session_writes import CloseSession
from zkpy.state.writes import Multi, Op, Refused, Write
from zkpy.state.znode_writes import (
    CONTAINER_FLAG,
    KNOWN_FLAGS,
    TTL_FLAGS,
    Check,
    Create,
    Delete,
    SetAcl,
    SetData,
)
from zkpy.wire import codes, opcodes
from zkpy.wire.frames import MULTI_HEADER_BYTES, unpack_multi_header
from zkpy.wire.jute import LONG, NULL, MarshallingError, skip_buffer, unpack_int

# Takes a buffer and the bounds of a request's body in it. It adds the write to the list and returns where the
# write ends, or raises MarshallingError and adds nothing.
Decoder = Callable[[bytes, int, int, list[Any]], int]

_NO_TTL: Final = -1
_SIGN_BIT: Final = 0x80


class _NullAclError(MarshallingError):
    """The one fault in a multi for which ZooKeeper spends no zxid."""


def _creator(opcode: int) -> Decoder:
    tail_bytes = 12 if opcode == opcodes.CREATE_TTL else 4

    def create(buffer: bytes, start: int, end: int, writes: list[Any]) -> int:
        path_end = skip_buffer(buffer, start, end)
        data_end = skip_buffer(buffer, path_end, end)
        acl = acl_at(buffer, data_end, end)
        acl_end = data_end + len(acl)
        if acl_end + tail_bytes > end:
            raise MarshallingError
        path = None if buffer[start] & _SIGN_BIT else buffer[start + 4 : path_end]
        ttl_ms = LONG.unpack_from(buffer, acl_end + 4)[0] if tail_bytes > 4 else _NO_TTL
        writes.append(
            Create(opcode, path, buffer[path_end:data_end], acl, unpack_int(buffer, acl_end)[0], ttl_ms)
        )
        return acl_end + tail_bytes

    return create


def _delete(buffer: bytes, start: int, end: int, writes: list[Any]) -> int:
    path_end = skip_buffer(buffer, start, end - 4)
    path = None if buffer[start] & _SIGN_BIT else buffer[start + 4 : path_end]
    writes.append(Delete(path, unpack_int(buffer, path_end)[0]))
    return path_end + 4


# For the rest a null path reads as empty: both are invalid.


def _set_data(buffer: bytes, start: int, end: int, writes: list[Any]) -> int:
    path_end = skip_buffer(buffer, start, end)
    data_end = skip_buffer(buffer, path_end, end - 4)
    writes.append(
        SetData(buffer[start + 4 : path_end], buffer[path_end:data_end], unpack_int(buffer, data_end)[0])
    )
    return data_end + 4


def _set_acl(buffer: bytes, start: int, end: int, writes: list[Any]) -> int:
    path_end = skip_buffer(buffer, start, end)
    acl = acl_at(buffer, path_end, end - 4)
    acl_end = path_end + len(acl)
    writes.append(SetAcl(buffer[start + 4 : path_end], acl, unpack_int(buffer, acl_end)[0]))
    return acl_end + 4


def _check(buffer: bytes, start: int, end: int, writes: list[Any]) -> int:
    path_end = skip_buffer(buffer, start, end - 4)
    writes.append(Check(buffer[start + 4 : path_end], unpack_int(buffer, path_end)[0]))
    return path_end + 4


def _close_session(buffer: bytes, start: int, end: int, writes: list[Any]) -> int:
    writes.append(CloseSession())
    return start


def _settle_flags(op: Create) -> None:
    """In a multi, unlike outside one, the flags can overrule the opcode."""
    if op.opcode != opcodes.CREATE_TTL:
        if op.acl == NULL and op.flags in KNOWN_FLAGS:
            raise _NullAclError("a null ACL in a multi")
        if op.flags not in KNOWN_FLAGS or op.flags in TTL_FLAGS:
            raise MarshallingError(f"opcode {op.opcode} cannot have flags {op.flags}")
    elif op.flags not in TTL_FLAGS:
        op.opcode = opcodes.CREATE
    if op.flags == CONTAINER_FLAG:
        op.opcode = opcodes.CREATE_CONTAINER


def _multi(buffer: bytes, start: int, end: int, writes: list[Any]) -> int:
    ops: list[Op] = []
    has_null_path = False
    try:
        while (body_start := start + MULTI_HEADER_BYTES) <= end:
            opcode, done = unpack_multi_header(buffer, start)
            if done:
                if has_null_path:
                    break
                writes.append(Multi(ops))
                return body_start
            start = _OP_DECODERS[opcode](buffer, body_start, end, ops)
            if buffer[body_start] & _SIGN_BIT:  # Every op starts with its path.
                has_null_path = True
            if type(op := ops[-1]) is Create:
                _settle_flags(op)
    except _NullAclError:
        raise
    except (MarshallingError, KeyError):
        pass
    # Unlike a single write, a multi that cannot be decoded takes a zxid.
    writes.append(Refused(codes.MARSHALLING_ERROR))
    return end


_CREATE_OPCODES: Final = (opcodes.CREATE, opcodes.CREATE2, opcodes.CREATE_CONTAINER, opcodes.CREATE_TTL)
_ANYWHERE: Final[dict[int, Decoder]] = {
    **{opcode: _creator(opcode) for opcode in _CREATE_OPCODES},
    opcodes.DELETE: _delete,
    opcodes.SET_DATA: _set_data,
}
_OP_DECODERS: Final[dict[int, Decoder]] = {**_ANYWHERE, opcodes.CHECK: _check}
DECODERS: Final[dict[int, Decoder]] = {
    **_ANYWHERE,
    opcodes.SET_ACL: _set_acl,
    opcodes.MULTI: _multi,
    opcodes.CLOSE_SESSION: _close_session,
}


def decode_write(opcode: int, buffer: bytes, start: int, end: int) -> Write:
    writes: list[Write] = []
    DECODERS[opcode](buffer, start, end, writes)
    return writes[0]
