from concurrent.futures import ThreadPoolExecutor

import pytest

import zkpy
from tests.harness import protocol
from tests.harness.client import Client, Closed, four_letter_word
from tests.harness.protocol import NO_NODE, create, exists


def write(server, path):
    with Client(server.address) as client:
        client.ok(create(path))


def has(server, path):
    with Client(server.address) as client:
        return client.call(exists(path)).err != NO_NODE


def mode(server):
    text = four_letter_word(server.address, "srvr")
    return next((line[6:] for line in text.splitlines() if line.startswith("Mode: ")), None)


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_every_member_serves_from_the_start(size):
    with zkpy.Ensemble(size) as ensemble:
        assert ensemble.hosts.split(",") == [server.hosts for server in ensemble.servers]
        assert mode(ensemble.leader) == ("leader" if size > 1 else "standalone")
        assert [mode(server) for server in ensemble.followers] == ["follower"] * (size - 1)


def test_each_leader_in_turn_is_cut_off_and_catches_up(zookeeper_ensemble):
    ensemble = zookeeper_ensemble
    for turn in range(5):
        ensemble.partition(old := ensemble.leader)
        assert mode(old) is None
        assert mode(ensemble.leader) == "leader"
        write(ensemble.leader, f"/{turn}")
        ensemble.heal()
        assert has(old, f"/{turn}")


def test_partitions_have_sides():
    with zkpy.Ensemble(5) as ensemble:
        a, b, c, d, e = ensemble.servers
        ensemble.partition(a, b, c)
        assert {ensemble.leader, *ensemble.followers} == {a, b, c}
        ensemble.heal()
        ensemble.partition([a, b], [c])
        assert (ensemble.leader, ensemble.followers) == (None, [])
        d.stop()
        assert [mode(server) for server in (a, b, c, e, d.start())] == [None] * 5
        with pytest.raises(zkpy.ServerError, match="too few"):
            ensemble.expire_session(1)
        for strangers in ([], [zkpy.Server()], [None], [1]):
            with pytest.raises(ValueError, match="servers"):
                ensemble.partition(*strangers)


def test_members_stop_and_start(zookeeper_ensemble):
    ensemble = zookeeper_ensemble
    (first := ensemble.leader).stop()
    write(second := ensemble.leader, "/a")
    second.stop()
    assert ensemble.leader is None
    assert has(first.start(), "/a")
    ensemble.stop()
    assert not any(server.running for server in ensemble.servers)
    assert all(has(server, "/a") for server in ensemble.start().servers)


@pytest.mark.parametrize(
    "zookeeper_settings", [{}, {"localSessionsEnabled": True, "localSessionsUpgradingEnabled": True}]
)
def test_any_member_expires_any_session(zookeeper_ensemble):
    one, other = zookeeper_ensemble.followers
    with Client(one.address) as owner, Client(one.address) as reader:
        owner.ok(create("/mine", flags=protocol.EPHEMERAL))
        for client in (owner, reader):
            other.expire_session(client.session_id)
            with pytest.raises(Closed):
                client.receive()
    assert not any(has(server, "/mine") for server in zookeeper_ensemble.servers)


def test_a_member_drops_its_own_reply_and_the_ensemble_any_one(zookeeper_ensemble):
    one, other = zookeeper_ensemble.followers
    one.drop_next_reply()
    write(other, "/a")
    with pytest.raises(Closed):
        write(one, "/b")
    zookeeper_ensemble.drop_next_reply()
    with pytest.raises(Closed):
        write(other, "/c")
    write(one, "/c/d")
    assert has(one, "/b")


def test_the_leader_and_the_quorum_follow_a_reconfig():
    with zkpy.Ensemble(5, settings={"reconfigEnabled": True, "skipACL": True}) as ensemble:
        gone = [ensemble.leader, ensemble.followers[0]]
        for server in gone:
            with Client(ensemble.followers[-1].address) as client:
                client.ok(protocol.reconfig(leaving=str(ensemble.servers.index(server) + 1)))
        assert {ensemble.leader, *ensemble.followers} == set(ensemble.servers) - set(gone)
        for server in (*gone, ensemble.leader):
            server.stop()
        write(ensemble.leader, "/two-of-three")
        ensemble.leader.stop()
        for server in gone:
            server.start()
        assert ensemble.leader is None
        ensemble.stop()
        assert has(ensemble.start().leader, "/two-of-three")
        assert len(ensemble.followers) == 2


def test_one_thread_restarts_members_while_another_asks(zookeeper_ensemble):
    def restart():
        for server in zookeeper_ensemble.servers * 2:
            server.stop()
            server.start()

    with ThreadPoolExecutor(1) as executor:
        restarts = executor.submit(restart)
        while not restarts.done():
            assert zookeeper_ensemble.leader in zookeeper_ensemble.servers
        restarts.result()
