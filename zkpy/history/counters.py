"""The sequence numbers that a path has issued, in all its incarnations that the folders know of."""

from collections.abc import Container

from zkpy.history.archive import Archive
from zkpy.state.snapshot import ZnodesChunk, decode_chunk
from zkpy.state.txns import AclSet, ChunkUploaded, Created, DataSet, Deleted, MultiDone
from zkpy.wire.paths import parent_of
from zkpy.wire.stat import Stat, create_count


def first_unissued(archive: Archive, paths: Container[bytes]) -> dict[bytes, int]:
    """For each of the paths that may have issued any, a number above them all.

    Every create moves a parent's counter, but only a child that bears the number has been issued it. Of the
    time before the log there are only the counters, so all of those numbers count as issued.
    """
    numbers: dict[bytes, int] = {}
    inherited: dict[bytes, int] = {}

    def see(path: bytes, stat: bytes, just_created: int = 0) -> None:
        if path not in inherited and Stat.unpack(stat).czxid <= archive.first_zxid:
            inherited[path] = create_count(stat) - just_created

    partial = not archive.is_whole
    for _, outcome in archive.outcomes(archive.first_zxid, archive.onlooker.last_zxid, "Finding counters"):
        for txn in outcome.txns:
            for op in txn.ops if type(txn) is MultiDone else (txn,):
                if type(op) is Created:
                    if (parent := parent_of(op.path)) in paths:
                        count = create_count(op.parent_stat)
                        if op.path.endswith(b"%010d" % (count - 1)) and count > numbers.get(parent, 0):
                            numbers[parent] = count
                        if partial:
                            see(parent, op.parent_stat, 1)
                elif type(op) is ChunkUploaded:
                    # A restore may bring counters whose numbers were issued elsewhere.
                    chunk = decode_chunk(op.chunk)
                    for path, _, stat, _, _ in chunk.rows if isinstance(chunk, ZnodesChunk) else ():
                        if path in paths and create_count(stat) > numbers.get(path, 0):
                            numbers[path] = create_count(stat)
                elif not partial:
                    continue
                elif type(op) is Deleted:
                    if (parent := parent_of(op.path)) in paths:
                        see(parent, op.parent_stat)
                elif isinstance(op, DataSet | AclSet) and op.path in paths:
                    see(op.path, op.stat)
    for path, _, stat, _, _ in archive.skim(archive.oldest_snapshot(), []):
        if path in paths and create_count(stat):
            see(path, stat)
    for path, count in inherited.items():
        if count > numbers.get(path, 0):
            numbers[path] = count
    return numbers
