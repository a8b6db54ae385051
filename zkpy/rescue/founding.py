"""Making a stopped server the first member of a new ensemble, or an empty member of one.

New folders are made beside the old ones, and then a marker. Until that is written nothing has changed. From
then on the server refuses to start, and the next run finishes the swap.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Final, NamedTuple

from zkpy.apache.compression import read_snapshot_file
from zkpy.apache.layout import RESTORING, give, parents_of, refuse_apaches, unused_name, write_file
from zkpy.config.model import Config
from zkpy.errors import MalformedError
from zkpy.replica.replay import replay
from zkpy.replica.rules import rules_of
from zkpy.rescue.errors import RescueError
from zkpy.state.tree import State
from zkpy.storage.disk import Disk
from zkpy.storage.errors import FolderInUseError, StorageError
from zkpy.storage.folders import OWN_FOLDER, Folders
from zkpy.storage.manifest import ManifestFiles
from zkpy.storage.onlooker import Onlooker
from zkpy.storage.settings import StorageSettings
from zkpy.storage.store import Storage
from zkpy.wire.stat import Stat
from zkpy.zab.lineage import EPOCH_MAX, Lineage, epoch_at
from zkpy.zab.records import NO_EPOCH, NO_ZXID, Promise, Standing, epoch_of

_STAGE: Final = f"{OWN_FOLDER}.staged"
_CLOCK_SLACK_S: Final = 86_400


class Source(NamedTuple):
    """A tree with no sessions."""

    state: State
    lost_zxid: int = NO_ZXID  # A damaged survivor had synced up to there.


def read_backup(config: Config, path: str) -> Source:
    try:
        return Source(read_snapshot_file(path).into_restored(rules_of(config)))
    except MalformedError as error:
        raise RescueError(f"{path}: {error}") from error


class Site:
    """A stopped server's folders, locked. Methods raise RescueError, StorageError or OSError."""

    def __init__(self, disk: Disk, config: Config) -> None:
        self._disk = disk
        self._config = config
        self._parents = parents_of(config)
        self._marker = f"{config.data_dir}/{RESTORING}"
        self.kept: list[str] = []  # Where the data that was replaced now is.

    def read_own(self) -> Source:
        """The whole log, since the lost members may have acknowledged any of it."""
        config = self._config
        with Onlooker(self._disk, config.data_dir, config.data_log_dir) as onlooker:
            promise, zxid = onlooker.manifest.promise, onlooker.last_zxid
            if zxid == NO_ZXID:
                raise RescueError(f"{onlooker.folders.data}: holds no data, so this is not the survivor")
            state = replay(*onlooker.state_at(zxid), zxid)
        for session_id in list(state.sessions):
            state.close_session(session_id, zxid)
        state.upload = None
        return Source(state, promise.lost_zxid if promise.lost_zxid > zxid else NO_ZXID)

    def lineage_for(self, source: Source, wall_s: float, epoch: int | None) -> Lineage:
        """`epoch` stands in for the clock."""
        config, state = self._config, source.state
        if config.server_id not in config.membership.voters:
            raise RescueError(
                f"server {config.server_id} is no voter. Make it one in its server lines; or do this on a "
                "voter, and then `zkpy rebuild --join` here"
            )
        if epoch is None:
            epoch = epoch_at(wall_s)
            written_s = max(Stat.unpack(znode.stat).mtime for znode in state.znodes.values()) / 1000
            if not 0 < epoch <= EPOCH_MAX or wall_s < written_s - _CLOCK_SLACK_S:
                raise RescueError(
                    "the new epoch is read off the clock, which is implausible or behind the data's times. "
                    "Set the clock, or give --epoch with a number above every epoch that clients have seen"
                )
        epoch = max(
            epoch, epoch_of(max(state.zxid, source.lost_zxid)) + 1, self._promise().accepted_epoch + 1
        )
        if epoch > EPOCH_MAX:
            raise RescueError(f"the epoch would be {epoch}, and above {EPOCH_MAX} zxids could turn negative")
        return Lineage(epoch, state.digest)

    def found(self, source: Source, lineage: Lineage) -> None:
        source.state.zxid = lineage.epoch << 32
        self._replace(lineage, source.state)

    def join(self, lineage: Lineage) -> bool:
        """Returns False if it belongs to that ensemble already, and may hold the only copy of its data."""
        if self._config.standalone:
            raise RescueError("a standalone server has nobody to join; list the members in its zoo.cfg")
        if self._promise().ensemble_id == lineage.ensemble_id:
            return False
        self._replace(lineage, None)
        return True

    def _promise(self) -> Promise:
        """What can still be read of it."""
        data, log = (f"{parent}/{OWN_FOLDER}" for parent in (self._parents[0], self._parents[-1]))
        with suppress(StorageError, OSError):
            if manifest := ManifestFiles(Folders(self._disk, data, log)).load()[0]:
                return manifest.promise
        return Promise()

    def _replace(self, lineage: Lineage, state: State | None) -> None:
        disk, parents = self._disk, self._parents
        stages = [f"{parent}/{_STAGE}" for parent in parents]
        # It counts as empty, so the first leader needs every voter: none can be left behind with old data.
        promise = Promise(lineage.epoch if state else NO_EPOCH, Standing.EMPTY, NO_ZXID, lineage.ensemble_id)
        self._clear_stages()
        try:
            with closing(Storage(disk, StorageSettings(stages[0], stages[-1]))) as storage:
                storage.lock()
                storage.found(state, promise)
        except (StorageError, OSError):
            self._clear_stages()
            raise
        for parent, stage in zip(parents, stages, strict=True):
            give(f"{stage}/{OWN_FOLDER}", like=self._owner_of(parent))
        aside = unused_name(parents, f"{OWN_FOLDER}.replaced-{lineage.epoch:x}")
        write_file(disk, self._marker, [f"{aside}\n".encode()])
        self.finish()

    def _owner_of(self, parent: str) -> str:
        """An empty folder may be the one that locking has just made."""
        return own if self._disk.names(own := f"{parent}/{OWN_FOLDER}") else parent

    def _clear_stages(self) -> None:
        for parent in self._parents:
            with suppress(FileNotFoundError):
                shutil.rmtree(f"{parent}/{_STAGE}")

    def finish(self) -> None:
        """Completes a swap, if one has begun."""
        disk = self._disk
        if not os.path.lexists(self._marker):
            return
        with open(self._marker, encoding="utf-8") as file:
            aside = file.read().strip()
        for parent in self._parents:
            own, staged, kept = (f"{parent}/{name}" for name in (OWN_FOLDER, f"{_STAGE}/{OWN_FOLDER}", aside))
            if os.path.lexists(staged):
                if disk.names(own):
                    disk.rename(own, kept)
                disk.rename(staged, own)
            disk.sync_folder(parent)
            if os.path.lexists(kept):
                self.kept.append(kept)
        disk.remove(self._marker)
        disk.sync_folder(self._parents[0])
        self._clear_stages()


@contextmanager
def stopped_site(disk: Disk, config: Config) -> Iterator[Site]:
    parents, site = parents_of(config), Site(disk, config)
    refuse_apaches(disk, config)
    for parent in parents:
        if os.path.islink(own := f"{parent}/{OWN_FOLDER}") or os.path.ismount(own):
            raise RescueError(f"{own}: is a link or a mount point, so it cannot be renamed and kept")
    # A lock follows its folder, so the one that a finished swap has put in place needs another.
    with _locked(disk, config):
        site.finish()
    with _locked(disk, config):
        yield site


@contextmanager
def _locked(disk: Disk, config: Config) -> Iterator[None]:
    parents = parents_of(config)
    absent = [own for parent in parents if not os.path.lexists(own := f"{parent}/{OWN_FOLDER}")]
    with closing(Storage(disk, StorageSettings(config.data_dir, config.data_log_dir))) as storage:
        try:
            storage.lock()
        except FolderInUseError as error:
            raise RescueError(f"{error}; stop it first") from error
        for own in absent:
            give(own, like=os.path.dirname(own))
        yield
