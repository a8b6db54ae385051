"""Jute, ZooKeeper's encoding: big-endian fields, one after another, with no tags.

A buffer may hold several frames, so every reader is told where its own ends.
"""

import struct
from collections.abc import Collection
from typing import Final

from mypy_extensions import mypyc_attr

INT: Final = struct.Struct(">i")
LONG: Final = struct.Struct(">q")
INT_MAX: Final = 2**31 - 1
INT_MIN: Final = -(2**31)

pack_int: Final = INT.pack
unpack_int: Final = INT.unpack_from

NULL: Final = pack_int(-1)
EMPTY: Final = pack_int(0)


class MarshallingError(Exception):
    """The bytes are not the record that they should be."""

    def __init__(self, cause: str = "a field runs past the end of the frame") -> None:
        super().__init__(cause)


def skip_buffer(buffer: bytes, start: int, end: int) -> int:
    """Where the `buf` or `str` at `start` ends."""
    after = start + 4
    if after <= end:
        length: int = unpack_int(buffer, start)[0]
        if length >= 0:
            if (after := after + length) <= end:
                return after
        elif length == -1:
            return after
    raise MarshallingError


@mypyc_attr(allow_interpreted_subclasses=True)
class Reader:
    """Reads the fields of `buffer[start:end]` in turn."""

    __slots__ = ("buffer", "end", "offset")

    def __init__(self, buffer: bytes, start: int = 0, end: int | None = None) -> None:
        self.buffer = buffer
        self.offset = start
        self.end = len(buffer) if end is None else end

    def skip(self, size: int) -> int:
        """Pass over `size` bytes, and return where they start."""
        start = self.offset
        if start + size > self.end:
            raise MarshallingError
        self.offset = start + size
        return start

    def read_bool(self) -> bool:
        return self.buffer[self.skip(1)] != 0

    def read_int(self) -> int:
        value: int = unpack_int(self.buffer, self.skip(4))[0]
        return value

    def read_long(self) -> int:
        value: int = LONG.unpack_from(self.buffer, self.skip(8))[0]
        return value

    def read_encoded_buffer(self) -> bytes:
        """A `buf` with its length still in front, which keeps null apart from empty."""
        start = self.offset
        self.offset = end = skip_buffer(self.buffer, start, self.end)
        return self.buffer[start:end]

    def read_buffer(self) -> bytes | None:
        buffer, start = self.buffer, self.offset
        self.offset = end = skip_buffer(buffer, start, self.end)
        return buffer[start + 4 : end] or (None if buffer[start] else b"")

    def read_string(self) -> str | None:
        value = self.read_buffer()
        return None if value is None else value.decode(errors="replace")

    def read_required_buffer(self) -> bytes:
        value = self.read_buffer()
        if value is None:
            raise MarshallingError("a null string where one is needed")
        return value

    def read_buffers(self) -> list[bytes | None] | None:
        count = self.read_int()
        return None if count == -1 else [self.read_buffer() for _ in range(count)]


def mend_utf8(text: bytes) -> bytes:
    """A client's string as ZooKeeper echoes it, with U+FFFD for what is not UTF-8."""
    return text.decode(errors="replace").encode()


def pack_buffer(value: bytes | None) -> bytes:
    return NULL if value is None else pack_int(len(value)) + value


def pack_string(value: str) -> bytes:
    return pack_buffer(value.encode())


def pack_buffers(values: Collection[bytes]) -> bytes:
    return pack_int(len(values)) + b"".join([pack_int(len(value)) + value for value in values])
