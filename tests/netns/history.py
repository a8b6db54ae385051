"""What clients saw, and whether one order of events explains all of it.

Each write sets a register to a value of its own and, in the same multi, adds that value to a journal. The
journal thus names the order of the writes, and the checker need not search for one.
"""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass
from enum import Enum, auto

ANY_VERSION = -1


class Kind(Enum):
    WRITE = auto()
    SYNCED_READ = auto()
    READ = auto()  # May be stale, but not older than what its session has seen.


class Outcome(Enum):
    UNKNOWN = auto()
    DONE = auto()
    BAD_VERSION = auto()
    REFUSED = auto()  # For a reason that says nothing about the register.


@dataclass
class Operation:
    session: int
    kind: Kind
    register: str
    started_s: float
    ended_s: float = math.inf
    outcome: Outcome = Outcome.UNKNOWN
    value: bytes = b""  # Written or read. Registers start empty.
    version: int | None = None  # In the reply.
    expected_version: int = ANY_VERSION


class Violation(AssertionError):
    pass


def check(operations, journal):
    """`operations` has each session's in the order sent. `journal` has the values in the order applied."""
    writes = {each.value: each for each in operations if each.kind is Kind.WRITE}
    # The nth write in the journal has the place 2n + 1. Whatever only looks has an even place.
    versions = defaultdict(lambda: [(0, b"")])  # For each register and version: its first place and value.
    places = {}
    for value, count in Counter(journal).items():
        if count > 1:
            raise Violation(f"applied {count} times: {value}")
    for number, value in enumerate(journal):
        write = writes.get(value)
        if write is None or write.outcome in (Outcome.BAD_VERSION, Outcome.REFUSED):
            raise Violation(f"applied, though refused or never sent: {value}")
        version = len(versions[write.register])
        if write.expected_version not in (ANY_VERSION, version - 1) or write.version not in (None, version):
            raise Violation(f"wrong version, as it made version {version}: {write}")
        places[value] = 2 * number + 1
        versions[write.register].append((places[value] + 1, value))

    # Giving each the earliest place that it can have leaves the most room for those after it.
    by_end = sorted(operations, key=lambda each: each.ended_s, reverse=True)
    placed, session_floors, floor = {}, Counter(), 0
    for each in sorted(operations, key=lambda each: each.started_s):
        while by_end[-1].ended_s < each.started_s:
            floor = max(floor, placed.get(id(by_end.pop()), 0))
        allowed = _places(each, places, versions[each.register], session_floors[each.session], floor)
        if allowed is None:
            continue
        first, last = allowed
        if session_floors[each.session] > last:
            raise Violation(f"out of its session's order: {each}")
        if each.kind is not Kind.READ and floor > last:
            raise Violation(f"not linearizable, as it precedes what had ended before it began: {each}")
        place = max(first, session_floors[each.session], 0 if each.kind is Kind.READ else floor)
        placed[id(each)] = session_floors[each.session] = place


def _places(operation, write_places, versions, *floors):
    """The first and last place that it may have, or None if it says nothing."""

    def while_at(version):
        return versions[version][0], versions[version + 1][0] - 2 if version + 1 < len(versions) else math.inf

    if operation.outcome is Outcome.BAD_VERSION:
        version = bisect_right(versions, max(floors) + 1, key=lambda entry: entry[0]) - 1
        version += version == operation.expected_version
        if version == len(versions) or operation.expected_version == ANY_VERSION:
            raise Violation(f"refused, though the version was right: {operation}")
        return while_at(version)
    if operation.kind is Kind.WRITE:
        if place := write_places.get(operation.value):
            return place, place
        if operation.outcome is Outcome.DONE:
            raise Violation(f"acknowledged and lost: {operation}")
    elif operation.outcome is Outcome.DONE:
        if operation.version >= len(versions) or versions[operation.version][1] != operation.value:
            raise Violation(f"read what was never there: {operation}")
        return while_at(operation.version)
    return None
