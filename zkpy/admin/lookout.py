"""Warning before a sequence counter runs out or a listing outgrows what Java clients take.

It walks the tree a little on each tick, so writes pay nothing, and a tree that was loaded is covered too.
"""

import logging
import math
from itertools import islice

from zkpy.state.tree import State
from zkpy.wire.frames import REPLY_HEADER_BYTES
from zkpy.wire.jute import INT_MAX
from zkpy.wire.paths import ROOT
from zkpy.wire.stat import STAT_BYTES, create_count

log = logging.getLogger(__name__)

SEQUENCE_HIGH = INT_MAX // 4 * 3
_STEPS_PER_TICK = 2000  # A step is one znode, or ten of its children's names.
_SAMPLE = 1000  # Names at each end of a longer listing, from which its size is estimated.
_REST_S = 5.0  # Between two walks, or ten times as long as the last one took.
_REPEAT_S = 3600.0
_NAMED_MAX = 20  # Warnings within that time, of each kind.


def listing_bytes(path: bytes, children: dict[bytes, None]) -> int:
    """The size of the reply to getChildren2."""
    count = len(children)
    if count <= 2 * _SAMPLE:
        path_bytes = sum(map(len, children))
    else:
        ends = [*islice(children, _SAMPLE), *islice(reversed(children), _SAMPLE)]
        path_bytes = sum(map(len, ends)) * count // len(ends)
    prefix_bytes = 1 if path == ROOT else len(path) + 1
    return REPLY_HEADER_BYTES + 4 + path_bytes + count * (4 - prefix_bytes) + STAT_BYTES


class Lookout:
    def __init__(self) -> None:
        # As of the last whole walk.
        self.max_sequence: int | None = None
        self.max_listing_bytes: int | None = None
        self._unvisited: list[bytes] = []
        self._sequence = self._listing_bytes = 0
        self._began_s = self._due_s = self._forget_at_s = -math.inf
        self._named: dict[str, set[bytes]] = {}

    def tick(self, state: State, frame_bytes_max: int, now_s: float) -> None:
        if not self._unvisited:
            if now_s < self._due_s:
                return
            # All znodes, since a busy queue or lock often has no children just now.
            self._unvisited = list(state.znodes)
            self._began_s, self._sequence, self._listing_bytes = now_s, 0, 0
            if now_s >= self._forget_at_s:
                self._forget_at_s, self._named = now_s + _REPEAT_S, {}
        unvisited, steps = self._unvisited, _STEPS_PER_TICK
        while unvisited and steps > 0:
            steps -= 1
            path = unvisited.pop()
            if (znode := state.znodes.get(path)) is None or not (sequence := create_count(znode.stat)):
                continue
            self._sequence = max(self._sequence, sequence)
            if sequence >= SEQUENCE_HIGH and self._is_news("sequence", path):
                log.warning(
                    "The sequence counter of %r is at %d, and ends at %d; delete it and create it anew",
                    *(_shown(path), sequence, INT_MAX),
                )
            if children := state.children.get(path):
                steps -= 2 + min(len(children), 2 * _SAMPLE) // 10
                size = listing_bytes(path, children)
                self._listing_bytes = max(self._listing_bytes, size)
                if 2 * size >= frame_bytes_max and self._is_news("listing", path):
                    log.warning(
                        "Listing the %d children of %r takes about %d bytes, and a Java client takes "
                        "no more than its jute.maxbuffer, which here is %d",
                        *(len(children), _shown(path), size, frame_bytes_max),
                    )
        if not unvisited:
            self.max_sequence, self.max_listing_bytes = self._sequence, self._listing_bytes
            self._due_s = now_s + max(_REST_S, 10 * (now_s - self._began_s))

    def _is_news(self, kind: str, path: bytes) -> bool:
        named = self._named.setdefault(kind, set())
        if path in named or len(named) >= _NAMED_MAX:
            return False
        named.add(path)
        return True


def _shown(path: bytes) -> str:
    return path[:500].decode(errors="replace")
