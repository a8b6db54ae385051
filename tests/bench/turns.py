"""Loads run on every build in alternating turns, and the table that compares them with Apache."""

import json
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from statistics import geometric_mean, median
from typing import NamedTuple

from tests.bench import report, servers, usage, zkload
from tests.bench.report import NAMES, figure
from tests.harness.cluster import APACHE, ZKPY

RAMP_S = 0.25
_saved = []


class Load(NamedTuple):
    title: str
    arguments: str
    targets: dict | None = None  # the least ratio to Apache, by number of servers; 1 where none is given
    warm_up_arguments: str = ""
    warm_up_at_most_s: float = float("inf")
    client: Callable = zkload.run


def compare(section, loads, size, seconds, options, tls=False):
    """Prints the table of `loads`, a dict by row name, on new clusters. Returns the ratios, by build."""
    with ExitStack() as stack:
        clusters = {
            build: stack.enter_context(servers.running(build.kind, size, python=build.python, tls=tls))
            for build in options.builds
        }
        table, spent_s = _Table(options.builds), Counter()
        for name, load in loads.items():
            medians = _measure(clusters, load, seconds, options, spent_s)
            target = (load.targets or {}).get(size, 1)
            table.add(load, target, medians)
            if options.json:
                row = {"section": section, "row": name, "title": load.title, "arguments": load.arguments}
                _saved.append(row | {"servers": size, "target": target, "figures": medians})
                options.json.write_text(json.dumps(_saved, indent=1) + "\n")
    method = f"Medians of {options.turns} turns of {seconds:g} s, or of the count that `-n` gives."
    if spent_s[APACHE] and spent_s[ZKPY]:
        method += f""" Apache ran each load beforehand until its compilers fell quiet, for at most
            {options.warm_up:g} s; in its turns they used {spent_s["compilers"] / spent_s[APACHE]:.1%} of a
            core. The waiting servers used {spent_s["waiting"] / (spent_s[ZKPY] + spent_s[APACHE]):.1%} of a
            core."""
    for label, ratios in table.ratios.items():
        method += f" For {label}, the geometric mean of {len(ratios)} ratios is {geometric_mean(ratios):.2f}."
    report.paragraph(method)
    return table.ratios


class _Table:
    """A line for each load and each zkpy build; or for each build, if there is nothing to compare."""

    def __init__(self, builds):
        self.ratios = {}
        ours = [build.label for build in builds if build.kind == ZKPY]
        self._compared = 0 < len(ours) < len(builds)
        self._labels = ours or [NAMES[APACHE]]
        names = [NAMES[kind] for kind in (ZKPY, APACHE) if any(build.kind == kind for build in builds)]
        report.table(
            "Load (arguments)",
            *["Build"] * (len(self._labels) > 1),
            *(f"{name} ops/s" for name in names),
            *["Ratio", "Target", "Met"] * self._compared,
            *(f"{name} p50 / p99 ms" for name in names),
            *["p99 no worse"] * self._compared,
        )

    def add(self, load, target, medians):
        for label in self._labels:
            pair = [medians[label], medians[NAMES[APACHE]]] if self._compared else [medians[label]]
            ratio_cells, p99_cells = ["", target, ""] * self._compared, [""] * self._compared
            if self._compared and not any("failed" in each for each in pair):
                ours, theirs = pair
                self.ratios.setdefault(label, []).append(ratio := ours["ops_per_s"] / theirs["ops_per_s"])
                ratio_cells = [f"{ratio:.2f}", target, report.verdict(ratio >= target)]
                p99_cells = [report.verdict(ours["p99_ms"] <= theirs["p99_ms"])]
            rates, waits = zip(*map(_cells, pair), strict=True)
            build_cells = [label] * (len(self._labels) > 1)
            report.row(
                f"{load.title} (`{load.arguments}`)", *build_cells, *rates, *ratio_cells, *waits, *p99_cells
            )


def _cells(figures):
    if "failed" in figures:
        return f"**failed**: {figures['failed']}", ""
    return figure(figures["ops_per_s"]), f"{figure(figures['p50_ms'])} / {figure(figures['p99_ms'])}"


def _measure(clusters, load, seconds, options, spent_s):
    """By label, the median of each figure, or why the load failed."""
    turns, failures = {build: [] for build in clusters}, {}

    def attempt(build, action, *arguments):
        try:
            return build.label in failures or action(*arguments)
        except zkload.LoadFailed as error:
            failures[build.label] = {"failed": str(error)}
            report.progress(clusters[build].logs())
            clusters[build].kill()
            clusters[build].start()

    for build, cluster in clusters.items():
        if build.kind == APACHE:
            attempt(build, _warm_up, cluster, load, options)
    for _ in range(options.turns):
        for build in clusters:
            turns[build].append(attempt(build, _turn, clusters, build, load, seconds, spent_s))
    medians = {}
    for build, results in turns.items():
        if build.label not in failures:
            report.progress(f"{load.title}, {build.label}: {[each['ops_per_s'] for each in results]}")
            medians[build.label] = {key: median(each[key] for each in results) for key in results[0]}
    return medians | failures


def _warm_up(cluster, load, options):
    started_s, at_most_s = time.monotonic(), min(options.warm_up, load.warm_up_at_most_s)
    zkload.warm_up(cluster, load.warm_up_arguments or load.arguments, at_most_s, load.client)
    report.progress(f"{load.title}: warmed Apache up for {time.monotonic() - started_s:.0f} s")


def _turn(clusters, build, load, seconds, spent_s):
    # The others are left running, since a paused ensemble wakes up to an election.
    measured = clusters[build].servers
    waiting = [server for other in clusters if other != build for server in clusters[other].servers]
    if gone := [server for server in measured if not server.running]:
        raise zkload.LoadFailed(f"server {gone[0].id} has exited")
    usage.wait_until_idle(measured + waiting)

    def clocks():
        used = {"waiting": usage.cpu_s(waiting), "compilers": usage.compiler_cpu_s(measured)}
        return used | {build.kind: time.monotonic()}

    before = clocks()
    figures = load.client(clusters[build], load.arguments, seconds, RAMP_S)
    spent_s.update(clocks())
    spent_s.subtract(before)
    return figures
