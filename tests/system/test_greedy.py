"""One bad or greedy client harms nobody else. `bin/bench greedy` has the times and sizes."""

import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.harness import greedy, protocol
from tests.harness.bystander import Bystander
from tests.harness.waiting import wait_for

DESCRIPTORS = 256


@pytest.fixture
def serve(make_cluster):
    """Start a cluster with a bystander on each server, which must be served and never dropped."""
    started = []

    def serve(size=1, **options):
        cluster = make_cluster(size, config={"maxClientCnxns": 0}, **options)
        for server in cluster.servers:
            started.append((server, Bystander([server], pause_s=0.01, reads=True).__enter__()))
        return cluster

    yield serve
    for server, bystander in started:
        try:
            bystander.wait_for_writes(2)
        finally:
            bystander.__exit__()
        assert (bystander.dropped, bystander.missing_on(server)) == (0, 0)
        assert "Traceback" not in server.log()


def assert_closed_and_logged(server, connection, reason):
    name = "{}:{} ".format(*connection.local_address)

    def logged():
        return any(name in line and reason in line for line in server.log().splitlines())

    wait_for(logged, f"a log line with {name} and {reason}")
    connection.read_until_closed()


def assert_takes_a_new_session(server):
    with server.client() as client:
        client.ok(protocol.create("/newcomer"))


def test_rubbish_on_every_port(serve):
    leader = serve(3).leader()
    greedy.rubbish(leader, rounds=3)
    assert_takes_a_new_session(leader)


def assert_one_is_closed(server, clients, reason):
    wait_for(lambda: reason in server.log(), "a connection to be closed")
    first = next(line for line in server.log().splitlines() if reason in line)
    (offender,) = [client for client in clients if f"{client.session_id % 2**64:#x}" in first]
    assert_closed_and_logged(server, offender, reason)
    assert_takes_a_new_session(server)


def test_stalled_half_sent_frames_make_room(serve):
    server = serve().leader()
    with greedy.half_sent_frames(server, count=120) as clients:
        assert_one_is_closed(server, clients, "unfinished requests")


def test_uncollected_replies_make_room(serve):
    server = serve().leader()
    with greedy.uncollected_reads(server, count=300) as clients:
        assert_one_is_closed(server, clients, "uncollected replies")


def narrow_client(server, **handshake):
    """Its kernel takes little at a time, as on a real network, so the server must hold the rest."""
    client = server.client(**handshake)
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65536)
    return client


@pytest.mark.parametrize(
    "requests", [[protocol.get_data("/big")] * 4, [protocol.set_data("/big", bytes(10**6))]]
)
def test_a_rush_of_large_requests_is_slowed_and_nobody_is_closed(serve, requests):
    server = serve().leader()
    with ExitStack() as stack, ThreadPoolExecutor(200) as pool:
        clients = [stack.enter_context(narrow_client(server)) for _ in range(200)]
        clients[0].ok(protocol.create("/big", bytes(10**6)))
        codes = pool.map(lambda client: {reply.err for reply in client.pipeline(requests)}, clients)
        assert list(codes) == [{0}] * 200


def test_a_session_lives_while_its_client_pings_behind_uncollected_replies(make_cluster):
    server = make_cluster(config={"minSessionTimeout": 1000}).leader()
    with narrow_client(server, timeout_ms=1000) as slow, server.client(timeout_ms=2500) as silent:
        slow.ok(protocol.create("/big", bytes(10**6), protocol.EPHEMERAL))
        silent.ok(protocol.create("/silent", flags=protocol.EPHEMERAL))
        slow.send(*[protocol.get_data("/big")] * 20)
        with server.client() as onlooker:
            wait_for(
                lambda: slow.send(protocol.PING) or onlooker.call(protocol.exists("/silent")).err, "expiry"
            )
            onlooker.ok(protocol.exists("/big"))


def test_events_that_wait_for_a_late_reader_all_arrive_in_order(serve):
    server = serve().leader()
    path = "/" + "p" * 2000
    with narrow_client(server) as watcher, server.client() as writer:
        writer.ok(protocol.create(path))
        watcher.ok(protocol.add_watch(path, 0))
        zxids = [
            reply.zxid for _ in range(50) for reply in writer.pipeline([protocol.set_data(path, b"")] * 100)
        ]
        watcher.ok(protocol.PING)
        assert [event.zxid for event in watcher.events] == zxids


def test_replies_still_come_after_a_half_close(serve):
    server = serve().leader()
    for number in range(300):
        with server.client() as client:
            client.send(protocol.create(f"/{number}"))
            client.socket.shutdown(socket.SHUT_WR)
            assert client.reply().err == 0


def test_a_client_that_collects_late_gets_every_reply(serve):
    server = serve().leader()
    with greedy.uncollected_reads(server, count=1, depth=200) as (client,):
        assert_takes_a_new_session(server)
        assert all(len(client.read_frame()) > greedy.MEGABYTE for _ in range(200))


@pytest.mark.parametrize(("value_bytes", "depth"), [(10, 2000), (500_000, 5)])
def test_a_flood_through_a_follower_is_applied_in_full(serve, value_bytes, depth):
    follower = serve(3).followers()[0]
    assert greedy.flood(follower, value_bytes, count=8, depth=depth, rounds=2) == 8 * depth * 2


def test_200_000_watches_fire(serve):
    assert greedy.many_watches(serve().leader(), 200_000) == 200_000


def test_deep_paths(serve):
    assert greedy.deep_paths(serve().leader(), 1500) == (1499, 1500)


def test_paths_of_a_megabyte(serve):
    assert greedy.long_paths(serve().leader(), count=1) == {0, protocol.NO_NODE}


def test_closing_a_session_with_100_000_ephemerals(serve):
    assert greedy.many_ephemerals(serve().leader(), 100_000) == (100_000, 0)


def test_listing_200_000_children(serve):
    assert greedy.many_children(serve().leader(), 200_000, listings=2) == 200_000


def test_idle_connections_give_up_their_descriptors_to_sessions(serve):
    server = serve(prefixes=[greedy.descriptor_limit(DESCRIPTORS)]).leader()
    with greedy.idle_connections(server, DESCRIPTORS) as connections:
        wait_for(lambda: "limit on open files" in server.log(), "a connection to be closed")
        assert_takes_a_new_session(server)
        assert connections[0].read_until_closed() == b""


def test_sessions_leave_descriptors_for_the_disk(serve):
    leader = serve(3, prefixes=[greedy.descriptor_limit(DESCRIPTORS)] * 3).leader()
    with greedy.all_descriptors(leader, DESCRIPTORS) as admitted:
        assert 0 < len(admitted) < DESCRIPTORS
        wait_for(lambda: "Took a snapshot" in leader.log(), "a snapshot")
    assert "limit on open files" in leader.log()


def test_a_bystander_notices_lost_writes(make_cluster, tmp_path):
    cluster = make_cluster()
    server = cluster.leader()
    with Bystander([server], pause_s=0.001) as bystander:
        server.kill()
        shutil.copytree(server.data_dir, tmp_path / "old")
        cluster.start()
        bystander.wait_for_writes(20)
        server.kill()
        server.config["dataDir"] = tmp_path / "old"
        cluster.start()
        bystander.wait_for_writes(30)
    assert bystander.dropped >= 2
    assert bystander.missing_on(server) >= 15
