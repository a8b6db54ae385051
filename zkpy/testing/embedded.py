"""`zkpy.Server` and `zkpy.Ensemble`: the shipping server on threads of the caller's process."""

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Semaphore
from typing import Self

from zkpy.testing.core import Core
from zkpy.testing.group import Group, Member
from zkpy.testing.run import ServerError
from zkpy.testing.settings import LOOPBACK
from zkpy.text import host_and_port

__all__ = ["Ensemble", "Server", "ServerError"]


class _Servers:
    """What one server and an ensemble both do. Each method returns once it has taken effect."""

    _group: Group
    _members: list[Member]
    _replies_to_drop: Semaphore

    @property
    def hosts(self) -> str:
        """The connect string. It stays the same across `stop` and `start`."""
        return ",".join(host_and_port(*self._address(member)) for member in self._members)

    def _address(self, member: Member) -> tuple[str, int]:
        config = self._group.config(member)
        return config.client_address or LOOPBACK, config.client_port or 0

    def start(self) -> Self:
        """Starts what is not running, and waits until it serves, unless it can reach no majority."""
        self._group.start(self._members)
        return self

    def stop(self) -> None:
        """Keeps the ports, the data and the sessions for the next `start`."""
        self._group.stop(self._members)

    def close(self) -> None:
        """Stops for good, frees the ports and removes temporary data. A member closes its whole ensemble."""
        self._group.close()

    def expire_session(self, session_id: int) -> None:
        """Ends the session as a timeout would: its ephemerals go, and its client is told it has expired."""
        self._group.expire_session(session_id)

    def drop_connections(self) -> None:
        """Closes every client's connection. The sessions live on."""
        self._group.each(self._members, Core.drop_connections)

    def drop_next_reply(self) -> None:
        """The next write of any client is carried out, and its connection closed in place of the reply."""
        self._group.drop_next_reply(self._replies_to_drop)

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *error: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        try:
            await _off_the_loop(self.start)
        except BaseException:
            self.close()
            raise
        return self

    async def __aexit__(self, *error: object) -> None:
        try:
            await _off_the_loop(self.close)
        finally:
            self.close()  # A cancellation may have come before the thread began.


class Server(_Servers):
    """A standalone server. `with` or `async with` starts and closes it.

    Port 0 is any free one. With no `data_dir` the data is temporary and the defaults suit tests; with one,
    the data is synced and kept. `settings` are by their zoo.cfg names, and a bad one raises ValueError.
    """

    def __init__(
        self,
        port: int = 0,
        data_dir: str | os.PathLike[str] | None = None,
        *,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        group = Group(1, settings or {}, port, None if data_dir is None else os.fsdecode(data_dir))
        self._join(group, group.members[0])

    def _join(self, group: Group, member: Member) -> Self:
        self._group, self._member, self._members = group, member, [member]
        self._replies_to_drop = member.replies_to_drop
        return self

    @property
    def address(self) -> tuple[str, int]:
        return self._address(self._member)

    @property
    def port(self) -> int:
        return self.address[1]

    @property
    def admin_address(self) -> tuple[str, int] | None:
        """None unless the settings turn `admin.enableServer` on."""
        config = self._group.config(self._member)
        return (config.admin_host or LOOPBACK, config.admin_port or 0) if config.admin_enabled else None

    @property
    def metrics_address(self) -> tuple[str, int] | None:
        """None unless the settings name Prometheus as `metricsProvider.className`."""
        config = self._group.config(self._member)
        return (
            (config.metrics_address or LOOPBACK, config.metrics_port or 0) if config.metrics_enabled else None
        )

    @property
    def data_dir(self) -> Path:
        return Path(self._group.config(self._member).data_dir)

    @property
    def running(self) -> bool:
        return (run := self._member.run) is not None and run.alive

    def __repr__(self) -> str:
        where = f" at {self.hosts}" if self._member.config else ""
        return f"<zkpy.Server {self._member.id}{where}, {'running' if self.running else 'stopped'}>"


class Ensemble(_Servers):
    """`size` voters on free loopback ports, with temporary data. `settings` apply to each, as for Server."""

    def __init__(self, size: int = 3, *, settings: Mapping[str, object] | None = None) -> None:
        if size < 1:
            raise ValueError(f"an ensemble needs at least one server, not {size}")
        group = self._group = Group(size, settings or {})
        self._members, self._replies_to_drop = group.members, group.replies_to_drop
        self.servers = [Server.__new__(Server)._join(group, member) for member in group.members]

    @property
    def leader(self) -> Server | None:
        """Waits for an election to end. None if no majority is running and connected."""
        leader, _ = self._group.settle()
        return next((server for server in self.servers if server._member is leader), None)

    @property
    def followers(self) -> list[Server]:
        """The running members on the leader's side of any partition, without the leader."""
        _, followers = self._group.settle()
        return [server for server in self.servers if server._member in followers]

    def partition(self, *servers: Server | Iterable[Server]) -> None:
        """Cuts these servers off from the rest, though not from clients. Each list is a side of its own."""
        sides = [[server for server in servers if not isinstance(server, Iterable)]]
        sides += [list(side) for side in servers if isinstance(side, Iterable)]
        named = [server for side in sides for server in side]
        if not named or any(server not in self.servers for server in named):
            raise ValueError("partition() takes one or more of this ensemble's .servers")
        first = max(member.side for member in self._members) + 1
        self._group.partition(
            {server._member: number for number, side in enumerate(sides, first) for server in side}
        )

    def heal(self) -> None:
        """Ends every partition, and waits until the running servers have caught up."""
        self._group.partition(dict.fromkeys(self._members, 0))

    def __repr__(self) -> str:
        return f"<zkpy.Ensemble of {self.servers}>"


async def _off_the_loop(action: Callable[[], object]) -> None:
    # The loop's own executor would keep the thread.
    with ThreadPoolExecutor(1) as executor:
        await asyncio.get_running_loop().run_in_executor(executor, action)
