"""Changing the membership while servers crash, lag and are cut off."""

import pytest

from tests.sim import model
from tests.sim.cluster import RECONFIG
from tests.sim.network import one_way
from tests.sim.server import BULK
from tests.sim.stories import FORGETFUL, at_every_step, begin_create, ensemble, write_until
from zkpy.zab.messages import SnapshotEnd


def adding(cluster, *servers):
    return model.Reconfig(tuple(cluster.line_of(server.id) for server in servers))


def started_joiner(cluster):
    joiner = cluster.add_joiner()
    joiner.start()
    return joiner


@pytest.mark.parametrize("victim", ["leader", "joiner", "everybody"])
def test_a_server_becomes_a_voter_before_its_sync_has_ended(victim):
    def story(interrupt):
        cluster, a, b, c = ensemble(storage=FORGETFUL, heartbeat_s=0.6, **RECONFIG)
        client, first_log = cluster.client(b, timeout_s=7.5), a.files("log.")[0]
        write_until(client, lambda: first_log not in a.disk.paths())
        d = started_joiner(cluster)

        def hang_at_the_end(_, receiver, message):
            if receiver == d.id and type(message) is SnapshotEnd:
                d.hang_disk([BULK])

        cluster.network.watcher = hang_at_the_end
        (call,) = client.send(adding(cluster, d))
        cluster.run_until(lambda: a.peer.roster.changing)
        assert d.disk_delay_s[BULK] is None and not d.serving
        cluster.network.watcher = None

        def synced_after_the_commit():
            if call.done and d.disk_delay_s[BULK] is None:
                d.mend_disk()
            return d.serving and d.id in d.peer.membership.voters

        interrupt(cluster, synced_after_the_commit)
        for server in {"leader": [a], "joiner": [d], "everybody": [a, b, c, d]}[victim]:
            server.crash()
        cluster.heal()
        cluster.settle()
        assert d in cluster.members or call.err != 0
        for server in cluster.members:
            server.kill()
            server.start()
            cluster.check_replicas()
        cluster.verify()

    at_every_step(story)


def test_a_change_that_only_its_leader_logged_is_undone():
    cluster, a, b, c = ensemble(**RECONFIG)
    client = cluster.client(a)
    cluster.isolate(a)
    client.send(model.Reconfig(leaving=(c.id,)))
    cluster.run_until(lambda: a.peer.roster.changing)
    cluster.run(0.1)
    a.crash()
    cluster.run_until_leader([b, c])
    cluster.verify()
    assert a.peer.voters == {1, 2, 3}


def test_new_voters_alone_cannot_commit_their_change():
    cluster, a, b, c = ensemble(**RECONFIG)
    client = cluster.client(a)
    cluster.isolate(a)
    (call,) = client.send(model.Reconfig(leaving=(b.id, c.id)))
    cluster.client(b).create("/t")
    assert call.err is None
    cluster.verify()


def test_a_second_change_is_refused_while_the_first_is_in_flight():
    cluster, a, b, c = ensemble(**RECONFIG)
    clients = cluster.client(a), cluster.client(a)
    calls = [
        client.send(model.Reconfig(leaving=(s.id,)))[0] for client, s in zip(clients, (b, c), strict=True)
    ]
    cluster.run_until(lambda: all(call.done for call in calls))
    assert {call.err for call in calls} == {0, model.RECONFIG_IN_PROGRESS}
    cluster.verify()


def test_one_voter_grows_to_three_and_then_leaves():
    def story(interrupt):
        cluster, a = ensemble(1, heartbeat_s=0.6, **RECONFIG)
        client = cluster.client(a)
        client.create("/t")
        joiners = started_joiner(cluster), started_joiner(cluster)
        client.send(adding(cluster, *joiners), model.Reconfig(leaving=(a.id,)))
        cluster.run_until(lambda: a.peer.roster.changing)
        interrupt(cluster, lambda: cluster.leader in joiners)
        for server in cluster.others():
            server.crash()
        cluster.heal()
        assert cluster.client().exists("/t")
        cluster.verify()

    at_every_step(story)


def test_a_removed_leader_with_the_longer_log_does_not_block_the_voter_that_is_left():
    cluster, a, b = ensemble(2, **RECONFIG)
    admin, writer = cluster.client(a), cluster.client(a)
    (call,) = admin.send(model.Reconfig(leaving=(a.id,)))
    cluster.run_until(lambda: b.peer.roster.changing)
    cluster.network.block(one_way([a.id], [b.id]))
    begin_create(writer, "/t")
    cluster.run_until(lambda: call.done and not a.leading)
    b.kill()
    b.start()
    assert call.err == 0 and b.peer.roster.changing and a.peer.log.last_zxid > b.peer.log.last_zxid
    cluster.verify()
