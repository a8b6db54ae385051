"""All that one server keeps on disk.

Two threads may use it at once, each making its own calls in order: the log lane and the bulk lane.
"""

from contextlib import ExitStack, closing

from zkpy.state.tree import State
from zkpy.storage.disk import Disk
from zkpy.storage.errors import FolderInUseError, StorageError
from zkpy.storage.folders import OWN_FOLDER, Folders
from zkpy.storage.log import Log
from zkpy.storage.manifest import ManifestFiles
from zkpy.storage.purge import Purge
from zkpy.storage.recovery import Recovered, Recovery, is_blank
from zkpy.storage.seed import seed
from zkpy.storage.settings import StorageSettings
from zkpy.storage.shelf import Shelf
from zkpy.zab.records import NO_ZXID, Batch, Promise, Standing, epoch_of

__all__ = ["Recovered", "Storage"]


class _Fuse:
    """Refuses every write after a failed one, since a second fsync would seem to succeed."""

    def __init__(self) -> None:
        self._failure: OSError | None = None

    def __enter__(self) -> None:
        if self._failure:
            raise self._failure

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OSError):
            self._failure = error


class Storage:
    """Call `lock`, then perhaps `is_blank` and `seed`, then `recover`, then anything else."""

    _folders: Folders
    _log: Log
    _shelf: Shelf

    def __init__(self, disk: Disk, settings: StorageSettings) -> None:
        self._disk = disk
        self._settings = settings
        self._resources = ExitStack()
        self._fuse = _Fuse()

    def lock(self) -> None:
        try:
            data = self._disk.make_folder(f"{self._settings.data_dir}/{OWN_FOLDER}")
            log = self._disk.make_folder(f"{self._settings.data_log_dir}/{OWN_FOLDER}")
        except OSError as error:
            raise StorageError(f"{error.filename}: cannot create the folder: {error.strerror}") from error
        self._folders = Folders(self._disk, data, log)
        with ExitStack() as locks:
            for folder in self._folders.distinct:
                try:
                    locks.enter_context(closing(self._disk.lock(folder)))
                except BlockingIOError:
                    raise FolderInUseError(f"{folder}: in use by another server") from None
            self._resources.push(locks.pop_all())

    def is_blank(self) -> bool:
        return is_blank(self._folders)

    def seed(
        self, state: State, accepted_epoch: int, logged_zxid: int = NO_ZXID, lost_zxid: int = NO_ZXID
    ) -> None:
        """Makes `state` all that the folders hold, as the data of no ensemble yet. A crash leaves old or new.

        The first leader's epoch is above `accepted_epoch`. `logged_zxid` ranks seeds that are at one zxid.
        With a `lost_zxid` the server starts as damaged.
        """
        promise = Promise(
            accepted_epoch=max(accepted_epoch, epoch_of(max(state.zxid, lost_zxid))),
            standing=Standing.WHOLE if lost_zxid == NO_ZXID else Standing.DAMAGED,
            lost_zxid=lost_zxid,
            seed_zxid=state.zxid,
            seed_logged_zxid=logged_zxid,
        )
        seed(self._folders, self._settings, state, promise)

    def found(self, state: State | None, promise: Promise) -> None:
        """Fills new folders for the ensemble that `promise` names: with its first state, or with none."""
        if state is None:
            self.recover(has_peers=True)
            self.save_promise(promise)
        else:
            seed(self._folders, self._settings, state, promise)

    def recover(self, has_peers: bool) -> Recovered:
        """If synced data is lost, raises DamageError; or, with peers, returns what is left as DAMAGED."""
        manifests = self._resources.enter_context(closing(ManifestFiles(self._folders)))
        self._log = self._resources.enter_context(closing(Log(self._folders, self._settings, manifests)))
        recovery = Recovery(self._folders, manifests, self._log)
        recovered = recovery.run(has_peers)
        self._shelf = Shelf(self._folders, self._settings, self._log, recovery.snapshots)
        self._resources.callback(self._shelf.close)
        return recovered

    def close(self) -> None:
        """Writes nothing. Both lanes must be idle."""
        self._resources.close()

    @property
    def full(self) -> bool:
        """Whether the log is living on its reserve."""
        return self._log.full

    def sizes(self) -> tuple[int, int]:
        """Bytes in snapshots and in logs, without the reserve. Any thread may ask."""
        _, snapshots = self._shelf.held()
        return sum(snapshot.size for snapshot in snapshots), sum(
            segment.end for segment in self._log.segments()
        )

    # The log lane. Each call returns only once its effect is durable.

    def append(self, batches: list[Batch], committed: int) -> None:
        with self._fuse:
            self._log.append(batches, committed)

    def seal(self, committed: int) -> None:
        """Records where the log ends, so that damage to the last append cannot pass for a torn tail."""
        with self._fuse:
            self._log.seal(committed)

    def truncate(self, zxid: int) -> None:
        """Drops the batches after `zxid`, a batch boundary at or above every commit mark and snapshot."""
        with self._fuse:
            self._log.truncate(zxid)

    def save_promise(self, promise: Promise) -> None:
        with self._fuse:
            self._log.save_promise(promise)

    def install(self, zxid: int) -> None:
        """Makes a received snapshot the only history. DiskFullError discards it and keeps the old history."""
        with self._fuse:
            self._shelf.install(zxid)

    def regain_space(self) -> None:
        with self._fuse:
            self._log.restore_reserve()

    # The bulk lane.

    def begin_snapshot(self, zxid: int) -> None:
        """`zxid` is the last of a batch."""
        self._shelf.begin(zxid)

    def write_chunk(self, chunk: bytes) -> None:
        self._shelf.write(chunk)

    def finish_snapshot(self, received: bool) -> None:
        """A received snapshot waits for `install`. A local one must be committed, and durable in the log."""
        self._shelf.finish(received)

    def abort_snapshot(self) -> None:
        self._shelf.abort()

    def read_log(self, after_zxid: int, max_bytes: int) -> list[Batch] | None:
        """At least one batch, and more while their payloads fit. None if no whole batch follows that zxid."""
        return self._log.read(after_zxid, max_bytes)

    def purge(self, now_ms: int) -> None:
        """`now_ms` is wall-clock time, as it is compared with the times of files."""
        if self._settings.purge:
            Purge(self._folders, self._settings, self._log, self._shelf, now_ms).run()
