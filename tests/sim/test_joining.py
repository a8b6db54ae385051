"""Ways in which joining a leader has lost writes or split replicas in other servers."""

from dataclasses import replace

import pytest

from tests.harness import protocol as wire
from tests.sim import model
from tests.sim.cluster import SMALL_BOUNDS
from tests.sim.network import one_way
from tests.sim.server import LOG
from tests.sim.stories import (
    FORGETFUL,
    at_every_step,
    begin_create,
    ensemble,
    keep_writing,
    leave_behind,
    log_alone,
    record,
)
from zkpy.zab.messages import DATA, Ack, Join, Vote


@pytest.mark.parametrize("seed", range(5))
def test_a_follower_acknowledges_a_new_leader_only_once_its_history_is_synced(seed):
    cluster, a, b, c = ensemble(seed=seed)
    (create,) = log_alone(cluster, a, "/t")
    b.crash()
    c.crash()
    cluster.run_until(lambda: not a.leading)
    cluster.network.heal()
    b.disk_delay_s[LOG] = 0.05
    b.start()
    cluster.run_until(lambda: a.serving)
    b.crash()
    cluster.run_until(lambda: create.done)
    assert create.err == 0

    a.crash()
    b.start()
    c.start()
    assert cluster.client(c).exists("/t")
    cluster.verify()


def test_an_epoch_never_reaches_the_disk_ahead_of_its_history():
    def story(interrupt):
        cluster, a, b, _ = ensemble()
        b.kill()
        cluster.client(a).create("/t")
        a.kill()
        a.start()
        leader = cluster.run_until_leader()
        b.start()
        interrupt(cluster, lambda: b.serving)
        b.crash()
        leader.crash()
        b.start()
        assert cluster.client(b).exists("/t")
        cluster.verify()

    at_every_step(story)


@pytest.mark.parametrize("seed", range(10))
def test_a_server_joins_amid_writes_and_nobody_drops_out(seed):
    cluster, a, b, c = ensemble(seed=seed)
    c.kill()
    writer = cluster.client(b)
    writes = keep_writing(cluster, writer, every_s=0.002)
    cluster.run(0.05)
    term = a.peer.role
    joins = record(cluster, Join, sender=c)
    c.start()
    cluster.run_until(lambda: c.serving)
    cluster.run(0.05)

    assert (len(joins), a.peer.role, writer.disconnects) == (1, term, 0)
    assert {call.err for call in writes if call.done} == {0}
    writer.vanish()
    cluster.verify()


def test_a_new_leader_passes_on_from_memory_what_it_learned_by_catching_up():
    cluster, a, b, c, *_ = ensemble(5, bounds=replace(SMALL_BOUNDS, cache_bytes=1 << 20))
    b.kill()
    c.kill()
    writer = cluster.client(a)
    writer.create("/while-behind")
    b.start()
    cluster.settle()
    writer.create("/afterwards")
    cluster.settle()
    a.kill()
    assert cluster.run_until_leader() is b

    c.start()
    reader = cluster.client(c)
    assert reader.exists("/while-behind") and reader.exists("/afterwards")
    assert cluster.ledger.coverage["log reads for catch-up"] == 0
    cluster.verify()


def test_a_proposal_that_only_the_old_leader_logged_is_removed_without_a_restart():
    cluster, a, b, _ = ensemble()
    (create,) = log_alone(cluster, a, "/never")
    process, session = a.process, create.session
    cluster.clients[0].servers = [b]
    cluster.run_until(lambda: create.done and session.connected)
    cluster.heal()

    assert not cluster.client(a).exists("/never")
    assert cluster.ledger.coverage["truncations"] == 1 and a.process is process
    cluster.verify()
    assert not create.committed


@pytest.mark.parametrize("tail_count", [1, 4], ids=["within a log file", "across log files"])
def test_the_longest_log_returns_late_and_loses_exactly_its_uncommitted_tail(tail_count):
    cluster, a, b, _ = ensemble(bounds=replace(SMALL_BOUNDS, uncommitted_bytes=1 << 20))
    cluster.client(a).create("/before")
    log_alone(cluster, a, *[f"/never{i}" for i in range(tail_count)], padding=900)
    assert (len(a.files("log.")) > 1) == (tail_count > 1)
    a.crash()
    writer = cluster.client(b)
    writer.create("/meanwhile")
    cluster.heal()
    cluster.settle()
    writer.create("/after")
    cluster.settle()
    a.crash()
    a.start()

    names = cluster.client(a).call(model.GetChildren("/")).value
    assert sorted(names) == ["after", "before", "meanwhile", "zookeeper"]
    assert cluster.ledger.coverage["truncations"] == 1
    cluster.verify()


def test_what_is_replayed_but_uncommitted_reaches_no_tree_and_no_snapshot():
    cluster, a, b, c = ensemble(snap_count=1)
    log_alone(cluster, a, "/never")
    cluster.run(1)  # Time enough for a snapshot.
    assert a.files("snapshot.")
    a.crash()
    a.start()
    cluster.run_until_leader([b, c])
    assert a.peer.log.tail and b"/never" not in a.replica.state.znodes

    cluster.heal()
    assert not cluster.client(a).exists("/never")
    cluster.verify()


@pytest.mark.parametrize("fault", ["crash", "cut"])
def test_an_interrupted_snapshot_transfer_leaves_a_disk_that_holds_all_it_acknowledged(fault):
    def story(interrupt):
        cluster, a, b, c = ensemble(storage=FORGETFUL, snap_count=5)
        writer = cluster.client(b)
        writer.create("/t")
        leave_behind(cluster, c, writer)
        acks = record(cluster, Ack, sender=c)
        c.start()
        cluster.run_until(lambda: c.id in a.peer.role.learners)
        begin_create(writer, "/meanwhile")
        interrupt(cluster, lambda: c.serving)
        if fault == "cut":
            cluster.isolate(c)
            cluster.run_until(lambda: not c.peer.statuses)
        c.crash()
        c.start()
        assert c.whole and all(ack.zxid <= c.last_synced for ack in acks)

        a.crash()
        cluster.network.heal()
        assert cluster.client(c).exists("/t")
        assert cluster.ledger.coverage["snapshots installed"] or c.files("snapshot.")
        cluster.verify()

    at_every_step(story)


@pytest.mark.parametrize("restart_all", [False, True])
def test_a_follower_that_misses_the_close_of_a_session_still_removes_its_ephemeral(restart_all):
    cluster, a, b, c = ensemble()
    owner = cluster.client(a)
    owner.create("/lock", wire.EPHEMERAL)
    cluster.settle()
    cluster.network.block(one_way([a.id], [b.id], [DATA]))
    owner.write(model.CloseSession())
    assert b"/lock" in b.replica.state.znodes
    if restart_all:
        for server in (a, b, c):
            server.crash()
    else:
        cluster.run_until(lambda: not b.serving)
    cluster.heal()

    heir = cluster.client(b)
    assert not heir.exists("/lock")
    heir.create("/lock", wire.EPHEMERAL)
    heir.write(model.CloseSession())
    assert not cluster.client(b).exists("/lock")
    cluster.verify()


def test_a_slow_disk_finishes_the_old_epochs_queue_before_its_server_reports_a_zxid():
    cluster, a, c, b = ensemble()
    writer = cluster.client(c)
    cluster.settle()
    b.disk_delay_s[LOG] = 0.3
    for index in range(4):
        writer.create(f"/t{index}")
    assert b.last_synced < b.peer.log.last_zxid
    reports = []

    def watch(sender, _, message):
        if sender == b.id and type(message) in (Vote, Join):
            reports.append(message.status.last_zxid <= b.last_synced)

    cluster.network.watcher = watch
    a.kill()
    writer.create("/next")
    assert reports and all(reports)
    cluster.verify()
