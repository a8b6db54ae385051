"""Making a new server's folders, and erasing old ones only when asked to and when nothing runs on them."""

import fnmatch
import os
import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from zkpy.apache.layout import EXPORTING, FOLDER, FOUNDER_MARKER, RESTORING
from zkpy.cli import pidfile, probe
from zkpy.cli.loading import load_folders_or_fail
from zkpy.config.entry import ConfigError
from zkpy.config.files import replace_file
from zkpy.config.load import load_config
from zkpy.storage.errors import FolderInUseError, StorageError
from zkpy.storage.folders import OWN_FOLDER
from zkpy.storage.osdisk import OsDisk
from zkpy.storage.settings import StorageSettings
from zkpy.storage.store import Storage

# The folder or the note in its place, what an import keeps, and the mark of an unfinished export.
_APACHES = (FOLDER, f"{FOLDER}.imported-*", EXPORTING)


def initialize_folders(zoo_cfg: str | None, myid: int | None, force: bool) -> Iterator[str]:
    """Yields what it has to say. Raises StorageError or OSError."""
    data_dir, data_log_dir = load_folders_or_fail(zoo_cfg)
    parents = [Path(parent) for parent in dict.fromkeys((data_dir, data_log_dir))]
    if not force and (found := _present(parents, OWN_FOLDER, RESTORING, *_APACHES)):
        raise StorageError(f"{found[0]}: already exists (use --force to erase it and start afresh)")
    if any(path.is_dir() and os.listdir(path) for path in _present(parents, FOLDER)):
        _refuse_if_apache_may_run(zoo_cfg, data_dir)
    disk = OsDisk()
    with closing(Storage(disk, StorageSettings(data_dir, data_log_dir))) as storage:
        storage.lock()
        if force:
            yield "Force enabled, data/txnlog directories will be re-initialized"
            # Apache's first: left alone after a crash, its old data would be imported.
            _erase(_present(parents, *_APACHES), disk)
            # The folders themselves stay, since they hold the lock.
            _erase([path for parent in parents for path in (parent / OWN_FOLDER).iterdir()], disk)
            _erase(_present(parents, RESTORING), disk)
        myid_path = os.path.join(data_dir, "myid")
        if myid is not None:
            replace_file(myid_path, f"{myid}\n")
            yield f"Using myid of {myid}"
        elif os.path.exists(myid_path):
            yield f"Keeping {myid_path}"
        else:
            yield f"No myid provided; a member of an ensemble needs one in {myid_path}"
        replace_file(os.path.join(data_dir, FOUNDER_MARKER), "")


def _present(parents: list[Path], *patterns: str) -> list[Path]:
    return [
        parent / name
        for pattern in patterns
        for parent in filter(Path.exists, parents)
        for name in fnmatch.filter(os.listdir(parent), pattern)
    ]


def _refuse_if_apache_may_run(zoo_cfg: str | None, data_dir: str) -> None:
    """Apache ZooKeeper locks nothing, so its pid file and its client port are all there is to go by."""
    pid_path = pidfile.usual_path(data_dir)
    if (pid := pidfile.recorded_pid(pid_path)) and pidfile.exists(pid):
        raise FolderInUseError(f"{pid_path}: process {pid} is running; stop it, or remove a stale file")
    try:
        config = load_config(zoo_cfg, os.environ).config
    except ConfigError as error:
        raise StorageError(f"cannot tell whether a server is running on {data_dir}: {error}") from None
    if port := probe.taken_client_port(config):
        raise FolderInUseError(f"{data_dir}: client port {port} is in use, so a server may be running on it")


def _erase(paths: list[Path], disk: OsDisk) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    for parent in {path.parent for path in paths}:
        disk.sync_folder(str(parent))
