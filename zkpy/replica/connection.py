"""A client's connection, as the core knows it."""

import math
from collections import deque
from collections.abc import Mapping
from typing import Any

from zkpy.state.decoding import Decoder
from zkpy.state.identities import Identities, ip_identity
from zkpy.state.reads import Read
from zkpy.state.watches import Watcher
from zkpy.state.writes import Caller
from zkpy.text import hex_id, host_and_port

# A read that waits behind a write: its handler, xid and body.
Deferred = tuple[Read, int, bytes]

QUEUE_MAX = 1000
CREATE_SESSION = -10  # ZooKeeper's opcode for a handshake, which has none on the wire.
# What an `auth` entry takes up in a request. The identities that replace it can be far larger.
_AUTH_ENTRY_BYTES = 32


class Connection(Watcher):
    __slots__ = (
        "address",
        "caller",
        "closed",
        "decoders",
        "finished",
        "growth",
        "half_closed",
        "heavy",
        "held",
        "held_offset",
        "last",
        "last_wait_ms",
        "lease_s",
        "login",
        "longest_wait_ms",
        "needed",
        "opened_s",
        "out",
        "partial",
        "port",
        "queue",
        "queue_max",
        "queued_bytes",
        "quick_reads",
        "read_only",
        "received",
        "received_at_reset",
        "secure",
        "sent",
        "shell",
        "shortest_wait_ms",
        "timeout_ms",
        "unsent_bytes",
        "waited",
        "waited_ms",
    )

    def __init__(self, address: str, port: int, now_s: float, shell: Any) -> None:
        super().__init__((ip_identity(address),))
        self.address = address
        self.port = port
        self.shell = shell  # Whatever the shell needs to find its socket.
        self.opened_s = now_s
        self.caller = Caller(0, 0, self.identities)
        self.growth = 1  # A transaction is at most about this many times the size of its request.
        self.lease_s = math.inf  # How long it may stay open with no word from a leader.

        self.timeout_ms = 0
        self.read_only = False
        self.login: object = None  # A login that takes several requests, while it is under way.
        # The requests that it may make, of those that need not wait for an empty queue.
        self.quick_reads: Mapping[int, Read] = {}
        self.decoders: Mapping[int, Decoder] = {}

        # Input: whole frames that must wait their turn, then bytes not yet looked at.
        self.held: bytes | None = None
        self.held_offset = 0
        self.partial = bytearray()
        self.needed = 0  # No frame in `partial` is whole before it is this long.
        self.heavy = False  # Its last input took long, so it yields to the others when time is short.
        self.finished = False  # It has closed its session, so no more input counts.
        self.half_closed = False  # The client will send no more.

        # Unanswered requests, in order. A write or sync is its xid, and the head is always one of those.
        self.queue: deque[int | Deferred] = deque()
        self.queued_bytes = 0
        self.queue_max = QUEUE_MAX

        # Output. The shell sends `out`, then closes the socket if `closed` is set.
        self.out: list[bytes] = []
        self.unsent_bytes = 0  # In `out` and in the shell's buffer.
        self.closed = False

        # For monitoring.
        self.secure = False
        self.received = 0
        # Its last opcode, its last xid but for pings and the like, the zxid then, and when.
        self.last = (CREATE_SESSION, 0, 0, now_s)
        self.reset_stats()

    def reset_stats(self) -> None:
        self.received_at_reset = self.received  # The shell paces large requests by `received`.
        self.sent = self.waited = 0
        self.waited_ms = self.last_wait_ms = self.longest_wait_ms = 0.0
        self.shortest_wait_ms = math.inf

    def __str__(self) -> str:
        session = f" (session {hex_id(self.session_id)})" if self.session_id else ""
        return self.endpoint + session

    @property
    def endpoint(self) -> str:
        return host_and_port(self.address, self.port)

    @property
    def heard_s(self) -> float:
        return self.last[3]

    @property
    def input_bytes(self) -> int:
        return len(self.partial) + (0 if self.held is None else len(self.held))

    def take_held(self) -> bytes | None:
        held, self.held = self.held, None
        return held

    def identify(self, identities: Identities) -> None:
        self.identities = identities
        self.caller = Caller(self.session_id, self.caller.generation, identities)
        logins = sum(len(held.id) + _AUTH_ENTRY_BYTES for held in identities if held.scheme != "ip")
        self.growth = 1 + logins // _AUTH_ENTRY_BYTES
