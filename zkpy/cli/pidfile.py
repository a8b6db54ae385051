"""A pid file that can be trusted.

A number in a file proves nothing: after a crash or a reboot it may be any process's. So the server keeps
the file locked at the byte offset that equals its pid. The kernel drops that lock when the process ends,
and a number counts only while its own byte is locked. A lock on byte 0 keeps a second server out.
"""

import fcntl
import os


class AlreadyRunning(Exception):
    pass


def usual_path(data_dir: str) -> str:
    return os.environ.get("ZOOPIDFILE") or os.path.join(data_dir, "zookeeper_server.pid")


def exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def open_for_writing(path: str) -> int:
    os.makedirs(os.path.dirname(os.path.abspath(path)), mode=0o700, exist_ok=True)
    return os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o644)


def claim(path: str) -> None:
    """Record this process until it exits. It must not open the file again: any close drops the locks."""
    descriptor = open_for_writing(path)
    if not _try_lock(descriptor, fcntl.LOCK_EX, 0):
        os.close(descriptor)
        raise AlreadyRunning(f"{path}: another server is running with this pid file")
    fcntl.lockf(descriptor, fcntl.LOCK_EX, 1, os.getpid())
    try:
        # Over the old number, whose block is there even on a full disk.
        os.ftruncate(descriptor, os.write(descriptor, b"%d" % os.getpid()))
    except OSError as error:
        raise OSError(f"{path}: {error.strerror}; ZOOPIDFILE can put the pid file elsewhere") from error


def recorded_pid(path: str) -> int | None:
    """The number in the file, whoever it belongs to."""
    try:
        with open(path, "rb") as file:
            pid = int(file.read(32))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    return pid if 0 < pid < 2**31 else None


def running_pid(path: str) -> int | None:
    """The pid of the live server that claimed this file, if there is one."""
    pid = recorded_pid(path)
    if pid is None:
        return None
    try:
        with open(path, "rb") as file:
            return None if _try_lock(file.fileno(), fcntl.LOCK_SH, pid) else pid
    except FileNotFoundError:
        return None


def _try_lock(descriptor: int, mode: int, offset: int) -> bool:
    try:
        fcntl.lockf(descriptor, mode | fcntl.LOCK_NB, 1, offset)
    except (BlockingIOError, PermissionError):  # POSIX allows either for a lock that is held
        return False
    return True
