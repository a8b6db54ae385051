import struct

import pytest

from zkpy.wire.jute import INT_MAX, INT_MIN, MarshallingError, Reader


def test_null_and_empty_stay_apart():
    reader = Reader(bytes.fromhex("ffffffff 00000000 00000001ff"))
    assert [reader.read_string() for _ in range(3)] == [None, "", "\ufffd"]


@pytest.mark.parametrize("length", [-2, INT_MIN, 3, INT_MAX])
def test_a_buffer_must_fit_its_frame(length):
    with pytest.raises(MarshallingError):
        Reader(struct.pack(">i", length) + b"ab" + b"next frame", 0, 6).read_buffer()


def test_vector_counts():
    assert Reader(struct.pack(">i", -2)).read_buffers() == []
    assert Reader(struct.pack(">i", -1)).read_buffers() is None
    with pytest.raises(MarshallingError):
        Reader(struct.pack(">i", INT_MAX)).read_buffers()
