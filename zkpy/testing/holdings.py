"""The ports and folders that embedded servers keep while they are stopped, until they are closed."""

import os
import shutil
import socket
import tempfile
import weakref
from contextlib import ExitStack


class Holdings:
    def __init__(self) -> None:
        self._held = ExitStack()
        self.pid = os.getpid()
        self.release = weakref.finalize(self, _release, self._held, self.pid)  # At exit, at the latest.

    def port(self) -> int:
        """A free port, which the kernel gives to no other process or outgoing connection from now on.

        The socket never listens. SO_REUSEADDR lets the server bind beside it; BSD allows that only if the
        addresses differ, hence the wildcard.
        """
        claim = self._held.enter_context(socket.socket())
        claim.bind(("", 0))
        claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return int(claim.getsockname()[1])

    def folder(self) -> str:
        path = tempfile.mkdtemp(prefix="zkpy-")
        self._held.callback(shutil.rmtree, path, ignore_errors=True)
        return path


def _release(held: ExitStack, pid: int) -> None:
    if os.getpid() == pid:  # A forked child exits while its parent's servers run.
        held.close()
