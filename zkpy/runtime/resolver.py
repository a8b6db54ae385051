"""Looking names up, so that a slow name holds up no other."""

import asyncio
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from ipaddress import ip_address


def _ask_system(host: str) -> list[str]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except UnicodeError:
        raise socket.gaierror(socket.EAI_NONAME, "not a valid host name") from None
    # This keeps the zone of a link-local address.
    return [socket.getnameinfo(each[4], socket.NI_NUMERICHOST | socket.NI_NUMERICSERV)[0] for each in found]


class Resolver:
    """The loop's own lookups queue for two threads. Here each name has one, and its askers share it."""

    def __init__(self, ask: Callable[[str], list[str]] = _ask_system) -> None:
        self._ask = ask
        self._lookups: dict[str, Future[list[str]]] = {}

    async def addresses(self, host: str) -> list[str]:
        """Best first, and never from a lookup that had already ended. Raises OSError."""
        with suppress(ValueError):
            ip_address(host)
            return [host]
        self._lookups = {name: lookup for name, lookup in self._lookups.items() if not lookup.done()}
        if host not in self._lookups:
            self._lookups[host] = lookup = Future[list[str]]()
            lookup.set_running_or_notify_cancel()  # Now an asker that gives up cannot cancel it.
            threading.Thread(target=self._look_up, args=(host, lookup), daemon=True).start()
        return await asyncio.wrap_future(self._lookups[host])

    def _look_up(self, host: str, lookup: Future[list[str]]) -> None:
        try:
            lookup.set_result(list(dict.fromkeys(self._ask(host))))
        except Exception as error:
            lookup.set_exception(error)
