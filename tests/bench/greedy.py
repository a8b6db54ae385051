"""What one bad or greedy client costs the others, on three zkpy servers."""

import time
from collections.abc import Callable
from typing import NamedTuple

from tests.bench import report, servers, usage
from tests.bench.report import figure
from tests.harness import greedy
from tests.harness.bystander import bystanders
from tests.harness.cluster import ZKPY

COMPARES = False
WAIT_TARGET_S, GROWTH_TARGET_MB = 1, 256
HOLD_S = 1
DESCRIPTORS = 512


class Case(NamedTuple):
    title: str
    act: Callable
    through_follower: bool = False  # Otherwise the leader, where a stall can cause an election.
    prefix: tuple = ()


def _holding(connections):
    def act(server):
        with connections(server):
            time.sleep(HOLD_S)
            usage.wait_until_idle([server])

    return act


def _idle_peers(server):
    return greedy.idle_connections(server, 1000, b"\0\0", [server.quorum_port, server.election_port])


ROWS = {
    "rubbish": Case("Rubbish, truncated frames and absurd counts on all ports", greedy.rubbish),
    "idle": Case("5,000 idle connections", _holding(greedy.idle_connections)),
    "idle-peers": Case("2,000 half-sent greetings on the peer ports", _holding(_idle_peers)),
    "half-sent": Case("2,000 sessions each send half of a 1 MB frame", _holding(greedy.half_sent_frames)),
    "uncollected": Case(
        "400 sessions each leave 1,000 reads of 1 MB uncollected", _holding(greedy.uncollected_reads)
    ),
    "behind-writes": Case(
        "400 sessions each leave 10 reads of 1 MB uncollected, between writes",
        _holding(greedy.uncollected_reads_behind_writes),
    ),
    "multi-reads": Case(
        "20 sessions each leave 10 multiReads of 60 MB uncollected", _holding(greedy.uncollected_multi_reads)
    ),
    "small-flood": Case(
        "64 sessions pipeline 640,000 small writes",
        lambda server: greedy.flood(server, 10, count=64, depth=2000, rounds=5),
        through_follower=True,
    ),
    "large-flood": Case(
        "64 sessions pipeline 1,280 writes of 500 kB",
        lambda server: greedy.flood(server, 500_000, count=64, depth=10, rounds=2),
        through_follower=True,
    ),
    "watches": Case("200,000 watches are set and fire", greedy.many_watches),
    "deep": Case("Paths up to 5,000 deep", greedy.deep_paths),
    "long": Case("Paths of 1 MB", greedy.long_paths),
    "ephemerals": Case("A session with 100,000 ephemerals closes", greedy.many_ephemerals),
    "wide": Case("200,000 children are listed 100 times", greedy.many_children),
    "descriptors": Case(
        f"4,000 connections to a server with {DESCRIPTORS} file descriptors",
        _holding(lambda server: greedy.all_descriptors(server, 1000)),
        prefix=greedy.descriptor_limit(DESCRIPTORS),
    ),
}


def run(rows, options):
    report.heading("Greedy clients")
    report.table("Case", "Through", "Longest wait, ms", "Peak growth, MB", "Elections", "Met")
    for name in rows:
        _measure(ROWS[name])
    report.paragraph(
        f"""Each case meets three new zkpy servers. A bystander on each reads and then writes, every 10 ms;
        its wait covers both. The waits and the growth in resident memory are the leader's, then the
        followers', and growth includes the znodes that the case creates. A case is met with waits within
        {WAIT_TARGET_S} s, growth within {GROWTH_TARGET_MB} MB, no election and no bystander dropped."""
    )


def _measure(case):
    with servers.running(ZKPY, 3, prefixes=[case.prefix] * 3) as cluster:
        members = [cluster.leader(), *cluster.followers()]
        epoch, troubles = servers.epoch(cluster), []
        with (
            bystanders(members, pause_s=0.01, reads=True) as group,
            usage.memory_growth(members) as growth_mb,
        ):
            try:
                case.act(members[case.through_follower])
                for each in group:
                    each.wait_for_writes(20)
            except (OSError, AssertionError) as error:
                troubles.append(f"the case ended with {error!r}")
        troubles += [f"server {server.id} exited" for server in members if not server.running]
        if dropped := sum(each.dropped for each in group):
            troubles.append(f"bystanders were dropped {dropped} times")
        elections = servers.epoch(cluster) - epoch
        waits_s = [each.longest_gap_s for each in group]
        within = max(waits_s) <= WAIT_TARGET_S and max(growth_mb.values()) <= GROWTH_TARGET_MB
        if troubles or elections:
            report.progress(cluster.logs())
        report.row(
            case.title,
            "a follower" if case.through_follower else "the leader",
            " / ".join(figure(1000 * wait_s) for wait_s in waits_s),
            " / ".join(f"{each:.0f}" for each in growth_mb.values()),
            elections,
            "; ".join([report.verdict(within and not elections and not troubles), *troubles]),
        )
