"""Sessions that one server knows alone, and read-only mode."""

from tests.sim import model
from tests.sim.server import LOG
from tests.sim.stories import begin_create, ensemble


def test_a_local_session_re_attaches_only_after_its_writes_in_flight():
    cluster, a, b, c = ensemble(local_sessions_enabled=True)
    client = cluster.client(b)
    session = client.session
    a.hang_disk([LOG])
    c.hang_disk([LOG])
    begin_create(client, "/t")
    cluster.run_until(lambda: b.replica.origin.pending)
    client.hang_up()
    cluster.run(2.1)
    cluster.heal()
    assert client.call(model.Exists("/t")).err == 0
    assert client.session is session
    cluster.verify()


def test_a_read_only_server_does_not_call_a_session_expired_that_it_has_missed():
    cluster, a, _, c = ensemble(read_only_mode_enabled=True)
    cluster.isolate(c)
    cluster.run_until(lambda: c.replica.read_only)
    client = cluster.add_client([a], accepts_read_only=True)
    cluster.run_until(lambda: client.connected)
    session, client.servers = client.session, [c]
    client.hang_up()
    cluster.run(3)
    cluster.heal()
    client.create("/t")
    assert client.session is session
    cluster.verify()
