"""Full load on three zkpy servers with a large tree, which must cause no election."""

import time

from tests.bench import report, servers, usage, zkload
from tests.bench.report import figure
from tests.harness import bulk
from tests.harness.bystander import bystanders
from tests.harness.cluster import ZKPY

COMPARES = False
ROWS = ["steady"]
MINUTES = 10
LOAD = "-c 16 -d 64 -w 33 -b 1024"
ROUND_S = 60  # zkload keeps the latency of only so many requests.


def run(rows, options):
    minutes = options.minutes or MINUTES
    report.heading("Steady load")
    with servers.running(ZKPY, 3) as cluster:
        bulk.grow_tree(cluster.leader(), options.znodes)
        usage.wait_until_idle(cluster.servers)
        epoch, snapshots = servers.epoch(cluster), _snapshots(cluster)
        with bystanders(cluster.servers, pause_s=0.01, reads=True) as group:
            started_s = time.monotonic()
            rounds, failures = _load(cluster, started_s + 60 * minutes)
            took_s = time.monotonic() - started_s
        elections = servers.epoch(cluster) - epoch
        if elections or failures:
            report.progress(cluster.logs())
        waits_ms = [each["max_ms"] for each in rounds] + [1000 * each.longest_gap_s for each in group]
        report.table(
            "Elections (must be 0)",
            "Snapshots, by server",
            "ops/s",
            "Longest wait, ms",
            "Times the load was cut off",
            "Writes missing",
        )
        report.row(
            elections,
            " / ".join(str(now - then) for now, then in zip(_snapshots(cluster), snapshots, strict=True)),
            figure(sum(each["ops"] for each in rounds) / took_s),
            figure(max(waits_ms)),
            failures,
            sum(max(map(each.missing_on, cluster.servers)) for each in group),
        )
    report.paragraph(
        f"""{minutes:g} minutes of `zkload {LOAD}` on three zkpy servers with {options.znodes:,}
        znodes of 100 B. The longest wait is of any request, zkload's or a bystander's on each server."""
    )


def _load(cluster, until_s):
    rounds, failures = [], 0
    while (left_s := until_s - time.monotonic()) > 0:
        try:
            rounds.append(zkload.run(cluster, LOAD, min(ROUND_S, max(1, left_s))))
            report.progress(rounds[-1])
        except zkload.LoadFailed as error:
            failures += 1
            report.progress(error)
            for server in cluster.servers:
                server.wait_until_serving()
    return rounds, failures


def _snapshots(cluster):
    return [int(servers.metric(server, "cnt_snapshottime")) for server in cluster.servers]
