"""The counts that `srvr` and `mntr` show."""

import math
from dataclasses import dataclass


@dataclass(slots=True)
class Stats:
    received: int = 0
    sent: int = 0
    outstanding: int = 0  # Requests that wait for a write or a sync.
    refused: int = 0
    auth_failed: int = 0
    # Only requests that had to wait are timed. The others count as taking 0 ms.
    waited: int = 0
    waited_s: float = 0.0
    shortest_wait_s: float = math.inf
    longest_wait_s: float = 0.0
    last_proposal_bytes: int = -1
    min_proposal_bytes: int = -1
    max_proposal_bytes: int = -1

    def count_wait(self, requests: int, wait_s: float) -> None:
        self.waited += requests
        self.waited_s += requests * wait_s
        if wait_s < self.shortest_wait_s:
            self.shortest_wait_s = wait_s
        if wait_s > self.longest_wait_s:
            self.longest_wait_s = wait_s

    def count_proposal(self, size: int) -> None:
        self.last_proposal_bytes = size
        if size > self.max_proposal_bytes:
            self.max_proposal_bytes = size
        if not 0 <= self.min_proposal_bytes <= size:
            self.min_proposal_bytes = size

    def latency_ms(self) -> tuple[int, float, int]:
        """The least, the mean and the greatest."""
        answered = self.received - self.outstanding
        if not self.waited or answered <= 0:
            return 0, 0.0, 0
        least_s = self.shortest_wait_s if self.waited >= answered else 0.0
        return (
            int(least_s * 1000),
            round(self.waited_s * 1000 / answered, 4),
            round(self.longest_wait_s * 1000),
        )
