"""One snapshot file: a header, a frame for each chunk, and a closing frame."""

from collections.abc import Iterator
from contextlib import closing
from struct import Struct
from typing import NamedTuple

from zlib_ng.zlib_ng import crc32

from zkpy.storage.disk import Disk, Mode
from zkpy.storage.errors import DamageError
from zkpy.storage.header import OVERHEAD_BYTES, pack_header, read_header

_KIND = b"zkpy-snp"
_HEADER = Struct("<q")  # zxid
_FIELDS = Struct("<iI")  # size, CRC of the chunk
_CRC = Struct("<I")  # Of the header's body and all frames' fields so far, so that no frame can move or go.
_FRAME_HEAD_BYTES = _FIELDS.size + _CRC.size
_END = -1


class Snapshot(NamedTuple):
    path: str
    zxid: int
    size: int

    def chunks(self, disk: Disk) -> Iterator[bytes]:
        with closing(disk.open(self.path, Mode.READ)) as file:
            body = read_header(file, self.path, _KIND)
            if body != _HEADER.pack(self.zxid):
                raise DamageError(f"{self.path}: holds another snapshot than its name says")
            offset, chain = OVERHEAD_BYTES + len(body), crc32(body)
            while True:
                head = file.read(offset, _FRAME_HEAD_BYTES)
                chain = crc32(head[: _FIELDS.size], chain)
                if head[_FIELDS.size :] != _CRC.pack(chain):
                    break
                size, crc = _FIELDS.unpack_from(head)
                if size < 0:
                    return
                chunk = file.read(offset + _FRAME_HEAD_BYTES, min(size, self.size))
                if len(chunk) != size or crc32(chunk) != crc:
                    break
                yield chunk
                offset += _FRAME_HEAD_BYTES + size
        raise DamageError(f"{self.path}: damaged or cut at offset {offset}")

    def verify(self, disk: Disk) -> None:
        """Reads the whole file back, and raises DamageError unless it is whole."""
        try:
            for _ in self.chunks(disk):
                pass
        except FileNotFoundError:
            raise DamageError(f"{self.path}: missing") from None


class SnapshotWriter:
    def __init__(self, disk: Disk, path: str, zxid: int, sync_bytes: int) -> None:
        self.path = path
        self.zxid = zxid
        self._disk = disk
        self._sync_bytes = sync_bytes
        body = _HEADER.pack(zxid)
        self._header = pack_header(_KIND, body)
        self._chain = crc32(body)
        self._size = len(self._header)
        self._synced = 0
        self._file = disk.open(path, Mode.CREATE)

    def write(self, chunk: bytes) -> None:
        self._write_frame(len(chunk), chunk)
        # One huge flush at the end would stall the log's syncs on the same filesystem.
        if self._size - self._synced >= self._sync_bytes:
            self._file.sync()
            self._synced = self._size

    def finish(self) -> Snapshot:
        self._write_frame(_END, b"")
        self._file.write(0, self._header)
        self._file.sync()
        self._file.drop_cache()
        self._file.close()
        snapshot = Snapshot(self.path, self.zxid, self._size)
        snapshot.verify(self._disk)
        return snapshot

    def close(self) -> None:
        self._file.close()

    def _write_frame(self, size: int, chunk: bytes) -> None:
        fields = _FIELDS.pack(size, crc32(chunk))
        self._chain = crc32(fields, self._chain)
        frame = b"".join((fields, _CRC.pack(self._chain), chunk))
        self._file.write(self._size, frame)
        self._size += len(frame)
