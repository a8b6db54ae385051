"""One log file: a header, a record for each batch, and then zeros."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from struct import Struct
from typing import NamedTuple

from zlib_ng.zlib_ng import crc32

from zkpy.storage.disk import File, Mode
from zkpy.storage.errors import DamageError
from zkpy.storage.folders import Folders
from zkpy.storage.header import OVERHEAD_BYTES, pack_header, read_header
from zkpy.storage.settings import KB
from zkpy.zab.records import NO_ZXID, Batch

_KIND = b"zkpy-log"
_HEADER = Struct("<8sQQq")  # store id, history, number, previous
_FIELDS = Struct("<8sIQqqqII")  # store id, generation, synced offset, previous, zxid, committed, size, CRC
_CRC = Struct("<I")
_BLOCK_BYTES = 128 * KB
_LANDMARKS_MAX = 1024

FIRST_OFFSET = OVERHEAD_BYTES + _HEADER.size
RECORD_HEAD_BYTES = _FIELDS.size + _CRC.size


class Record(NamedTuple):
    offset: int
    end: int
    generation: int
    synced_offset: int  # All below this was on the device before the record was written.
    previous: int
    zxid: int
    committed: int
    payload: bytes | None  # None if it fails its checksum.


@dataclass(eq=False)
class Segment:
    path: str
    store_id: bytes
    history: int
    number: int
    previous: int  # The zxid before the first record.
    end: int = FIRST_OFFSET  # Past the last record; for a file that has not been read, its size.
    # A few pairs of a zxid and the offset of the record after it, so that reading need not start at the top.
    _landmarks: list[tuple[int, int]] = field(default_factory=list)

    @classmethod
    def load(cls, folders: Folders, history: int, number: int) -> "Segment":
        path = folders.segment(history, number)
        with closing(folders.disk.open(path, Mode.READ)) as file:
            body = read_header(file, path, _KIND)
            if len(body) != _HEADER.size or _HEADER.unpack(body)[1:3] != (history, number):
                raise DamageError(f"{path}: holds another log file than its name says")
            store_id, _, _, previous = _HEADER.unpack(body)
            if previous < NO_ZXID:
                raise DamageError(f"{path}: starts after {previous:#x}, which is no zxid")
            return cls(path, store_id, history, number, previous, file.size())

    def header(self) -> bytes:
        return pack_header(_KIND, _HEADER.pack(self.store_id, self.history, self.number, self.previous))

    def encode(
        self, batches: list[Batch], generation: int, synced_offset: int, committed: int
    ) -> list[bytes]:
        """The records to write at `end`."""
        parts: list[bytes] = []
        offset = self.end
        for batch in batches:
            payload = batch.payload
            fields = _FIELDS.pack(
                self.store_id,
                generation,
                synced_offset,
                batch.previous,
                batch.zxid,
                min(committed, batch.zxid),
                len(payload),
                crc32(payload),
            )
            parts += (fields, _CRC.pack(_crc_at(offset, fields)), payload)
            offset += RECORD_HEAD_BYTES + len(payload)
        return parts

    def add_landmark(self, zxid: int, offset: int) -> None:
        if self.landmark(zxid) != offset:
            if len(self._landmarks) >= _LANDMARKS_MAX:
                del self._landmarks[::2]
            self._landmarks.insert(bisect_right(self._landmarks, (zxid, offset)), (zxid, offset))

    def landmark(self, zxid: int) -> int:
        """An offset from which the record after `zxid` will be met."""
        index = bisect_right(self._landmarks, zxid, key=lambda landmark: landmark[0])
        return self._landmarks[index - 1][1] if index else FIRST_OFFSET

    def cut(self, offset: int) -> None:
        self.end = offset
        self._landmarks = [landmark for landmark in self._landmarks if landmark[1] <= offset]


def _crc_at(offset: int, fields: bytes) -> int:
    # Starting from the offset makes a record worthless in any other place.
    return crc32(fields, offset & 0xFFFFFFFF)


class SegmentReader:
    """Reads the part of a log file below `limit`, a block at a time."""

    def __init__(self, file: File, store_id: bytes, limit: int) -> None:
        self._file = file
        self._store_id = store_id
        self._limit = limit
        self._block = b""
        self._block_offset = 0

    def records(self, offset: int) -> Iterator[Record]:
        """Every record with a sound head from `offset` on, stepping over whatever lies between them."""
        while offset + RECORD_HEAD_BYTES <= self._limit:
            record = self._record_at(offset)
            if record:
                yield record
            offset = record.end if record and record.payload is not None else self._find_head(offset + 1)

    def batches(self, offset: int, after_zxid: int) -> Iterator[tuple[Batch, int]]:
        """The unbroken chain of batches after a zxid, each with the offset of its end."""
        started = False
        for record in self.records(offset):
            if not started and record.zxid <= after_zxid:
                continue
            if record.previous != after_zxid or record.payload is None:
                return
            yield Batch(record.previous, record.zxid, record.payload), record.end
            started, after_zxid = True, record.zxid

    def written_end(self, offset: int) -> int:
        """Past the last byte that is not zero, and no less than `offset`."""
        end = offset
        for start in range(offset, self._limit, _BLOCK_BYTES):
            block = self._read(start, _BLOCK_BYTES)
            if block != bytes(len(block)):
                end = start + len(block.rstrip(b"\0"))
        return end

    def _record_at(self, offset: int) -> Record | None:
        head = self._read(offset, RECORD_HEAD_BYTES)
        fields = head[: _FIELDS.size]
        if not fields.startswith(self._store_id) or head[_FIELDS.size :] != _CRC.pack(
            _crc_at(offset, fields)
        ):
            return None
        _, generation, synced_offset, previous, zxid, committed, size, crc = _FIELDS.unpack(fields)
        if zxid <= previous:
            return None
        start = offset + RECORD_HEAD_BYTES
        payload = self._read(start, size)
        whole = len(payload) == size and crc32(payload) == crc
        return Record(
            offset,
            start + size,
            generation,
            synced_offset,
            previous,
            zxid,
            committed,
            payload if whole else None,
        )

    def _find_head(self, offset: int) -> int:
        while len(self._read(offset, RECORD_HEAD_BYTES)) == RECORD_HEAD_BYTES:
            index = self._block.find(self._store_id, offset - self._block_offset)
            if index >= 0:
                return self._block_offset + index
            offset = self._block_offset + len(self._block) - len(self._store_id) + 1
        return self._limit

    def _read(self, offset: int, size: int) -> bytes:
        start = offset - self._block_offset
        if start < 0 or start + size > len(self._block):
            self._block = self._file.read(offset, max(0, min(max(size, _BLOCK_BYTES), self._limit - offset)))
            self._block_offset, start = offset, 0
        return self._block[start : start + size]
