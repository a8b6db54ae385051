"""The checker accepts what is allowed, and names each kind of fault."""

import pytest

from tests.netns.history import ANY_VERSION, Kind, Operation, Outcome, Violation, check


def write(at, value, version, outcome=Outcome.DONE, expected=ANY_VERSION, session=None, lasts=0.5):
    return Operation(session or at, Kind.WRITE, "/x", at, at + lasts, outcome, value, version, expected)


def read(at, value, version, kind=Kind.SYNCED_READ, session=None):
    return Operation(session or at, kind, "/x", at, at + 0.5, Outcome.DONE, value, version)


A, B = write(1, b"a", 1), write(2, b"b", 2)
UNSURE_A = write(1, b"a", None, Outcome.UNKNOWN, lasts=float("inf"))

ALLOWED = {
    "a write of unknown outcome that is lost": ([UNSURE_A, read(2, b"", 0)], []),
    "or comes through late": ([UNSURE_A, read(2, b"", 0), read(3, b"a", 1)], [b"a"]),
    "a stale read with no sync": ([A, read(2, b"", 0, Kind.READ)], [b"a"]),
    "concurrent writes in either order": ([write(1, b"a", 2, lasts=5), write(2, b"b", 1)], [b"b", b"a"]),
    "a lost race": ([write(1, b"b", None, Outcome.BAD_VERSION, 0, lasts=5), write(2, b"a", 1)], [b"a"]),
}
FAULTS = [
    ("acknowledged and lost", [A, B], [b"a"]),
    ("applied 2 times", [UNSURE_A], [b"a", b"a"]),
    ("never sent", [A], [b"a", b"b"]),
    ("though refused", [write(1, b"a", None, Outcome.REFUSED)], [b"a"]),
    ("wrong version", [A, write(2, b"b", 2, expected=0)], [b"a", b"b"]),
    ("version was right", [A, write(2, b"b", None, Outcome.BAD_VERSION, 1)], [b"a"]),
    ("not linearizable", [write(1, b"b", None, Outcome.BAD_VERSION, 0), write(2, b"a", 1)], [b"a"]),
    ("not linearizable", [write(1, b"a", 2), write(2, b"b", 1)], [b"b", b"a"]),
    ("not linearizable", [A, read(2, b"", 0)], [b"a"]),
    ("not linearizable", [UNSURE_A, read(2, b"a", 1), read(3, b"", 0)], [b"a"]),
    ("not linearizable", [read(0.1, b"a", 1), A], [b"a"]),
    ("never there", [UNSURE_A, read(2, b"a", 1)], []),
    ("session's order", [A, read(2, b"", 0, Kind.READ, session=1)], [b"a"]),
    ("session's order", [UNSURE_A, write(2, b"b", 1, session=1)], [b"b", b"a"]),
]


@pytest.mark.parametrize(("operations", "journal"), ALLOWED.values(), ids=ALLOWED)
def test_allowed(operations, journal):
    check(operations, journal)


@pytest.mark.parametrize(("words", "operations", "journal"), FAULTS)
def test_a_fault_is_named(words, operations, journal):
    with pytest.raises(Violation, match=words):
        check(operations, journal)
