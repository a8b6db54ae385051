"""The snapshots that a server holds, the one being written, and those that wait to be installed."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from zkpy.storage.errors import StorageError, needing_space
from zkpy.storage.folders import Folders
from zkpy.storage.log import Log
from zkpy.storage.settings import StorageSettings
from zkpy.storage.snapshot import Snapshot, SnapshotWriter

logger = logging.getLogger(__name__)

_RECEIVED_MAX = 2  # One that is about to be installed, and one from a later leader.


class Shelf:
    def __init__(self, folders: Folders, settings: StorageSettings, log: Log, held: list[Snapshot]) -> None:
        self._folders = folders
        self._disk = folders.disk
        self._settings = settings
        self._log = log
        self._writer: SnapshotWriter | None = None
        self._writer_history = 0
        self._serial = 0
        self._lock = threading.Lock()  # Guards what follows. Never held across I/O.
        self._history = log.manifest.history
        self._held = {snapshot.zxid: snapshot for snapshot in held}
        self._received: list[Snapshot] = []

    def held(self) -> tuple[int, list[Snapshot]]:
        """The history, and its snapshots from the newest to the oldest."""
        with self._lock:
            return self._history, [self._held[zxid] for zxid in sorted(self._held, reverse=True)]

    def forget(self, snapshot: Snapshot) -> None:
        with self._lock:
            if self._held.get(snapshot.zxid) == snapshot:
                del self._held[snapshot.zxid]

    def begin(self, zxid: int) -> None:
        self.abort()
        self._serial += 1
        self._writer_history = self._history
        path = self._folders.temporary(f"{self._folders.data}/snapshot.{self._serial}")
        with needing_space(path):
            self._writer = SnapshotWriter(self._disk, path, zxid, self._settings.snapshot_sync_bytes)

    def write(self, chunk: bytes) -> None:
        with self._writing() as writer:
            writer.write(chunk)

    def finish(self, received: bool) -> None:
        with self._writing() as writer:
            snapshot = writer.finish()
            if received:
                self._await_install(snapshot)
            else:
                self._publish(snapshot)
        self._writer = None

    def abort(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()
            self._disk.remove(writer.path)

    def install(self, zxid: int) -> None:
        """Runs on the log's thread."""
        with self._lock:
            received = next((snapshot for snapshot in self._received if snapshot.zxid == zxid), None)
            if received is None:
                raise StorageError(f"{self._folders.data}: no snapshot {zxid:#x} waits to be installed")
            self._received.remove(received)
        history = self._history + 1
        snapshot = received._replace(path=self._folders.snapshot(history, zxid))
        segments = self._log.segments()
        try:
            with needing_space(snapshot.path):
                self._disk.rename(received.path, snapshot.path)
            self._disk.sync_folder(self._folders.data)
            self._log.begin(self._log.manifest, history, 0, zxid)
        except StorageError:
            # Left under that name, it would become part of the next history.
            self._disk.remove(snapshot.path)
            self._disk.remove(received.path)
            raise
        with self._lock:
            replaced, self._held, self._history = self._held, {zxid: snapshot}, history
        for path in [old.path for old in segments] + [old.path for old in replaced.values()]:
            self._disk.remove(path)
        self._log.restore_reserve()

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    @contextmanager
    def _writing(self) -> Iterator[SnapshotWriter]:
        if self._writer is None:
            raise StorageError(f"{self._folders.data}: no snapshot is being written")
        try:
            with needing_space(self._writer.path):
                yield self._writer
        except StorageError:
            self.abort()
            raise

    def _await_install(self, snapshot: Snapshot) -> None:
        with self._lock:
            self._received.insert(0, snapshot)
            abandoned = self._received[_RECEIVED_MAX:]
            del self._received[_RECEIVED_MAX:]
        for old in abandoned:
            self._disk.remove(old.path)

    def _publish(self, snapshot: Snapshot) -> None:
        history, zxid = self._writer_history, snapshot.zxid
        # A tree copied before an install may begin to be written after it.
        if history == self._history and self._log.segments()[0].previous <= zxid <= self._log.last_zxid:
            self._log.flush()
            path = self._folders.snapshot(history, zxid)
            self._disk.rename(snapshot.path, path)
            snapshot = snapshot._replace(path=path)
            self._disk.sync_folder(self._folders.data)
            with self._lock:
                if history == self._history:
                    self._held[zxid] = snapshot
                    return
        logger.info("%s: discarded, as the log no longer holds %#x", snapshot.path, zxid)
        self._disk.remove(snapshot.path)
