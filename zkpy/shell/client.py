# mypy: disable-error-code="import-untyped", allow-subclassing-any
"""A kazoo client with zkCli's TLS and SASL settings, pipelined raw requests, and one session for life."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self

from kazoo.client import KazooClient
from kazoo.protocol.states import KeeperState

from zkpy.shell import requests
from zkpy.shell.batches import batches
from zkpy.shell.connection import Connection, Handler, Pipeline
from zkpy.shell.requests import Reply, Request
from zkpy.shell.security import Security
from zkpy.shell.watches import Watches

# Two pipelines fit in the sockets' buffers, so a write never waits for a server that waits for us to read.
_PIPELINE_BYTES_MAX = 24 << 10
_PIPELINES_IN_FLIGHT = 2
_STATE_NAMES = {
    KeeperState.CONNECTED: "SyncConnected",
    KeeperState.CONNECTED_RO: "ConnectedReadOnly",
    KeeperState.CONNECTING: "Disconnected",
    KeeperState.AUTH_FAILED: "AuthFailed",
    KeeperState.EXPIRED_SESSION: "Expired",
    KeeperState.CLOSED: "Closed",
}

# kazoo logs every attempt to connect. `notice_trouble` says each cause once.
_logger = logging.getLogger(__name__)
_logger.setLevel(logging.ERROR)


class ConnectError(Exception):
    """No session could be opened. The message names the cause."""


class Event(NamedTuple):
    """In the Java client's words."""

    state: str
    type: str
    path: str | None
    zxid: int


class Client(KazooClient):
    """`on_event` and `on_trouble` run on the connection's thread. Leaving a `with` ends the session."""

    def __init__(
        self,
        hosts: str,
        timeout_ms: int = 30_000,
        read_only: bool = False,
        security: Security | None = None,
        on_event: Callable[[Event], None] = lambda _: None,
        on_trouble: Callable[[str], None] = lambda _: None,
    ) -> None:
        """Raises ValueError for a bad connect string."""
        security = security or Security()
        servers, slash, chroot = hosts.partition("/")
        super().__init__(
            ",".join(filter(None, map(str.strip, servers.split(",")))) + slash + chroot,  # as Java reads it
            timeout_ms / 1000,
            handler=Handler(security),
            read_only=read_only,
            connection_retry={"max_tries": -1, "max_delay": 1},
            logger=_logger,
        )
        for host, _ in self.hosts:
            host.encode("idna")  # Or the look-up would raise this on the connection's thread.
        self.chroot: str = self.chroot.rstrip("/")
        self._connection = Connection(self, security)
        self.watches = Watches()
        self.ended = False
        self.owns_ephemerals = False  # The shell notes this.
        self.unreached = True  # No server has taken the session in this round of attempts.
        self._on_event, self._on_trouble = on_event, on_trouble
        self._troubles: list[str] = []
        self._settled = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def begin(self) -> None:
        """Start to connect. Requests wait until a server answers or all have been tried."""
        self._state = KeeperState.CONNECTING
        self.start_async()

    def wait_until_connected(self) -> None:
        """Raises ConnectError after the session's timeout, or a refused login."""
        if not self._settled.wait(self._session_timeout / 1000) or self.ended:
            self.end()
            raise ConnectError("; ".join(self._troubles) or "no server answered in time")

    def end(self) -> None:
        if self.connected:
            self.stop()
            self.close()
        else:  # The thread may be in a long connect. It ends by itself.
            self._stopped.set()
            self._session_callback(KeeperState.CLOSED)
            self.handler.stop()

    def ask(self, request: Request) -> Reply:
        return next(self.ask_all([request]))

    def ask_all(self, many: Iterable[Request]) -> Iterator[Reply]:
        """Pipelined, with one reply for each, in order. A lost connection shows as a reply's code."""
        in_flight: deque[tuple[Pipeline, Any]] = deque()
        for some in batches(many, lambda request: len(request.body) + 12, _PIPELINE_BYTES_MAX):
            in_flight.append((Pipeline(some), self.handler.async_result()))
            self._call(*in_flight[-1])
            if len(in_flight) == _PIPELINES_IN_FLIGHT:
                yield from self._replies(*in_flight.popleft())
        for pipeline, result in in_flight:
            yield from self._replies(pipeline, result)

    def wait_for(self, result: Any) -> None:
        """kazoo never answers a request that was queued just as the session ended."""
        while not result.wait(1) and not self.ended:
            pass

    def _replies(self, pipeline: Pipeline, result: Any) -> list[Reply]:
        self.wait_for(result)
        lost = Reply(getattr(result.exception, "code", requests.CONNECTION_LOSS))
        return pipeline.replies + [lost] * (len(pipeline.requests) - len(pipeline.replies))

    def server_path(self, path: str) -> str:
        return self.chroot if self.chroot and path == "/" else self.chroot + path

    def client_path(self, path: str) -> str:
        """/zookeeper/config is watched from under any chroot, so a path may lie outside it."""
        return path.removeprefix(self.chroot) or "/" if f"{path}/".startswith(f"{self.chroot}/") else path

    def announce(self, state: str, kind: str = "None", path: str | None = None, zxid: int = -1) -> None:
        self._on_event(Event(state, kind, path and self.client_path(path), zxid))

    def notice_trouble(self, cause: str) -> None:
        if cause not in self._troubles:
            self._troubles.append(cause)
            self._on_trouble(cause)

    def notice_ready(self) -> None:
        """A server has the session and its logins."""
        self.unreached = False
        self._troubles.clear()
        for renewal in self.watches.renewals(self.last_zxid):
            self._call(Pipeline([renewal]), self.handler.async_result())
        self._settled.set()

    def _session_callback(self, state: str) -> None:
        if self.ended or state == self._state:
            return
        self.announce(_STATE_NAMES[state])
        self.ended = state in (KeeperState.AUTH_FAILED, KeeperState.EXPIRED_SESSION, KeeperState.CLOSED)
        super()._session_callback(state)
        if self.ended:
            self._settled.set()


def connect(
    hosts: str, timeout_ms: int = 30_000, read_only: bool = False, security: Security | None = None
) -> Client:
    """A client that is connected and logged in. Raises ConnectError."""
    try:
        client = Client(hosts, timeout_ms, read_only, security)
    except ValueError as error:
        raise ConnectError(f"{hosts} is not host:port[,host:port][/chroot]: {error}") from None
    client.begin()
    client.wait_until_connected()
    return client
