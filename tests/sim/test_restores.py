"""A restore through the log reaches every member or none."""

import pytest

from tests.harness import protocol as wire
from tests.sim import model
from tests.sim.ledger import tree_of
from tests.sim.restores import Restore, backup_of
from tests.sim.stories import FORGETFUL, at_every_step, begin_create, ensemble, leave_behind


def with_backup(**options):
    cluster, *servers = ensemble(**options)
    client = cluster.client(servers[0])
    client.create("/old")
    client.create("/held", wire.EPHEMERAL)
    backup = backup_of(servers[0])
    client.create("/new")
    return cluster, client, backup, *servers


def paths(cluster):
    cluster.verify()
    return sorted(tree_of(cluster.leader.replica.state))


def test_a_restore_expires_sessions_and_later_zxids_are_higher():
    cluster, client, backup, _, follower, _ = with_backup()
    session = client.session
    client.call(model.GetData("/old", watch=True))
    restore = Restore(follower, backup, epoch=1000)
    cluster.run_until(lambda: restore.ended and client.connected and client.session is not session)

    assert client.create("/after").zxid > restore.uploader.zxid > 1000 << 32
    assert paths(cluster) == ["/", "/after", "/old"]


@pytest.mark.parametrize("asked", [0, 1], ids=["leader asked", "follower asked"])
@pytest.mark.parametrize("victims", [[0], [1], [0, 1, 2]], ids=["leader", "follower", "all"])
def test_whoever_crashes_whenever_it_is_all_or_nothing(asked, victims):
    endings = set()

    def story(interrupt):
        cluster, client, backup, *servers = with_backup(heartbeat_s=0.6)
        restore = Restore(servers[asked], backup)
        begin_create(client, "/old/racing")
        interrupt(cluster, lambda: restore.ended)
        for victim in victims:
            servers[victim].crash()
        cluster.heal()
        cluster.run_until(lambda: restore.ended)
        restored = "/new" not in paths(cluster)
        endings.add(restored)
        assert len(cluster.ledger.restores) == restored
        if asked not in victims:
            assert restored and restore.uploader.zxid

    at_every_step(story)
    assert endings == ({True, False} if asked in victims else {True})


def test_an_abandoned_upload_travels_in_snapshots_and_is_dropped():
    cluster, client, backup, leader, asked, laggard = with_backup(storage=FORGETFUL)
    leave_behind(cluster, laggard, client)
    Restore(asked, backup)
    cluster.run_until(lambda: leader.replica.state.upload)
    asked.kill()
    asked.start()
    laggard.start()
    cluster.run_until(lambda: laggard.serving)
    assert cluster.ledger.coverage["snapshots installed"]
    assert laggard.replica.state.upload.chunks == leader.replica.state.upload.chunks

    cluster.run_until(lambda: not any(server.replica.state.upload for server in cluster.others()))
    assert "/new" in paths(cluster)


def test_of_two_restores_at_once_one_is_told_that_it_has_failed():
    cluster, _, backup, _, b, c = with_backup()
    cluster.settle()
    restores = Restore(b, backup), Restore(c, backup_of(c))
    cluster.run_until(lambda: all(restore.ended for restore in restores))
    (winner,) = [restore for restore in restores if restore.uploader.zxid]

    assert [r.uploader.in_doubt for r in restores] == [False, False]
    assert paths(cluster) == sorted(winner.tree)


def test_a_restore_without_a_quorum_gives_up_and_changes_nothing():
    cluster, _, backup, _, follower, _ = with_backup()
    cluster.isolate(follower)
    restore = Restore(follower, backup)
    cluster.run_until(lambda: restore.ended)

    assert "no quorum" in restore.uploader.failure and not restore.uploader.in_doubt
    assert "/new" in paths(cluster)


def test_a_local_session_that_is_becoming_global_does_not_outlive_a_restore():
    def story(interrupt):
        options = {"local_sessions_enabled": True, "local_sessions_upgrading_enabled": True}
        cluster, _, backup, leader, follower, _ = with_backup(heartbeat_s=0.6, **options)
        client = cluster.client(follower)
        session, restore = client.session, Restore(leader, backup)
        interrupt(cluster, lambda: not client.connected)
        if client.connected:
            client.send(model.Create("/mine", client.value(), wire.EPHEMERAL))
        cluster.run_until(lambda: restore.ended and not client.connected)
        cluster.run(0.2)
        assert session.id not in cluster.ledger.sessions
        assert "/mine" not in cluster.ledger.trees[cluster.ledger.last_zxid]

    at_every_step(story)
