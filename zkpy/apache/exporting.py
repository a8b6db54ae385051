"""Writing a server's data as a `version-2` folder from which Apache ZooKeeper starts.

An export holds the whole log, since whatever was logged may have been acknowledged. With its epochs it then
votes in ZooKeeper's election as it would have in zkpy's.
"""

import os
from contextlib import closing
from typing import Final, NamedTuple

from zkpy.apache.compression import COMPRESSORS
from zkpy.apache.layout import (
    ACCEPTED_EPOCH,
    CURRENT_EPOCH,
    EXPORTING,
    FOLDER,
    MigrationError,
    give,
    holds_data,
    is_running,
    kept_name,
    parents_of,
    refuse_apaches,
    refuse_half_restored,
    unused_name,
    write_file,
)
from zkpy.apache.snapshot import dump
from zkpy.config.model import Config
from zkpy.replica.passwords import apache_password
from zkpy.replica.replay import replay
from zkpy.state.tree import State
from zkpy.storage.disk import Disk
from zkpy.storage.errors import FolderInUseError
from zkpy.storage.folders import OWN_FOLDER
from zkpy.storage.onlooker import Onlooker
from zkpy.storage.settings import StorageSettings
from zkpy.storage.store import Storage
from zkpy.zab.records import NO_ZXID, Standing, epoch_of

_STAGE: Final = f"{FOLDER}.staged"
_DEFAULT_MAX_BUFFER: Final = 0xFFFFF


class Exported(NamedTuple):
    zxid: int
    znode_count: int
    session_count: int
    doomed_session_count: int  # Those whose passwords ZooKeeper will not accept.
    has_ttls: bool
    max_buffer: int | None  # The least jute.maxbuffer for its data, if the default is too small.
    was_running: bool = False


def export(disk: Disk, config: Config, out_dir: str) -> Exported:
    """The server may be running. Raises MigrationError, StorageError, MalformedError or OSError."""
    if os.path.realpath(out_dir) in map(os.path.realpath, parents_of(config)):
        raise MigrationError(f"{out_dir}: is the server's own folder; use --in-place")
    target = f"{out_dir}/{FOLDER}"
    if os.path.isfile(target) or disk.names(target):
        raise MigrationError(f"{target}: exists, and ZooKeeper would mix what it holds with the export")
    refuse_apaches(disk, config)
    state, accepted_epoch = _read(disk, config)
    was_running = is_running(disk, config)
    _stage(disk, config, disk.make_folder(out_dir), state, accepted_epoch)
    disk.rename(f"{out_dir}/{_STAGE}", target)
    disk.sync_folder(out_dir)
    return _summary(state)._replace(was_running=was_running)


def export_in_place(disk: Disk, config: Config) -> Exported | None:
    """Makes a stopped server's folders ZooKeeper's. Returns None if it only finished an earlier attempt.

    Until the marker is written, the folders are zkpy's. From then on zkpy refuses them.
    """
    parents, marker = parents_of(config), f"{config.data_dir}/{EXPORTING}"
    if os.path.lexists(marker):
        _finish(disk, parents, marker)
        return None
    refuse_apaches(disk, config)
    for parent in parents:
        if not os.path.isdir(folder := f"{parent}/{OWN_FOLDER}"):
            raise MigrationError(f"{folder}: no zkpy server has kept data here")
    with closing(Storage(disk, StorageSettings(config.data_dir, config.data_log_dir))) as storage:
        try:
            storage.lock()
        except FolderInUseError as error:
            raise MigrationError(f"{error}; stop it first") from error
        state, accepted_epoch = _read(disk, config)
        source = kept_name(state.zxid)
        kept = [f"{parent}/{source}" for parent in parents]
        if all(map(os.path.isdir, kept)) and holds_data(disk, kept[0]):
            # Nothing has happened since the import, and ZooKeeper needs its logs to cut off proposals.
            write_file(disk, f"{config.data_dir}/{source}/{ACCEPTED_EPOCH}", [b"%d" % accepted_epoch])
        else:
            source = _STAGE
            _stage(disk, config, config.data_dir, state, accepted_epoch)
            disk.make_folder(f"{parents[-1]}/{_STAGE}")
        aside = unused_name(parents, f"{OWN_FOLDER}.exported-{state.zxid:x}")
        for parent in parents:
            give(f"{parent}/{source}", like=f"{parent}/{OWN_FOLDER}")
        write_file(disk, marker, [f"{source}\n{aside}\n".encode()])
        _finish(disk, parents, marker)
    return _summary(state)


def _read(disk: Disk, config: Config) -> tuple[State, int]:
    refuse_half_restored(config)
    with Onlooker(disk, config.data_dir, config.data_log_dir) as onlooker:
        promise, zxid = onlooker.manifest.promise, onlooker.last_zxid
        # ZooKeeper would count its vote, though it may lack writes that it has acknowledged.
        if zxid == NO_ZXID or (promise.standing is not Standing.WHOLE and not config.standalone):
            what = "has lost data" if promise.standing is Standing.DAMAGED else "has not been filled yet"
            raise MigrationError(
                f"{onlooker.folders.data}: {what}; start zkpy and let it catch up, or export another member"
            )
        state = replay(*onlooker.state_at(zxid), zxid)
    return state, max(promise.accepted_epoch, epoch_of(zxid))


def _stage(disk: Disk, config: Config, parent: str, state: State, accepted_epoch: int) -> None:
    stage = disk.make_folder(f"{parent}/{_STAGE}")
    for name in disk.names(stage):
        disk.remove(f"{stage}/{name}")
    path, chunks = f"{stage}/snapshot.{state.zxid:x}", dump(state)
    if method := config.export_compression:
        path, chunks = f"{path}.{method}", COMPRESSORS[method](chunks)
    write_file(disk, path, chunks)
    write_file(disk, f"{stage}/{CURRENT_EPOCH}", [b"%d" % epoch_of(state.zxid)])
    write_file(disk, f"{stage}/{ACCEPTED_EPOCH}", [b"%d" % accepted_epoch])


def _finish(disk: Disk, parents: list[str], marker: str) -> None:
    with open(marker, encoding="utf-8") as file:
        source, aside = file.read().split()
    for parent in parents:
        folder, staged = f"{parent}/{FOLDER}", f"{parent}/{source}"
        # ZooKeeper would start empty if the name were gone for a moment.
        if os.path.isdir(staged) and not (os.path.isfile(folder) and disk.exchange(staged, folder)):
            if os.path.isfile(folder):
                disk.remove(folder)
            elif disk.names(folder):
                raise MigrationError(
                    f"{folder}: is in the way of the export; move it away, and run this again"
                )
            disk.rename(staged, folder)
        disk.remove(staged)  # By now it is the note, or nothing.
        if not os.path.lexists(f"{parent}/{aside}"):
            disk.rename(f"{parent}/{OWN_FOLDER}", f"{parent}/{aside}")
        disk.sync_folder(parent)
    disk.remove(marker)
    disk.sync_folder(parents[0])


def _summary(state: State) -> Exported:
    largest = max(len(znode.data) - 4 for znode in state.znodes.values())
    return Exported(
        state.zxid,
        state.znode_count,
        len(state.sessions),
        sum(session.password != apache_password(session.id) for session in state.sessions.values()),
        any(state.znodes[path].kind > 0 for path in state.perishable),
        largest + 1024 if largest > _DEFAULT_MAX_BUFFER else None,
    )
