"""Simulated time. Events run in order of time, and then of scheduling, so a seed always replays exactly."""

from heapq import heappop, heappush
from random import Random


class Violation(AssertionError):
    """A promise of the product was broken. `check` names the promise."""

    def __init__(self, check, detail):
        super().__init__(f"{check}: {detail}")
        self.check = check


class Timeline:
    def __init__(self, seed):
        self.random = Random(seed)
        self.now_s = 0.0
        self.scheduled = 0
        self._events = []

    def at(self, time_s, action, *arguments):
        self.scheduled += 1
        heappush(self._events, (time_s, self.scheduled, action, arguments))

    def after(self, delay_s, action, *arguments):
        self.at(self.now_s + delay_s, action, *arguments)

    def spread(self, least, most):
        """A random number that is as likely to fall in one order of magnitude as in another."""
        return least * (most / least) ** self.random.random()

    def step(self):
        self.now_s, _, action, arguments = heappop(self._events)
        action(*arguments)

    def run(self, duration_s, until=None):
        """Returns True as soon as `until()` holds, which it asks after every event."""
        events, end_s = self._events, self.now_s + duration_s
        while until is None or not until():
            if not events or events[0][0] > end_s:
                self.now_s = end_s
                return False
            self.now_s, _, action, arguments = heappop(events)
            action(*arguments)
        return True
