"""The time to start and close servers inside this process."""

import statistics
import time

import zkpy
from tests.harness.client import Client
from tests.harness.protocol import create

LIMITS_MS = {1: 50, 3: 300}


def start_and_stop_ms(size, turns=30):
    """The median and the worst time for a start plus a close, in ms. Imports and one first turn are left out.

    Between the two, untimed, a client makes a write, which shows that the start was complete.
    """
    times_ms = []
    for _ in range(turns + 1):
        began_s = time.perf_counter()
        with zkpy.Server() if size == 1 else zkpy.Ensemble(size) as servers:
            started_s = time.perf_counter()
            with Client((servers if size == 1 else servers.servers[0]).address) as client:
                client.ok(create("/ready"))
            used_s = time.perf_counter()
        times_ms.append((started_s - began_s + time.perf_counter() - used_s) * 1000)
    return statistics.median(times_ms[1:]), max(times_ms[1:])
