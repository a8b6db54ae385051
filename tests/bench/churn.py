"""Sessions, watches and ephemerals come and go on three zkpy servers, whose memory and disk must stay level.

It is paced, so other work may share the machine.
"""

import itertools
import time
from collections import Counter
from statistics import median

from tests.bench import report, servers, usage
from tests.bench.report import figure
from tests.harness import protocol
from tests.harness.cluster import ZKPY
from tests.harness.waiting import wait_for
from zkpy.storage.settings import MB, StorageSettings

COMPARES = False
ROWS = ["churn"]
MINUTES = 60
SESSIONS_PER_S = 40
EPHEMERALS = 10
# Large enough for the logs to outgrow their budget in the first third of an hour, so that purging shows.
VALUE = bytes(2500)
ABANDON_EVERY = 4
SAMPLES = 360
MEMORY_SLACK = 0.03
DESCRIPTOR_SLACK = 2
BUDGET_MB = StorageSettings.log_budget_bytes / MB
SEGMENT_MB = StorageSettings.segment_bytes / MB
LEFTOVERS = ("global_sessions", "ephemerals_count", "watch_count")


def run(rows, options):
    minutes = options.minutes or MINUTES
    report.heading("Churn")
    with servers.running(ZKPY, 3) as cluster:
        with cluster.leader().client() as client:
            client.ok(protocol.create("/churn"))
            client.ok(protocol.CLOSE_SESSION)
        epoch, cpu_before_s = servers.epoch(cluster), _cpu_s(cluster)
        samples, ended = _churn(cluster, 60 * minutes)
        core_share = (_cpu_s(cluster) - cpu_before_s) / (60 * minutes)
        _table(cluster, samples)
        report.paragraph(
            f"""{minutes:g} minutes on three zkpy servers, using {core_share:.0%} of a core with the client:
            {ended["closed"]:,} sessions closed, {ended["expired"]:,} left to expire and {ended["failed"]:,}
            failed, with {servers.epoch(cluster) - epoch} elections. Each made {EPHEMERALS} ephemerals of
            {len(VALUE):,} B and set {2 * EPHEMERALS + 2} watches, on paths never used before.
            Left over once all had expired: {_leftovers(cluster)}."""
        )
    report.paragraph(
        f"""Early, middle and late are thirds of the run: medians for memory and descriptors, peaks for the
        disk. Level means that late exceeds middle by at most {MEMORY_SLACK:.0%}, {DESCRIPTOR_SLACK}
        descriptors or one log file of {SEGMENT_MB:.0f} MB. Logs are kept for a day while they fit in
        {BUDGET_MB:,.0f} MB, so the disk grows by design until then, and only a run that gets there by its
        middle third can show it level."""
    )


def _churn(cluster, seconds):
    samples, ended = [], Counter()
    started_s = due_s = sample_due_s = time.monotonic()
    for number, server in enumerate(itertools.cycle(cluster.servers)):
        now_s = time.monotonic()
        if now_s >= sample_due_s:
            sample_due_s += seconds / SAMPLES
            samples.append({each: _sample(each) for each in cluster.servers})
            if len(samples) % 30 == 0:
                report.progress(f"{now_s - started_s:.0f} s: {list(samples[-1].values())}")
        if now_s >= started_s + seconds:
            return samples, ended
        try:
            ended[_session(server, number)] += 1
        except (OSError, AssertionError) as error:
            ended["failed"] += 1
            report.progress(f"{server}: {error!r}")
            server.wait_until_serving()
        # Time lost to other work is made up for, but for at most a second's worth.
        due_s = max(due_s + 1 / SESSIONS_PER_S, now_s - 1)
        time.sleep(max(0, due_s - time.monotonic()))


def _session(server, number):
    paths = [f"/churn/{number}-{index}" for index in range(EPHEMERALS)]
    abandons = number % ABANDON_EVERY == 0
    with server.client(timeout_ms=4000) as client:
        replies = client.pipeline(
            [
                *(protocol.create(path, VALUE, protocol.EPHEMERAL) for path in paths),
                *(protocol.exists(path, watch=True) for path in paths),
                protocol.get_children(paths[0], watch=True),
                protocol.add_watch(paths[1]),
                *(protocol.exists(f"{path}-never", watch=True) for path in paths),
                protocol.delete(paths[-1]),
            ]
        )
        errors = [reply.err for reply in replies if reply.err]
        if errors != [protocol.NO_NODE] * EPHEMERALS or [each.path for each in client.events] != paths[-1:]:
            raise AssertionError(f"got the errors {errors} and the events {client.events}")
        if not abandons:
            client.ok(protocol.CLOSE_SESSION)
    return "expired" if abandons else "closed"


def _sample(server):
    return round(usage.resident_mb(server), 1), usage.descriptors(server), round(usage.disk_mb(server))


def _table(cluster, samples):
    report.table("Server", "Figure", "Early", "Middle", "Late", "Level")
    leader = cluster.leader()
    for server in cluster.servers:
        name = f"{server.id} ({'leader' if server is leader else 'follower'})"
        memory, descriptors, disk = zip(*(sample[server] for sample in samples), strict=True)
        _, middle, late = thirds = _thirds(memory, median)
        level = report.verdict(late <= middle * (1 + MEMORY_SLACK))
        report.row(name, "Resident memory, MB", *map(figure, thirds), level)
        _, middle, late = thirds = _thirds(descriptors, median)
        level = report.verdict(late <= middle + DESCRIPTOR_SLACK)
        report.row(name, "Descriptors", *map(round, thirds), level)
        _, middle, late = thirds = _thirds(disk, max)
        level = report.verdict(late <= middle + SEGMENT_MB) if middle >= BUDGET_MB else "too short to tell"
        report.row(name, "Disk, MB", *map(figure, thirds), level)


def _thirds(values, summary):
    return [summary(values[part * len(values) // 3 : (part + 1) * len(values) // 3]) for part in range(3)]


def _leftovers(cluster):
    def counts():
        return {key: max(servers.metric(each, key) for each in cluster.servers) for key in LEFTOVERS}

    try:
        wait_for(lambda: not any(counts().values()), "the last sessions to expire", timeout_s=20)
    except AssertionError:
        return f"**{counts()}**"
    return "no session, ephemeral or watch"


def _cpu_s(cluster):
    return usage.cpu_s(cluster.servers) + time.process_time()
