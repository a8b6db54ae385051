"""How long the inspector takes to answer, and how long a reading client has to wait meanwhile."""

import resource
import threading
import time
from contextlib import ExitStack
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tests.harness import bulk, protocol
from tests.harness.cluster import Cluster
from tests.inspector.asking import ask, request

WATCHES = 100
TURNS = 5
SESSION_MS = 600_000


class Cost(NamedTuple):
    answer_ms: float
    longest_read_ms: float


def measure(size):
    """By job, the medians of five turns, with `size` znodes, a fifth of them under one parent.

    There are `size` / 100 sessions, each with 100 watches and a place in one of `size` / 1,000 locks.
    """
    wide, sessions, locks = size // 5, size // 100, size // 1000
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with ExitStack() as stack:
        config = {"maxClientCnxns": 0, "maxSessionTimeout": SESSION_MS}
        server = stack.enter_context(
            Cluster(stack.enter_context(TemporaryDirectory()), config=config)
        ).leader()
        bulk.grow_tree(server, size - wide)
        reader = stack.enter_context(server.client(timeout_ms=SESSION_MS))
        bulk.create_all(reader, ["/wide", *(f"/wide/{number * 7919 % wide}" for number in range(wide))])
        bulk.create_all(reader, ["/locks", *(f"/locks/{number}" for number in range(locks))])
        watches = [protocol.exists(f"/wide/{number}", True) for number in range(WATCHES)]
        for number in range(sessions):
            join = protocol.create(
                f"/locks/{number % locks}/lock-", flags=protocol.EPHEMERAL | protocol.SEQUENTIAL
            )
            stack.enter_context(server.client(timeout_ms=SESSION_MS)).pipeline([*watches, join])
        if ask(server, "sessions", sort="watches")["sessions"][0]["watches"] != WATCHES:
            raise AssertionError("the watches were not set")
        jobs = {
            f"a page of {wide:,} children": ("children", {"path": "/wide", "after": "5"}),
            f"search {size:,} names": ("find", {"text": "absent"}),
            f"search the data of {size:,} znodes": ("find-data", {"text": "absent"}),
            f"a page of {locks:,} locks": ("locks", {}),
            f"a page of {sessions:,} sessions": ("sessions", {"sort": "watches"}),
        }
        return {
            job: Cost(*map(median, zip(*(_cost(server, reader, *what) for _ in range(TURNS)), strict=True)))
            for job, what in jobs.items()
        }


def _cost(server, reader, name, query):
    done, waits_s = threading.Event(), []

    def read():
        while not (waits_s and done.wait(0.001)):
            began_s = time.perf_counter()
            reader.ok(protocol.exists("/"))
            waits_s.append(time.perf_counter() - began_s)

    (thread := threading.Thread(target=read)).start()
    began_s = time.perf_counter()
    try:
        response = request(server, name, **query)
        took_s = time.perf_counter() - began_s
    finally:
        done.set()
        thread.join()
    if response.status != 200:
        raise AssertionError(response.text)
    return took_s * 1000, max(waits_s) * 1000
