"""Real servers under kills, pauses and partitions, with the clients' history checked."""

import os
import time
from collections import Counter
from random import Random

import pytest

from tests.harness.waiting import wait_for
from tests.netns.history import ANY_VERSION, Kind, Outcome, Violation, check
from tests.netns.leading import start_with_last_leading
from tests.netns.workload import Workload, journal_in
from tests.system.trees import common_tree, figure

SEEDS = os.environ.get("ZKPY_FAULT_SEEDS", "1 2").split()
SILENCE_LIMIT_S = 0.4
CONFIG = {"zkpy.silenceLimitMs": int(SILENCE_LIMIT_S * 1000), "snapCount": 500}


def faults(network, cluster):
    """Each takes its victim and another server."""
    return {
        "kill": lambda victim, _: victim.kill(),
        "kill two": lambda victim, other: (victim.kill(), other.kill()),
        "kill all": lambda *_: cluster.kill(),
        "stop": lambda victim, _: victim.stop(),
        "pause": lambda victim, _: victim.pause(),
        "isolate": lambda victim, _: network.isolate(victim),
        "cut one link": lambda victim, other: network.partition([victim], [other]),
        "deafen": lambda victim, _: [network.block(server, victim) for server in cluster.servers],
        "block one way": network.block,
        "block the data port": lambda victim, _: [
            network.isolate(victim, s.quorum_port) for s in cluster.servers
        ],
        "block one election port": lambda victim, other: network.isolate(victim, other.election_port),
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_the_history_holds_under_faults(network, make_cluster, seed):
    random = Random(seed)
    cluster = make_cluster(3, config=CONFIG, **network.places())
    workload = Workload(cluster)
    schedule = list(faults(network, cluster).items())
    random.shuffle(schedule)

    def await_progress():
        before = sum(workload.acknowledged.values())
        wait_for(lambda: sum(workload.acknowledged.values()) > before + 30, "writes to go on")

    with workload.running(seed):
        for name, fault in schedule:
            await_progress()
            leader = cluster.leader()
            others = [server for server in cluster.servers if server is not leader]
            random.shuffle(others)
            victim, other = (leader, others[0]) if random.random() < 0.7 else (others[0], leader)
            print(f"{time.strftime('%X')} {name}: {victim}, with {leader.id} leading")
            fault(victim, other)
            time.sleep(random.uniform(0.5, 4) * SILENCE_LIMIT_S)  # Some end before anybody has noticed.
            network.heal()
            if victim.paused:
                victim.resume()
            cluster.start()
        await_progress()

    check(workload.operations, journal_in(common_tree(cluster.servers)))
    seen = Counter((each.kind, each.outcome) for each in workload.operations)
    print(f"{len(workload.operations)} operations: {seen}")
    assert all(seen[kind, Outcome.DONE] for kind in Kind)
    assert seen[Kind.WRITE, Outcome.BAD_VERSION] and seen[Kind.WRITE, Outcome.UNKNOWN]
    assert all(workload.acknowledged.values())
    assert "Traceback" not in (logs := "".join(server.log() for server in cluster.servers))
    assert "differ" not in logs


def test_a_cut_off_leader_serves_stale_reads_but_no_sync(network, make_cluster):
    cluster = make_cluster(3, config=CONFIG, start=False, **network.places())
    survivor, _, old = cluster.servers
    # It beats as often as the others, but is slow to notice that they have gone.
    old.config |= {"zkpy.silenceLimitMs": 10_000, "minSessionTimeout": 800}
    start_with_last_leading(cluster)
    workload = Workload(cluster)
    with old.client() as stranded, survivor.client() as client:
        network.isolate(old)
        workload.perform(client, (Kind.WRITE, "/x", ANY_VERSION))
        (stale,) = workload.perform(stranded, (Kind.READ, "/x", ANY_VERSION))
        assert old.mode() == "leader"
        stranded.socket.settimeout(2 * SILENCE_LIMIT_S)
        with pytest.raises(OSError):
            workload.perform(stranded, (Kind.SYNCED_READ, "/x", ANY_VERSION))
    journal = journal_in(common_tree([survivor]))
    check(workload.operations, journal)
    stale.kind = Kind.SYNCED_READ  # As if the old leader had answered a sync by itself.
    with pytest.raises(Violation, match="not linearizable"):
        check(workload.operations, journal)


def test_a_follower_that_was_cut_off_unseats_nobody(network, make_cluster):
    cluster = make_cluster(3, **network.places())
    leader, follower = cluster.leader(), cluster.followers()[0]
    elections = figure(leader, "looking_count")
    network.partition([leader], [follower])
    wait_for(lambda: "No leader" in follower.log().rpartition("Following")[2], "the follower to give up")
    network.heal()
    follower.wait_until_serving()
    assert leader.mode() == "leader" and figure(leader, "looking_count") == elections
