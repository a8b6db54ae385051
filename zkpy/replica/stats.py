"""What a replica counts for monitoring. The hot paths only note things, and `fold` adds them up."""

import math
from dataclasses import dataclass, field

from zkpy.replica.connection import Connection
from zkpy.summary import Summary


@dataclass(slots=True)
class Stats:
    received: int = 0
    sent: int = 0
    outstanding: int = 0  # Requests that wait for a write or a sync.
    received_bytes: int = 0
    handshakes: int = 0
    reattaches: int = 0
    refused: int = 0
    auth_failed: int = 0
    sessions_expired: int = 0
    sessionless_expired: int = 0
    proposals: int = 0
    last_proposal_bytes: int = -1
    min_proposal_bytes: int = -1
    max_proposal_bytes: int = -1
    # Only requests that go to the leader are timed. The others count as taking 0 ms.
    waits: list[tuple[Connection, int, float]] = field(default_factory=list)  # How many, and seconds.
    update_ms: Summary = field(default_factory=Summary)

    def fold(self) -> None:
        if not self.waits:
            return
        values, count, total_ms = [], 0, 0.0
        for connection, requests, wait_s in self.waits:
            connection.last_wait_ms = wait_ms = wait_s * 1000
            values.append(wait_ms)
            count += requests
            total_ms += requests * wait_ms
            connection.waited += requests
            connection.waited_ms += requests * wait_ms
            if wait_ms < connection.shortest_wait_ms:
                connection.shortest_wait_ms = wait_ms
            if wait_ms > connection.longest_wait_ms:
                connection.longest_wait_ms = wait_ms
        self.waits.clear()
        self.update_ms.add_weighted(values, count, total_ms)

    def count_proposal(self, txns: int, size: int) -> None:
        self.proposals += txns
        self.last_proposal_bytes = size
        if size > self.max_proposal_bytes:
            self.max_proposal_bytes = size
        if not 0 <= self.min_proposal_bytes <= size:
            self.min_proposal_bytes = size

    def reset(self) -> None:
        self.fold()
        self.received = self.sent = 0
        self.last_proposal_bytes = self.min_proposal_bytes = self.max_proposal_bytes = -1
        self.update_ms = Summary()

    def latency_ms(self) -> tuple[int, float, int]:
        """The least, the mean and the greatest."""
        self.fold()
        waits = self.update_ms
        return _latency_ms(
            self.received - self.outstanding, waits.count, waits.sum, waits.least, waits.greatest
        )


def connection_latency_ms(c: Connection) -> tuple[int, float, int]:
    """As of the last fold."""
    answered = c.received - c.received_at_reset - len(c.queue)
    return _latency_ms(answered, c.waited, c.waited_ms, c.shortest_wait_ms, c.longest_wait_ms)


def _latency_ms(
    answered: int, waited: int, total: float, least: float, most: float
) -> tuple[int, float, int]:
    if not waited:
        return 0, 0.0, 0
    return int(least) if waited >= answered else 0, round(total / max(answered, waited), 4), math.ceil(most)
