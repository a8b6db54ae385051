"""The names in and around Apache ZooKeeper's `version-2` folders, and durable changes to them."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import closing
from itertools import count
from typing import Final

from zkpy.config.model import Config
from zkpy.storage.disk import Disk, Mode
from zkpy.storage.folders import OWN_FOLDER

FOLDER: Final = "version-2"
CURRENT_EPOCH: Final = "currentEpoch"
ACCEPTED_EPOCH: Final = "acceptedEpoch"
# While this is in dataDir, the way back has begun and must be finished.
EXPORTING: Final = "version-2.exporting"
# And while this is, a restore or a rebuild.
RESTORING: Final = "zkpy.restoring"
# Ends the name of the note that is to take a `version-2` folder's place, until an import is finished.
WAITING: Final = ".note"
# It lets a majority of empty members found an ensemble.
FOUNDER_MARKER: Final = "initialize"


class MigrationError(Exception):
    """The message names the file, the cause and what to do."""


def parents_of(config: Config) -> list[str]:
    """dataDir, and dataLogDir if that is another."""
    same = os.path.realpath(config.data_dir) == os.path.realpath(config.data_log_dir)
    return [config.data_dir] if same else [config.data_dir, config.data_log_dir]


def numbered(disk: Disk, folder: str, kind: str) -> list[tuple[int, str]]:
    """The zxid and path of each `log` or `snapshot`, oldest first."""
    pattern = re.compile(rf"{kind}\.([0-9a-f]{{1,16}})(\.gz|\.snappy)?")
    found = filter(None, map(pattern.fullmatch, disk.names(folder)))
    return sorted((int(match[1], 16), f"{folder}/{match[0]}") for match in found)


def holds_data(disk: Disk, folder: str) -> bool:
    return bool(numbered(disk, folder, "log") or numbered(disk, folder, "snapshot"))


def kept_name(zxid: int) -> str:
    return f"{FOLDER}.imported-{zxid:x}"


def unused_name(parents: list[str], name: str) -> str:
    names = (f"{name}.{number}" if number > 1 else name for number in count(1))
    return next(name for name in names if not any(os.path.lexists(f"{parent}/{name}") for parent in parents))


def write_file(
    disk: Disk,
    path: str,
    chunks: Iterable[bytes],
    temporary: str | None = None,
    verify: Callable[[str], None] | None = None,
) -> int:
    """The file appears whole or not at all, and is durable on return. Returns its size."""
    folder = os.path.dirname(path)
    temporary, offset = temporary or f"{folder}/temporary.{FOLDER}", 0
    try:
        with closing(disk.open(temporary, Mode.CREATE)) as file:
            for chunk in chunks:
                file.write(offset, chunk)
                offset += len(chunk)
            file.sync()
            file.drop_cache()
        if verify:
            verify(temporary)
        disk.rename(temporary, path)
    except (Exception, KeyboardInterrupt):
        disk.remove(temporary)
        raise
    disk.sync_folder(folder)
    return offset


def refuse_half_restored(config: Config) -> None:
    if os.path.lexists(marker := f"{config.data_dir}/{RESTORING}"):
        raise MigrationError(f"{marker}: `zkpy restore` or `zkpy rebuild` was cut short; run it again")


def refuse_half_exported(config: Config) -> None:
    if os.path.lexists(marker := f"{config.data_dir}/{EXPORTING}"):
        raise MigrationError(f"{marker}: an export was cut short; run `zkpy export --in-place` again")


def waiting_notes(disk: Disk, config: Config) -> list[tuple[str, str]]:
    """The parent of each, and the name that its `version-2` folder is to get."""
    return [
        (parent, name.removesuffix(WAITING))
        for parent in parents_of(config)
        for name in disk.names(parent)
        if name.startswith(f"{FOLDER}.imported-") and name.endswith(WAITING)
    ]


def refuse_apaches(disk: Disk, config: Config) -> None:
    """For tools. Where ZooKeeper may have run since zkpy did, zkpy's data is out of date."""
    refuse_half_exported(config)
    for parent in parents_of(config):
        if holds_data(disk, folder := f"{parent}/{FOLDER}"):
            raise MigrationError(
                f"{folder}: holds Apache ZooKeeper's data, which zkpy has not taken over. "
                "If it is out of date, stop ZooKeeper and move it away"
            )
    for parent, kept in waiting_notes(disk, config):
        raise MigrationError(f"{parent}/{kept}{WAITING}: an import was cut short; start zkpy to finish it")


def is_running(disk: Disk, config: Config) -> bool:
    try:
        disk.lock(f"{config.data_dir}/{OWN_FOLDER}").close()
    except BlockingIOError:
        return True
    return False


def give(folder: str, like: str) -> None:
    """Files are for their owner alone, so root must not keep them from the server's user."""
    if os.geteuid() == 0:
        status = os.stat(like)
        for name in [".", *os.listdir(folder)]:
            os.chown(f"{folder}/{name}", status.st_uid, status.st_gid, follow_symlinks=False)
