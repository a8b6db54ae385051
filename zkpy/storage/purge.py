"""Removes old files, and only once newer ones have been read back whole."""

import logging
from contextlib import suppress
from itertools import pairwise, takewhile

from zkpy.storage.errors import DamageError
from zkpy.storage.folders import Folders
from zkpy.storage.log import Log
from zkpy.storage.segment import Segment
from zkpy.storage.settings import StorageSettings
from zkpy.storage.shelf import Shelf
from zkpy.storage.snapshot import Snapshot
from zkpy.zab.records import Standing

logger = logging.getLogger(__name__)


def segments_below(segments: list[Segment], zxid: int) -> list[Segment]:
    """The oldest of these log files, as far as a snapshot at `zxid` replaces them."""
    pairs = takewhile(lambda pair: pair[1].previous <= zxid, pairwise(segments))
    return [segment for segment, _ in pairs]


class Purge:
    """One pass. It names only files of the history it began with, so an install meanwhile is harmless."""

    def __init__(
        self, folders: Folders, settings: StorageSettings, log: Log, shelf: Shelf, now_ms: int
    ) -> None:
        self._folders = folders
        self._disk = folders.disk
        self._settings = settings
        self._log = log
        self._shelf = shelf
        self._now_ms = now_ms
        self._history, self._snapshots = shelf.held()
        self._segments = [segment for segment in log.segments() if segment.history == self._history]
        self._low = log.full or self._space_is_low()

    def run(self) -> None:
        self._forget_cleaned_up()
        if self._log.manifest.promise.standing is not Standing.DAMAGED:
            for path in self._folders.aside():
                if self._expired(path):
                    self._disk.remove(path)
        count = 1 if self._low else max(1, self._settings.snap_retain_count)
        # Reading snapshots back is costly, so first see whether anything could go.
        if len(self._snapshots) <= count and not self._spare_segments(self._snapshots):
            return
        kept = self._verified(count)
        for snapshot in self._snapshots:
            if kept and snapshot.zxid < kept[-1].zxid:
                self._shelf.forget(snapshot)
                self._disk.remove(snapshot.path)
                logger.info("%s: purged", snapshot.path)
        for segment in self._spare_segments(kept):
            self._log.remove(segment)
            self._disk.sync_folder(self._folders.log)  # One by one, so that a crash leaves no gap.
            logger.info("%s: purged", segment.path)

    def _forget_cleaned_up(self) -> None:
        """zkCleanup.sh removes the oldest snapshots, and that is no damage."""
        on_disk = [zxid for history, zxid in self._folders.snapshots() if history == self._history]
        while on_disk and self._snapshots and self._snapshots[-1].zxid < on_disk[0]:
            self._shelf.forget(self._snapshots.pop())

    def _space_is_low(self) -> bool:
        """Whether the next log file or the next snapshot might not fit."""
        free_bytes = self._disk.free_bytes
        snapshot_bytes = self._snapshots[0].size if self._snapshots else 0
        return (
            free_bytes(self._folders.log) < 2 * self._settings.reserve_bytes
            or free_bytes(self._folders.data) < 2 * snapshot_bytes
        )

    def _verified(self, count: int) -> list[Snapshot]:
        whole: list[Snapshot] = []
        damaged: list[str] = []
        for snapshot in self._snapshots:
            if len(whole) == count:
                break
            try:
                snapshot.verify(self._disk)
                whole.append(snapshot)
            except DamageError as error:
                if self._shelf.held()[0] != self._history:
                    return []
                logger.warning("%s; it does not count as a snapshot", error)
                self._shelf.forget(snapshot)
                damaged.append(snapshot.path)
        self._folders.set_aside(damaged)
        return whole

    def _spare_segments(self, kept: list[Snapshot]) -> list[Segment]:
        spare: list[Segment] = []
        log_bytes = sum(segment.end for segment in self._segments)
        for segment in segments_below(self._segments, kept[-1].zxid) if kept else ():
            if log_bytes <= self._settings.log_budget_bytes and not self._expired(segment.path):
                break
            spare.append(segment)
            log_bytes -= segment.end
        return spare

    def _expired(self, path: str) -> bool:
        with suppress(FileNotFoundError):
            age_ms = self._now_ms - self._disk.info(path).modified_ms
            return self._low or age_ms >= self._settings.log_retention_ms
        return True
