"""The log: written by one thread, and read and purged by another.

The newest file is allocated well past its last record. That tail is the reserve for a full disk. It never
gets shorter than a record's head, so a file that ends any sooner has been cut.
"""

import logging
import threading
from contextlib import closing, suppress

from msgspec.structs import replace

from zkpy.storage.disk import File, Mode
from zkpy.storage.errors import DamageError, DiskFullError, StorageError, needing_space
from zkpy.storage.folders import Folders
from zkpy.storage.manifest import Manifest, ManifestFiles
from zkpy.storage.segment import FIRST_OFFSET, RECORD_HEAD_BYTES, Segment, SegmentReader
from zkpy.storage.settings import MB, StorageSettings
from zkpy.zab.records import NO_ZXID, Batch, Promise

logger = logging.getLogger(__name__)


class Log:
    """Usable after `resume` or `begin`."""

    manifest: Manifest
    _file: File  # Of `_newest`.
    _newest: Segment

    def __init__(self, folders: Folders, settings: StorageSettings, manifests: ManifestFiles) -> None:
        self._folders = folders
        self._disk = folders.disk
        self._settings = settings
        self._manifests = manifests
        self.last_zxid = self.committed = NO_ZXID
        self.full = False
        self._synced = self._filled = self._allocated = 0  # Offsets in the newest file.
        self._lock = threading.Lock()  # Guards what follows, and landmarks. Not held across I/O.
        self._segments: list[Segment] = []
        self._cuts = 0  # Tells a reader that its records may have been dropped meanwhile.

    def resume(
        self, manifest: Manifest, segments: list[Segment], doubtful_offset: int, written_end: int
    ) -> None:
        """Carries on after the records that recovery has accepted."""
        self.manifest, self.committed = manifest, manifest.committed
        self._segments = list(segments)
        self._adopt(segments[-1], self._open(segments[-1]))
        # After a failed fsync the cache may hold pages that the device lacks, and thinks them clean.
        end = self._newest.end
        for offset in range(doubtful_offset, end, MB):
            self._file.write(offset, self._file.read(offset, min(MB, end - offset)))
        if self._file.size() < end + RECORD_HEAD_BYTES:
            with needing_space(self._newest.path):
                self._file.allocate(end, RECORD_HEAD_BYTES)
        self._file.sync()
        self._begin_generation(manifest.synced_zxid, witness=True)
        self._erase(written_end)

    def begin(self, manifest: Manifest, history: int, number: int, previous: int) -> None:
        """Starts an empty log. The caller removes the old files, then restores the reserve."""
        self.manifest = manifest
        if self._segments:
            # Hand the reserve on, so that this works on a full disk.
            self._filled = self._newest.end
            self._allocated = self._filled + RECORD_HEAD_BYTES
            self._file.truncate(self._allocated)
        try:
            segment, file = self._create(history, number, previous, RECORD_HEAD_BYTES)
        except DiskFullError:
            self.full = True
            raise
        self.close()
        self._adopt(segment, file)
        with self._lock:
            self._segments = [segment]
            self._cuts += 1
        self.committed = previous
        self._begin_generation(previous, witness=True)

    def append(self, batches: list[Batch], committed: int) -> None:
        zxid = self.last_zxid
        size = 0
        for batch in batches:
            if batch.previous != zxid or batch.zxid <= zxid:
                raise StorageError(
                    f"{self._newest.path}: batch {batch.zxid:#x} after {batch.previous:#x} "
                    f"does not follow {zxid:#x}"
                )
            zxid = batch.zxid
            size += RECORD_HEAD_BYTES + len(batch.payload)
        padding = self._make_room(size) if self._newest.end + size > self._filled else 0
        segment = self._newest
        parts = segment.encode(batches, self.manifest.generation, self._synced, committed)
        self._file.append(segment.end, parts, padding)
        segment.end += size
        if self._settings.force_sync:
            self._synced = segment.end
        self.last_zxid = zxid
        self.committed = max(self.committed, min(committed, zxid))

    def seal(self, committed: int) -> None:
        self.committed = max(self.committed, min(committed, self.last_zxid))
        if (self.manifest.synced_zxid, self.manifest.committed) != (self.last_zxid, self.committed):
            self._save(self.manifest)

    def save_promise(self, promise: Promise) -> None:
        self._save(replace(self.manifest, promise=promise))

    def truncate(self, zxid: int) -> None:
        if zxid >= self.last_zxid:
            return
        with self._lock:
            segment = self._segment_after(zxid)
        if segment is None or zxid < self.committed:
            raise StorageError(
                f"{self._newest.path}: cannot truncate to {zxid:#x}, as {self.committed:#x} is committed"
            )
        offset = self._offset_after(segment, zxid)
        written_end = segment.end
        self._sync()
        if segment is not self._newest:
            file = self._open(segment)
            self._file.close()
            self._adopt(segment, file)
        with self._lock:
            dropped = [later for later in self._segments if later.number > segment.number]
            self._segments = [kept for kept in self._segments if kept.number <= segment.number]
            segment.cut(offset)
            self._cuts += 1
        self._begin_generation(zxid)
        self._erase(written_end)
        for later in dropped:
            self._disk.remove(later.path)
        if dropped:
            self.restore_reserve()

    def restore_reserve(self) -> None:
        settings = self._settings
        self._allocate(self._newest.end + RECORD_HEAD_BYTES)
        if self.full and self._newest.end > max(settings.segment_bytes // 8, FIRST_OFFSET):
            # The newest file cannot be purged, and may be what fills the disk. So a new one takes over the
            # reserve. It is made first, which fails while another writer would snatch the space.
            reserve_bytes = self._allocated - self._newest.end
            with suppress(DiskFullError):
                self._roll(settings.fill_bytes // 4)
                self._grow(self._newest.end + reserve_bytes)

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    # What the other thread may call.

    def segments(self) -> list[Segment]:
        with self._lock:
            return list(self._segments)

    def remove(self, segment: Segment) -> None:
        with self._lock:
            self._segments = [kept for kept in self._segments if kept is not segment]
        self._disk.remove(segment.path)

    def flush(self) -> None:
        """Makes all that has been appended durable, even without force_sync."""
        if not self._settings.force_sync:
            with suppress(FileNotFoundError), closing(self._disk.open(self._newest.path, Mode.WRITE)) as file:
                file.sync()

    def read(self, after_zxid: int, max_bytes: int) -> list[Batch] | None:
        while True:
            last_zxid = self.last_zxid
            with self._lock:
                segment = self._segment_after(after_zxid)
                if segment is None:
                    return None
                cuts, offset, limit = self._cuts, segment.landmark(after_zxid), segment.end
            batches: list[Batch] = []
            size = 0
            with suppress(FileNotFoundError), closing(self._disk.open(segment.path, Mode.READ)) as file:
                for batch, end in SegmentReader(file, segment.store_id, limit).batches(offset, after_zxid):
                    size += len(batch.payload)
                    if batches and size > max_bytes:
                        break
                    batches.append(batch)
                    offset = end
            with self._lock:
                if cuts != self._cuts:
                    continue
                if batches:
                    segment.add_landmark(batches[-1].zxid, offset)
                    return batches
            if after_zxid < last_zxid:
                logger.info("%s: no whole batch follows %#x", segment.path, after_zxid)
            return None

    def _segment_after(self, zxid: int) -> Segment | None:
        return next((segment for segment in reversed(self._segments) if segment.previous <= zxid), None)

    def _offset_after(self, segment: Segment, zxid: int) -> int:
        if zxid == segment.previous:
            return FIRST_OFFSET
        with self._lock:
            offset = segment.landmark(zxid)
        with closing(self._disk.open(segment.path, Mode.READ)) as file:
            for record in SegmentReader(file, segment.store_id, segment.end).records(offset):
                if zxid in (record.previous, record.zxid):
                    return record.end if zxid == record.zxid else record.offset
        raise DamageError(f"{segment.path}: cannot truncate to {zxid:#x}, as no batch ends there")

    def _make_room(self, size: int) -> int:
        """Returns how many zeros to write after the records. Overwriting them later changes no metadata."""
        settings = self._settings
        if not self.full and self._newest.end >= max(settings.segment_bytes, FIRST_OFFSET + 1):
            with suppress(DiskFullError):  # The present file may still be able to grow.
                self._roll(size + settings.reserve_bytes)
        segment = self._newest
        needed = segment.end + size + RECORD_HEAD_BYTES
        if needed + (0 if self.full else settings.reserve_bytes) > self._allocated:
            self._allocate(needed)
        if needed > self._allocated:
            self._grow(needed)  # The reserve is spent, but this much may be free.
        with self._lock:
            segment.add_landmark(self.last_zxid, segment.end)
        # Zeros double the bytes written, which pays only while many appends share them.
        padding = 0 if size > settings.fill_bytes // 4 else min(self._step(), self._allocated - needed)
        self._filled = segment.end + size + padding
        return padding

    def _step(self) -> int:
        return min(max(self._newest.end, self._settings.fill_bytes // 16), self._settings.fill_bytes)

    def _allocate(self, needed: int) -> None:
        """Claims the file up to `needed` with a whole reserve beyond, or else sets `full`."""
        segment = self._newest
        ahead = min(16 * self._step(), self._settings.segment_bytes // 8)
        try:
            self._grow(needed + self._settings.reserve_bytes + ahead)
        except DiskFullError as error:
            if not self.full:
                logger.error("%s; the log is down to its reserve", error)
            self.full = True
            return
        if self.full:
            logger.info("%s: there is space again", segment.path)
        self.full = False

    def _grow(self, size: int) -> None:
        segment = self._newest
        # On ext4 a claim that fails takes all the space there is, and keeps it: no snapshot would fit.
        if size - self._allocated > self._disk.free_bytes(self._folders.log):
            raise DiskFullError(f"{segment.path}: No space left on device")
        try:
            with needing_space(segment.path):
                self._file.allocate(segment.end, size - segment.end)
        except DiskFullError:
            self._file.truncate(self._allocated)
            raise
        if size > self._allocated:
            self._file.sync()
            self._allocated = size

    def _roll(self, size: int) -> None:
        self._sync()
        room = size + RECORD_HEAD_BYTES
        old_segment, old_file = self._newest, self._file
        segment, file = self._create(old_segment.history, old_segment.number + 1, self.last_zxid, room)
        with closing(old_file):
            self._adopt(segment, file)
            self._save(self.manifest)
            with self._lock:
                self._segments.append(segment)
            old_file.truncate(old_segment.end + RECORD_HEAD_BYTES)

    def _create(self, history: int, number: int, previous: int, room: int) -> tuple[Segment, File]:
        """The file is no part of the log until the manifest names it."""
        path = self._folders.segment(history, number)
        segment = Segment(path, self.manifest.store_id, history, number, previous)
        try:
            with needing_space(path), closing(self._disk.open(path, Mode.CREATE)) as file:
                file.allocate(0, FIRST_OFFSET + room)
                file.write(0, segment.header())
                file.sync()
        except DiskFullError:
            self._disk.remove(path)
            raise
        self._disk.sync_folder(self._folders.log)
        return segment, self._open(segment)

    def _open(self, segment: Segment) -> File:
        return self._disk.open(segment.path, Mode.DURABLE if self._settings.force_sync else Mode.WRITE)

    def _adopt(self, segment: Segment, file: File) -> None:
        self._newest, self._file = segment, file
        self._synced = self._filled = segment.end
        self._allocated = file.size()

    def _begin_generation(self, last_zxid: int, witness: bool = False) -> None:
        """Voids every record past the end, in one step."""
        self.last_zxid = last_zxid
        self._synced = self._filled = self._newest.end
        self._allocated = self._file.size()
        self._save(replace(self.manifest, generation=self.manifest.generation + 1), witness)

    def _erase(self, written_end: int) -> None:
        if written_end > self._newest.end:
            for offset in range(self._newest.end, written_end, MB):
                self._file.write(offset, bytes(min(MB, written_end - offset)))
            self._file.sync()

    def _sync(self) -> None:
        if self._synced < self._newest.end:
            self._file.sync()
            self._synced = self._newest.end

    def _save(self, manifest: Manifest, witness: bool = False) -> None:
        self._sync()
        manifest = replace(
            manifest,
            history=self._newest.history,
            segment=self._newest.number,
            synced_offset=self._synced,
            synced_zxid=self.last_zxid,
            committed=self.committed,
        )
        self.manifest = self._manifests.save(manifest, witness)
