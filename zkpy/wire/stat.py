"""A znode's Stat, kept as the 68 bytes that clients are sent.

Each change has a layout of its own that leaves the fields it does not touch as bytes.
"""

import struct
from typing import Final, NamedTuple

from zkpy.wire.jute import INT_MAX, INT_MIN

STAT_BYTES: Final = 68

_WHOLE: Final = struct.Struct(">qqqqiiiqiiq")
_DATA_FIELDS: Final = struct.Struct(">8sq8sqi16si12s")
_KEPT_DATA_FIELDS: Final = struct.Struct(">8s8x8s8xi16s4x12s")
_CHILD_FIELDS: Final = struct.Struct(">36sI16siq")
_OWNER: Final = struct.Struct(">44xq16x")
_COUNTS: Final = struct.Struct(">36xI16xi8x")
_VERSION: Final = struct.Struct(">32xi32x")
_UINT_MASK: Final = 2**32 - 1
_CREATES_TWICE_MAX: Final = 2 * INT_MAX

ANY_VERSION: Final = -1


class Stat(NamedTuple):
    czxid: int = 0
    mzxid: int = 0
    ctime: int = 0
    mtime: int = 0
    version: int = 0
    cversion: int = 0
    aversion: int = 0
    ephemeral_owner: int = 0
    data_length: int = 0
    num_children: int = 0
    pzxid: int = 0

    @classmethod
    def unpack(cls, stat: bytes) -> "Stat":
        return cls._make(_WHOLE.unpack(stat))

    def pack(self) -> bytes:
        return _WHOLE.pack(*self)


def next_version(version: int) -> int:
    """Versions wrap as Java's ints do."""
    return version + 1 if version != INT_MAX else INT_MIN


def of_new_znode(zxid: int, time_ms: int, ephemeral_owner: int, data_length: int) -> bytes:
    return _WHOLE.pack(zxid, zxid, time_ms, time_ms, 0, 0, 0, ephemeral_owner, data_length, 0, zxid)


def after_set_data(stat: bytes, expected: int, zxid: int, time_ms: int, data_length: int) -> bytes | None:
    """The Stat after a setData, or None if the version is not the one expected."""
    czxid, ctime, version, middle, tail = _KEPT_DATA_FIELDS.unpack(stat)
    if expected != ANY_VERSION and expected != version:
        return None
    return _DATA_FIELDS.pack(czxid, zxid, ctime, time_ms, next_version(version), middle, data_length, tail)


def create_count(stat: bytes) -> int:
    """Children ever created: the next sequence number. cversion is twice that, less those alive."""
    cversion, children = _COUNTS.unpack(stat)
    count: int = ((cversion + children) & _UINT_MASK) >> 1
    return count


def after_child_created(stat: bytes, zxid: int) -> bytes:
    head, cversion, middle, children, _ = _CHILD_FIELDS.unpack(stat)
    # The create count stops at its greatest value, so that no sequence number can come twice.
    cversion += 1 if (cversion + children) & _UINT_MASK != _CREATES_TWICE_MAX else -1
    return _CHILD_FIELDS.pack(head, cversion & _UINT_MASK, middle, children + 1, zxid)


def after_children_deleted(stat: bytes, zxid: int, count: int) -> bytes:
    head, cversion, middle, children, _ = _CHILD_FIELDS.unpack(stat)
    return _CHILD_FIELDS.pack(head, (cversion + count) & _UINT_MASK, middle, children - count, zxid)


def data_version(stat: bytes) -> int:
    version: int = _VERSION.unpack(stat)[0]
    return version


def child_count(stat: bytes) -> int:
    count: int = _COUNTS.unpack(stat)[1]
    return count


def ephemeral_owner(stat: bytes) -> int:
    owner: int = _OWNER.unpack(stat)[0]
    return owner
