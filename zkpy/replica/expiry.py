"""Deciding, on the leader, when a session has expired.

A session outlives its last request by its timeout. The leader hears of requests to other servers only
through their reports, so it waits for a report that covers the deadline. If none comes, it counts from its
last contact with that server, which by then has let its clients go.
"""

import heapq
import math
from collections.abc import Iterable

from msgspec import Struct

from zkpy.state.records import Session
from zkpy.structs import Untracked


class _Lease(Untracked):
    timeout_s: float
    server_id: int
    touched_s: float


class _Reporter(Struct):
    heard_s: float
    reported_until_s: float = -math.inf
    lost_s: float = -math.inf  # Requests up to this contact may never be reported.


class Expiry:
    def __init__(self, sessions: Iterable[Session], now_s: float) -> None:
        """Every session starts with its full timeout."""
        self._started_s = now_s
        self._leases: dict[int, _Lease] = {}
        self._reporters: dict[int, _Reporter] = {}
        self._checks: list[tuple[float, int]] = []  # A heap. No session expires before its entry.
        for session in sessions:
            self.open(session, now_s)

    def open(self, session: Session, now_s: float) -> None:
        lease = self._leases[session.id] = _Lease(session.timeout_ms / 1000, session.server_id, now_s)
        heapq.heappush(self._checks, (now_s + lease.timeout_s, session.id))
        if len(self._checks) > 2 * len(self._leases) + 1000:
            self._checks = sorted((held.touched_s + held.timeout_s, i) for i, held in self._leases.items())

    def close(self, session_id: int) -> None:
        self._leases.pop(session_id, None)

    def deadlines_s(self) -> dict[int, float]:
        """By session: it does not expire before then."""
        return {i: lease.touched_s + lease.timeout_s for i, lease in self._leases.items()}

    def _reporter(self, server_id: int) -> _Reporter:
        return self._reporters.get(server_id) or self._reporters.setdefault(
            server_id, _Reporter(self._started_s)
        )

    def report(self, server_id: int, session_ids: Iterable[int], until_s: float, now_s: float) -> None:
        reporter = self._reporter(server_id)
        reporter.heard_s, reporter.reported_until_s = now_s, max(until_s, reporter.reported_until_s)
        for session_id in session_ids:
            if (lease := self._leases.get(session_id)) is not None:
                lease.touched_s = now_s

    def lose(self, server_id: int) -> None:
        reporter = self._reporter(server_id)
        reporter.lost_s = reporter.heard_s

    def take_expired(self, now_s: float, count_max: int) -> list[int]:
        expired: list[int] = []
        later = []
        while self._checks and self._checks[0][0] <= now_s and len(expired) < count_max:
            _, session_id = heapq.heappop(self._checks)
            if (lease := self._leases.get(session_id)) is None:
                continue
            reporter = self._reporter(lease.server_id)
            deadline_s = max(lease.touched_s, reporter.lost_s) + lease.timeout_s
            if deadline_s <= now_s and (
                deadline_s <= reporter.reported_until_s or reporter.heard_s + lease.timeout_s <= now_s
            ):
                del self._leases[session_id]
                expired.append(session_id)
            else:
                later.append((deadline_s, session_id))
        for check in later:
            heapq.heappush(self._checks, check)
        return expired
