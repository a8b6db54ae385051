"""A running summary of measurements."""

from collections import deque
from collections.abc import Sequence

_RECENT = 1024


class Summary:
    """The count, sum and extremes cover all values since a reset, and quantiles only the latest."""

    __slots__ = ("_recent", "count", "greatest", "least", "sum")

    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=_RECENT)
        self.count = 0
        self.sum = self.least = self.greatest = 0.0

    def add(self, *values: float) -> None:
        if values:
            self.add_weighted(values, len(values), sum(values))

    def add_weighted(self, values: Sequence[float], count: int, total: float) -> None:
        """For values that stand for `count` measurements in all."""
        self.least = min(self.least, min(values)) if self.count else min(values)
        self.greatest = max(self.greatest, max(values))
        self.count += count
        self.sum += total
        self._recent += values

    @property
    def mean(self) -> float:
        return self.sum / self.count if self.count else 0.0

    def quantiles(self, fractions: Sequence[float]) -> list[float]:
        """Empty if there is no value yet."""
        ranked = sorted(self._recent)
        return [ranked[int(fraction * len(ranked))] for fraction in fractions] if ranked else []
