"""How long writes stop when the leader is lost, as the other servers' clients see it."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from statistics import median
from typing import NamedTuple

from tests.bench import report, servers, usage
from tests.bench.report import NAMES, figure
from tests.harness import bulk
from tests.harness.bystander import RECONNECT_PAUSE_S, Bystander, bystanders
from tests.harness.cluster import APACHE, ZKPY, Server
from tests.netns import network

COMPARES = True
SMALL_TREE = 1000
TARGET_SHARE = 0.25
LEAD_IN_S = 1  # Of writing before the fault, which also warms up a restarted JVM.
WRITES_AFTER = 50  # By each client.
ROLLING_CLIENTS = 12
ROLLING_TIMEOUT_MS = 4000  # The shortest that the servers grant.


class Fault(NamedTuple):
    title: str
    strike: Callable | None  # None cuts the leader off.
    large_tree: bool = False


FAULTS = {
    "kill": Fault("Leader killed (`kill -9`)", Server.kill),
    "term": Fault("Leader stopped (SIGTERM)", Server.stop),
    "freeze": Fault("Leader frozen (SIGSTOP)", Server.pause),
    "cut-off": Fault("Leader cut off", None),
    "kill-large": Fault("Leader killed (`kill -9`)", Server.kill, large_tree=True),
}
ROWS = [*FAULTS, "rolling"]


class Trial(NamedTuple):
    gap_ms: float
    clients: int
    dropped: int
    missing: int


def run(rows, options):
    if faults := [FAULTS[name] for name in rows if name in FAULTS]:
        _fault_table(faults, options)
    if "rolling" in rows:
        report.heading("Rolling restart")
        report.table("Kind", "Sessions expired (must be 0)", "Longest gap, ms", "Writes", "Writes missing")
        for kind in options.kinds:
            report.row(NAMES[kind], *_rolling_restart(kind))
        report.paragraph(
            f"""Each of three servers is stopped with SIGTERM and started again, the leader last, while
            {ROLLING_CLIENTS} clients write. Their session timeout is {ROLLING_TIMEOUT_MS / 1000:g} s."""
        )


def _fault_table(faults, options):
    kinds = options.kinds
    report.heading("Losing the leader")
    report.table(
        "Fault",
        "Znodes",
        *(f"{NAMES[kind]} gap, median / worst ms" for kind in kinds),
        *(("Share", f"At most {TARGET_SHARE}") if len(kinds) == 2 else ()),
        *(f"{NAMES[kind]} clients dropped" for kind in kinds),
        *(f"{NAMES[kind]} writes missing" for kind in kinds),
    )
    for fault in faults:
        znodes = options.znodes if fault.large_tree else SMALL_TREE
        if fault.strike is None and (reason := network.unavailable()):
            report.row(fault.title, f"{znodes:,}", f"skipped: {reason}")
            continue
        trials = {kind: _trials(kind, fault, znodes, options.turns) for kind in kinds}
        gaps_ms = {kind: [trial.gap_ms for trial in trials[kind]] for kind in kinds}
        comparison = ()
        if len(kinds) == 2:
            share = median(gaps_ms[ZKPY]) / median(gaps_ms[APACHE])
            comparison = figure(share), report.verdict(share <= TARGET_SHARE)
        report.row(
            fault.title,
            f"{znodes:,}",
            *(f"{figure(median(each))} / {figure(max(each))}" for each in gaps_ms.values()),
            *comparison,
            *(
                f"{sum(t.dropped for t in each)} of {sum(t.clients for t in each)}"
                for each in trials.values()
            ),
            *(sum(trial.missing for trial in each) for each in trials.values()),
        )
    report.paragraph(
        f"""{options.turns} trials with three servers, `tickTime=2000` and `syncLimit=5`. A client on each
        follower writes without pause; if dropped, it tries its server again every
        {1000 * RECONNECT_PAUSE_S:g} ms. The gap is the longest time between two acknowledged writes of
        either client."""
    )


def _trials(kind, fault, znodes, count):
    with ExitStack() as stack:
        hosts = None if fault.strike else stack.enter_context(network.Network(3))
        cluster = stack.enter_context(servers.running(kind, 3, **hosts.places() if hosts else {}))
        bulk.grow_tree(cluster.leader(), znodes)
        trials = []
        for _ in range(count):
            cluster.start()
            trials.append(_trial(cluster, fault.strike or hosts.isolate))
            if hosts:
                hosts.heal()
        report.progress(f"{fault.title}, {NAMES[kind]}: {[round(trial.gap_ms) for trial in trials]} ms")
        return trials


def _trial(cluster, strike):
    leader, followers = cluster.leader(), cluster.followers()
    usage.wait_until_idle(cluster.servers, at_most_s=15)
    with bystanders(followers) as group:
        time.sleep(LEAD_IN_S)
        for each in group:
            each.longest_gap_s = 0.0
        strike(leader)
        _wait_for_writes(group, WRITES_AFTER)
    leader.kill()
    return Trial(
        gap_ms=1000 * max(each.longest_gap_s for each in group),
        clients=len(group),
        dropped=sum(each.dropped > 0 for each in group),
        missing=sum(max(map(each.missing_on, followers)) for each in group),
    )


def _rolling_restart(kind):
    with servers.running(kind, 3) as cluster:
        order = [*cluster.followers(), cluster.leader()]
        routes = [order[number % 3 :] + order[: number % 3] for number in range(ROLLING_CLIENTS)]
        with ExitStack() as stack:
            group = [stack.enter_context(Bystander(each, timeout_ms=ROLLING_TIMEOUT_MS)) for each in routes]
            for server in order:
                _wait_for_writes(group, WRITES_AFTER)
                server.stop()
                cluster.start()
            # A session that the new leader has lost sight of would expire in this time, and a tick.
            time.sleep(ROLLING_TIMEOUT_MS / 1000 + 2)
            _wait_for_writes(group, 1)
        return (
            sum(each.expired for each in group),
            figure(1000 * max(each.longest_gap_s for each in group)),
            f"{sum(each.acknowledged for each in group):,}",
            sum(max(map(each.missing_on, order)) for each in group),
        )


def _wait_for_writes(group, count):
    for each, goal in [(each, each.acknowledged + count) for each in group]:
        each.wait_for_writes(goal - each.acknowledged, timeout_s=120)
