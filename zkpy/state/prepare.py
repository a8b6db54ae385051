"""The leader's step: deciding what each write does, ahead of the applied state."""

from collections.abc import Iterable

from zkpy.state.overlay import Overlay
from zkpy.state.records import Caller
from zkpy.state.rules import Rules
from zkpy.state.tree import State
from zkpy.state.txns import Failed, Txn
from zkpy.state.writes import Write


class Preparer:
    """Serves one term. It starts from a state with the whole log applied, and counts on all that it
    prepares being applied, in order."""

    __slots__ = ("_overlay",)

    def __init__(self, state: State, rules: Rules) -> None:
        self._overlay = Overlay(state, rules)

    def prepare(self, caller: Caller, writes: Iterable[Write], first_zxid: int, time_ms: int) -> list[Txn]:
        """One transaction for each write, failed or not, with zxids counting up from `first_zxid`."""
        overlay = self._overlay
        overlay.begin(caller, time_ms)
        txns: list[Txn] = []
        for overlay.zxid, write in enumerate(writes, first_zxid):
            if overlay.session_error and write.needs_session:
                txns.append(Failed(overlay.session_error))
            else:
                txns.append(write.prepare(overlay))
        return txns

    def trim(self) -> None:
        """Forget changes that the applied state has caught up with."""
        self._overlay.trim()
