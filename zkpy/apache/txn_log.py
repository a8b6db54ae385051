"""The records in one of Apache ZooKeeper's log files."""

import logging
import mmap
import os
import re
from collections.abc import Iterator
from struct import Struct
from typing import Final

from zlib_ng.zlib_ng import adler32

from zkpy.errors import MalformedError
from zkpy.wire.jute import pack_int

log = logging.getLogger(__name__)

TXN_HEADER: Final = Struct(">qiqqi")  # session, cxid, zxid, time, type

_FILE_HEADER: Final = b"ZKLG" + pack_int(2)
_FIRST_OFFSET: Final = 16
_RECORD_HEAD: Final = Struct(">qi")  # checksum, length
_END_BYTE: Final = 0x42
_NOT_ZERO: Final = re.compile(rb"[^\0]")
_BOUNDARY: Final = re.compile(rb"\x42\0\0\0\0")  # A record's end, and the upper half of the next checksum.


def payloads(path: str) -> Iterator[bytes]:
    """Ends at the padding or at a record that a crash has torn. Raises MalformedError for other damage."""
    with open(path, "rb") as file:
        if not os.fstat(file.fileno()).st_size:
            return
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if content[: len(_FILE_HEADER)] != _FILE_HEADER and _NOT_ZERO.search(content):
                raise MalformedError("does not start as a ZooKeeper log does")
            offset = _FIRST_OFFSET
            while payload := _whole_record(content, offset):
                yield payload
                offset += _RECORD_HEAD.size + len(payload) + 1
            if _NOT_ZERO.search(content, offset):
                if not _is_torn(content, offset):
                    raise MalformedError(f"is damaged at offset {offset}")
                log.warning("%s: ignoring a torn record at offset %d, as ZooKeeper would", path, offset)


def _frame(content: mmap.mmap, offset: int) -> tuple[int, int, int] | None:
    """The checksum, and where the payload starts and ends, if the file has room for such a record."""
    start = offset + _RECORD_HEAD.size
    if start > len(content):
        return None
    checksum, size = _RECORD_HEAD.unpack_from(content, offset)
    return (checksum, start, start + size) if TXN_HEADER.size <= size < len(content) - start else None


def _whole_record(content: mmap.mmap, offset: int) -> bytes | None:
    if frame := _frame(content, offset):
        checksum, start, end = frame
        if content[end] == _END_BYTE and adler32(payload := content[start:end]) == checksum:
            return payload
    return None


def _is_torn(content: mmap.mmap, offset: int) -> bool:
    """A crash leaves a record's end unwritten, and no whole record after it."""
    if (frame := _frame(content, offset)) and content[frame[2]]:
        return False
    return not any(_whole_record(content, found.start() + 1) for found in _BOUNDARY.finditer(content, offset))
