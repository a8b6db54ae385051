"""Taking over Apache ZooKeeper's folders at a first start.

1. Its data is read, and a note is written beside each `version-2` folder.
2. zkpy's folders are seeded.
3. Each folder trades names with its note, since ZooKeeper cannot start on a plain file, and would start empty
   on none. Then it gets the name under which it is kept.

A waiting note shows that zkpy has not served yet. After a crash the next start does it all again, since
ZooKeeper may have run meanwhile, unless a folder has been renamed: then only step 3 is left.
"""

import logging
import os
from typing import Final

from zkpy.apache.layout import (
    FOLDER,
    WAITING,
    MigrationError,
    holds_data,
    kept_name,
    parents_of,
    refuse_half_exported,
    refuse_half_restored,
    unused_name,
    waiting_notes,
    write_file,
)
from zkpy.config.model import Config
from zkpy.storage.disk import Disk, FileInfo
from zkpy.storage.folders import OWN_FOLDER
from zkpy.storage.store import Storage

log = logging.getLogger(__name__)

_NOTE: Final = """\
zkpy has imported Apache ZooKeeper's data, and keeps it in the folder zkpy.
This file stops ZooKeeper from starting here, since it would serve old data or none.

To go back to ZooKeeper with every write, stop zkpy and run:

    zkpy export --in-place ZOO_CFG

ZooKeeper's files are whole in {kept}, and lack all that was written since the import.
Delete that folder once you no longer want it. Leave this file.
"""


def take_over(disk: Disk, config: Config, storage: Storage) -> None:
    """Call once `storage` is locked. Raises MigrationError, StorageError or OSError."""
    refuse_half_restored(config)
    refuse_half_exported(config)
    parents = parents_of(config)
    folders = [f"{parent}/{FOLDER}" for parent in parents]
    waiting = waiting_notes(disk, config)
    own = f"{config.data_dir}/{OWN_FOLDER}"
    with_data = [folder for folder in folders if holds_data(disk, folder)]
    moved = [f"{parent}/{kept}{end}" for parent in parents for _, kept in waiting for end in ("", WAITING)]
    if any(map(os.path.isdir, moved)):
        _swap(disk, waiting)
    elif with_data:
        if not (waiting or storage.is_blank()):
            raise MigrationError(
                f"{with_data[0]}: holds Apache ZooKeeper's data, and {own} holds zkpy's. "
                f"Move away the one that is out of date{', in dataLogDir too' * (len(parents) > 1)}"
            )
        _import(disk, config, storage, parents, waiting)
    elif waiting:
        raise MigrationError(
            f"{folders[0]}: its import was cut short, and its data is gone. Put that back, "
            f"or remove {'/'.join(waiting[0])}{WAITING} and {own} to start empty"
        )
    elif config.standalone and os.path.isfile(folders[0]) and storage.is_blank():
        raise MigrationError(
            f"{folders[0]}: says that zkpy has imported data, but {own} holds none. "
            "Put that folder back, or remove this file to start empty"
        )


def _import(
    disk: Disk, config: Config, storage: Storage, parents: list[str], waiting: list[tuple[str, str]]
) -> None:
    from zkpy.apache.loading import load  # No later start needs it.

    folders = [f"{parent}/{FOLDER}" for parent in parents]
    for folder in folders:
        if not os.path.isdir(folder):
            raise MigrationError(
                f"{folder}: is no folder, so half of ZooKeeper's data is missing. Check dataDir and "
                "dataLogDir, or make it an empty folder if ZooKeeper had no such files"
            )
    log.info("Importing Apache ZooKeeper's data from %s", " and ".join(folders))
    before = _inventory(disk, folders)
    try:
        loaded = load(disk, folders[0], folders[-1], config)
        if loaded.reconfig_zxid > config.membership.version > 0:
            raise MigrationError(
                f"{folders[-1]}: has a reconfig at {loaded.reconfig_zxid:#x} that the dynamic config file "
                "lacks; let ZooKeeper finish it"
            )
    except MigrationError as error:
        remedy = f". If the other members are whole, move {FOLDER} away and this one will copy them"
        raise MigrationError(f"{error}. Nothing was imported{remedy * (not config.standalone)}") from error
    state = loaded.state
    kept = unused_name(parents, kept_name(state.zxid))
    for parent in parents:
        write_file(disk, f"{parent}/{kept}{WAITING}", [_NOTE.format(kept=kept).encode()])
    for parent, old in waiting:
        if old != kept:
            disk.remove(f"{parent}/{old}{WAITING}")
            disk.sync_folder(parent)
    # A member that has never met a leader may stand in for a lost disk, so it counts as empty.
    if max(state.zxid, loaded.lost_zxid) or config.standalone:
        storage.seed(state, loaded.accepted_epoch, loaded.logged_zxid, loaded.lost_zxid)
    if _inventory(disk, folders) != before:
        raise MigrationError(f"{folders[-1]}: changed while it was read; stop ZooKeeper first")
    _swap(disk, [(parent, kept) for parent in parents])
    log.info(
        "Imported %d znodes and %d sessions, at %#x. ZooKeeper's files are kept in %s",
        *(state.znode_count, len(state.sessions), state.zxid, kept),
    )


def _inventory(disk: Disk, folders: list[str]) -> dict[str, FileInfo]:
    paths = [f"{folder}/{name}" for folder in folders for name in disk.names(folder)]
    return {path: disk.info(path) for path in paths}


def _swap(disk: Disk, waiting: list[tuple[str, str]]) -> None:
    for parent, name in waiting:
        folder, kept = f"{parent}/{FOLDER}", f"{parent}/{name}"
        note = kept + WAITING
        if os.path.lexists(kept):
            if os.path.isdir(folder):
                raise MigrationError(
                    f"{folder}: was made after its data had been imported and moved to {name}; move it away"
                )
            disk.rename(note, folder)
        elif os.path.isdir(note) or disk.exchange(folder, note):
            disk.rename(note, kept)
        else:
            disk.rename(folder, kept)
            disk.rename(note, folder)
        disk.sync_folder(parent)
