"""All that storage asks of a filesystem. Failures are OSErrors, as the system calls raise them."""

from enum import Enum, auto
from typing import NamedTuple, Protocol


class Mode(Enum):
    READ = auto()
    WRITE = auto()  # Of an existing file, which can also be read.
    DURABLE = auto()  # As WRITE, but each write is synced before it returns.
    CREATE = auto()  # As WRITE, of a new or emptied file.


class FileInfo(NamedTuple):
    size: int
    modified_ms: int


class Closeable(Protocol):
    def close(self) -> None: ...


class File(Closeable, Protocol):
    def read(self, offset: int, size: int) -> bytes:
        """Returns fewer bytes only at the end of the file."""

    def write(self, offset: int, data: bytes) -> None: ...

    def append(self, offset: int, parts: list[bytes], zeros: int) -> None:
        """Writes the parts and then that many zeros, where only zeros follow. It may rewrite some."""

    def sync(self) -> None: ...

    def size(self) -> int: ...

    def allocate(self, offset: int, size: int) -> None:
        """Claims space, so that writing there cannot run out of it. New bytes read as zeros."""

    def truncate(self, size: int) -> None: ...

    def drop_cache(self) -> None:
        """Asks that synced bytes be read from the device next time."""


class Disk(Protocol):
    def make_folder(self, path: str) -> str:
        """Durably creates the folder and its parents if need be, and returns its real path."""

    def lock(self, folder: str) -> Closeable:
        """Raises BlockingIOError if the folder is locked already."""

    def names(self, folder: str) -> list[str]:
        """Sorted, and empty if there is no such folder."""

    def open(self, path: str, mode: Mode) -> File: ...

    def info(self, path: str) -> FileInfo: ...

    def rename(self, source: str, target: str) -> None:
        """Within one folder. Replaces the target."""

    def exchange(self, first: str, second: str) -> bool:
        """Swaps two names in one step, if the system can. Either may be a folder."""

    def remove(self, path: str) -> None:
        """Does nothing if there is no such file."""

    def sync_folder(self, folder: str) -> None: ...

    def free_bytes(self, folder: str) -> int: ...

    def random_bytes(self, size: int) -> bytes: ...
