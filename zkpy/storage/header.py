"""How every file starts: its kind and format version, then one checksummed body."""

from struct import Struct

from zlib_ng.zlib_ng import crc32

from zkpy.storage.disk import File
from zkpy.storage.errors import DamageError, StorageError

FORMAT_VERSION = 1

# The same in every format and under a CRC of its own, so that a flipped bit is not taken for a newer format.
_PREFIX = Struct("<8sI")
_WORD = Struct("<I")
_BODY_BYTES_MAX = 4096
OVERHEAD_BYTES = _PREFIX.size + 3 * _WORD.size


def _with_crc(data: bytes) -> bytes:
    return data + _WORD.pack(crc32(data))


def pack_header(kind: bytes, body: bytes, version: int = FORMAT_VERSION) -> bytes:
    return _with_crc(_PREFIX.pack(kind, version)) + _with_crc(_WORD.pack(len(body)) + body)


def read_header(file: File, path: str, kind: bytes) -> bytes:
    """Returns the body."""
    data = file.read(0, OVERHEAD_BYTES + _BODY_BYTES_MAX)
    if len(data) < OVERHEAD_BYTES:
        raise DamageError(f"{path}: cut to {len(data)} bytes")
    _, version = _PREFIX.unpack_from(data)
    if version > FORMAT_VERSION and data.startswith(_with_crc(data[: _PREFIX.size])):
        raise StorageError(
            f"{path}: written in format {version} by a newer zkpy; this one reads format {FORMAT_VERSION}"
        )
    (size,) = _WORD.unpack_from(data, _PREFIX.size + _WORD.size)
    body = data[OVERHEAD_BYTES - _WORD.size :][:size]
    if not data.startswith(pack_header(kind, body)):
        raise DamageError(f"{path}: the header fails its checksum")
    return body
