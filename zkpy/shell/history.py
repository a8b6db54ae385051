"""The lines typed at a terminal, kept between runs in a file that only its owner can read."""

import os
import re
from contextlib import suppress
from pathlib import Path

from prompt_toolkit.history import FileHistory, History, InMemoryHistory

from zkpy.shell.output import Output
from zkpy.shell.shell import USAGES
from zkpy.shell.syntax import is_text, split

# People write a password into an ACL too, as in auth:ann:password:cdrwa.
_SECRET = re.compile(r"addauth|(auth|digest):[^:]", re.IGNORECASE)


class _DiscreetHistory(FileHistory):
    def store_string(self, string: str) -> None:
        for line in string.splitlines():
            # An unknown command may be a mistyped addauth, or a password alone.
            if is_text(line) and not _SECRET.search(line) and next(iter(split(line)), "") in USAGES:
                with suppress(OSError):  # A full disk is no reason to refuse the command.
                    super().store_string(line)


def open_history(err: Output) -> History:
    folder = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "zkpy")
    path = folder / "cli_history"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600), "wb") as file:
            os.fchmod(file.fileno(), 0o600)
    except OSError as error:
        err.line(f"warning: the history will not be kept: {path}: {error.strerror}")
        return InMemoryHistory()
    return _DiscreetHistory(path)
