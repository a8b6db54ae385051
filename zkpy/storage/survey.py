"""The first half of recovery: finds what the folders hold and what they have lost, and changes nothing."""

import logging
from contextlib import closing, suppress

from zkpy.storage.disk import Mode
from zkpy.storage.errors import DamageError
from zkpy.storage.folders import Folders
from zkpy.storage.manifest import STORE_ID_BYTES, Manifest
from zkpy.storage.segment import FIRST_OFFSET, RECORD_HEAD_BYTES, Segment, SegmentReader
from zkpy.storage.settings import MB
from zkpy.storage.snapshot import Snapshot
from zkpy.zab.records import NO_ZXID

logger = logging.getLogger(__name__)


class Survey:
    """Follows the log from the newest whole snapshot. An older one needs all of that log too."""

    def __init__(self, folders: Folders, manifest: Manifest) -> None:
        self._folders = folders
        self._disk = folders.disk
        self._manifest = manifest
        self._faults: dict[str, str] = {}  # By path, for files that are of no use.

        self.snapshots: list[Snapshot] = []  # The last is whole; the others have not been read.
        self.segments: list[Segment] = []  # Consecutive, and ending at `last_zxid`.
        self.unusable: list[str] = []
        self.loss: str | None = None  # Says what synced data is gone.
        self.committed = manifest.committed
        self.highest_zxid = manifest.synced_zxid  # Of all that may have been acknowledged.
        self.doubtful_offset = (
            0  # In the last segment: nothing proves that the records from here were synced.
        )
        self.written_end = 0  # In the last segment: only zeros follow.

        self._find_snapshot()
        self.snapshot_zxid = self.last_zxid = self.snapshots[-1].zxid if self.snapshots else NO_ZXID
        self._follow_log(self._load_segments())
        self.committed = max(self.snapshot_zxid, min(self.committed, self.last_zxid))
        for fault in self._faults.values():
            logger.warning("%s", fault)

    def _find_snapshot(self) -> None:
        for history, zxid in self._folders.snapshots():
            if history == self._manifest.history:
                path = self._folders.snapshot(history, zxid)
                with suppress(FileNotFoundError):  # `zkpy cleanup` takes no lock.
                    self.snapshots.append(Snapshot(path, zxid, self._disk.info(path).size))
                self.highest_zxid = max(self.highest_zxid, zxid)
        while self.snapshots:
            try:
                return self.snapshots[-1].verify(self._disk)
            except DamageError as error:
                path = self.snapshots.pop().path
                self._faults[path] = str(error)
                self.unusable.append(path)

    def _load_segments(self) -> dict[int, Segment]:
        segments = {}
        for history, number in self._folders.segments():
            if history == self._manifest.history and number <= self._manifest.segment:
                path = self._folders.segment(history, number)
                try:
                    segment = Segment.load(self._folders, history, number)
                    if segment.store_id != self._manifest.store_id:
                        raise DamageError(f"{path}: belongs to another server")
                    segments[number] = segment
                except FileNotFoundError:
                    pass  # Cleaned up meanwhile. If it is needed, it is missed below.
                except DamageError as error:
                    self._faults[path] = str(error)
                    self.unusable.append(path)
        return segments

    def _follow_log(self, segments: dict[int, Segment]) -> None:
        newest = self._manifest.segment
        start = max(
            (n for n, segment in segments.items() if segment.previous <= self.last_zxid), default=None
        )
        if start is None:
            self.loss = self._why_no_start(min(segments, default=newest + 1))
        else:
            first = start
            while first - 1 in segments:
                first -= 1
            self.segments = [segments[number] for number in range(first, start)]
            for number in range(start, newest + 1):
                if number in segments:
                    self.loss = self._follow(segments[number], segments.get(number + 1))
                else:
                    self.loss = self._fault(number)
                if self.loss:
                    break
            if segments[start] not in self.segments:
                self.segments = []  # They do not reach the snapshot.
        if not self.loss and self.last_zxid < self.highest_zxid:
            self.loss = f"{segments[newest].path}: ends at {self.last_zxid:#x}, before {self.highest_zxid:#x}"
        kept = set(self.segments)
        self.unusable += [segment.path for segment in segments.values() if segment not in kept]
        if self.loss:
            found = highest_zxid_in(self._folders, self._manifest.history, newest, self._manifest)
            self.highest_zxid = max(self.highest_zxid, self.last_zxid, found)

    def _fault(self, number: int) -> str:
        path = self._folders.segment(self._manifest.history, number)
        return self._faults.pop(path, f"{path}: missing")

    def _why_no_start(self, oldest: int) -> str:
        causes = [self._fault(oldest - 1)] if oldest else []
        causes += self._faults.values()
        self._faults.clear()
        if oldest <= self._manifest.segment:
            causes.append(f"{self._folders.data}: no whole snapshot reaches the log")
        return "; ".join(causes)

    def _follow(self, segment: Segment, following: Segment | None) -> str | None:
        """Takes the segment's records while they continue the chain. Returns what is lost, if anything."""
        manifest = self._manifest
        newest = segment.number == manifest.segment
        size = segment.end
        synced = manifest.synced_offset if newest else 0
        end = None  # Of the chain, once it has been met: damage before the snapshot's zxid does not matter.
        if segment.previous == self.last_zxid:
            end = FIRST_OFFSET
        elif newest and manifest.synced_zxid == self.last_zxid:
            end = synced
        landmark = 0
        cut_short = False
        with closing(self._disk.open(segment.path, Mode.READ)) as file:
            reader = SegmentReader(file, segment.store_id, size)
            for record in reader.records(end or FIRST_OFFSET):
                if newest and manifest.voids(record.offset, record.generation):
                    continue
                if end is None and self.last_zxid in (record.previous, record.zxid):
                    end = record.end if record.zxid == self.last_zxid else record.offset
                if record.offset == end and record.previous == self.last_zxid and record.payload is not None:
                    if end >= landmark:
                        segment.add_landmark(self.last_zxid, end)
                        landmark = end + MB
                    end, self.last_zxid = record.end, record.zxid
                    self.committed = max(self.committed, record.committed)
                synced = max(synced, record.synced_offset)
                cut_short |= record.end > size
                if following and self.last_zxid == following.previous:
                    break
            if end is None and not newest and not following:
                return self._fault(segment.number + 1)  # That is where the chain would have begun.
            if end is None or end > size:
                return f"{segment.path}: damaged or cut before {self.last_zxid:#x}"
            segment.end = end
            self.segments.append(segment)
            if following and self.last_zxid == following.previous:
                return None
            self.doubtful_offset, self.written_end = min(synced, end), reader.written_end(end)
        if cut_short or end + RECORD_HEAD_BYTES > size:
            return f"{segment.path}: cut to {size} bytes, after {self.last_zxid:#x}"
        if following or end < synced:
            return f"{segment.path}: damaged at offset {end}, after {self.last_zxid:#x}"
        return None


def highest_zxid_in(folders: Folders, history: int, number: int, manifest: Manifest | None) -> int:
    """Scans a log file past any damage."""
    highest = NO_ZXID
    store_id = manifest.store_id if manifest else None
    try:
        segment = Segment.load(folders, history, number)
        highest, store_id = segment.previous, store_id or segment.store_id
    except DamageError:
        pass
    except FileNotFoundError:
        return highest
    with closing(folders.disk.open(folders.segment(history, number), Mode.READ)) as file:
        store_id = store_id or file.read(FIRST_OFFSET, STORE_ID_BYTES)  # Every record starts with it.
        for record in SegmentReader(file, store_id, file.size()).records(FIRST_OFFSET):
            if not (manifest and manifest.voids(record.offset, record.generation)):
                highest = max(highest, record.zxid)
    return highest
