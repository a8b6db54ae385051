"""Throughput and latency under the same loads, in alternating turns."""

import time
from collections import Counter
from contextlib import ExitStack
from statistics import geometric_mean, median
from typing import NamedTuple

from tests.bench import report, servers, usage, zkload
from tests.bench.report import NAMES, figure
from tests.harness.cluster import APACHE, ZKPY

COMPARES = True
RAMP_S = 0.25


class Load(NamedTuple):
    title: str
    arguments: str
    floors: dict | None = None  # the least ratio to Apache, by number of servers
    warm_up_arguments: str = ""


# The mix comes first because it warms up most of a JVM, and creates last because they grow the tree.
ROWS = {
    "mix": Load("Pipelined 2:1 mix, 1 KB", "-c 16 -d 64 -w 33 -b 1024", {1: 2, 3: 3}),
    "reads": Load("Pipelined reads", "-c 16 -d 64", {1: 3, 3: 5}),
    "writes": Load("Pipelined writes", "-c 16 -d 64 -w 100", {1: 1.25, 3: 2}),
    "blocking": Load("64 blocking clients, 10% writes", "-c 64 -w 10", {1: 1, 3: 1.5}),
    "one-writer": Load("One writer", "-c 1 -w 100", {1: 1, 3: 1}),
    "blocking-readers": Load("64 blocking readers", "-c 64"),
    "blocking-writers": Load("64 blocking writers", "-c 64 -w 100"),
    "one-reader": Load("One reader", "-c 1"),
    "multi": Load("Multi", "-o multi -c 16 -d 16"),
    "children": Load("Children of 1,000", "-o children -c 16"),
    "fanout": Load("One change to 500 watchers", "-o fanout -c 500"),
    "connect": Load("Sessions opened and closed", "-o connect -c 32"),
    "creates": Load("Creates", "-o create -c 16 -d 64 -n 100000", None, "-o create -c 16 -d 64 -n 20000"),
}


def run(rows, options):
    loads = [ROWS[name] for name in rows if ROWS[name].floors or options.all or options.rows]
    for size in [options.servers] if options.servers else [1, 3]:
        with ExitStack() as stack:
            clusters = {kind: stack.enter_context(servers.running(kind, size)) for kind in options.kinds}
            _table(clusters, size, loads, options)


def _table(clusters, size, loads, options):
    report.heading(f"Speed with {size} server{'s' * (size > 1)}")
    compared = len(clusters) == 2
    report.table(
        "Load (zkload arguments)",
        *(f"{NAMES[kind]} ops/s" for kind in clusters),
        *(("Ratio", "Floor", "Met") if compared else ()),
        *(f"{NAMES[kind]} p50 / p99 ms" for kind in clusters),
    )
    ratios, spent_s = [], Counter()
    for load in loads:
        title = f"{load.title} (`{load.arguments}`)"
        try:
            medians = _measure(clusters, load, options, spent_s)
        except zkload.LoadFailed as error:
            report.row(title, f"**failed**: {error}")
            continue
        comparison = ()
        if compared:
            ratios.append(ratio := medians[ZKPY]["ops_per_s"] / medians[APACHE]["ops_per_s"])
            floor = (load.floors or {}).get(size)
            comparison = (f"{ratio:.2f}", floor or "", report.verdict(ratio >= floor) if floor else "")
        report.row(
            title,
            *(figure(each["ops_per_s"]) for each in medians.values()),
            *comparison,
            *(f"{figure(each['p50_ms'])} / {figure(each['p99_ms'])}" for each in medians.values()),
        )
    method = f"Medians of {options.turns} turns of {options.seconds:g} s."
    if ratios:
        method += f""" The geometric mean of the ratios is {geometric_mean(ratios):.2f}. Apache ran each load
            beforehand until its compilers fell quiet, for at most {options.warm_up:g} s; in its
            turns they used {spent_s["compilers"] / spent_s[APACHE]:.1%} of a core. The waiting kind used
            {spent_s["waiting"] / (spent_s[ZKPY] + spent_s[APACHE]):.1%} of a core."""
    report.paragraph(method)


def _measure(clusters, load, options, spent_s):
    """The median of each figure, by kind."""
    turns = {kind: [] for kind in clusters}
    if APACHE in clusters:
        started_s = time.monotonic()
        zkload.warm_up(clusters[APACHE], load.warm_up_arguments or load.arguments, options.warm_up)
        report.progress(f"{load.title}: warmed Apache up for {time.monotonic() - started_s:.0f} s")
    for _ in range(options.turns):
        for kind in clusters:
            turns[kind].append(_turn(clusters, kind, load, options.seconds, spent_s))
    for kind, results in turns.items():
        report.progress(f"{load.title}, {NAMES[kind]}: {[each['ops_per_s'] for each in results]}")
    return {
        kind: {key: median(each[key] for each in results) for key in results[0]}
        for kind, results in turns.items()
    }


def _turn(clusters, kind, load, seconds, spent_s):
    # The other kind is left running, since a paused ensemble wakes up to an election.
    measured = clusters[kind].servers
    waiting = [server for other in clusters if other != kind for server in clusters[other].servers]
    usage.wait_until_idle(measured + waiting)

    def clocks():
        used = {"waiting": usage.cpu_s(waiting), "compilers": usage.compiler_cpu_s(measured)}
        return used | {kind: time.monotonic()}

    spent_s.subtract(clocks())
    try:
        return zkload.run(clusters[kind], load.arguments, seconds, RAMP_S)
    except zkload.LoadFailed as error:
        raise zkload.LoadFailed(f"{NAMES[kind]}: {error}") from None
    finally:
        spent_s.update(clocks())
