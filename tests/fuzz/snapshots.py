"""Snapshot files, and the chunks inside them.

A file must be refused with a StorageError or give the chunks that were written. Chunks, which are put in a
file with sound checksums, must be refused with a MalformedError or give a state that can be saved and loaded.
"""

from contextlib import suppress
from functools import cache
from random import Random

from tests.fuzz import client_frames
from tests.fuzz.rig import SEPARATOR, Rig, contents
from tests.harness import protocol as p
from tests.sim.disk import SimDisk
from zkpy.errors import MalformedError
from zkpy.storage.errors import StorageError
from zkpy.storage.snapshot import Snapshot, SnapshotWriter

FILE, CHUNKS = range(2)
_PATH = "/data/snapshot"
_ZXID = 1


@cache
def originals():
    dumps = []
    for script in client_frames.SCRIPTS:
        rig = Rig()
        rig.replica.start()
        rig.settle()
        requests = client_frames.frames(client_frames.pieces([p.create("/a"), p.create("/a/b"), *script]))
        rig.feed(client_frames.attached(rig), b"".join(requests))
        rig.replica.state.zxid = _ZXID
        dumps.append(list(rig.peer.dump()))
    return dumps


def written(chunks):
    disk = SimDisk(Random(0))
    disk.make_folder("/data")
    writer = SnapshotWriter(disk, _PATH, _ZXID, 1 << 20)
    for chunk in chunks:
        writer.write(chunk)
    writer.finish()
    return disk.content(_PATH)


def read(content):
    disk = SimDisk(Random(0))
    disk.put(_PATH, content)
    return list(Snapshot(_PATH, _ZXID, len(content)).chunks(disk))


def restored(chunks):
    rig = Rig()
    restorer = rig.peer.restorer()
    for chunk in chunks:
        restorer.feed(chunk)
    restorer.finish(_ZXID)
    return rig


def seeds():
    for chunks in originals():
        yield bytes([FILE]) + written(chunks)
        yield bytes([CHUNKS]) + SEPARATOR.join(chunks)


def run(data):
    mode, rest = int.from_bytes(data[:1]) % 2, data[1:]
    if mode == FILE:
        with suppress(StorageError):
            assert rest.startswith(written(read(rest)))
        return
    chunks = rest.split(SEPARATOR)
    assert read(written(chunks)) == chunks
    try:
        rig = restored(chunks)
    except MalformedError:
        return
    assert contents(restored(rig.peer.dump()).replica.state) == contents(rig.replica.state)
