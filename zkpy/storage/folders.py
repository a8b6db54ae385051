"""The two folders of a server, and the names of the files in them."""

import logging
import re
from contextlib import closing
from posixpath import basename, dirname

from zkpy.storage.disk import Disk, Mode
from zkpy.storage.errors import DiskFullError, needing_space
from zkpy.storage.settings import MB

logger = logging.getLogger(__name__)

OWN_FOLDER = "zkpy"  # In dataDir and in dataLogDir.

_ASIDE = "damaged."
_TEMPORARY = "temporary."


class Folders:
    """A history is all that has been stored between two installs of a leader's snapshot.

    Its number is part of each name, so that one write to the manifest replaces all logs and snapshots.
    """

    def __init__(self, disk: Disk, data: str, log: str) -> None:
        self.disk = disk
        self.data = data
        self.log = log
        self.distinct = list(dict.fromkeys([data, log]))

    def segment(self, history: int, number: int) -> str:
        return f"{self.log}/log.{history}.{number:08d}"

    def snapshot(self, history: int, zxid: int) -> str:
        return f"{self.data}/snapshot.{history}.{zxid:016x}"

    def segments(self) -> list[tuple[int, int]]:
        """The history and number of each log file, in order."""
        found = (re.fullmatch(r"log\.([0-9]+)\.([0-9]{8,})", name) for name in self.disk.names(self.log))
        return sorted((int(match[1]), int(match[2])) for match in found if match)

    def snapshots(self) -> list[tuple[int, int]]:
        """The history and zxid of each snapshot, in order."""
        names = self.disk.names(self.data)
        found = (re.fullmatch(r"snapshot\.([0-9]+)\.([-0-7][0-9a-f]{15})", name) for name in names)
        return sorted((int(match[1]), int(match[2], 16)) for match in found if match)

    def history_after(self, history: int) -> int:
        """A number above that one, which no file bears."""
        return 1 + max([history] + [found for found, _ in self.segments() + self.snapshots()])

    def temporary(self, path: str) -> str:
        return f"{dirname(path)}/{_TEMPORARY}{basename(path)}"

    def temporaries(self) -> list[str]:
        return self._starting_with(_TEMPORARY)

    def aside(self) -> list[str]:
        return self._starting_with(_ASIDE)

    def set_aside(self, paths: list[str], copy: str | None = None) -> None:
        """Keeps the files for a post-mortem, in place of those kept before. `copy` also stays in use."""
        if not paths and not copy:
            return
        for path in self.aside():
            self.disk.remove(path)
        for path in paths:
            try:
                with needing_space(path):
                    self.disk.rename(path, _aside(path))
                logger.warning("%s: set aside as %s", path, _aside(path))
            except DiskFullError as error:
                logger.warning("%s; removed, not set aside", error)
                self.disk.remove(path)
            except FileNotFoundError:
                pass
        if copy:
            try:
                self._copy(copy, _aside(copy))
                logger.warning("%s: copied to %s", copy, _aside(copy))
            except DiskFullError as error:
                logger.warning("%s; no copy is kept", error)
                self.disk.remove(_aside(copy))
        self.sync()

    def sync(self) -> None:
        for folder in self.distinct:
            self.disk.sync_folder(folder)

    def _copy(self, source: str, target: str) -> None:
        with (
            needing_space(target),
            closing(self.disk.open(source, Mode.READ)) as reader,
            closing(self.disk.open(target, Mode.CREATE)) as writer,
        ):
            for offset in range(0, reader.size(), MB):
                writer.write(offset, reader.read(offset, MB))
            writer.sync()

    def _starting_with(self, prefix: str) -> list[str]:
        return [
            f"{folder}/{name}"
            for folder in self.distinct
            for name in self.disk.names(folder)
            if name.startswith(prefix)
        ]


def _aside(path: str) -> str:
    return f"{dirname(path)}/{_ASIDE}{basename(path)}"
