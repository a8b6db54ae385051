"""Throughput and latency under the same loads, in alternating turns."""

from statistics import geometric_mean

from tests.bench import report, turns
from tests.bench.turns import Load

COMPARES = True
TURN_S = 1.5
MEAN_TARGET = 2

# The mix comes first because it warms up most of a JVM. Each turn of creates deletes them again, untimed.
ROWS = {
    "mix": Load("Pipelined 2:1 mix, 1 KB", "-c 16 -d 64 -w 33 -b 1024", {1: 3, 3: 5}),
    "reads": Load("Pipelined reads", "-c 16 -d 64", {1: 5, 3: 10}),
    "writes": Load("Pipelined writes", "-c 16 -d 64 -w 100", {1: 2, 3: 4}),
    "blocking-readers": Load("64 blocking readers", "-c 64", {1: 1.5, 3: 1.75}),
    "blocking-writers": Load("64 blocking writers", "-c 64 -w 100", {1: 1.4, 3: 2}),
    "blocking": Load("64 blocking clients, 10% writes", "-c 64 -w 10", {1: 1.4, 3: 2}),
    "one-reader": Load("One reader", "-c 1", {1: 2, 3: 2}),
    "one-writer": Load("One writer", "-c 1 -w 100", {1: 1.4, 3: 1.5}),
    "multi": Load("Multi", "-o multi -c 16 -d 16", {1: 1.25, 3: 3}),
    "children": Load("Children of 1,000", "-o children -c 16", {1: 5, 3: 5}),
    "fanout": Load("One change to 500 watchers", "-o fanout -c 500", {1: 1.5, 3: 1.75}),
    "connect": Load("Sessions opened and closed", "-o connect -c 32", {1: 1.4, 3: 2.5}),
    "creates": Load(
        "Creates", "-o create -c 16 -d 64 -n 100000", {1: 2, 3: 3}, "-o create -c 16 -d 64 -n 20000"
    ),
}


def run(rows, options):
    loads, ratios = {name: ROWS[name] for name in rows}, {}
    sizes = [options.servers] if options.servers else [1, 3]
    for size in sizes:
        report.heading(f"Speed with {report.servers(size)}")
        for label, more in turns.compare("speed", loads, size, options.seconds or TURN_S, options).items():
            ratios.setdefault(label, []).extend(more)
    if ratios:
        report.table("Build", "Rows measured", "Geometric mean of the ratios", "Target", "Met")
    for label, each in ratios.items():
        mean, whole = geometric_mean(each), len(each) == 2 * len(ROWS)
        met = report.verdict(mean >= MEAN_TARGET) if whole else ""
        report.row(label, f"{len(each)} of {2 * len(ROWS)}", f"{mean:.2f}", MEAN_TARGET, met)
