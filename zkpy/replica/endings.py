"""The latest sessions to end, and why they did."""

from collections import deque
from collections.abc import Iterable
from typing import Literal, NamedTuple

from zkpy.state.records import Session
from zkpy.state.txns import SessionClosed

_KEPT = 200


class Ending(NamedTuple):
    time_ms: int  # On the leader's wall clock.
    session_id: int
    address: str
    why: Literal["closed", "expired", "by_operator"]


class Endings:
    """Of the whole ensemble's sessions. Local ones are left out."""

    def __init__(self) -> None:
        self.recent: deque[Ending] = deque(maxlen=_KEPT)  # Oldest first.
        # The state has forgotten a session by the time that its end is news.
        self._addresses: dict[int, str] = {}

    def start_from(self, sessions: Iterable[Session]) -> None:
        self._addresses = {session.id: session.address for session in sessions}

    def on_opened(self, session: Session) -> None:
        self._addresses[session.id] = session.address

    def on_closed(self, txn: SessionClosed, time_ms: int) -> Ending:
        address = self._addresses.pop(txn.session_id, "")
        self.recent.append(
            Ending(
                time_ms,
                txn.session_id,
                address,
                "by_operator" if txn.by_operator else "expired" if txn.expired else "closed",
            )
        )
        return self.recent[-1]
