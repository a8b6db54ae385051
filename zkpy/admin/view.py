"""What the admin commands can see of a server."""

from collections.abc import Callable
from dataclasses import dataclass

from zkpy.config.model import Config
from zkpy.replica.replica import Replica
from zkpy.zab.leader import Leader


@dataclass
class ServerView:
    config: Config
    replica: Replica
    sizes: Callable[[], tuple[int, int]]  # Bytes in snapshots and in logs.
    started_s: float
    client_port: int = -1  # -1 is none, as `conf` shows it.
    secure_client_port: int = -1
    loaded: bool = False  # Until then another thread is filling the replica.

    @property
    def serving(self) -> bool:
        return self.loaded and (self.replica.peer.role.serving or self.replica.read_only)

    @property
    def leader(self) -> Leader | None:
        """The role, if this server leads an ensemble."""
        role = self.replica.peer.role
        return role if isinstance(role, Leader) and not self.config.standalone else None

    @property
    def mode(self) -> str:
        peer = self.replica.peer
        if self.config.standalone:
            return "standalone"
        if self.replica.read_only:
            return "read-only"
        own = peer.membership.member(peer.id) or self.config.membership.member(peer.id)
        return "leader" if self.leader else "observer" if own and own.observer else "follower"
