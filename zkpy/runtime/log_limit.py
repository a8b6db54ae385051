"""Keeping a flood of like log lines, which any client can cause, from filling the disk."""

import logging
import re
from dataclasses import dataclass

from zkpy.admin import audit

_LINES_MAX = 50  # Of one kind, in one period.
_PERIOD_S = 10.0
_KINDS_MAX = 1000
_FIGURES = re.compile(r"0x[0-9a-f]+|\[[0-9a-f:]+\]|\d+")


@dataclass
class _Period:
    ends_s: float
    count: int = 0


class LogLimit(logging.Filter):
    """Lines are of one kind if they differ only in figures and addresses."""

    def __init__(self) -> None:
        super().__init__()
        self._periods: dict[str, _Period] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name == audit.log.name:
            return True  # An audit log with gaps is none.
        message = record.getMessage()
        kind = _FIGURES.sub("", message[:200])
        period = self._periods.get(kind)
        if period is None or not period.ends_s - _PERIOD_S <= record.created < period.ends_s:
            if period and period.count > _LINES_MAX:
                message += f" ({period.count - _LINES_MAX} like lines were left out before this one)"
            if len(self._periods) >= _KINDS_MAX:
                self._periods.clear()
            period = self._periods[kind] = _Period(record.created + _PERIOD_S)
        period.count += 1
        if period.count == _LINES_MAX:
            message += f" (like lines are left out for up to {_PERIOD_S:g} s)"
        record.msg, record.args = message, None
        return period.count <= _LINES_MAX
