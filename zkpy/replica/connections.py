"""The open client connections of one server: admitting them, sending to them, and closing them."""

import logging
from collections import Counter
from typing import TYPE_CHECKING, Any

from zkpy.replica.connection import Connection

if TYPE_CHECKING:
    from zkpy.replica.replica import Replica

log = logging.getLogger(__name__)

HANDSHAKE_LIMIT_S = 10.0
# Events and the reads between two writes cannot wait for a client, so they could pile up without end.
UNSENT_BYTES_MAX = 72 << 20


class Connections:
    def __init__(self, replica: "Replica") -> None:
        self._replica = replica
        self.all: dict[Connection, None] = {}
        self.by_session: dict[int, Connection] = {}
        self.ready: dict[Connection, None] = {}  # Those that the shell has something to do for.
        self._sessionless: dict[Connection, None] = {}  # Oldest first.
        self._per_address: Counter[str] = Counter()

    def open(self, address: str, port: int, shell: Any) -> Connection:
        """The connection is closed already if it is one too many."""
        config = self._replica.config
        connection = Connection(address, port, self._replica.clock.monotonic_s(), shell)
        self.all[connection] = self._sessionless[connection] = None
        self._per_address[address] += 1
        if 0 < config.max_client_cnxns < (count := self._per_address[address]):
            reason = f"too many connections: {count} from its address, and maxClientCnxns is"
            self.refuse(connection, f"{reason} {config.max_client_cnxns}")
        elif 0 < config.max_cnxns < (count := len(self.all)):
            self.refuse(connection, f"too many connections: {count}, and maxCnxns is {config.max_cnxns}")
        return connection

    def attach(self, connection: Connection) -> None:
        del self._sessionless[connection]
        self.by_session[connection.session_id] = connection

    def send(self, connection: Connection, frame: bytes) -> None:
        connection.out.append(frame)
        connection.unsent_bytes += len(frame)
        self.ready[connection] = None
        if connection.unsent_bytes > UNSENT_BYTES_MAX:
            self.refuse(connection, f"it has not collected {connection.unsent_bytes} bytes of replies")
            connection.out.clear()

    def refuse(self, connection: Connection, reason: str) -> None:
        """Closes it with a line in the log, since all that the client sees is a closed socket."""
        if not connection.closed:
            log.warning("Closing the connection of %s: %s", connection, reason)
            self._replica.stats.refused += 1
            self.close(connection)

    def close(self, connection: Connection) -> None:
        """What is in `out` is still sent. Writes that it has submitted go on, unanswered."""
        if connection.closed:
            return
        replica = self._replica
        connection.closed = True
        connection.held = None
        connection.partial = bytearray()
        replica.stats.outstanding -= len(connection.queue)
        connection.queue.clear()
        del self.all[connection]
        if connection.session_id:
            del self.by_session[connection.session_id]
            replica.state.watches.forget(connection)
        else:
            del self._sessionless[connection]
        self._per_address[connection.address] -= 1
        if not self._per_address[connection.address]:
            del self._per_address[connection.address]
        self.ready[connection] = None

    def close_sessions(self, reason: str) -> None:
        """Closes every connection that has, or is asking for, a session. The sessions themselves live on."""
        clients = [connection for connection in self.all if connection.session_id or connection.queue]
        if clients:
            log.warning("Closing %d client connections: %s", len(clients), reason)
        for connection in clients:
            self.close(connection)

    def check_lease(self, connection: Connection, silent_s: float) -> bool:
        """A client must not hear from a server that could be unaware of its session's expiry."""
        if silent_s <= connection.lease_s:
            return True
        limit = f"a quarter of its session timeout or syncLimit, {connection.lease_s:g} s"
        self.refuse(connection, f"no word from a leader with a quorum for more than {limit}")
        connection.out.clear()
        return False

    def close_silent(self, now_s: float) -> None:
        while self._sessionless:
            oldest = next(iter(self._sessionless))
            if now_s < oldest.opened_s + HANDSHAKE_LIMIT_S:
                break
            self._replica.stats.sessionless_expired += 1
            self.refuse(oldest, f"it has no session after {HANDSHAKE_LIMIT_S:g} s")

    def oldest_sessionless(self) -> Connection | None:
        return next(iter(self._sessionless), None)
