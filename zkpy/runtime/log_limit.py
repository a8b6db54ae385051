"""Keeping a flood of like log lines, which any client can cause, from filling the disk."""

import logging
import re
from collections import Counter

from zkpy.admin import audit

_LINES_MAX = 50  # Of one kind, in one period.
_STATEMENT_LINES_MAX = 500
_PERIOD_S = 10.0
_FIGURES = re.compile(r"0x[0-9a-f]+|\[[0-9a-f:]+\]|\d+")


class LogLimit(logging.Filter):
    """Lines are of one kind if they differ only in figures and addresses."""

    def __init__(self) -> None:
        super().__init__()
        self._ends_s = 0.0
        self._counts: Counter[object] = Counter()
        self._left_out = 0

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name == audit.log.name:
            return True  # An audit log with gaps is none.
        message, note = record.getMessage(), ""
        if not self._ends_s - _PERIOD_S <= record.created < self._ends_s:
            note = (
                f" ({self._left_out} repetitive lines were left out before this one)"
                if self._left_out
                else ""
            )
            self._ends_s, self._counts, self._left_out = record.created + _PERIOD_S, Counter(), 0
        # A client's own words can make each line a kind of its own, so the statement has a limit too.
        counts, statement = self._counts, (record.pathname, record.lineno)
        kind = _FIGURES.sub("", message[:200])
        if counts[kind] >= _LINES_MAX or counts[statement] >= _STATEMENT_LINES_MAX:
            self._left_out += 1
            return False
        counts.update((kind, statement))
        if counts[kind] == _LINES_MAX or counts[statement] == _STATEMENT_LINES_MAX:
            note += f" (like lines are left out for up to {_PERIOD_S:g} s)"
        record.msg, record.args = message + note, None
        return True
