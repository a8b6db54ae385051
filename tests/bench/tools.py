"""The time that the other interfaces take, on a small tree and a large one.

A row is a function of the tree's size that yields Lines. To add one, name it in ROWS.
"""

import time
from statistics import median
from typing import NamedTuple

from tests.bench import embedded, history, inspector, migration, report, servers, shell, usage, zkload
from tests.bench.report import figure
from tests.harness.cluster import APACHE, ZKPY

COMPARES = True
SMALL_TREE = 1000
CALLS = 21
# The shell's commands walk the tree a request at a time, so their large tree is this share of --znodes.
SHELL_SHARE = 0.05
SHELL_RUNS = 5
ONE_SHOT_SHARE_AT_MOST = 0.5
IMPORT_AT_MOST_S = 30


class Line(NamedTuple):
    job: str
    value: float
    unit: str
    at_most: float | None = None


def monitoring(znodes):
    with servers.running(ZKPY, 1) as cluster:
        (server,) = cluster.servers
        zkload.grow_tree(cluster, znodes)
        usage.wait_until_idle([server])
        calls = {"`mntr`": lambda: server.word("mntr"), "`/metrics`": lambda: server.http("/metrics").text}
        for name, call in calls.items():
            if "znode_count" not in (answer := call()):
                raise AssertionError(f"{name} answered: {answer[:200]}")
            yield Line(f"{name}, {znodes:,} znodes", median_ms(call), "ms")


def embedded_servers(znodes):
    if znodes == SMALL_TREE:  # They start empty, so once is enough.
        for size, limit_ms in embedded.LIMITS_MS.items():
            typical_ms, _ = embedded.start_and_stop_ms(size)
            yield Line(f"Start and stop of {report.servers(size)} in process", typical_ms, "ms", limit_ms)


def shell_commands(znodes):
    znodes = max(SMALL_TREE, round(znodes * SHELL_SHARE))
    for command, seconds in shell.measure(SHELL_RUNS, znodes).items():
        job = "Shell: one-shot `get`" if command == "get" else f"Shell: `{command}`, {znodes:,} znodes"
        if APACHE in seconds:
            job += f" (zkCli: {figure(seconds[APACHE])} s)"
        at_most_s = ONE_SHOT_SHARE_AT_MOST * seconds[APACHE] if command == "get" else None
        yield Line(job, seconds[ZKPY], "s", at_most_s)


def inspection(znodes):
    for job, cost in inspector.measure(znodes).items():
        yield Line(
            f"Inspector: {job} (a read waits up to {figure(cost.longest_read_ms)} ms)", cost.answer_ms, "ms"
        )


def history_and_recovery(znodes):
    for job, cost in history.measure(znodes).items():
        # An upper bound, since a child's peak starts from its parent's.
        yield Line(f"{job.capitalize()} (within {figure(cost.peak_mb)} MB)", cost.cpu_s, "s of CPU")


def import_and_export(znodes):
    figures = migration.measure(znodes)
    at_most_s = IMPORT_AT_MOST_S if znodes == 1_000_000 else None
    yield Line(f"Import, from launch to serving, {znodes:,} znodes", figures["import_s"], "s", at_most_s)
    yield Line(f"Export, {znodes:,} znodes", figures["export_s"], "s")


ROWS = {
    "monitoring": monitoring,
    "embedded": embedded_servers,
    "shell": shell_commands,
    "inspector": inspection,
    "history": history_and_recovery,
    "migration": import_and_export,
}


def run(rows, options):
    report.heading("Other interfaces")
    report.table("Job", "Time", "At most", "Met")
    for name in rows:
        for znodes in sorted({SMALL_TREE, options.znodes}):
            for job, value, unit, at_most in ROWS[name](znodes):
                target = (
                    (f"{figure(at_most)} {unit}", report.verdict(value <= at_most)) if at_most else ("", "")
                )
                report.row(job, f"{figure(value)} {unit}", *target)
    report.paragraph(
        f"""Monitoring calls are medians of {CALLS}, each on a new connection, after a first one. In-process
        starts, the one-shot `get` and the inspector's jobs are medians too. The others ran once.
        Znodes hold 100 B."""
    )


def median_ms(call):
    times_ms = []
    for _ in range(CALLS):
        started_s = time.perf_counter()
        call()
        times_ms.append(1000 * (time.perf_counter() - started_s))
    return median(times_ms)
