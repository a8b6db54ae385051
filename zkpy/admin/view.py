"""What the admin commands can see of a server."""

import asyncio
import os
from collections import deque
from collections.abc import Callable, Sized
from dataclasses import dataclass, field

from zkpy.admin.lookout import Lookout
from zkpy.admin.peers import Peers
from zkpy.admin.timeline import Timeline
from zkpy.config.membership import Member
from zkpy.config.model import Config
from zkpy.replica.replica import Replica
from zkpy.summary import Summary
from zkpy.zab.election import Looking
from zkpy.zab.follower import Follower
from zkpy.zab.leader import Leader
from zkpy.zab.messages import Phase

NOT_SERVING = "This ZooKeeper instance is not currently serving requests"

_LISTINGS_AT_ONCE = 4
_CHEAP_SOCKETS = 500


@dataclass
class ServerView:
    config: Config
    replica: Replica
    step: Callable[..., None]  # Hands the core an event: `step(replica.end_session, session_id)`.
    sizes: Callable[[], tuple[int, int]]  # Bytes in snapshots and in logs.
    client_sockets: Sized
    started_s: float
    client_port: int = -1  # -1 is none, as `conf` shows it.
    secure_client_port: int = -1
    admin_port: int = -1
    metrics_port: int = -1
    trace_mask: int = 306  # ZooKeeper's default.
    slow_fsyncs: int = 0
    new_fsyncs_ms: deque[float] = field(default_factory=deque)  # The log's thread appends.
    fsync_ms: Summary = field(default_factory=Summary)
    load_ms: Summary = field(default_factory=Summary)
    lookout: Lookout = field(default_factory=Lookout)
    timeline: Timeline = field(default_factory=Timeline)
    peers: Peers | None = None
    # Each long answer holds a capture of what it lists, so only a few are made at a time.
    listings: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_LISTINGS_AT_ONCE))
    # When `snapshot` and `restore` may next be called. Never, while a call is under way.
    allowed_at_s: dict[str, float] = field(default_factory=dict)
    _other_descriptors: int = 0

    def tick(self) -> None:
        self.fold()
        replica = self.replica
        self.lookout.tick(replica.state, self.config.max_frame_bytes, replica.clock.monotonic_s())
        if replica.peer.role.serving:
            self.timeline.note(replica.state.zxid, replica.clock.wall_ms())

    def fold(self) -> None:
        self.replica.stats.fold()
        new = self.new_fsyncs_ms
        self.fsync_ms.add(*[new.popleft() for _ in range(len(new))])

    @property
    def loaded(self) -> bool:
        """Until then another thread is filling the replica."""
        return self.replica.started

    @property
    def serving(self) -> bool:
        return self.loaded and (self.replica.peer.role.serving or self.replica.read_only)

    @property
    def obstacle(self) -> str | None:
        """Why the server is not caught up with a leader that has a quorum. None if it is."""
        role = self.replica.peer.role
        if not self.loaded:
            return "loading its data"
        if isinstance(role, Looking):
            return f"no leader: {role.obstacle()}"
        if self.replica.peer.retiring and role.phase is Phase.STALLED:
            return "stopping"
        if role.phase is Phase.STALLED:
            return "its disk is stuck or full"
        return None if role.serving else "a leader is elected, and members are catching up"

    @property
    def leader(self) -> Leader | None:
        """The role, if this server leads an ensemble."""
        role = self.replica.peer.role
        return role if isinstance(role, Leader) and not self.config.standalone else None

    @property
    def leader_id(self) -> int | None:
        peer = self.replica.peer
        return peer.role.leader_id if isinstance(peer.role, Follower) else peer.id if self.leader else None

    @property
    def own(self) -> Member | None:
        """This server's line, if it is in an ensemble."""
        if self.config.standalone:
            return None
        peer = self.replica.peer
        return peer.membership.member(peer.id) or self.config.membership.member(peer.id)

    @property
    def mode(self) -> str:
        if self.config.standalone:
            return "standalone"
        if self.replica.read_only:
            return "read-only"
        return "leader" if self.leader else "observer" if self.own and self.own.observer else "follower"

    @property
    def uptime_ms(self) -> int:
        return int((self.replica.clock.monotonic_s() - self.started_s) * 1000)

    def wall_ms(self, monotonic_s: float) -> int:
        clock = self.replica.clock
        return int((clock.wall_s() - clock.monotonic_s() + monotonic_s) * 1000)

    def open_descriptors(self) -> int:
        """Listing them takes a while with many clients. Then the others are taken to be as they were."""
        sockets = len(self.client_sockets)
        if sockets < _CHEAP_SOCKETS or not self._other_descriptors:
            self._other_descriptors = max(1, len(os.listdir("/dev/fd")) - sockets)
        return self._other_descriptors + sockets
