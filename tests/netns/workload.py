"""Concurrent sessions that move between servers and record all that they do."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from random import Random
from threading import Event

from tests.harness import protocol
from tests.harness.protocol import Op
from tests.netns.history import ANY_VERSION, Kind, Operation, Outcome

REGISTERS = ("/x", "/y", "/z")
JOURNAL = "/journal"
_BAD_VERSION = -103
_PATIENCE_S = 1.5  # Then a client tries another server, with its requests still on their way.


class Workload:
    def __init__(self, cluster):
        self._cluster = cluster
        self._values = itertools.count()
        self.operations = []
        self.acknowledged = dict.fromkeys(cluster.servers, 0)
        with cluster.leader().client() as client:
            for path in (*REGISTERS, JOURNAL):
                client.ok(protocol.create(path))

    def perform(self, client, *steps):
        """Pipelines steps, each a kind, a register and the version that a write expects."""
        burst, started_s = [], time.monotonic()
        for kind, register, version in steps:
            value = b"%d" % next(self._values) if kind is Kind.WRITE else b""
            burst.append(
                Operation(client.session_id, kind, register, started_s, value=value, expected_version=version)
            )
        self.operations += burst
        client.send(*itertools.chain.from_iterable(map(_requests, burst)))
        for operation in burst:
            _note(operation, [client.reply() for _ in _requests(operation)])
        return burst

    @contextmanager
    def running(self, seed, sessions=6):
        finished = Event()
        with ThreadPoolExecutor(sessions) as pool:
            runs = [pool.submit(self._session, Random(f"{seed} {n}"), finished) for n in range(sessions)]
            try:
                yield
            finally:
                finished.set()
            for run in runs:
                run.result()

    def _session(self, random, finished):
        client, seen = None, dict.fromkeys(REGISTERS, 0)

        def step():
            register = random.choice(REGISTERS)
            kind = random.choice([Kind.WRITE, *Kind])
            return kind, register, random.choice([ANY_VERSION, seen[register]])

        while not finished.wait(0.02):
            server = random.choice(self._cluster.servers)
            with suppress(OSError):
                if client and client.session_id:
                    client = client.reattach(
                        server.address, timeout_s=_PATIENCE_S, last_zxid=client.last_zxid
                    )
                else:
                    client = server.client(timeout_s=_PATIENCE_S)
                with client:
                    while client.session_id and random.random() > 0.01 and not finished.wait(0.005):
                        for done in self.perform(client, *(step() for _ in range(random.randint(1, 5)))):
                            if done.outcome is Outcome.DONE:
                                seen[done.register] = done.version
                                self.acknowledged[server] += done.kind is Kind.WRITE


def journal_in(tree):
    return [data for path, (data, _) in sorted(tree.items()) if path.startswith(f"{JOURNAL}/")]


def _requests(operation):
    if operation.kind is Kind.WRITE:
        change = protocol.set_data(operation.register, operation.value, operation.expected_version)
        return [
            protocol.multi([change, protocol.create(f"{JOURNAL}/", operation.value, protocol.SEQUENTIAL)])
        ]
    read = protocol.get_data(operation.register)
    return [protocol.sync("/"), read] if operation.kind is Kind.SYNCED_READ else [read]


def _note(operation, replies):
    operation.ended_s, operation.outcome = time.monotonic(), Outcome.DONE
    value = replies[-1].value
    if any(reply.err for reply in replies):
        operation.outcome = Outcome.REFUSED
    elif operation.kind is not Kind.WRITE:
        operation.value, operation.version = value[0], value[1].version
    elif value[0].op == Op.SET_DATA:
        operation.version = value[0].value.version
    else:
        operation.outcome = Outcome.BAD_VERSION if value[0].err == _BAD_VERSION else Outcome.REFUSED
