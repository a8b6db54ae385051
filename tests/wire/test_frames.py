import struct

import pytest

from zkpy.wire import frames
from zkpy.wire.jute import MarshallingError

CONNECT = struct.pack(">iqiq", 0, 5, 4000, -9)


@pytest.mark.parametrize(("tail", "read_only"), [(b"", None), (b"\0", False), (b"\2", True)])
def test_the_read_only_byte_is_optional(tail, read_only):
    request = frames.decode_connect(CONNECT + b"\0\0\0\2pw" + tail)
    assert request == frames.ConnectRequest(5, 4000, -9, b"pw", read_only)
    assert len(frames.connect_reply(1, 2, bytes(16), read_only)) == 4 + 36 + len(tail)


def test_a_null_password_reads_as_empty():
    assert frames.decode_connect(CONNECT + b"\xff" * 4).password == b""


def test_a_short_handshake_is_refused():
    body = CONNECT + b"\0\0\0\2pw"
    for size in range(len(body)):
        with pytest.raises(MarshallingError):
            frames.decode_connect(body[:size])


def test_layouts():
    assert frames.reply(1, 2, -101) == bytes.fromhex("00000010 00000001 0000000000000002 ffffff9b")
    assert frames.connect_reply(3, 4, b"p", True) == bytes.fromhex(
        "00000016 00000000 00000003 0000000000000004 0000000170 01"
    )
    assert frames.notification(9, 2, b"/") == bytes.fromhex(
        "0000001d ffffffff 0000000000000009 00000000 00000002 00000003 000000012f"
    )
