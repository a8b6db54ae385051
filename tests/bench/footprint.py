"""Time to start, memory, time to restart and the stall of a snapshot, as shares of Apache's."""

import shutil
from collections import defaultdict
from contextlib import ExitStack
from statistics import median

from tests.bench import report, servers, usage, zkload
from tests.bench.report import figure
from tests.harness.cluster import APACHE, ZKPY

COMPARES = True
ROWS = ["small-tree", "large-tree"]
# Both kinds run it by default. The harness gives it a free loopback port.
ADMIN_SERVER = {"admin.enableServer": "true"}
SMALL_TREE = 1000
LOAD = "-c 16 -d 16 -w 100"
ROUND_S = 4
ROUNDS_AT_MOST = 30
FIGURES = {
    "launch": ("From launch to serving, s", 0.75),
    "small": ("Resident memory with a small tree, MB", 0.5),
    "admin": ("The same, once the admin port has been used", 0.5),
    "large": ("Resident memory with {znodes:,} znodes of 100 B, MB", 0.5),
    "written": ("The same, after the write load", 0.5),
    "restart": ("Restart after `kill -9` with that tree, s", 0.75),
    "wait": ("Longest wait while that tree is snapshotted under write load, ms", 1),
}


def run(rows, options):
    report.heading("Footprint")
    results = defaultdict(lambda: defaultdict(list))
    if "small-tree" in rows:
        _take_turns(options, results, _first_launch, _small_turn)
    if "large-tree" in rows:
        _take_turns(options, results, _build, _large_turn)
    _table(results, options)
    report.paragraph(
        f"""One server with its default settings, the AdminServer on. Medians of {options.turns} alternating
        turns, with their range. A server is serving once it has opened a session and answered a read. The
        small tree has {SMALL_TREE:,} znodes. The large one is made once, in multis, a thousand znodes to a
        parent. Each turn then runs `zkload {LOAD}` over all of it, in rounds of {ROUND_S} s until a snapshot
        has been finished, and kills the server, so a restart replays the log since that snapshot. Before
        each turn, Apache's new JVM is warmed by that load for up to {ROUND_S} s."""
    )


def _take_turns(options, results, prepare, turn):
    def note(build, figures):
        report.progress(f"{build.label}: { {name: figure(value) for name, value in figures.items()} }")
        for name, value in figures.items():
            results[name][build].append(value)

    with ExitStack() as stack:
        clusters = {
            build: stack.enter_context(
                servers.unstarted(build.kind, 1, python=build.python, config=ADMIN_SERVER)
            )
            for build in options.builds
        }
        for build, cluster in clusters.items():
            if figures := prepare(cluster, options.znodes):
                note(build, figures)
        for _ in range(options.turns):
            for build, cluster in clusters.items():
                usage.wait_until_idle([each.servers[0] for each in clusters.values()])
                note(build, turn(cluster, options.znodes))


def _first_launch(cluster, _):
    """Untimed: it fills the page cache, and Python writes its bytecode."""
    cluster.start()
    cluster.kill()


def _small_turn(cluster, _):
    (server,) = cluster.servers
    shutil.rmtree(server.data_dir)
    figures = {"launch": servers.seconds_to_serve([server])}
    zkload.grow_tree(cluster, SMALL_TREE)
    figures["small"] = _settled_mb(server)
    if error := server.command("monitor")["error"]:
        raise AssertionError(f"{server}: {error}")
    figures["admin"] = _settled_mb(server)
    cluster.kill()
    return figures


def _build(cluster, znodes):
    cluster.start()
    zkload.grow_tree(cluster, znodes)
    return {"large": _settled_mb(cluster.servers[0])}


def _large_turn(cluster, znodes):
    (server,) = cluster.servers
    tree = zkload.grow_tree(cluster, znodes)
    if server.kind == APACHE:
        zkload.warm_up(cluster, f"{tree} {LOAD}", ROUND_S)
        usage.wait_until_idle([server])
    snapshots, waits_ms = servers.metric(server, "cnt_snapshottime"), []
    while servers.metric(server, "cnt_snapshottime") == snapshots:
        if len(waits_ms) == ROUNDS_AT_MOST:
            raise AssertionError(f"{server} takes no snapshot")
        waits_ms.append(zkload.run(cluster, f"{tree} {LOAD}", ROUND_S)["max_ms"])
    figures = {"wait": max(waits_ms), "written": usage.resident_mb(server)}
    count = servers.metric(server, "znode_count")
    server.kill()
    figures["restart"] = servers.seconds_to_serve([server])
    if servers.metric(server, "znode_count") != count:
        raise AssertionError(f"{server} had {count:,.0f} znodes, and came back with another number")
    return figures


def _settled_mb(server):
    usage.wait_until_idle([server], at_most_s=30)
    return usage.resident_mb(server)


def _table(results, options):
    ours = [build for build in options.builds if build.kind == ZKPY]
    theirs = [build for build in options.builds if build.kind == APACHE]
    shares = [f"Share{f', {build.label}' * (len(ours) > 1)}" for build in ours]
    comparison = [cell for share in shares for cell in (share, "Met")]
    report.table(
        "Figure", *(build.label for build in options.builds), *["At most", *comparison] * len(theirs)
    )
    for name, (title, target) in FIGURES.items():
        if values := results[name]:
            cells = [_with_range(values[build]) for build in options.builds]
            for apache in theirs:
                cells.append(target)
                for build in ours:
                    share = median(values[build]) / median(values[apache])
                    cells += [f"{share:.2f}", report.verdict(share <= target)]
            report.row(title.format(znodes=options.znodes), *cells)


def _with_range(values):
    spread = f" ({figure(min(values))} to {figure(max(values))})"
    return figure(median(values)) + spread * (len(values) > 1)
