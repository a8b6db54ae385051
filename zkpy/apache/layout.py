"""The names in and around Apache ZooKeeper's `version-2` folders, and durable changes to them."""

import os
import re
from collections.abc import Iterable
from contextlib import closing
from itertools import count
from typing import Final

from zkpy.config.model import Config
from zkpy.storage.disk import Disk, Mode

FOLDER: Final = "version-2"
OWN_FOLDER: Final = "zkpy"
CURRENT_EPOCH: Final = "currentEpoch"
ACCEPTED_EPOCH: Final = "acceptedEpoch"
# While this is in dataDir, the way back has begun and must be finished.
EXPORTING: Final = "version-2.exporting"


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


def write_file(disk: Disk, path: str, chunks: Iterable[bytes]) -> None:
    """The file appears whole or not at all, and is durable on return."""
    folder = os.path.dirname(path)
    temporary, offset = f"{folder}/temporary.{FOLDER}", 0
    with closing(disk.open(temporary, Mode.CREATE)) as file:
        for chunk in chunks:
            file.write(offset, chunk)
            offset += len(chunk)
        file.sync()
    disk.rename(temporary, path)
    disk.sync_folder(folder)
