"""The second half of recovery: refuses, or repairs in an order that a crash cannot harm."""

import logging
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from msgspec.structs import replace

from zkpy.storage.disk import Disk, Mode
from zkpy.storage.errors import DamageError
from zkpy.storage.folders import Folders
from zkpy.storage.log import Log
from zkpy.storage.manifest import STORE_ID_BYTES, Manifest, ManifestFiles
from zkpy.storage.segment import FIRST_OFFSET, RECORD_HEAD_BYTES, Segment, SegmentReader
from zkpy.storage.snapshot import Snapshot
from zkpy.storage.survey import Survey, highest_zxid_in
from zkpy.zab.records import NO_ZXID, Batch, Promise, Standing, epoch_of

logger = logging.getLogger(__name__)


class Recovered(NamedTuple):
    """The iterators read verified files. Use them up before purging, truncating or installing."""

    promise: Promise
    snapshot_zxid: int  # NO_ZXID if there is none: the log then starts at the beginning.
    chunks: Iterator[bytes]
    batches: Iterator[Batch]
    committed: int  # From `snapshot_zxid` up to the last batch.


class Recovery:
    """Leaves `log` ready for appends, with `snapshots` beside it."""

    def __init__(self, folders: Folders, manifests: ManifestFiles, log: Log) -> None:
        self._folders = folders
        self._disk = folders.disk
        self._manifests = manifests
        self._log = log
        self.snapshots: list[Snapshot] = []

    def run(self, has_peers: bool) -> Recovered:
        manifest, fault = self._manifests.load()
        if manifest and not fault:
            recovered = self._recover(manifest, has_peers)
        else:
            if is_new(self._folders, self._manifests):
                self._log.begin(Manifest(self._disk.random_bytes(STORE_ID_BYTES)), 0, 0, NO_ZXID)
            elif has_peers:
                logger.error("%s; everything will be fetched from the other servers", fault)
                self._start_over(manifest)
            else:
                raise DamageError(fault)
            recovered = Recovered(self._log.manifest.promise, NO_ZXID, iter(()), iter(()), NO_ZXID)
        self._remove_leftovers()
        self._log.restore_reserve()
        return recovered

    def _recover(self, manifest: Manifest, has_peers: bool) -> Recovered:
        survey = Survey(self._folders, manifest)
        was_damaged = manifest.promise.standing is Standing.DAMAGED
        if survey.loss and not has_peers:
            raise DamageError(survey.loss)
        if was_damaged and not has_peers:
            raise DamageError(
                f"{self._folders.log}/manifest.1: this server has lost data up to "
                f"{manifest.promise.lost_zxid:#x}, and has no peers to fetch it from"
            )

        self._folders.sync()  # A killed process may have left names that are not durable yet.
        cut = None
        if survey.loss:
            logger.error(
                "%s; what follows %#x will be fetched from the other servers", survey.loss, survey.last_zxid
            )
            manifest = replace(manifest, promise=_damaged(manifest.promise, survey.highest_zxid))
            manifest = self._manifests.save(manifest)
        if survey.segments and survey.written_end > (last := survey.segments[-1]).end:
            if survey.loss:
                cut = last.path
            else:
                size = survey.written_end - last.end
                logger.warning("%s: erasing a torn tail of %d bytes at offset %d", last.path, size, last.end)
        self._folders.set_aside(survey.unusable, copy=cut)
        if survey.segments:
            manifest = replace(manifest, synced_zxid=survey.last_zxid, committed=survey.committed)
            self._log.resume(manifest, survey.segments, survey.doubtful_offset, survey.written_end)
        else:
            self._log.begin(manifest, manifest.history, manifest.segment + 1, survey.last_zxid)

        self.snapshots = survey.snapshots
        return Recovered(
            manifest.promise,
            survey.snapshot_zxid,
            survey.snapshots[-1].chunks(self._disk) if survey.snapshots else iter(()),
            _replay(self._disk, survey.segments, survey.snapshot_zxid, survey.last_zxid),
            survey.committed,
        )

    def _start_over(self, witness: Manifest | None) -> None:
        """Nothing says which files were in force, so they only tell how much is lost."""
        folders = self._folders
        segments, snapshots = folders.segments(), folders.snapshots()
        manifest = witness or Manifest(self._disk.random_bytes(STORE_ID_BYTES))
        lost_zxid = max(
            manifest.synced_zxid,
            *[zxid for _, zxid in snapshots],
            *[highest_zxid_in(folders, history, number, None) for history, number in segments[-3:]],
            NO_ZXID,
        )
        history = folders.history_after(manifest.history)
        manifest = replace(manifest, promise=_damaged(manifest.promise, lost_zxid))
        self._log.begin(manifest, history, 0, NO_ZXID)
        folders.set_aside(
            [folders.segment(*key) for key in segments] + [folders.snapshot(*key) for key in snapshots]
        )

    def _remove_leftovers(self) -> None:
        """Of a roll, truncation, snapshot or install that was cut short."""
        folders, manifest = self._folders, self._log.manifest
        paths = folders.temporaries()
        paths += [folders.snapshot(*key) for key in folders.snapshots() if key[0] != manifest.history]
        paths += [
            folders.segment(history, number)
            for history, number in folders.segments()
            if history != manifest.history or number > manifest.segment
        ]
        for path in paths:
            logger.info("%s: removing a leftover", path)
            self._disk.remove(path)


def is_new(folders: Folders, manifests: ManifestFiles) -> bool:
    """A first start that was cut short leaves at most one log file, which has no room for a batch."""
    return (
        manifests.never_written
        and not folders.snapshots()
        and all(
            key == (0, 0)
            and folders.disk.info(folders.segment(*key)).size <= FIRST_OFFSET + RECORD_HEAD_BYTES
            for key in folders.segments()
        )
    )


def is_blank(folders: Folders) -> bool:
    """Whether the folders hold no data, and show no sign of having lost any."""
    if folders.snapshots():
        return False
    manifests = ManifestFiles(folders)
    manifest, fault = manifests.load()
    if manifest is None or fault:
        return is_new(folders, manifests)
    if manifest.synced_zxid != NO_ZXID or manifest.promise.standing is not Standing.EMPTY:
        return False
    survey = Survey(folders, manifest)
    return survey.last_zxid == NO_ZXID and not survey.loss


def _damaged(promise: Promise, lost_zxid: int) -> Promise:
    if promise.standing is Standing.DAMAGED:
        lost_zxid = max(lost_zxid, promise.lost_zxid)
    accepted_epoch = max(promise.accepted_epoch, epoch_of(lost_zxid))
    return replace(promise, standing=Standing.DAMAGED, lost_zxid=lost_zxid, accepted_epoch=accepted_epoch)


def _replay(disk: Disk, segments: list[Segment], zxid: int, last_zxid: int) -> Iterator[Batch]:
    while zxid < last_zxid:
        segment = next(segment for segment in reversed(segments) if segment.previous <= zxid)
        start = zxid
        with closing(disk.open(segment.path, Mode.READ)) as file:
            for batch, _ in SegmentReader(file, segment.store_id, segment.end).batches(
                segment.landmark(zxid), zxid
            ):
                zxid = batch.zxid
                yield batch
                if zxid == last_zxid:
                    return
        if zxid == start:
            raise DamageError(f"{segment.path}: damaged after {zxid:#x}, since it was verified")
