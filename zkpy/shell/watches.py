"""The watches that a session has left, so that they outlive a connection. kazoo forgets its own."""

import threading
from collections.abc import Iterable

from zkpy.shell import requests
from zkpy.shell.batches import batches
from zkpy.shell.requests import Request, Watch
from zkpy.wire import codes, opcodes

# By an event's number: its name, and the watches that it uses up.
EVENTS = {
    1: ("NodeCreated", (Watch.DATA, Watch.EXISTS)),
    2: ("NodeDeleted", (Watch.DATA, Watch.EXISTS, Watch.CHILD)),
    3: ("NodeDataChanged", (Watch.DATA, Watch.EXISTS)),
    4: ("NodeChildrenChanged", (Watch.CHILD,)),
}
_RENEWAL_CHARS_MAX = 64 << 10


class Watches:
    def __init__(self) -> None:
        self._paths: dict[Watch, set[str]] = {kind: set() for kind in Watch}
        self._lock = threading.Lock()

    def notice_reply(self, request: Request, code: int) -> None:
        if request.leaves:
            kind, path = request.leaves
            with self._lock:
                if code == codes.OK:
                    self._paths[kind].add(path)
                elif code == codes.NO_NODE and request.opcode == opcodes.EXISTS:
                    self._paths[Watch.EXISTS].add(path)

    def remove(self, path: str, kinds: Iterable[Watch]) -> list[Watch]:
        """Returns those that there were."""
        with self._lock:
            found = [kind for kind in kinds if path in self._paths[kind]]
            for kind in found:
                self._paths[kind].remove(path)
        return found

    def renewals(self, last_zxid: int) -> list[Request]:
        with self._lock:
            return [
                requests.set_watches(last_zxid, kind, some)
                for kind, paths in self._paths.items()
                for some in batches(paths, len, _RENEWAL_CHARS_MAX)
            ]
