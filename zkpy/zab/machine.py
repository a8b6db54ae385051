"""What Zab needs from the world around it: a state machine, a clock, and settings."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from zkpy.zab.records import COUNTER_MASK, Batch


@dataclass(frozen=True, slots=True)
class Clock:
    monotonic_s: Callable[[], float]
    wall_s: Callable[[], float]

    def wall_ms(self) -> int:
        return int(self.wall_s() * 1000)


@dataclass(frozen=True, kw_only=True)
class Bounds:
    """Sizes that no operator needs to set. The simulator shrinks them, to reach each one often."""

    window_bytes: int = 4 << 20  # Sent to a follower and not yet acknowledged.
    uncommitted_bytes: int = 4 << 20
    unsynced_bytes: int = 8 << 20
    cache_bytes: int = 4 << 20
    message_bytes: int = 512 << 10  # A message is closed once it passes this.
    chunks_in_flight: int = 8
    snapshot_after_bytes: int = 32 << 20  # Or the size of the state, if that is larger.
    counter_max: int = COUNTER_MASK - (1 << 24)  # Leaves room for one more batch of any size.


class Restorer(Protocol):
    def feed(self, chunk: bytes) -> None: ...

    def finish(self, zxid: int) -> None:
        """Replaces the state with what was fed."""


class Machine(Protocol):
    """The replicated state machine. Zab calls it; no call may call back into Zab's roles."""

    def check(self, batch: Batch) -> None:
        """Sees a leader's batch before it is logged. Raises MalformedError if it cannot be decoded."""

    def apply(self, batch: Batch) -> None:
        """Applies a committed batch. One that opens an epoch only moves the zxid."""

    def on_membership(self) -> None:
        """A new membership is committed. If a batch brought it, that batch is applied next."""

    def digest(self) -> int: ...

    def size_bytes(self) -> int: ...

    def dump(self) -> Iterator[bytes]:
        """The state as of this call, in chunks that are made on demand."""

    def restorer(self) -> Restorer: ...

    def on_serving(self) -> None:
        """This server leads an established epoch, or has caught up with its leader."""

    def on_leaderless(self) -> None: ...

    def on_note(self, sender: int, payload: bytes) -> None: ...

    def report(self) -> bytes:
        """What a follower tells its leader with each heartbeat."""

    def on_report(self, follower: int, payload: bytes, until_s: float) -> None:
        """A report that covers all that happened on the follower before `until_s`."""

    def on_follower_joined(self, follower: int) -> None: ...

    def on_follower_lost(self, follower: int) -> None: ...
