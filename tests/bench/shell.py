"""How long our shell and Apache's take, from the start of the process to its end, against one zkpy server."""

import statistics
import subprocess
import sys
import time

from tests.bench.servers import running
from tests.harness import apache
from tests.harness.bulk import grow_tree
from tests.harness.cluster import APACHE, ZKPY


def measure(runs=11, znodes=200_000):
    """Seconds, as {command: {ZKPY: s, APACHE: s}}. Apache's is missing where it has no such command.

    The one-shot `get` is a median of `runs`. The others run once, on a tree of `znodes`.
    """
    with running(ZKPY, 1) as cluster:
        shells = {
            ZKPY: [sys.executable, "-m", "zkpy", "cli", "-server", cluster.hosts],
            APACHE: apache.cli_command(cluster.hosts),
        }
        turns = [
            {kind: _seconds(shell, "get /zookeeper") for kind, shell in shells.items()} for _ in range(runs)
        ]
        figures = {"get": {kind: statistics.median(turn[kind] for turn in turns) for kind in shells}}
        for kind, shell in shells.items():
            grow_tree(cluster.servers[0], znodes)
            for command in ("ls -R", *(("tree", "find", "du") if kind == ZKPY else ()), "deleteall"):
                figures.setdefault(command, {})[kind] = _seconds(shell, f"{command} /tree")
    return figures


def _seconds(shell, line):
    start = time.perf_counter()
    subprocess.run([*shell, *line.split()], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start
