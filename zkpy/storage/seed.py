"""Filling a stopped server's folders with a state that comes from elsewhere.

The state becomes a new history, which one write to the manifest puts in force. The next start tidies up.
"""

from contextlib import closing
from itertools import chain

from msgspec.structs import replace

from zkpy.state.snapshot import dump
from zkpy.state.tree import State
from zkpy.storage.errors import DiskFullError, needing_space
from zkpy.storage.folders import Folders
from zkpy.storage.log import Log
from zkpy.storage.manifest import STORE_ID_BYTES, Manifest, ManifestFiles
from zkpy.storage.recovery import is_new
from zkpy.storage.settings import StorageSettings
from zkpy.storage.snapshot import SnapshotWriter
from zkpy.zab.decree import Decree
from zkpy.zab.records import NO_ZXID, Promise


def seed(folders: Folders, settings: StorageSettings, state: State, promise: Promise) -> None:
    with closing(ManifestFiles(folders)) as manifests:
        manifest = manifests.load()[0] or Manifest(folders.disk.random_bytes(STORE_ID_BYTES))
        if is_new(folders, manifests):
            # A snapshot with no manifest beside it would look like damage.
            with closing(Log(folders, settings, manifests)) as log:
                log.begin(manifest, 0, 0, NO_ZXID)
                manifest = log.manifest
        history = folders.history_after(manifest.history)
        _write_snapshot(folders, settings, state, promise, folders.snapshot(history, state.zxid))
        with closing(Log(folders, settings, manifests)) as log:
            log.begin(replace(manifest, promise=promise), history, 0, state.zxid)


def _write_snapshot(
    folders: Folders, settings: StorageSettings, state: State, promise: Promise, path: str
) -> None:
    disk, temporary = folders.disk, folders.temporary(f"{folders.data}/seed")
    try:
        with (
            needing_space(temporary),
            closing(SnapshotWriter(disk, temporary, state.zxid, settings.snapshot_sync_bytes)) as writer,
        ):
            for chunk in chain([Decree(promise.ensemble_id).encode()], dump(state)):
                writer.write(chunk)
            writer.finish()
            disk.rename(temporary, path)
    except DiskFullError:
        disk.remove(temporary)
        raise
    disk.sync_folder(folders.data)
