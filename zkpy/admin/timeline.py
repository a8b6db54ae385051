"""Roughly when each zxid was applied. A Stat tells the zxid of the last change of children, but no time."""

from bisect import bisect_left
from operator import attrgetter

from msgspec import Struct

_MARKS_MAX = 2500
_AGE_PER_GAP = 100  # Old marks are thinned out until they lie a hundredth of their age apart.


class _Mark(Struct, gc=False):
    zxid: int
    first_ms: int  # The first and the last time that it was seen to be the latest.
    last_ms: int


class Timeline:
    def __init__(self) -> None:
        self._marks: list[_Mark] = []

    def note(self, zxid: int, now_ms: int) -> None:
        """Call on each tick while the server is caught up."""
        marks = self._marks
        if marks and marks[-1].zxid >= zxid:
            marks[-1].last_ms = now_ms
            return
        if len(marks) >= _MARKS_MAX:
            kept = marks[:1]
            for mark in marks[1:]:
                if (mark.first_ms - kept[-1].first_ms) * _AGE_PER_GAP >= now_ms - mark.first_ms:
                    kept.append(mark)
            marks = self._marks = kept[-(_MARKS_MAX * 4 // 5) :]  # Should the clock have gone back.
        marks.append(_Mark(zxid, now_ms, now_ms))

    def bounds_ms(self, zxid: int, now_ms: int) -> tuple[int, int]:
        """The earliest and the latest that it can have been applied. The earliest is 0 if unknown."""
        marks = self._marks
        index = bisect_left(marks, zxid, key=attrgetter("zxid"))
        earliest_ms = marks[index - 1].last_ms if index else 0
        return earliest_ms, marks[index].first_ms if index < len(marks) else now_ms
