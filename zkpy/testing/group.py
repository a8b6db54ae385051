"""The servers that serve one tree, be they one or several: starting them, and waiting for them to agree."""

import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from threading import RLock, Semaphore

from msgspec.structs import replace

from zkpy.config.membership import Membership
from zkpy.config.model import Config
from zkpy.testing import settings
from zkpy.testing.core import Core, Position
from zkpy.testing.holdings import Holdings
from zkpy.testing.pauses import RunningTime
from zkpy.testing.run import Run, ServerError
from zkpy.testing.settings import LOOPBACK

log = logging.getLogger(__name__)

_WAIT_LIMIT_S = 60.0
_POLL_S = 0.001
_POLLS_PER_REPEAT = 200  # Of a request that a change of leader can lose.


class Member:
    def __init__(self, server_id: int) -> None:
        self.id = server_id
        self.config: Config | None = None  # From the first start on.
        self.run: Run | None = None  # None while it is stopped.
        self.side = 0  # Of a partition.
        self.replies_to_drop = Semaphore(0)

    def stop(self) -> None:
        run, self.run = self.run, None
        if run:
            run.stop()


class Group:
    """Any thread of the process that made it may call. The calls take turns."""

    def __init__(
        self, size: int, given: Mapping[str, object], port: int = 0, data_dir: str | None = None
    ) -> None:
        self.members = [Member(server_id) for server_id in range(1, size + 1)]
        self.replies_to_drop = Semaphore(0)  # By whichever member is first.
        self._throwaway = data_dir is None
        defaults = settings.DEFAULTS | (settings.THROWAWAY_DEFAULTS if self._throwaway else {})
        self._settings = defaults | settings.checked(given, self._throwaway)
        self._port, self._data_dir = port, data_dir
        self._holdings = Holdings()
        self._by_peer_port: dict[int, Member] = {}
        self._leader: Member | None = None  # As last seen.
        self._lock = RLock()

    @property
    def _inherited(self) -> bool:
        return os.getpid() != self._holdings.pid

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if self._inherited:
            raise ServerError("the servers run in the parent of this forked process, which can only connect")
        with self._lock:
            yield

    def config(self, member: Member) -> Config:
        """The first call takes the ports and folders."""
        if member.config is None:
            with self._turn():
                self._check_open()
                if member.config is None:
                    self._configure()
        return member.config or self.config(member)

    def _check_open(self) -> None:
        if not self._holdings.release.alive:
            raise ServerError("it has been closed; stop() is what keeps the port and the data for a start()")

    def _configure(self) -> None:
        holdings, lines = self._holdings, {}
        for member in self.members if len(self.members) > 1 else ():
            ports = holdings.port(), holdings.port()
            self._by_peer_port |= dict.fromkeys(ports, member)
            lines[f"server.{member.id}"] = f"{LOOPBACK}:{ports[0]}:{ports[1]}"
        for member in self.members:
            own: dict[str, object] = {
                "dataDir": holdings.folder() if self._data_dir is None else self._data_dir,
                "clientPort": self._port or holdings.port(),
            }
            if lines:
                own |= {**lines, "zkpy.serverId": member.id}
            config, warnings = settings.load(self._settings | own)
            if config.admin_enabled and not config.admin_port:
                config = replace(config, admin_port=holdings.port())
            if config.metrics_enabled and not config.metrics_port:
                config = replace(config, metrics_port=holdings.port())
            member.config = config
            for warning in () if self._throwaway else warnings:
                log.warning("%s", warning)

    def start(self, members: Sequence[Member]) -> None:
        with self._turn(), ExitStack() as on_failure:
            self._check_open()
            # In the order of their ids, as each dials those below it and would wait to try again.
            for member in members:
                if member.run and member.run.alive:
                    continue
                member.stop()  # Reports why it ended.
                config = self.config(member)
                name = "the server" if config.standalone else f"server {member.id}"
                core = partial(Core, config, self._throwaway, partial(self._drops_reply, member))
                member.run = Run(name, core, partial(self._is_cut_off, member), strict=self._throwaway)
                on_failure.callback(member.stop)
                member.run.start()
            self.settle()
            on_failure.pop_all()

    def stop(self, members: Sequence[Member]) -> None:
        with self._turn(), ExitStack() as stops:
            # The stack stops the leader last, when there is nobody left to wait for in a handover.
            for member in sorted(members, key=lambda member: member is not self._leader):
                stops.callback(member.stop)

    def close(self) -> None:
        if self._inherited:  # A forked child may leave through its parent's `with`.
            return
        with self._turn():
            try:
                self.stop(self.members)
            finally:
                self._holdings.release()

    def _drops_reply(self, member: Member) -> bool:
        return member.replies_to_drop.acquire(blocking=False) or self.replies_to_drop.acquire(blocking=False)

    def _is_cut_off(self, member: Member, port: int) -> bool:
        return self._by_peer_port.get(port, member).side != member.side

    def _runs(self) -> dict[Member, Run]:
        return {member: run for member in self.members if (run := member.run)}

    def partition(self, sides: Mapping[Member, int]) -> None:
        with self._turn():
            for member, side in sides.items():
                member.side = side
            for run in self._runs().values():
                run.cut()
            self.settle()

    def settle(self) -> tuple[Member | None, list[Member]]:
        """Waits until a connected quorum, if any, serves under one leader, and no other member serves.

        Returns the leader and its followers. A server that a reconfig has removed plays no part.
        """
        with self._turn():
            for _ in _polls("the servers to agree on a leader"):
                views = {member: run.call(_view) for member, run in self._runs().items()}
                if not views:
                    return None, []
                membership = max((each for _, each in views.values()), key=lambda each: each.version)
                listed = {each.id for each in membership.members}
                positions = {member: views[member][0] for member in views if self._id(member) in listed}
                quorum = self._connected_quorum(list(positions), membership)
                ids = {self._id(member) for member in quorum}
                leader = next((member for member in quorum if positions[member].synced & listed == ids), None)
                serving = [member for member, position in positions.items() if position.epoch is not None]
                epochs = {positions[member].epoch for member in serving}
                if serving == quorum and (not quorum or (leader and len(epochs) == 1)):
                    break
            self._leader = leader
            return leader, [member for member in quorum if member is not leader]

    def _id(self, member: Member) -> int:
        """As the membership has it, which for a standalone server is not `member.id`."""
        return self.config(member).server_id

    def _connected_quorum(self, running: list[Member], membership: Membership) -> list[Member]:
        for side in {member.side for member in running}:
            connected = [member for member in running if member.side == side]
            if membership.is_quorum({self._id(member) for member in connected}):
                return connected
        return []

    def expire_session(self, session_id: int) -> None:
        if not isinstance(session_id, int):
            raise TypeError("a session id is an int; kazoo's is client.client_id[0]")
        with self._turn():
            leader, _ = self.settle()
            runs = self._runs().values()
            for poll in _polls(f"session {session_id:#x} to end"):
                holders = [run for run in runs if run.call(lambda core: core.knows_session(session_id))]
                if not holders:
                    break
                if poll % _POLLS_PER_REPEAT == 0:
                    holders[0].call(lambda core: core.end_session(session_id))
        if poll == 0:
            cause = "there is no such session" if leader else "too few servers are running and connected"
            raise ServerError(f"cannot expire session {session_id:#x}: {cause}")

    def drop_next_reply(self, replies_to_drop: Semaphore) -> None:
        with self._turn():
            replies_to_drop.release()

    def each(self, members: Sequence[Member], action: Callable[[Core], None]) -> None:
        with self._turn():
            for member in members:
                if member.run:
                    member.run.call(action)


def _view(core: Core) -> tuple[Position, Membership]:
    return core.position(), core.replica.peer.roster.committed


def _polls(what: str) -> Iterator[int]:
    clock = RunningTime(step_max_s=1.0)
    deadline_s, poll = clock.now_s() + _WAIT_LIMIT_S, 0
    while clock.now_s() < deadline_s:
        yield poll
        poll += 1
        time.sleep(_POLL_S)
    raise ServerError(f"waited {_WAIT_LIMIT_S:g} s in vain for {what}; the `zkpy` logger has the details")
