"""Keeping all client sockets together within the server's memory and file descriptors.

Past a first mark, large requests and replies take turns, so that a burst from many clients is only slowed.
A connection is closed if it then stalls while others wait, or if the total passes the limit all the same.
"""

import resource
from collections import OrderedDict
from typing import TYPE_CHECKING

from zkpy.structs import Untracked

if TYPE_CHECKING:
    from zkpy.runtime.clients import ClientSocket
    from zkpy.runtime.server import Server

INPUT_BYTES_HIGH = 32 << 20  # Of requests that are unfinished or must wait.
OUTPUT_BYTES_HIGH = 64 << 20  # Of replies and events that are not yet collected.
HELD_BYTES_MAX = 144 << 20  # Of both.
_TURNS = 16  # Large requests that may arrive at once while input is high.
_STALL_S = 1.0
_RESERVED_DESCRIPTORS = 128  # For the disk and for peers.
_LINGER_S = 10.0


class _Holding(Untracked):
    input_bytes: int = 0
    output_bytes: int = 0
    uncollected_bytes: int = 0  # As of the last tick.
    moved_s: float = 0.0


class Budget:
    def __init__(self, server: "Server") -> None:
        self._server = server
        self._descriptors_max = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self.sockets: set[ClientSocket] = set()
        self._lingering: OrderedDict[ClientSocket, float] = OrderedDict()  # Closed, with output still to go.
        self._holders: OrderedDict[ClientSocket, _Holding] = OrderedDict()  # Longest holding first.
        self._input_bytes = self._output_bytes = 0
        self._turns: dict[ClientSocket, float] = {}  # Each with when it last sent anything.
        self._waiting: OrderedDict[ClientSocket, None] = OrderedDict()

    def admit(self, client: "ClientSocket") -> None:
        self.sockets.add(client)
        limit = self._descriptors_max
        if limit == resource.RLIM_INFINITY or len(self.sockets) <= max(
            limit - _RESERVED_DESCRIPTORS, limit // 2
        ):
            return
        # The newcomer has no session either, so it goes only if everybody else has one.
        idle = self._server.replica.connections.oldest_sessionless()
        victim = next(iter(self._lingering), None) or (idle.shell if idle else client)
        victim.evict(f"{len(self.sockets)} connections are open, and the limit on open files is {limit}")

    def forget(self, client: "ClientSocket") -> None:
        self.sockets.discard(client)
        self._lingering.pop(client, None)
        self._set_holding(client, 0, 0)
        self.end_turn(client)

    def linger(self, client: "ClientSocket") -> None:
        self._lingering[client] = self._server.loop.time() + _LINGER_S

    def account(self, client: "ClientSocket", input_bytes: int, output_bytes: int) -> None:
        self._set_holding(client, input_bytes, output_bytes)
        while (held_bytes := self._input_bytes + self._output_bytes) > HELD_BYTES_MAX:
            reason = f"clients hold {held_bytes} bytes of unfinished requests and uncollected replies"
            next(iter(self._holders)).evict(
                f"{reason}, the limit is {HELD_BYTES_MAX}, and it has held longest"
            )

    def _set_holding(self, client: "ClientSocket", input_bytes: int, output_bytes: int) -> None:
        holding = self._holders.get(client)
        if holding is None:
            if not (input_bytes or output_bytes):
                return
            holding = self._holders[client] = _Holding()
        if not holding.output_bytes:
            holding.moved_s = self._server.loop.time()
        self._input_bytes += input_bytes - holding.input_bytes
        self._output_bytes += output_bytes - holding.output_bytes
        holding.input_bytes, holding.output_bytes = input_bytes, output_bytes
        if not (input_bytes or output_bytes):
            del self._holders[client]
        if self._server.replica.requests.set_congested(self._output_bytes > OUTPUT_BYTES_HIGH):
            self._server.flush_soon()

    def take_turn(self, client: "ClientSocket") -> bool:
        """Whether the rest of its large request may be read now. If not, it is called when it may."""
        if client in self._turns or (len(self._turns) < _TURNS and self._input_bytes > INPUT_BYTES_HIGH):
            self._waiting.pop(client, None)
            self._turns[client] = self._server.loop.time()
        elif self._input_bytes > INPUT_BYTES_HIGH:
            self._waiting[client] = None
            return False
        return True

    def end_turn(self, client: "ClientSocket") -> None:
        self._waiting.pop(client, None)
        if self._turns.pop(client, None) is not None and self._waiting:
            waiter, _ = self._waiting.popitem(last=False)
            self._turns[waiter] = self._server.loop.time()
            self._server.replica.connections.ready[waiter.connection] = None
            self._server.flush_soon()

    def tick(self) -> None:
        now_s = self._server.loop.time()
        while self._lingering and next(iter(self._lingering.values())) < now_s:
            next(iter(self._lingering)).evict("it does not collect its last replies")
        for client, heard_s in list(self._turns.items()):
            if self._waiting and client.connection.held is None and now_s > heard_s + _STALL_S:
                client.evict(self._stalled("unfinished requests", self._input_bytes, INPUT_BYTES_HIGH))
        for client, holding in list(self._holders.items()):
            uncollected_bytes = client.uncollected_bytes if holding.output_bytes else 0
            if uncollected_bytes < holding.uncollected_bytes:
                holding.moved_s = now_s
                # It hears from us, so it thinks its session alive, while its pings may be waiting unread.
                self._server.replica.touched.add(client.connection.session_id)
            holding.uncollected_bytes = uncollected_bytes
            if (
                uncollected_bytes
                and self._output_bytes > OUTPUT_BYTES_HIGH
                and now_s > holding.moved_s + _STALL_S
            ):
                client.evict(self._stalled("uncollected replies", self._output_bytes, OUTPUT_BYTES_HIGH))

    @staticmethod
    def _stalled(what: str, held_bytes: int, high_bytes: int) -> str:
        return f"it has stalled, and clients hold {held_bytes} bytes of {what}; others wait past {high_bytes}"
