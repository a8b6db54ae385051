"""Snapshot files that may be compressed. As in ZooKeeper, the name says how."""

import gzip
import zlib
from collections.abc import Iterator
from typing import BinaryIO, Final

import cramjam

from zkpy.apache.snapshot import Snapshot, read_snapshot
from zkpy.errors import MalformedError

_SNAPPY_MAGIC: Final = b"\x82SNAPPY\0"
_SNAPPY_HEADER_BYTES: Final = 16
_SNAPPY_BLOCK_BYTES_MAX: Final = 2**24
_SNAPPY_BLOCK_BYTES: Final = 2**15  # As ZooKeeper writes them.


class _SnappyStream:
    """snappy-java's own framing: a header, then raw blocks, each with its length in front."""

    def __init__(self, file: BinaryIO) -> None:
        if not file.read(_SNAPPY_HEADER_BYTES).startswith(_SNAPPY_MAGIC):
            raise MalformedError("does not start as a Snappy stream does")
        self._file = file

    def read(self, _: int, /) -> bytes:
        """One block."""
        length = self._file.read(4)
        if not length:
            return b""
        block = self._file.read(min(int.from_bytes(length), _SNAPPY_BLOCK_BYTES_MAX))
        if cramjam.snappy.decompress_raw_len(block) > _SNAPPY_BLOCK_BYTES_MAX:
            raise MalformedError("has a Snappy block of an impossible size")
        return bytes(cramjam.snappy.decompress_raw(block))


def read_snapshot_file(path: str) -> Snapshot:
    """Raises MalformedError or OSError."""
    with open(path, "rb") as file:
        try:
            if path.endswith(".gz"):
                return read_snapshot(gzip.GzipFile(fileobj=file))
            return read_snapshot(_SnappyStream(file) if path.endswith(".snappy") else file)
        except (gzip.BadGzipFile, EOFError, zlib.error, cramjam.DecompressionError) as error:
            raise MalformedError(f"cannot be decompressed: {error}") from error


def _gzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(wbits=16 + zlib.MAX_WBITS)  # With gzip's header.
    yield from map(compressor.compress, chunks)
    yield compressor.flush()


def _snappy_blocks(chunks: Iterator[bytes]) -> Iterator[bytes]:
    yield _SNAPPY_MAGIC + (1).to_bytes(4) * 2  # The format's version, and the oldest that reads it.
    for chunk in chunks:
        for start in range(0, len(chunk), _SNAPPY_BLOCK_BYTES):
            block = bytes(cramjam.snappy.compress_raw(chunk[start : start + _SNAPPY_BLOCK_BYTES]))
            yield len(block).to_bytes(4) + block


COMPRESSORS: Final = {"gz": _gzipped, "snappy": _snappy_blocks}
