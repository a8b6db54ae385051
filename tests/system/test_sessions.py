import time

import pytest

from tests.harness import protocol
from tests.harness.protocol import EPHEMERAL, NO_NODE, Op
from tests.harness.waiting import wait_for
from tests.system.faults import each_crash, kill_all

SHORT_SESSIONS = {"tickTime": 200, "syncLimit": 25, "initLimit": 50, "maxSessionTimeout": 60_000}
QUICK_REAPING = ["-Dznode.container.checkIntervalMs=50", "-Dzookeeper.extendedTypesEnabled=true"]


def is_gone(client, path):
    return client.call(protocol.exists(path)).err == NO_NODE


def assert_expired(client, server):
    with client.reattach(server.address) as again:
        assert (again.session_id, again.timeout_ms, again.password) == (0, 0, bytes(16))
        assert again.read_until_closed() == b""


@pytest.mark.parametrize(("asked_ms", "granted_ms"), [(-1, 4000), (1, 4000), (9000, 9000), (10**6, 40_000)])
def test_the_timeout_is_clamped_to_2_and_20_ticks(make_cluster, asked_ms, granted_ms):
    with make_cluster().leader().client(timeout_ms=asked_ms) as client:
        assert client.timeout_ms == granted_ms


@pytest.mark.parametrize("size", [1, 3])
def test_a_silent_session_expires_but_never_early(make_cluster, size):
    cluster = make_cluster(size, config=SHORT_SESSIONS)
    home = (cluster.followers() or cluster.servers)[0]
    with cluster.leader().client() as watcher, home.client(timeout_ms=1000) as silent:
        last_word = time.monotonic()
        silent.ok(protocol.create("/mine", flags=EPHEMERAL))
        watcher.ok(protocol.sync("/"))
        watcher.ok(protocol.exists("/mine", watch=True))
        event = watcher.receive()
        assert (event.type, event.path) == (2, "/mine")
        assert time.monotonic() - last_word >= 1
        assert silent.read_until_closed() == b""
        assert_expired(silent, cluster.leader())


def test_pings_to_a_follower_keep_a_session_alive(make_cluster):
    cluster = make_cluster(3, config=SHORT_SESSIONS)
    follower = cluster.followers()[0]
    with follower.client(timeout_ms=1500) as pinging, follower.client(timeout_ms=3000) as silent:
        pinging.ok(protocol.create("/pinging", flags=EPHEMERAL))
        silent.ok(protocol.create("/silent", flags=EPHEMERAL))
        with follower.client() as watcher:
            wait_for(
                lambda: pinging.call(protocol.PING) and is_gone(watcher, "/silent"), "the longer timeout"
            )
            assert not is_gone(watcher, "/pinging")


def test_a_session_moves_from_server_to_server(make_cluster):
    cluster = make_cluster(3)
    client = cluster.servers[-1].client()
    session_id = client.session_id
    client.ok(protocol.create("/mine", flags=EPHEMERAL))
    for server in cluster.servers:
        with client as old:
            client = old.reattach(server.address)
            assert old.read_until_closed() == b""
        assert client.ok(protocol.set_data("/mine", b"")).ephemeral_owner == session_id
    with client, cluster.servers[0].client() as other:
        client.ok(protocol.CLOSE_SESSION)
        other.ok(protocol.sync("/"))
        assert is_gone(other, "/mine")
        assert_expired(client, cluster.servers[1])


def test_a_session_outlives_a_restart(make_cluster, connect):
    cluster = make_cluster()
    client = connect(cluster)
    client.create("/mine", ephemeral=True)
    session = client.client_id
    for restart in (kill_all, lambda cluster: (cluster.stop(), cluster.start())):
        restart(cluster)
        assert client.retry(client.set, "/mine", b"").ephemeralOwner == session[0]
        assert client.client_id == session


@each_crash
def test_after_a_crash_only_the_abandoned_session_expires(make_cluster, connect, crash):
    cluster = make_cluster(3, config=SHORT_SESSIONS)
    client = connect(cluster)
    client.create("/kept", ephemeral=True)
    with cluster.leader().client(timeout_ms=1500) as abandoned:
        abandoned.ok(protocol.create("/abandoned", flags=EPHEMERAL))
    crash(cluster)
    client.retry(client.sync, "/")
    wait_for(lambda: not client.retry(client.exists, "/abandoned"), "the abandoned session to expire")
    assert client.exists("/kept").ephemeralOwner == client.client_id[0]


def test_a_rolling_restart_expires_no_session(make_cluster, connect):
    cluster = make_cluster(3)
    client = connect(cluster)
    client.create("/mine", ephemeral=True)
    session = client.client_id
    for server in [cluster.leader(), *cluster.followers()]:
        server.stop()
        cluster.start()
        assert client.retry(client.set, "/mine", b"").ephemeralOwner == session[0]
    assert client.client_id == session


@pytest.mark.parametrize("size", [1, 3])
def test_containers_and_ttl_znodes_are_reaped_even_after_a_restart(make_cluster, size):
    cluster = make_cluster(size, flags=QUICK_REAPING)
    with cluster.servers[0].client() as client:
        for path in ("/emptied", "/never-used", "/in-use"):
            client.ok(protocol.create(path, flags=protocol.CONTAINER, op=Op.CREATE_CONTAINER))
        for path in ("/lapsed", "/parent"):
            ttl = protocol.create(path, flags=protocol.TTL, op=Op.CREATE_TTL, ttl_ms=1)
            client.ok(protocol.multi([ttl, protocol.create(f"{path}/child")]))
        client.ok(protocol.create("/fresh", flags=protocol.TTL, op=Op.CREATE_TTL, ttl_ms=3_600_000))
        client.ok(protocol.create("/emptied/child"))
        client.ok(protocol.create("/in-use/child"))
    kill_all(cluster)
    with cluster.servers[-1].client() as client:
        client.ok(protocol.delete("/emptied/child"))
        client.ok(protocol.delete("/lapsed/child"))
        wait_for(lambda: is_gone(client, "/emptied") and is_gone(client, "/lapsed"), "the reaper")
        left = client.ok(protocol.get_children("/"))
        assert sorted(left) == ["fresh", "in-use", "never-used", "parent", "zookeeper"]
