"""Telling when a debugger holds the process, or one of its threads."""

import math
import sys
import time
from types import FrameType

_PAUSE_S = 1.0


def system_time_s() -> float:
    """Not `time.monotonic`, which the caller's test may have frozen, as freezegun does."""
    return time.clock_gettime(time.CLOCK_MONOTONIC)


class RunningTime:
    """A monotonic clock that leaves out the time in which the whole process was held.

    It must be read more often than every `step_max_s`: a longer gap counts as that long.
    """

    def __init__(self, step_max_s: float = math.inf) -> None:
        self.step_max_s = step_max_s
        self.was_paused = False  # For the reader to reset.
        self._reading_s = (system_time_s(),) * 2  # The system's and ours, replaced in one step.

    def now_s(self) -> float:
        system_s, own_s = self._reading_s
        gap_s = system_time_s() - system_s
        if gap_s > self.step_max_s + _PAUSE_S:
            self.was_paused = True
        self._reading_s = reading_s = system_s + gap_s, own_s + min(gap_s, self.step_max_s)
        return reading_s[1]


def debugger_holds_a_thread() -> bool:
    """Whether some thread waits at a prompt of pdb or its kin, or in pydevd (PyCharm, VS Code)."""
    if not ("bdb" in sys.modules or "pydevd" in sys.modules):
        return False
    frame: FrameType | None
    for frame in sys._current_frames().values():
        while frame is not None:
            name = frame.f_code.co_qualname
            if name.endswith(("Pdb.interaction", "Debugger.interaction", "PyDB.do_wait_suspend")):
                return True
            frame = frame.f_back
    return False
