"""What a peer counts and remembers for monitoring. Nothing here affects the protocol."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from zkpy.summary import Summary
from zkpy.zab.machine import Clock

_ELECTIONS_KEPT = 50


@dataclass(slots=True)
class Counters:
    elections: int = 0
    commits: int = 0  # Transactions, since the start.
    replayed: int = 0  # Transactions applied from the log at the start.
    snapshots_taken: int = 0
    snapshots_sent: int = 0
    diffs_sent: int = 0  # Catch-ups from the log alone.
    digest_mismatches: int = 0
    snapshot_ms: Summary = field(default_factory=Summary)
    last_snapshot: tuple[int, int] | None = (
        None  # Its zxid, and the wall time in ms of writing or loading it.
    )


class Election(NamedTuple):
    time_ms: int  # On the wall clock, when this server lost its leader.
    reason: str
    duration_ms: float  # Until it served again.
    epoch: int
    leader_id: int


class Elections:
    """Each spell without a leader is one election, however many attempts it takes."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.recent: deque[Election] = deque(maxlen=_ELECTIONS_KEPT)  # Oldest first.
        self.voting_ms = Summary()  # Until the leader was known.
        self.catch_up_ms = Summary()  # From then until this server followed it.
        self._open: tuple[int, str] | None = None
        self._began_s = self._decided_s = 0.0

    def begin(self, reason: str) -> None:
        if self._open is None:
            self._open = self._clock.wall_ms(), reason
            self._began_s = self._decided_s = self._clock.monotonic_s()

    def decide(self) -> None:
        self._decided_s = self._clock.monotonic_s()

    def end(self, epoch: int, leader_id: int, following: bool) -> Election:
        now_s = self._clock.monotonic_s()
        time_ms, reason = self._open or (self._clock.wall_ms(), "")
        self._open = None
        self.voting_ms.add((self._decided_s - self._began_s) * 1000)
        if following:
            self.catch_up_ms.add((now_s - self._decided_s) * 1000)
        self.recent.append(Election(time_ms, reason, (now_s - self._began_s) * 1000, epoch, leader_id))
        return self.recent[-1]
