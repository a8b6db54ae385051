"""The handshake, and the frames that a server sends. Each is returned whole, with its length."""

import struct
from typing import Final

from zkpy.structs import Untracked
from zkpy.wire import opcodes
from zkpy.wire.jute import Reader, pack_buffer, pack_int, skip_buffer

NOTIFICATION_XID: Final = -1
PING_XID: Final = -2

REPLY_HEADER_BYTES: Final = 16
# Takes the frame's length, the xid, the zxid and the error code.
pack_reply_header: Final = struct.Struct(">iiqi").pack

# Takes an op's type, whether it ends the list, and its error code.
pack_multi_header: Final = struct.Struct(">i?i").pack
unpack_multi_header: Final = struct.Struct(">i?4x").unpack_from
MULTI_HEADER_BYTES: Final = 9
MULTI_END: Final = pack_multi_header(-1, True, -1)

# It starts with the protocol's version, which ZooKeeper does not check.
_CONNECT_REQUEST: Final = struct.Struct(">4xqiq")
_CONNECT_REPLY: Final = struct.Struct(">iiq")
_EVENT: Final = struct.Struct(">iii")
_CONNECTED: Final = 3


class ConnectRequest(Untracked):
    last_zxid_seen: int
    timeout_ms: int
    session_id: int
    password: bytes
    # None from clients that omit the byte; they must not be sent one.
    read_only: bool | None


def decode_connect(body: bytes) -> ConnectRequest:
    """Decode a connection's first frame, or raise MarshallingError."""
    end = skip_buffer(body, _CONNECT_REQUEST.size, len(body))
    last_zxid_seen, timeout_ms, session_id = _CONNECT_REQUEST.unpack_from(body)
    read_only = body[end] != 0 if end < len(body) else None
    return ConnectRequest(
        last_zxid_seen, timeout_ms, session_id, body[_CONNECT_REQUEST.size + 4 : end], read_only
    )


def connect_reply(timeout_ms: int, session_id: int, password: bytes, read_only: bool | None) -> bytes:
    flag = b"" if read_only is None else bytes([read_only])
    return pack_buffer(_CONNECT_REPLY.pack(0, timeout_ms, session_id) + pack_buffer(password) + flag)


def reply(xid: int, zxid: int, code: int = 0, body: bytes = b"") -> bytes:
    return pack_reply_header(REPLY_HEADER_BYTES + len(body), xid, zxid, code) + body


def notification(zxid: int, event: int, path: bytes) -> bytes:
    return reply(NOTIFICATION_XID, zxid, 0, _EVENT.pack(event, _CONNECTED, len(path)) + path)


def read_multi_header(reader: Reader) -> int | None:
    """The opcode of a multi's next op, or None after the last."""
    opcode: int
    opcode, done = unpack_multi_header(reader.buffer, reader.skip(MULTI_HEADER_BYTES))
    return None if done else opcode


def multi_error(code: int) -> bytes:
    """The result of an op that did not take effect."""
    return pack_multi_header(opcodes.ERROR, False, code) + pack_int(code)
