"""Purging from outside the server, which may be running.

It takes no lock and writes no file. It removes only what lies below snapshots that it has read back whole,
within the history and the log files that the manifest vouches for. A server never goes back below a
snapshot, and sends a follower its tree when a log file is gone.
"""

import logging
from collections.abc import Iterator
from contextlib import closing, suppress

from zkpy.storage.errors import DamageError
from zkpy.storage.folders import Folders
from zkpy.storage.manifest import Manifest, ManifestFiles
from zkpy.storage.purge import segments_below
from zkpy.storage.segment import Segment
from zkpy.storage.snapshot import Snapshot
from zkpy.zab.records import Standing

logger = logging.getLogger(__name__)


def clean_up(folders: Folders, count: int) -> Iterator[str]:
    """Keeps `count` whole snapshots and their logs. Yields each path once it is removed."""
    with closing(ManifestFiles(folders)) as files:
        manifest, fault = files.load()
        if files.never_written:
            return
    if manifest is None or fault:
        raise DamageError(fault)
    if manifest.promise.standing is Standing.DAMAGED:
        raise DamageError(f"{folders.log}: this server has yet to be repaired by its peers")
    zxids = [zxid for history, zxid in folders.snapshots() if history == manifest.history]
    floor = _oldest_kept(folders, manifest.history, zxids, count)
    if floor is None:
        return
    segments = segments_below(_segments(folders, manifest), floor)
    folders.sync()  # The server may not have synced the newest snapshot's name yet.
    for path in (folders.snapshot(manifest.history, zxid) for zxid in zxids if zxid < floor):
        folders.disk.remove(path)
        yield path
    for segment in segments:
        folders.disk.remove(segment.path)
        folders.disk.sync_folder(folders.log)  # One by one, so that a crash leaves no gap.
        yield segment.path


def _oldest_kept(folders: Folders, history: int, zxids: list[int], count: int) -> int | None:
    for zxid in reversed(zxids if len(zxids) >= count else []):
        path = folders.snapshot(history, zxid)
        try:
            with suppress(FileNotFoundError):  # The server has purged it meanwhile.
                Snapshot(path, zxid, folders.disk.info(path).size).verify(folders.disk)
                count -= 1
        except DamageError as error:
            logger.warning("%s; it does not count as a snapshot", error)
        if not count:
            return zxid
    return None


def _segments(folders: Folders, manifest: Manifest) -> list[Segment]:
    """A file past the manifest's newest is a roll that was cut short, and replaces nothing."""
    segments = []
    for history, number in folders.segments():
        if history == manifest.history and number <= manifest.segment:
            with suppress(FileNotFoundError):
                segments.append(Segment.load(folders, history, number))
                if segments[-1].store_id != manifest.store_id:
                    raise DamageError(f"{segments[-1].path}: belongs to another server")
    return segments
