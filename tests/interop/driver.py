"""Plays steps against a cluster, one at a time, and records what every connection receives."""

import itertools
import time
from dataclasses import dataclass, field
from pprint import pformat

from tests.harness import protocol
from tests.harness.client import Closed
from tests.harness.protocol import Op, Reply
from tests.interop.differences import Normaliser

CLOSED = "closed"
AUTH_FAILED = -115


@dataclass
class Send:
    """Requests in one write, on the connection in `slot`."""

    slot: int
    requests: list


@dataclass
class SetWatches:
    """A setWatches that claims to have missed the last `steps_missed` steps."""

    slot: int
    steps_missed: int
    path_lists: list


@dataclass
class Connect:
    """A handshake with the next server in turn, for a new session or for the slot's last one."""

    slot: int
    reattach: bool = False
    drop_old_first: bool = True
    handshake: dict = field(default_factory=dict)


class Driver:
    def __init__(self, cluster):
        self._servers = itertools.cycle(cluster.servers)
        self._sessions = {}
        self._connected = {}
        self._zxids = []
        self._normaliser = None

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for client in self._connected.values():
            client.disconnect()

    def play(self, step):
        """Return {slot: the messages that the step caused there}, normalised."""
        began_ms = time.time_ns() // 1_000_000
        if isinstance(step, Connect):
            requests, received = [], self._connect(step)
        else:
            requests = step.requests if isinstance(step, Send) else [self._set_watches(step)]
            self._connected[step.slot].send(*requests)
            received = self._collect(step.slot, len(requests))
        outcome = self._settle()
        outcome[step.slot] = received + outcome.get(step.slot, [])

        self._zxids.append(max(client.last_zxid for client in self._sessions.values()))
        self._normaliser.note_step(self._zxids[-1], began_ms, time.time_ns() // 1_000_000)
        if isinstance(step, Connect) and step.reattach:
            self._normaliser.note_reattach(*self._zxids[-2:])
        closing = any(request.op == Op.CLOSE_SESSION for request in requests)
        return {slot: self._normaliser.messages(messages, closing) for slot, messages in outcome.items()}

    def _set_watches(self, step):
        return protocol.set_watches(self._zxids[-step.steps_missed - 1 :][0], *step.path_lists)

    def _connect(self, step):
        server = next(self._servers)
        old = self._connected.pop(step.slot, None)
        if old and step.drop_old_first:
            old.disconnect()
        try:
            if step.reattach:
                client = self._sessions[step.slot].reattach(server.address, **step.handshake)
            else:
                client = server.client(**step.handshake)
        except Closed:
            return [CLOSED]
        self._normaliser = self._normaliser or Normaliser(first_zxid=client.call(protocol.PING).zxid)
        received = [self._normaliser.handshake(client)]
        if client.session_id:
            self._sessions[step.slot] = self._connected[step.slot] = client
        else:
            with client:
                received.append(client.read_until_closed())
        if old and not step.drop_old_first:
            with old:
                received.append(old.read_until_closed())
        return received

    def _collect(self, slot, reply_count):
        received = []
        try:
            while reply_count:
                received.append(self._connected[slot].receive())
                # After a last reply, wait for the close: a request sent meanwhile would race with it.
                reply_count -= isinstance(received[-1], Reply) and not _is_last(received[-1])
        except Closed:
            self._connected.pop(slot).disconnect()
            received.append(CLOSED)
        return received

    def _settle(self):
        """A sync on every connection brings each server up to date, and its reply follows every event."""
        for client in self._connected.values():
            client.send(protocol.sync("/"))
        return {slot: self._collect(slot, 1) for slot in list(self._connected)}


def _is_last(reply):
    return reply.op == Op.CLOSE_SESSION or reply.zxid == -1 or reply.err == AUTH_FAILED


def record(cluster, workload):
    """Play a workload, which is told each step's outcome. Return the (step, outcome) pairs."""
    transcript = []
    with Driver(cluster) as driver:
        for step in workload:
            transcript.append((step, driver.play(step)))
            workload.observe(*transcript[-1])
    return transcript


def replay(cluster, transcript):
    """Fail at the first step whose outcome is not the recorded one."""
    with Driver(cluster) as driver:
        for number, (step, expected) in enumerate(transcript):
            try:
                outcome = driver.play(step)
            except Exception as error:
                error.add_note(f"in step {number}: {step}")
                raise
            if outcome != expected:
                raise AssertionError(f"step {number} differs:\n{_describe(step, expected, outcome)}")


def _describe(step, expected, outcome):
    lines = [pformat(step, width=200)]
    for slot in sorted(expected | outcome):
        pairs = itertools.zip_longest(expected.get(slot, ()), outcome.get(slot, ()))
        for index, (wanted, got) in enumerate(pairs):
            if wanted != got:
                lines += [f"slot {slot}, message {index}:", f"  expected {wanted}", f"  received {got}"]
                break
    return "\n".join(lines)
