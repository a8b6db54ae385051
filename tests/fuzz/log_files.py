"""Log files, through recovery.

It must refuse with a StorageError or give an unbroken chain of batches, which can be added to and recovered
again. Unless the checksums were repaired, no batch may be altered, and none may go missing unnoticed.
"""

import re
import struct
from functools import cache
from random import Random
from zlib import crc32

from tests.fuzz.rig import SEPARATOR
from tests.sim.disk import SimDisk, small_settings
from zkpy.storage.errors import StorageError
from zkpy.storage.header import OVERHEAD_BYTES, pack_header
from zkpy.storage.segment import FIRST_OFFSET, RECORD_HEAD_BYTES
from zkpy.storage.store import Storage
from zkpy.zab.records import NO_ZXID, Batch, Promise, Standing

REPAIR, HAS_PEERS = 1, 2
_SETTINGS = small_settings(segment_bytes=400, fill_bytes=64, reserve_bytes=128)
_BATCHES = [Batch(zxid - 1, zxid, bytes([65 + zxid]) * 3 * zxid) for zxid in range(8)]
_SEALED = 6  # The batches after these could pass for a torn tail.


def start(disk, has_peers):
    disk.kill()
    storage = Storage(disk, _SETTINGS)
    storage.lock()
    recovered = storage.recover(has_peers)
    return storage, recovered.promise, list(recovered.batches)


@cache
def originals():
    disk = SimDisk(Random(0))
    storage, _, _ = start(disk, False)
    storage.save_promise(Promise(0, Standing.WHOLE))
    for count, batch in enumerate(_BATCHES, 1):
        storage.append([batch], batch.previous)
        if count == _SEALED:
            storage.seal(batch.zxid)
    return {path: disk.content(path) for path in disk.paths()}


def logs():
    return {path: content for path, content in originals().items() if "/log." in path}


def seeds():
    return [bytes([flags]) + SEPARATOR.join(logs().values()) for flags in range(4)]


def repaired(content):
    body = content[OVERHEAD_BYTES - 4 : FIRST_OFFSET - 4]
    content = bytearray(pack_header(content[:8], body) + content[FIRST_OFFSET:])
    for found in re.finditer(re.escape(body[:8]), bytes(content)):
        offset = found.start()
        if offset >= FIRST_OFFSET and (end := offset + RECORD_HEAD_BYTES) <= len(content):
            (size,) = struct.unpack_from("<I", content, end - 12)
            struct.pack_into("<I", content, end - 8, crc32(content[end : end + size]))
            struct.pack_into("<I", content, end - 4, crc32(content[offset : end - 4], offset))
    return content


def run(data):
    flags = int.from_bytes(data[:1])
    disk = SimDisk(Random(0))
    for path, content in originals().items():
        if path not in logs():
            disk.put(path, content)
    for path, content in zip(logs(), data[1:].split(SEPARATOR), strict=False):
        disk.put(path, repaired(content) if flags & REPAIR else content)
    before = {path: disk.content(path) for path in disk.paths()}
    try:
        storage, promise, batches = start(disk, bool(flags & HAS_PEERS))
    except StorageError as error:
        assert str(error).startswith(("/logs/", "/data/")), error
        assert not flags & HAS_PEERS or "newer zkpy" in str(error)
        assert before == {path: disk.content(path) for path in disk.paths()}
        return
    last_zxid = NO_ZXID
    for batch in batches:
        assert last_zxid == batch.previous < batch.zxid
        last_zxid = batch.zxid
    if not flags & REPAIR:
        assert batches == _BATCHES[: len(batches)]
        if len(batches) < _SEALED:
            assert promise.standing is Standing.DAMAGED and promise.lost_zxid >= _BATCHES[_SEALED - 1].zxid
    if batches:
        assert storage.read_log(NO_ZXID, 1)[0] == batches[0]
    if last_zxid < 2**63 - 1:
        added = Batch(last_zxid, last_zxid + 1, b"added")
        storage.append([added], last_zxid)
        assert start(disk, True)[2] == [*batches, added]
