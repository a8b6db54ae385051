"""Finding, on the leader, the containers and TTL znodes to delete: a pass per interval, a slice per tick."""

from collections import deque

from zkpy.config.model import Config
from zkpy.state.tree import State

_CHECKS_PER_TICK = 5000


class Reaper:
    def __init__(self, config: Config, now_s: float) -> None:
        self._interval_s = config.container_check_interval_ms / 1000
        self._per_s = config.container_max_per_minute / 60
        self._pass_at_s = now_s + self._interval_s
        self._ticked_s = now_s
        self._allowance = 0.0
        self._unchecked: deque[bytes] = deque()

    def take_due(self, state: State, now_s: float, time_ms: int) -> list[bytes]:
        self._allowance = min(self._allowance + (now_s - self._ticked_s) * self._per_s, max(1.0, self._per_s))
        self._ticked_s = now_s
        if not self._unchecked and now_s >= self._pass_at_s:
            self._pass_at_s = now_s + self._interval_s
            self._unchecked.extend(state.perishable)
        due = []
        for _ in range(min(_CHECKS_PER_TICK, len(self._unchecked))):
            if self._allowance < 1:
                break
            path = self._unchecked.popleft()
            if state.is_due(path, time_ms):
                due.append(path)
                self._allowance -= 1
        return due
