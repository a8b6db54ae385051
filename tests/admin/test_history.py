"""The elections and the ended sessions that a server remembers."""

from tests.sim import model
from tests.sim.stories import ensemble
from zkpy.replica.endings import Endings
from zkpy.state.records import Session
from zkpy.state.txns import SessionClosed


def test_a_failover_is_one_election_with_its_reason():
    cluster, a, b, c = ensemble()
    before = len(b.peer.elections.recent)
    a.kill()
    leader = cluster.run_until_leader()
    cluster.run_until(
        lambda: b.peer.role.serving and c.peer.role.serving and len(b.peer.elections.recent) > before
    )
    (election,) = list(b.peer.elections.recent)[before:]
    assert (election.epoch, election.leader_id) == (leader.peer.promise.accepted_epoch, leader.id)
    assert election.reason == f"the link to leader {a.id} is down"
    assert 0 < election.duration_ms < 1000


def test_every_server_knows_why_a_session_ended():
    cluster, a, b, c = ensemble()
    expired, closed = cluster.client(a, timeout_s=6), cluster.client(c)
    whys = {expired.session.id: "expired", closed.session.id: "closed"}
    addresses = {i: a.peer.machine.state.sessions[i].address for i in whys}
    closed.send(model.CloseSession())
    expired.vanish()
    for server in (a, b, c):
        recent = server.peer.machine.endings.recent
        cluster.run_until(lambda recent=recent: len(recent) == 2)
        assert {each.session_id: each.why for each in recent} == whys
        assert {each.session_id: each.address for each in recent} == addresses
        assert recent[0].time_ms < recent[-1].time_ms


def test_an_operator_ends_a_session_that_came_with_a_snapshot():
    endings = Endings()
    endings.start_from([Session(7, 30_000, b"", 0, 1, "192.0.2.1")])
    endings.on_closed(SessionClosed(7, expired=True, by_operator=True), 1234)
    assert list(endings.recent) == [(1234, 7, "192.0.2.1", "by_operator")]
