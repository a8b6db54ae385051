"""How storage refuses. Any other OSError, a failed fsync included, must stop the server."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager


class StorageError(Exception):
    """The message names the file and the cause."""


class FolderInUseError(StorageError):
    """Another server holds the folder."""


class DamageError(StorageError):
    """Data that had been synced is lost or altered."""


class DiskFullError(StorageError):
    """There was no room. Nothing has changed, so the call can be tried again."""


@contextmanager
def needing_space(path: str) -> Iterator[None]:
    """Surrounds only writes that can be given up: a failed write to live data must not be retried."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFullError(f"{path}: {error.strerror}") from error
        raise
