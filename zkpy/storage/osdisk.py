"""The real filesystem."""

import errno
import fcntl
import os
import shutil
import sys
from contextlib import closing, suppress

from zkpy.storage.direct import DirectAppender
from zkpy.storage.disk import FileInfo, Mode
from zkpy.storage.settings import MB

# On macOS neither O_DSYNC nor fsync empties the drive's cache.
_DSYNC = 0 if sys.platform == "darwin" else os.O_DSYNC
_FLAGS = {
    Mode.READ: os.O_RDONLY,
    Mode.WRITE: os.O_RDWR,
    Mode.DURABLE: os.O_RDWR | _DSYNC,
    Mode.CREATE: os.O_RDWR | os.O_CREAT | os.O_TRUNC,
}
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2  # Linux's.


class _Naming:
    """Adds the path to errors from calls that know only a descriptor."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OSError):
            error.filename = self._path


class OsFile:
    def __init__(self, path: str, mode: Mode) -> None:
        self._fd = os.open(path, _FLAGS[mode], 0o600)
        self._naming = _Naming(path)
        self._locked = False
        self._path = path
        self._durable = mode is Mode.DURABLE
        self._direct: DirectAppender | None = None

    def read(self, offset: int, size: int) -> bytes:
        with self._naming:
            data = os.pread(self._fd, size, offset)
            while len(data) < size and (more := os.pread(self._fd, size - len(data), offset + len(data))):
                data += more
        return data

    def write(self, offset: int, data: bytes) -> None:
        self._changing()
        with self._naming:
            done = os.pwrite(self._fd, data, offset)
            while done < len(data):
                done += os.pwrite(self._fd, memoryview(data)[done:], offset + done)
        if self._durable and not _DSYNC:
            self.sync()

    def append(self, offset: int, parts: list[bytes], zeros: int) -> None:
        if self._durable:
            with self._naming:
                self._direct = self._direct or DirectAppender(self._path, self._fd)
                if self._direct.append(offset, parts, zeros):
                    return
        self.write(offset, b"".join([*parts, bytes(zeros)]))

    def _changing(self) -> None:
        if self._direct:
            self._direct.forget()

    def sync(self) -> None:
        with self._naming:
            if sys.platform == "darwin":
                fcntl.fcntl(self._fd, fcntl.F_FULLFSYNC)
            else:
                os.fsync(self._fd)

    def size(self) -> int:
        with self._naming:
            return os.fstat(self._fd).st_size

    def allocate(self, offset: int, size: int) -> None:
        self._changing()
        if hasattr(os, "posix_fallocate"):
            try:
                with self._naming:
                    return os.posix_fallocate(self._fd, offset, size)
            except OSError as error:
                if error.errno not in (errno.EOPNOTSUPP, errno.EINVAL):
                    raise
        end = offset + size
        for start in range(self.size(), end, MB):
            self.write(start, bytes(min(MB, end - start)))

    def truncate(self, size: int) -> None:
        self._changing()
        with self._naming:
            os.ftruncate(self._fd, size)

    def drop_cache(self) -> None:
        if hasattr(os, "posix_fadvise"):
            with self._naming:
                os.posix_fadvise(self._fd, 0, 0, os.POSIX_FADV_DONTNEED)

    def lock(self) -> None:
        with self._naming:
            fcntl.flock(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        self._locked = True

    def close(self) -> None:
        if self._direct:
            self._direct.close()
        fd, self._fd = self._fd, -1  # The number may be reused at once.
        if fd >= 0:
            if self._locked:  # A forked child's copy would keep the lock.
                fcntl.flock(fd, fcntl.LOCK_UN)
            os.close(fd)


class OsDisk:
    def make_folder(self, path: str) -> str:
        path = os.path.realpath(path)
        if not os.path.isdir(path):
            parent = os.path.dirname(path)
            if not os.path.exists(parent):
                self.make_folder(parent)
            os.makedirs(path, 0o700, exist_ok=True)
            self.sync_folder(parent)
        return path

    def lock(self, folder: str) -> OsFile:
        # The folder itself, since a lock file could be deleted while it is held.
        file = OsFile(folder, Mode.READ)
        try:
            file.lock()
        except OSError:
            file.close()
            raise
        return file

    def names(self, folder: str) -> list[str]:
        try:
            return sorted(os.listdir(folder))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def open(self, path: str, mode: Mode) -> OsFile:
        return OsFile(path, mode)

    def info(self, path: str) -> FileInfo:
        status = os.stat(path)
        return FileInfo(status.st_size, status.st_mtime_ns // 1_000_000)

    def rename(self, source: str, target: str) -> None:
        os.replace(source, target)

    def exchange(self, first: str, second: str) -> bool:
        import ctypes  # Only a migration needs it.

        renameat2 = getattr(ctypes.CDLL(None), "renameat2", None)
        names = _AT_FDCWD, os.fsencode(first), _AT_FDCWD, os.fsencode(second)
        # Any fault but a lack of support comes again, with its cause, from the caller's renames.
        return renameat2 is not None and renameat2(*names, _RENAME_EXCHANGE) == 0

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(path)

    def sync_folder(self, folder: str) -> None:
        with closing(OsFile(folder, Mode.READ)) as file:
            file.sync()

    def free_bytes(self, folder: str) -> int:
        return shutil.disk_usage(folder).free

    def random_bytes(self, size: int) -> bytes:
        return os.urandom(size)
