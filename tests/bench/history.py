"""The CPU time and memory of `zkpy history` and `zkpy recover`, on a long log and on a large tree."""

import os
import subprocess
import sys
from typing import NamedTuple

from tests.bench import servers
from tests.harness import bulk, protocol
from tests.harness.cluster import ZKPY

IN_FLIGHT = 100


class Cost(NamedTuple):
    cpu_s: float
    peak_mb: float


def measure(size):
    """By job, the command's own cost for `size` transactions or znodes. `size` is a multiple of 1,000."""
    return _long_log(size) | _large_tree(size)


def _long_log(size):
    with servers.running(ZKPY, 1) as cluster, (server := cluster.servers[0]).client() as client:
        paths = [f"/znode-{number}" for number in range(IN_FLIGHT)]
        bulk.create_all(client, paths)
        writes = [protocol.set_data(path, bytes(100)) for path in paths]
        for _ in range(size // IN_FLIGHT):
            client.pipeline(writes)
        return {
            f"history of 1% of {size:,} transactions": _cost(server, "history", paths[0]),
            f"history of all {size:,} transactions": _cost(server, "history", "/"),
        }


def _large_tree(size):
    with servers.running(ZKPY, 1) as cluster:
        server = cluster.servers[0]
        bulk.grow_tree(server, size)
        recover = "recover", "--yes", "--at", _delete(server, [])
        _delete(server, range(1000))
        costs = {
            f"history of 1,000 of {size:,} znodes": _cost(server, "history", "/tree/0"),
            f"recover 1,000 of {size:,} znodes": _cost(server, *recover, "/tree/0"),
        }
        _delete(server, range(size))
        costs[f"recover all {size:,} znodes"] = _cost(server, *recover, "/tree")
        with server.client() as client:
            if client.ok(protocol.get_all_children_number("/tree")) != size + size // 1000 + 1:
                raise AssertionError("the tree did not come back")
        return costs


def _delete(server, numbers):
    """Returns the zxid afterwards."""
    with server.client() as client:
        for start in range(0, len(numbers), bulk.PER_MULTI):
            some = numbers[start : start + bulk.PER_MULTI]
            client.ok(protocol.multi(protocol.delete(f"/tree/{n // 1000}/znode-{n}") for n in some))
        return hex(client.call(protocol.CLOSE_SESSION).zxid)


def _cost(server, *arguments):
    command = [sys.executable, "-m", "zkpy", *arguments, "--config", server.zoo_cfg]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise AssertionError(f"{arguments} failed")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
