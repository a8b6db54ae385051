"""Writes on their way to the leader, and what comes back.

An origin is one run of one server. It numbers its submissions, and the log keeps those numbers, so it can
tell after any failure which of them came through.
"""

from collections.abc import Callable

from msgspec import Struct, msgpack

from zkpy.errors import decoder
from zkpy.state.txns import Txn
from zkpy.state.writes import Caller, Write

NO_ORIGIN = -1  # Writes that no connection waits for: expiry, reaping and restoring.
_OWN_WRITE_BYTES = 128


class Submission(Struct, array_like=True, gc=False):
    """Writes that arrived together on one connection. With none, it is a `sync`."""

    origin: int
    serial: int
    caller: Caller
    writes: list[Write]
    cost_bytes: int  # About what its transactions will take.


def own_submission(session_id: int, write: Write, data_bytes: int = 0) -> Submission:
    return Submission(NO_ORIGIN, 0, Caller(session_id, 0, ()), [write], _OWN_WRITE_BYTES + data_bytes)


class Outcome(Struct, array_like=True, gc=False):
    """A submission's transactions, one for each write. A batch in the log is a list of these."""

    origin: int
    serial: int
    session_id: int
    time_ms: int
    txns: list[Txn]


class Settled(Struct, array_like=True, gc=False):
    """Submissions up to `serial` that have no outcome by `zxid` get none: they are syncs, or were refused."""

    serial: int
    zxid: int


encode = msgpack.Encoder().encode
decode_submissions: Callable[[bytes], list[Submission]] = decoder(list[Submission])
decode_outcomes: Callable[[bytes], list[Outcome]] = decoder(list[Outcome])
decode_settled: Callable[[bytes], Settled] = decoder(Settled)
decode_session_ids: Callable[[bytes], list[int]] = decoder(list[int])
