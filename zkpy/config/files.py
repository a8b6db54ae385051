"""Writing a small file of settings, so that a crash leaves the old one or the new one."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress


def replace_file(
    path: str, text: str, like: str = "", before: Callable[[str], None] = lambda _: None
) -> None:
    """It gets the mode of the file `like`, or else is private. `before` may refuse the finished copy."""
    temporary = f"{path}.tmp"
    try:
        with open(temporary, "w", encoding="utf-8", errors="surrogateescape", opener=_private) as file:
            if like:
                shutil.copymode(like, temporary)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        before(temporary)
        os.replace(temporary, path)
    finally:
        with suppress(OSError):
            os.remove(temporary)
    folder = os.open(os.path.dirname(os.path.abspath(path)), os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)  # From the first moment, as the text may hold passwords.
