"""What clients are promised while their server or its leader is in trouble."""

import pytest

from tests.harness import protocol as wire
from tests.sim import model
from tests.sim.network import one_way
from tests.sim.stories import at_every_step, begin_create, ensemble
from zkpy.zab.messages import CONTROL, DATA


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_pipelined_writes_and_watches_outlive_a_leader_that_ends_at_any_step(end):
    def story(interrupt):
        cluster, a, b, c = ensemble()
        writer, watcher = cluster.client(b), cluster.client(c)
        watcher.call(model.Exists("/t", watch=True))
        calls = [begin_create(writer, "/t"), begin_create(writer, "/t"), *writer.send(model.SYNC)]
        calls.append(begin_create(writer, "/t/child"))
        interrupt(cluster, lambda: calls[-1].done)
        getattr(a, end)()
        cluster.run_until(lambda: calls[-1].done and watcher.session.heard and not a.process, within_s=0.5)

        assert [call.err for call in calls] == [0, model.NODE_EXISTS, 0, 0]
        assert (writer.disconnects, watcher.disconnects) == (0, 0)
        cluster.verify()

    at_every_step(story)


def test_a_leader_that_is_unaware_of_its_successor_answers_no_sync():
    cluster, a, b, c = ensemble()
    reader, writer = cluster.client(a), cluster.client(b)
    cluster.isolate(a)
    b.reset_link(a)
    c.reset_link(a)
    writer.create("/t")
    sync, read = reader.send(model.SYNC, model.Exists("/t"))
    cluster.run(0.5)
    assert a.leading and not sync.done

    cluster.heal()
    cluster.run_until(lambda: read.done)
    assert read.err == 0
    cluster.verify()


@pytest.mark.parametrize("home", [0, 1], ids=["leader", "follower"])
def test_a_lock_holder_gives_up_before_its_session_expires_though_no_close_reaches_it(home):
    cluster, *servers = ensemble()
    holder = cluster.client(servers[home], timeout_s=6)
    holder.create("/lock", wire.EPHEMERAL)
    holder.socket.close_from_server = lambda: setattr(holder.socket, "severed", True)
    cluster.isolate(servers[home])

    cluster.run_until(lambda: not holder.connected)
    assert not cluster.ledger.closed
    cluster.run_until(lambda: holder.session.id in cluster.ledger.closed)
    cluster.client(servers[2]).create("/lock", wire.EPHEMERAL)
    cluster.verify()


def test_a_write_that_was_held_up_cannot_overtake_what_its_client_did_elsewhere():
    cluster, a, b, c = ensemble()
    client = cluster.client(b)
    cluster.network.block(one_way([b.id], [a.id], [DATA]))
    late = begin_create(client, "/late")
    cluster.run(0.1)
    client.servers = [c]
    client.hang_up()
    client.create("/since")

    cluster.heal()
    cluster.check_idle()
    assert not late.committed
    cluster.verify()


def test_a_server_that_restarts_at_the_same_wall_time_does_not_reuse_a_session_id():
    cluster, server = ensemble(1)
    client = cluster.client()
    closed_id = client.session.id
    client.write(model.CloseSession())
    client.vanish()
    server.kill()
    server.wall_offset_s -= cluster.timeline.now_s
    server.start()
    assert cluster.client().session.id != closed_id


def test_a_session_does_not_expire_while_the_report_of_its_last_request_is_late():
    cluster, a, b, _ = ensemble(silence_limit_ms=5000)
    client = cluster.client(b, timeout_s=3)
    cluster.run(0.9)
    cluster.network.block(one_way([b.id], [a.id], [CONTROL]))
    blocked_s = cluster.timeline.now_s
    client.write(model.PING)
    client.vanish()

    cluster.run_until(lambda: cluster.ledger.closed)
    assert cluster.timeline.now_s >= blocked_s - b.peer.heartbeat_s + 3
    cluster.verify()


def test_requests_held_for_a_slow_reader_go_on_when_it_has_drained():
    cluster, _, b, _ = ensemble(slow_readers=1.0)
    client = cluster.client(b)
    calls = []
    for _ in range(20):
        calls += client.send(model.GetChildren("/"))
        cluster.run(0.002)
    cluster.run_until(lambda: calls[-1].done, within_s=2)
    assert {call.err for call in calls} == {0}
    assert cluster.ledger.coverage["requests held for a slow reader"]
    cluster.verify()
