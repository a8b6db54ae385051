"""How zkpy's costs grow with the tree, and with sessions and their watches."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from tests.bench import report, servers, usage, zkload
from tests.bench.report import figure
from tests.harness.cluster import ZKPY

COMPARES = False
# The trees are multiples of --znodes.
TREES = {"tenth": 0.1, "tree": 1, "tenfold": 10}
SESSIONS = {"1000-sessions": 1000, "10000-sessions": 10_000}
ROWS = [*TREES, *SESSIONS]
TURN_S = 1
RAMP_S = 0.25
READS, WRITES = "-c 16 -d 64", "-c 16 -d 64 -w 100"
CATCH_UP_LOAD = "-c 16 -w 33"
SLACK = 1.5
MEMORY_MARGIN = 1.25
FLAT, LINEAR = "flat", "linear"
FIGURES = {
    "build": ("Making the tree, s", LINEAR),
    "read": ("A read, µs", FLAT),
    "write": ("A write, µs", FLAT),
    "memory": ("Resident memory, MB", LINEAR),
    "added": ("Memory added by the sessions, MB", LINEAR),
    "restart": ("Restart after `kill -9`, s", LINEAR),
    "catch-up": ("A new follower's catch-up under load, s", LINEAR),
    "wait": ("Longest wait during the catch-up, ms", None),
}


def run(rows, options):
    seconds = options.seconds or TURN_S
    if sizes := [round(options.znodes * TREES[name]) for name in rows if name in TREES]:
        report.heading("Growth with the tree")
        _table("znodes", _trees(sizes, options.turns, seconds))
        report.paragraph(
            f"""Znodes of 100 B, made in multis, a thousand to a parent, on two servers of three. A request's
            cost is the inverse of the rate of `zkload {READS}`, with `-w 100` for writes, on random znodes
            of the whole tree: medians of {options.turns} turns of {seconds:g} s. The other figures are of
            one trial. Memory is the leader's. Both servers are killed and restarted at once. The third then
            starts empty, under `zkload {CATCH_UP_LOAD}`."""
        )
    if counts := [SESSIONS[name] for name in rows if name in SESSIONS]:
        report.heading("Growth with sessions")
        _table("sessions", {count: _sessions(count, options.turns, seconds) for count in counts})
        report.paragraph(
            """One server holds that many idle sessions, each with 100 watches on paths of its own, while
            other clients read and write 1,000 znodes in the same way. Memory is the peak."""
        )
    report.paragraph(
        f"""Growth is how much a figure rose: from the smallest size if it should stay flat, and otherwise
        from the size before the last, divided by the rise in size. Up to {SLACK} counts as met."""
    )


def _trees(sizes, turns, seconds):
    results, mb_per_znode = {}, 0
    for znodes in sizes:
        results[znodes] = figures = {}
        if not _fits(2 * znodes * mb_per_znode, f"two servers with {znodes:,} znodes"):
            continue
        try:
            with servers.unstarted(ZKPY, 3) as cluster:
                for name, value in _tree(cluster, znodes, turns, seconds):
                    report.progress(f"{znodes:,} znodes: {FIGURES[name][0]}: {figure(value)}")
                    figures[name] = value
        except (zkload.LoadFailed, AssertionError, OSError) as error:
            report.progress(error)
            report.paragraph(f"**Failed** with {znodes:,} znodes: {str(error).splitlines()[0]}")
        mb_per_znode = figures.get("memory", 0) / znodes
    return results


def _tree(cluster, znodes, turns, seconds):
    *pair, newcomer = cluster.servers
    servers.seconds_to_serve(pair)
    started_s = time.monotonic()
    tree = zkload.grow_tree(cluster, znodes)
    yield "build", time.monotonic() - started_s
    usage.wait_until_idle(pair, at_most_s=120)
    yield "memory", (memory_mb := usage.resident_mb(cluster.leader()))
    yield from _costs_us(cluster, tree, turns, seconds).items()
    cluster.kill()
    yield "restart", servers.seconds_to_serve(pair)
    usage.wait_until_idle(pair, at_most_s=120)
    if not _fits(memory_mb, f"a third server with {znodes:,} znodes"):
        return
    waits_ms = []
    with ThreadPoolExecutor() as pool:
        catch_up = pool.submit(servers.seconds_to_serve, [newcomer])
        try:
            while not waits_ms or not catch_up.done():
                waits_ms.append(zkload.run(cluster, f"{tree} {CATCH_UP_LOAD}", targets=pair)["max_ms"])
        except BaseException:
            newcomer.kill()  # ends the wait for it
            raise
    yield "catch-up", catch_up.result()
    yield "wait", max(waits_ms)
    if (count := servers.metric(newcomer, "znode_count")) < znodes:
        raise AssertionError(f"the new follower serves with {count:,.0f} znodes")


def _sessions(count, turns, seconds):
    with servers.running(ZKPY, 1) as cluster:
        _costs_us(cluster, "", 1, RAMP_S)  # What the load alone takes is not the sessions'.
        with usage.memory_growth(cluster.servers) as growth_mb:
            figures = _costs_us(cluster, f"-i {count}", turns, seconds)
    figures["added"] = max(growth_mb.values())
    report.progress(f"{count:,} sessions: {figures}")
    return figures


def _costs_us(cluster, arguments, turns, seconds):
    def cost_us(load):
        usage.wait_until_idle(cluster.servers, at_most_s=120)
        return 1e6 / zkload.run(cluster, f"{arguments} {load}", seconds, RAMP_S)["ops_per_s"]

    loads = {"read": READS, "write": WRITES}
    return {name: median(cost_us(load) for _ in range(turns)) for name, load in loads.items()}


def _fits(needed_mb, what):
    free_mb = int(re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())[1]) / 1024
    if not (fits := needed_mb * MEMORY_MARGIN <= free_mb):
        report.paragraph(
            f"Left out: {what}, for want of {needed_mb:,.0f} MB and a margin; {free_mb:,.0f} are free."
        )
    return fits


def _table(unit, results):
    report.table("Figure", *(f"{size:,} {unit}" for size in results), "Should be", "Growth", "Met")
    for name, (title, shape) in FIGURES.items():
        if not (values := {size: figures[name] for size, figures in results.items() if name in figures}):
            continue
        judgement = ("", "", "")
        if shape and len(values) > 1:
            *smaller, last = values
            base = smaller[0] if shape == FLAT else smaller[-1]
            growth = values[last] / values[base] / (1 if shape == FLAT else last / base)
            judgement = (shape, f"{growth:.2f}", report.verdict(growth <= SLACK))
        report.row(title, *(figure(values[size]) if size in values else "" for size in results), *judgement)
