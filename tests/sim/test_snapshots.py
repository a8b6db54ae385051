"""Ways in which snapshots have gone wrong in other servers."""

import pytest

from tests.harness import protocol as wire
from tests.sim import model
from tests.sim.disk import small_settings
from tests.sim.network import one_way
from tests.sim.server import BULK
from tests.sim.stories import FORGETFUL, at_every_step, ensemble, leave_behind, record, write_until
from zkpy.storage.errors import DamageError
from zkpy.zab.messages import DATA, SnapshotBegin


def begin_slow_snapshot(cluster, server, client):
    """Returns a function that tells whether it has been written."""
    server.disk_delay_s[BULK] = 0.02
    write_until(client, lambda: server.files("temporary.snapshot"))
    taken = server.peer.counters.snapshots_taken
    return lambda: server.peer.counters.snapshots_taken > taken


def test_a_snapshot_never_splits_a_multi_or_a_change_of_sessions():
    def story(interrupt):
        cluster, server = ensemble(1, storage=FORGETFUL)
        client, leaver = cluster.client(), cluster.client()
        leaver.create("/ephemeral", wire.EPHEMERAL)
        written = begin_slow_snapshot(cluster, server, client)
        client.send(model.Multi([model.Create(path, client.value()) for path in ("/one", "/two")]))
        leaver.send(model.CloseSession())
        cluster.add_client()
        interrupt(cluster, written)
        server.crash()
        server.start()
        reader = cluster.client()
        assert reader.exists("/one") == reader.exists("/two")
        cluster.verify()

    at_every_step(story)


@pytest.mark.parametrize("by_closing", [False, True], ids=["deleted", "its session closed"])
def test_a_child_that_goes_during_a_snapshot_fires_a_restored_watch_and_keeps_its_number(by_closing):
    cluster, server = ensemble(1, storage=FORGETFUL)
    owner, watcher = cluster.client(), cluster.client()
    owner.create("/queue")
    child = owner.create("/queue/n", wire.EPHEMERAL_SEQUENTIAL).value
    watcher.call(model.GetChildren("/queue", watch=True))
    watcher.socket.severed = True
    written = begin_slow_snapshot(cluster, server, owner)
    owner.write(model.CloseSession() if by_closing else model.Delete(child))
    assert not written()
    cluster.run_until(written)
    server.crash()
    server.start()

    cluster.run_until(lambda: watcher.session.heard)
    assert [(event.type, event.path) for event in watcher.session.heard] == [
        (model.CHILDREN_CHANGED, "/queue")
    ]
    assert watcher.create("/queue/n", wire.SEQUENTIAL).value == "/queue/n0000000001"
    cluster.verify()


def test_acls_that_appear_during_a_snapshot_stay_with_their_own_znodes():
    def acl(number):
        return [*wire.OPEN_ACL, (1, "ip", f"10.0.9.{number}")]

    cluster, server = ensemble(1, storage=FORGETFUL)
    client = cluster.client()
    client.write(model.Create("/1", client.value(), acl=acl(1)))
    written = begin_slow_snapshot(cluster, server, client)
    client.send(
        *[model.Create(f"/{number}", client.value(), acl=acl(number)) for number in (2, 3)],
        model.Raw(wire.set_acl("/1", acl(4))),
    )
    client.write(model.Delete("/3"))
    assert not written()
    cluster.run_until(written)
    server.crash()
    server.start()

    client = cluster.client()
    client.write(model.Create("/5", client.value(), acl=acl(5)))
    for path, number in (("/1", 4), ("/2", 2), ("/5", 5)):
        assert client.call(model.Raw(wire.get_acl(path))).value[0] == acl(number)
    cluster.verify()


def test_a_stalled_snapshot_receiver_holds_nobody_up_and_is_dropped():
    cluster, a, b, c = ensemble(storage=FORGETFUL)
    writer = cluster.client(b)
    leave_behind(cluster, c, writer)
    begun = record(cluster, SnapshotBegin, sender=a)
    c.start()
    cluster.run_until(lambda: begun)
    cluster.network.block(one_way([a.id], [c.id], [DATA]) + one_way([c.id], [a.id], [DATA]))
    for _ in range(100):
        writer.set("/", padding=300)

    assert c.process.links[a.id].waiting_bytes < cluster.bounds.window_bytes
    learner = a.peer.role.learners[c.id]
    cluster.run_until(lambda: c.id not in a.peer.role.learners, within_s=a.peer.init_limit_s + 1)
    assert learner.dropped and not a.peer.machine.state.captures
    assert writer.disconnects == 0
    cluster.verify()


def test_a_leader_whose_snapshot_disk_hangs_goes_on_committing():
    cluster, a, b, _ = ensemble()
    writer, term = cluster.client(b), a.peer.role
    begin_slow_snapshot(cluster, a, writer)
    a.hang_disk([BULK])
    for _ in range(30):
        writer.set("/", padding=300)
        cluster.run(0.2)
    assert a.peer.role is term and a.peer.bulk_lane.running
    cluster.verify()


def test_purging_counts_only_snapshots_that_read_back_whole():
    cluster, server = ensemble(1, storage=small_settings(log_budget_bytes=0, snap_retain_count=4))
    client = cluster.client()
    client.create("/t")

    def take_snapshot():
        taken = server.peer.counters.snapshots_taken
        write_until(client, lambda: server.peer.counters.snapshots_taken > taken)
        cluster.run_until(lambda: not server.peer.bulk_lane.queue)

    for _ in range(4):
        take_snapshot()
    good, *newest = server.files("snapshot.")
    for path in newest:
        server.disk.flip(path, 100)
    take_snapshot()
    server.crash()
    assert server.files("snapshot.")[0] == good

    server.disk.flip(server.files("snapshot.")[-1], 100)
    server.start()
    assert cluster.client().exists("/t")
    cluster.verify()


@pytest.mark.parametrize("voters", [1, 3])
@pytest.mark.parametrize("emptied", [False, True], ids=["removed", "emptied"])
def test_a_server_that_has_lost_every_snapshot_serves_no_partial_tree(voters, emptied):
    cluster, server, *_ = ensemble(voters, storage=FORGETFUL)
    client = cluster.client(server)
    client.create("/t")
    first_log = server.files("log.")[0]
    write_until(client, lambda: first_log not in server.files("log."))
    server.kill()
    server.tampered = True
    for path in server.files("snapshot."):
        server.disk.shorten(path, 0) if emptied else server.disk.delete(path)
    server.start()

    if voters == 1:
        assert isinstance(server.failure, DamageError) and "snapshot" in str(server.failure)
    else:
        assert cluster.client(server).exists("/t")
        cluster.verify()
