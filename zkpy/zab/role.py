"""What every role that a server can hold responds to."""

from typing import TYPE_CHECKING

from zkpy.zab.messages import Message, Phase

if TYPE_CHECKING:
    from zkpy.zab.peer import QuorumPeer


class Role:
    """Takes no part in anything. Looking, following and leading each override what concerns them."""

    phase = Phase.STALLED
    serving = False

    def __init__(self, peer: "QuorumPeer") -> None:
        self.peer = peer

    @property
    def current(self) -> bool:
        """False in a callback that has outlived its role."""
        return self.peer.role is self

    def start(self) -> None:
        pass

    def stop(self) -> None:
        pass

    def on_message(self, sender: int, message: Message) -> None:
        pass

    def on_peers_changed(self) -> None:
        """A status came in, or a link went down."""

    def on_durable(self) -> None:
        pass

    def heartbeat(self) -> None:
        pass

    def tick(self, now_s: float) -> None:
        """Acts on time limits."""

    def flush(self) -> None:
        """Sends what has gathered during this turn of the loop."""
