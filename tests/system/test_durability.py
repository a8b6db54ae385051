import itertools
import threading
from contextlib import contextmanager, suppress

import pytest

from tests.harness import protocol
from tests.harness.waiting import wait_for
from tests.system.faults import kill_all, kill_leader
from tests.system.trees import assert_kept, create_all


@contextmanager
def writers(cluster):
    """Keep creates in flight on every server. Yields the list of those that were acknowledged."""
    acknowledged, errors = [], []
    finished = threading.Event()

    def write(server):
        paths = (f"/w{server.id}-{number}" for number in itertools.count())
        while not finished.wait(0.01):
            with suppress(OSError), server.client() as client:
                while not finished.is_set():
                    burst = list(itertools.islice(paths, 8))
                    client.send(*(protocol.create(path, path) for path in burst))
                    for path in burst:
                        (errors if client.reply().err else acknowledged).append(path)

    threads = [threading.Thread(target=write, args=[server]) for server in cluster.servers]
    for thread in threads:
        thread.start()
    try:
        yield acknowledged
    finally:
        finished.set()
        for thread in threads:
            thread.join()
    assert not errors


@pytest.mark.parametrize("snap_count", [None, 100])
@pytest.mark.parametrize(("size", "crash"), [(1, kill_all), (3, kill_all), (3, kill_leader)])
def test_no_acknowledged_write_is_lost(make_cluster, size, crash, snap_count):
    cluster = make_cluster(size, config={"snapCount": snap_count})
    with writers(cluster) as acknowledged:

        def await_more_writes():
            goal = len(acknowledged) + 300
            wait_for(lambda: len(acknowledged) >= goal, "writes to go on")

        for _ in range(3):
            await_more_writes()
            crash(cluster)
            cluster.start()
        await_more_writes()
    assert_kept(cluster.servers, acknowledged)


def test_the_check_notices_a_lost_write(make_cluster, tmp_path):
    cluster = make_cluster()
    paths = create_all(cluster.leader(), ["/a"])
    cluster.leader().config["dataDir"] = tmp_path / "another"
    kill_all(cluster)
    with pytest.raises(AssertionError, match="1 acknowledged writes are lost"):
        assert_kept(cluster.servers, paths)


def test_a_leader_without_a_quorum_acknowledges_nothing(make_cluster):
    cluster = make_cluster(3)
    with cluster.leader().client(timeout_ms=4000) as client:
        for follower in cluster.followers():
            follower.pause()
        with pytest.raises(ConnectionError):
            client.call(protocol.create("/alone"))


@pytest.mark.parametrize("snap_count", [None, 100])
def test_a_stopped_follower_catches_up(make_cluster, snap_count):
    cluster = make_cluster(3, config={"snapCount": snap_count})
    leader, follower = cluster.leader(), cluster.followers()[0]
    paths = create_all(leader, ["/before"])
    assert follower.stop() in (0, 143)
    for burst in range(10):
        paths += create_all(leader, [f"/missed-{burst}-{number}" for number in range(200)])
    cluster.start()
    assert_kept(cluster.servers, paths)
    # Now every quorum needs that follower, and so what it has put on its disk.
    follower.kill()
    cluster.start()
    leader.kill()
    cluster.leader()
    follower.wait_until_serving()
    paths += create_all(follower, ["/after"])
    cluster.start()
    assert_kept(cluster.servers, paths)


def test_a_frozen_leader_is_replaced_and_rejoins(make_cluster):
    cluster = make_cluster(3)
    frozen = cluster.leader()
    paths = create_all(frozen, ["/before"])
    frozen.pause()
    paths += create_all(cluster.leader(), ["/meanwhile"])
    frozen.resume()
    wait_for(lambda: frozen.mode() == "follower", "the old leader to follow")
    assert_kept(cluster.servers, paths)


def test_the_log_goes_to_data_log_dir(make_cluster, tmp_path):
    cluster = make_cluster(config={"dataLogDir": tmp_path / "log"})
    server = cluster.leader()
    paths = create_all(server, ["/a-name-to-look-for"])
    server.kill()

    def holds_the_write(folder):
        return any(paths[0].encode() in file.read_bytes() for file in folder.rglob("*") if file.is_file())

    assert holds_the_write(tmp_path / "log")
    assert not holds_the_write(server.data_dir)
    cluster.start()
    assert_kept(cluster.servers, paths)


@pytest.mark.parametrize("key", ["dataDir", "dataLogDir"])
def test_two_servers_cannot_share_a_folder(make_cluster, tmp_path, key):
    config = {key: tmp_path / "shared"}
    owner = make_cluster(config=config)
    paths = create_all(owner.leader(), ["/before"])
    (intruder,) = make_cluster(config=config, start=False).servers
    intruder.start()
    assert intruder.process.wait(30) != 0
    assert str(tmp_path / "shared") in intruder.log()
    assert "Traceback" not in intruder.log()
    paths += create_all(owner.leader(), ["/after"])
    kill_all(owner)
    assert_kept(owner.servers, paths)
