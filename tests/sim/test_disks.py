"""Ways in which failing disks have lost writes or stopped service in other servers."""

import errno
from itertools import count

import pytest

from tests.sim import model
from tests.sim.stories import begin_create, ensemble, keep_writing, log_alone, record, write_until
from zkpy.storage.errors import DamageError
from zkpy.zab.messages import Ack
from zkpy.zab.records import Standing


def damage_value(server, call):
    """Flips a bit of the data that the call wrote, in the server's log."""
    server.tampered = True
    for path in server.files("log."):
        if (offset := server.disk.content(path).find(call.op.data)) >= 0:
            return server.disk.flip(path, offset)
    raise AssertionError(f"{server} has not logged {call}")


def assert_no_leader(cluster):
    assert not cluster.timeline.run(20, until=lambda: any(server.leading for server in cluster.others()))


def test_a_server_that_applied_what_it_failed_to_log_takes_its_position_from_its_disk():
    cluster, a, b, _ = ensemble()
    writer = cluster.client(a)
    cluster.settle()
    b.hang_disk()
    zxid = writer.create("/t").zxid
    cluster.run_until(lambda: b.replica.state.zxid == zxid)
    b.mend_disk()
    b.disk_may_fail = True
    b.disk.fail_at(1)
    cluster.run_until(lambda: b.failure)
    writer.create("/later")

    b.start()
    assert b.peer.log.last_zxid < zxid
    assert cluster.client(b).exists("/t")
    cluster.verify()


@pytest.mark.parametrize("code", [errno.EIO, errno.ENOSPC])
def test_a_server_that_cannot_truncate_stops(code):
    cluster, a, _, _ = ensemble()
    log_alone(cluster, a, "/never")
    a.kill()
    cluster.run_until_leader()
    cluster.heal()
    cluster.run_until(lambda: a.peer.log.durable < a.last_synced)  # The cut has been asked for.
    a.disk_may_fail = True
    a.disk.fail_at(1, code)
    cluster.run_until(lambda: a.failure or a.serving)
    assert a.process is None

    a.start()
    assert not cluster.client(a).exists("/never")
    cluster.verify()


@pytest.mark.parametrize("fault", ["fail_next_sync", "fill_disk", "hang_disk"])
def test_a_leader_that_pings_but_cannot_log_gives_way(fault):
    cluster, a, b, c = ensemble()
    writer = cluster.client(b)
    writes = keep_writing(cluster, writer, every_s=0.1)
    cluster.run(0.5)
    getattr(a, fault)()
    cluster.run_until_leader([b, c], within_s=5)
    operations = a.disk.operations
    cluster.run(3)

    assert writes[-2].err == 0 and writer.disconnects == 0
    assert a.disk.operations - operations < 300
    writer.vanish()
    cluster.verify()


@pytest.mark.parametrize("voters", [1, 3])
def test_a_crash_at_any_step_of_appending_rolling_or_promising_needs_no_help(voters):
    for operation in count(1):
        cluster, server, *_ = ensemble(voters, seed=operation)
        client = cluster.client(server)
        client.create("/t", padding=1700)
        cluster.settle()
        logs, epoch = len(server.files("log.")), server.promise.accepted_epoch
        server.disk.crash_at(operation)
        client.send(*[model.SetData("/t", client.value(600)) for _ in range(3)])
        cluster.run(0.1)
        if server.process:
            server.process.step(server.peer.look, "it is asked to")
            cluster.run(0.1)
        if server.process:
            break
        server.start()
        assert server.process and server.whole
        cluster.verify()
    assert len(server.files("log.")) > logs and server.promise.accepted_epoch > epoch


def test_damage_is_not_taken_for_a_torn_tail_so_the_shorter_log_wins_no_vote():
    cluster, a, b, c = ensemble()
    c.kill()
    writer = cluster.client(a)
    create = writer.create("/t", padding=20)
    writer.create("/later")
    b.crash()
    a.kill()
    damage_value(b, create)
    b.start()
    c.start()
    assert b.promise.standing is Standing.DAMAGED
    assert_no_leader(cluster)

    a.start()
    assert cluster.client(b).exists("/t")
    cluster.verify()
    assert b.whole


_HARMS = {
    "flip": lambda disk, path, size: disk.flip(path, disk.random.randrange(size)),
    "zero": lambda disk, path, size: disk.zero(path, disk.random.randrange(size), 512),
    "shorten": lambda disk, path, size: disk.shorten(path, disk.random.randrange(size)),
    "delete": lambda disk, path, size: disk.delete(path),
}


@pytest.mark.parametrize("harm", _HARMS)
@pytest.mark.parametrize("kind", ["log.", "snapshot.", "manifest."])
@pytest.mark.parametrize("victim_count", [1, 2])
def test_silent_damage_is_repaired_from_one_intact_copy(victim_count, kind, harm):
    cluster, *servers = ensemble()
    client = cluster.client()
    client.create("/t")
    write_until(client, lambda: all(server.files("snapshot.") for server in servers))
    client.vanish()
    cluster.run(1)  # An idle log is sealed.
    for server in servers:
        server.crash()
    for server in servers[:victim_count]:
        server.tampered = True
        for path in server.files(kind):
            _HARMS[harm](server.disk, path, len(server.disk.content(path).rstrip(b"\0")))
    cluster.start()
    assert cluster.client(servers[0]).exists("/t")
    cluster.verify()


def test_a_read_that_fails_at_any_step_of_recovery_loses_nothing():
    cluster, server = ensemble(1)
    client = cluster.client()
    write_until(client, lambda: server.files("snapshot."))
    client.create("/t")
    server.disk_may_fail = True
    for operation in count(1):
        server.kill()
        server.disk.fail_at(operation)
        server.start()
        if server.process:
            break
        assert isinstance(server.failure, OSError)
    server.mend_disk()
    assert operation > 10 and cluster.client().exists("/t")
    cluster.verify()


@pytest.mark.parametrize("voters", [1, 3])
def test_nothing_is_served_once_every_copy_of_a_write_is_damaged(voters):
    cluster, *servers = ensemble(voters)
    create = cluster.client().create("/t", padding=20)
    cluster.run(1)
    for server in servers:
        server.crash()
        damage_value(server, create)
    cluster.start()
    assert_no_leader(cluster)
    assert voters > 1 or isinstance(servers[0].failure, DamageError)


@pytest.mark.parametrize("loopback", [False, True])
def test_a_wiped_voter_and_a_lagging_one_wait_for_the_third(loopback):
    cluster, a, b, c = ensemble(loopback=loopback)
    c.kill()
    cluster.client(a).create("/t")
    b.kill()
    a.kill()
    b.wipe()
    b.start()
    c.start()
    assert_no_leader(cluster)

    a.start()
    assert cluster.client(b).exists("/t")
    cluster.verify()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("cache", ["kept", "dropped"])
def test_a_failed_fsync_is_never_acknowledged_and_its_tail_is_not_trusted(cache, seed):
    cluster, a, b, c = ensemble(seed=seed)
    c.kill()
    writer = cluster.client(a)
    cluster.run(1)
    acks = record(cluster, Ack, sender=b)
    b.fail_next_sync()
    create = begin_create(writer, "/t", padding=1200)
    cluster.run(0.5)
    assert isinstance(b.failure, OSError) and not acks and not create.done

    if cache == "dropped":
        b.crash()
    b.start()
    cluster.run_until(lambda: create.done)
    assert create.err == 0
    a.crash()
    b.crash()  # Now only what really reached its device is left.
    b.start()
    c.start()
    assert cluster.client(c).exists("/t")
    cluster.verify()
