"""A server's folders as they were at one moment, read without its lock and without writing.

The server may go on meanwhile. Files are held open, so a purge or an install takes nothing away. The batches
that a truncation could drop are copied to memory, and all others never change.
"""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from itertools import takewhile
from typing import Self, cast

from zkpy.storage.disk import Disk, File, Mode
from zkpy.storage.errors import DamageError, StorageError
from zkpy.storage.folders import OWN_FOLDER, Folders
from zkpy.storage.manifest import Manifest, ManifestFiles
from zkpy.storage.osdisk import OsDisk
from zkpy.storage.segment import FIRST_OFFSET, Record, Segment, SegmentReader
from zkpy.storage.snapshot import Snapshot
from zkpy.zab.records import NO_ZXID, Batch

_HELD_FILES_MAX = 128  # Only with purging off are there more, and then none vanishes.
_ATTEMPTS = 20
_POLL_S = 0.05


class _HeldFile:
    def __init__(self, file: File) -> None:
        self.read, self.size, self.release = file.read, file.size, file.close

    def close(self) -> None:
        pass


class _HoldingDisk:
    """The part of a Disk that reads. A file that it holds can still be opened once it has been removed."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._held: dict[str, _HeldFile] = {}
        self.names, self.info = disk.names, disk.info

    def hold(self, path: str) -> None:
        if len(self._held) < _HELD_FILES_MAX:
            self._held[path] = _HeldFile(self._disk.open(path, Mode.READ))

    def open(self, path: str, _: Mode) -> File | _HeldFile:
        return self._held.get(path) or self._disk.open(path, Mode.READ)

    def release(self) -> None:
        while self._held:
            self._held.popitem()[1].release()


class Onlooker:
    """Raises StorageError, which names the file, if there is no data or it cannot be read.

    Up to `committed` the log is fact. What follows, up to `last_zxid`, was logged: it may have been
    acknowledged, or may yet be dropped. A server that is stopped cleanly, or idle, marks all that it knows.
    """

    manifest: Manifest
    committed: int
    last_zxid: int
    snapshots: list[Snapshot]  # Those from which the log goes on, oldest first. They have not been read.

    def __init__(self, disk: Disk, data_dir: str, data_log_dir: str) -> None:
        self._disk = _HoldingDisk(disk)
        self.folders = Folders(
            cast(Disk, self._disk), f"{data_dir}/{OWN_FOLDER}", f"{data_log_dir}/{OWN_FOLDER}"
        )
        self._segments: list[Segment] = []
        self._tail: deque[Batch] = deque()
        failure = None
        for _ in range(_ATTEMPTS):
            try:
                if self._look():
                    return
            except (StorageError, OSError) as error:
                # A file that was caught in the middle of a change does not fail the same way twice.
                if str(error) == failure:
                    self.close()
                    if isinstance(error, OSError):
                        raise StorageError(f"{error.filename}: {error.strerror}") from error
                    raise
                failure = str(error)
            self.close()
        raise StorageError(failure or f"{self.folders.log}: changes too fast to be read; try again")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._disk.release()

    @property
    def first_zxid(self) -> int:
        """The log holds what came after this. NO_ZXID if it is whole from the beginning."""
        return self._segments[0].previous

    def base(self, zxid: int) -> Snapshot | None:
        """The newest whole snapshot at or before `zxid`, or None if the log's beginning serves instead."""
        faults = []
        for snapshot in reversed(self.snapshots):
            if snapshot.zxid <= zxid:
                try:
                    deque(self.chunks(snapshot), maxlen=0)
                    return snapshot
                except DamageError as error:
                    faults.append(str(error))
        if self.first_zxid == NO_ZXID:
            return None
        raise DamageError("; ".join(faults) or f"{self.folders.data}: no snapshot is as old as {zxid:#x}")

    def chunks(self, snapshot: Snapshot | None) -> Iterator[bytes]:
        if snapshot:
            yield from snapshot.chunks(self.folders.disk)

    def batches(self, after_zxid: int, until_zxid: int) -> Iterator[Batch]:
        """From the end of one batch, up to the one that holds `until_zxid` or else the last."""
        if after_zxid < self.first_zxid:
            raise StorageError(f"{self.folders.log}: the log starts after {self.first_zxid:#x}")
        zxid, fixed_zxid = after_zxid, min(until_zxid, self.committed)
        if zxid < fixed_zxid:
            for record, batch in self._chain(zxid):
                yield batch
                if (zxid := record.zxid) >= fixed_zxid:
                    break
            else:
                raise DamageError(f"{self._segments[-1].path}: damaged or cut after {zxid:#x}")
        tail = (batch for batch in self._tail if batch.zxid > zxid)
        yield from takewhile(lambda batch: batch.previous < until_zxid, tail)

    def log_bytes(self, after_zxid: int, until_zxid: int) -> int:
        """About what `batches` will read, for a progress bar."""
        ends = [segment.previous for segment in self._segments[1:]] + [self.last_zxid]
        return sum(
            segment.end
            for segment, end in zip(self._segments, ends, strict=True)
            if end > after_zxid and segment.previous < until_zxid
        )

    def state_at(self, zxid: int) -> tuple[Iterator[bytes], Iterator[Batch]]:
        """The chunks and batches that make up the state at `zxid`."""
        base = self.base(zxid)
        return self.chunks(base), self.batches(base.zxid if base else NO_ZXID, zxid)

    def _look(self) -> bool:
        """Returns False if the server has cut or replaced its log meanwhile."""
        folders = self.folders
        snapshots = folders.snapshots()  # First, so that none lies beyond the log that the manifest names.
        self.manifest = manifest = self._read_manifest()
        self.snapshots = []
        for history, zxid in reversed(snapshots):
            if history == manifest.history:
                self._disk.hold(path := folders.snapshot(history, zxid))
                self.snapshots.insert(0, Snapshot(path, zxid, folders.disk.info(path).size))
        gap = self._load_segments()
        self.snapshots = [snapshot for snapshot in self.snapshots if snapshot.zxid >= self.first_zxid]
        if not self.snapshots and self.first_zxid != NO_ZXID:
            raise DamageError(f"{gap}; {folders.data}: no snapshot reaches the log")
        self._read_tail()
        return self._read_manifest().revision[:2] == manifest.revision[:2]

    def _read_manifest(self) -> Manifest:
        manifests = ManifestFiles(self.folders)
        manifest, fault = manifests.load()
        if manifests.never_written:
            raise StorageError(f"{self.folders.data}: no zkpy server has kept data here")
        if manifest is None or fault:
            raise DamageError(fault)
        return manifest

    def _load_segments(self) -> str:
        """Goes back from the newest, and returns why it goes no further."""
        manifest, gap = self.manifest, f"{self.folders.log}: starts with a snapshot"
        self._segments = []
        for number in range(manifest.segment, -1, -1):
            path = self.folders.segment(manifest.history, number)
            try:
                self._disk.hold(path)
                segment = Segment.load(self.folders, manifest.history, number)
            except FileNotFoundError:
                gap = f"{path}: missing"
                break
            if segment.store_id != manifest.store_id:
                raise DamageError(f"{path}: belongs to another server")
            self._segments.insert(0, segment)
        if not self._segments:
            raise DamageError(gap)
        return gap

    def _read_tail(self) -> None:
        manifest, tail = self.manifest, self._tail
        tail.clear()
        newest = self._segments[-1]
        newest.end = manifest.synced_offset  # Not its size, which has the reserve in it.
        zxid = committed = max([manifest.committed, *(snapshot.zxid for snapshot in self.snapshots)])
        for record, batch in self._chain(zxid):
            zxid, committed = batch.zxid, max(committed, record.committed)
            tail.append(batch)
            if batch.previous >= newest.previous:
                newest.end = record.end
            while tail and tail[0].zxid <= committed:
                tail.popleft()
        if zxid < manifest.synced_zxid:
            raise DamageError(f"{self._segments[-1].path}: damaged or cut after {zxid:#x}")
        self.committed, self.last_zxid = committed, zxid

    def _chain(self, zxid: int) -> Iterator[tuple[Record, Batch]]:
        """Ends where the newest file does, or at an append in progress."""
        manifest = self.manifest
        for segment, following in zip(self._segments, [*self._segments[1:], None], strict=True):
            if following and following.previous <= zxid:
                continue
            end = FIRST_OFFSET
            if not following and zxid >= manifest.synced_zxid:
                end = manifest.synced_offset
            with closing(self.folders.disk.open(segment.path, Mode.READ)) as file:
                for record in SegmentReader(file, segment.store_id, file.size()).records(end):
                    if not following and manifest.voids(record.offset, record.generation):
                        continue
                    if record.previous == zxid and record.payload is not None:
                        yield record, Batch(zxid, record.zxid, record.payload)
                        zxid, end = record.zxid, record.end
                        if following and zxid == following.previous:
                            break
                    elif record.zxid <= zxid:
                        end = record.end
                    elif record.synced_offset > end:
                        # What we lack was synced before this was written, but perhaps after we read it.
                        again = SegmentReader(file, segment.store_id, record.offset).batches(end, zxid)
                        if not following and any(again):
                            return
                        raise DamageError(f"{segment.path}: damaged at offset {end}, after {zxid:#x}")
            if following and zxid != following.previous:
                raise DamageError(f"{segment.path}: damaged or cut at offset {end}, after {zxid:#x}")


def look(data_dir: str, data_log_dir: str, patience_s: float = 0.0) -> Onlooker:
    """Waits that long for the server to mark as committed all that it has logged by now."""
    deadline_s = time.monotonic() + patience_s
    onlooker = Onlooker(OsDisk(), data_dir, data_log_dir)
    wanted = onlooker.last_zxid
    while onlooker.committed < min(wanted, onlooker.last_zxid) and time.monotonic() < deadline_s:
        onlooker.close()
        time.sleep(_POLL_S)
        onlooker = Onlooker(OsDisk(), data_dir, data_log_dir)
    return onlooker
