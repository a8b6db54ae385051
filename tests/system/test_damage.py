"""Real files, damaged between two runs of a real server."""

import shutil
from random import Random

import pytest

from tests.harness import protocol
from tests.harness.waiting import wait_for
from tests.system.trees import assert_kept, create_all, figure

SNAP_COUNT = 20
PADDING_BYTES = 1_000_000
LOG_FILE_BYTES = 64 << 20
CONFIG = {"snapCount": SNAP_COUNT, "zkpy.silenceLimitMs": 500}


def files(server, kind):
    return sorted((server.data_dir / "zkpy").glob(f"{kind}.*"))


def write_history(cluster):
    """Leaves every server with snapshots, and three more writes."""
    leader, paths = cluster.leader(), []
    for burst in range(2):
        taken = {server: figure(server, "cnt_snapshottime") for server in cluster.servers}
        while any(figure(server, "cnt_snapshottime") == count for server, count in taken.items()):
            paths += create_all(leader, [f"/a-{burst}-{len(paths)}"])
    paths += create_all(leader, [f"/a-{word}" for word in ("first", "middle", "last")])
    assert_kept(cluster.servers, paths)
    return paths


def roll_log(cluster):
    with cluster.leader().client() as client:
        client.ok(protocol.create("/padding"))
        for _ in range(LOG_FILE_BYTES // PADDING_BYTES + 2):
            client.ok(protocol.set_data("/padding", bytes(PADDING_BYTES)))
        client.ok(protocol.delete("/padding"))


def flip(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 0x10]))
    return [path]


def flip_in_newest_log(server):
    for snapshot in files(server, "snapshot"):
        if b"/a-middle" in snapshot.read_bytes():  # It would make the damaged record needless.
            snapshot.unlink()
    log = files(server, "log")[-1]
    return flip(log, log.read_bytes().index(b"/a-middle"))


def flip_in_every_older_file(server):
    older = files(server, "log")[:-1] + files(server, "snapshot")
    for path in older:
        flip(path, len(path.read_bytes().rstrip(b"\0")) // 2)
    return older


def empty_newest_log(server):
    log = files(server, "log")[-1]
    log.write_bytes(b"")
    return [log]


def remove_newest_log(server):
    log = files(server, "log")[-1]
    log.unlink()
    return [log]


def wipe(server):
    shutil.rmtree(server.data_dir)


each_loss = pytest.mark.parametrize(
    "damage", [flip_in_newest_log, flip_in_every_older_file, empty_newest_log, remove_newest_log]
)


def cluster_with_history(make_cluster, size, damage):
    cluster = make_cluster(size, config=CONFIG)
    if damage is flip_in_every_older_file:
        roll_log(cluster)
    return cluster, write_history(cluster)


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("where", ["after the last record", "at the end of the file"])
def test_rubbish_after_the_log_is_erased(make_cluster, size, where):
    cluster = make_cluster(size)
    paths = create_all(cluster.leader(), ["/a", "/b"])
    assert_kept(cluster.servers, paths)
    cluster.kill()
    for server in cluster.servers:
        log = files(server, "log")[-1]
        content = log.read_bytes()
        # A record may itself end in a few zeros.
        end = len(content.rstrip(b"\0")) + 8 if where == "after the last record" else len(content)
        with log.open("r+b") as file:
            file.seek(end)
            file.write(Random(37).randbytes(37))
    cluster.start()
    assert all("erasing a torn tail" in server.log() for server in cluster.servers)
    paths += create_all(cluster.leader(), ["/c"])
    cluster.kill()
    cluster.start()
    assert_kept(cluster.servers, paths)


@each_loss
def test_a_damaged_replica_heals_from_its_peers(make_cluster, damage):
    cluster, paths = cluster_with_history(make_cluster, 3, damage)
    victim = cluster.leader()
    victim.stop()
    damaged = damage(victim)
    cluster.start()
    assert any(path.name in victim.log() for path in damaged)
    assert_kept(cluster.servers, paths)

    # It has all of it on its own disk again, and counts.
    cluster.kill()
    pair = [victim, next(server for server in cluster.servers if server is not victim)]
    for server in pair:
        server.start()
    paths += create_all(cluster.leader(), ["/after"])
    for server in pair:
        server.wait_until_serving()
    assert_kept(pair, paths)


@each_loss
def test_a_standalone_server_that_lost_data_refuses_and_names_the_file(make_cluster, damage):
    cluster, _ = cluster_with_history(make_cluster, 1, damage)
    (server,) = cluster.servers
    server.stop()
    damaged = damage(server)
    before = {path: path.read_bytes() for path in files(server, "*")}
    server.start()
    assert server.process.wait(30) != 0
    last_line = server.log().splitlines()[-1]
    assert any(str(path) in last_line for path in damaged) and "Traceback" not in server.log()
    assert before == {path: path.read_bytes() for path in files(server, "*")}


def test_a_standalone_server_replays_its_log_in_place_of_damaged_snapshots(make_cluster):
    cluster = make_cluster(config=CONFIG)
    paths = write_history(cluster)
    (server,) = cluster.servers
    server.kill()
    damaged = flip_in_every_older_file(server)
    cluster.start()
    assert damaged and all(str(path) in server.log() for path in damaged)
    assert_kept([server], paths)


@pytest.mark.parametrize("damage", [wipe, empty_newest_log])
def test_a_replica_that_lost_data_and_a_lagging_one_wait_for_the_third(make_cluster, damage):
    cluster = make_cluster(3, config=CONFIG)
    third, (victim, lagging) = cluster.leader(), cluster.followers()
    paths = create_all(third, ["/known-to-all"])
    lagging.kill()
    paths += create_all(third, ["/missed"])
    cluster.kill()
    damage(victim)
    for server in (victim, lagging):
        server.log_file.unlink()
        server.start()
    awaited = f"waiting for servers [{third.id}]"
    wait_for(lambda: awaited in victim.log() and awaited in lagging.log(), "the logs to say who is awaited")
    assert [victim.mode(), lagging.mode()] == [None, None]
    cluster.start()
    assert_kept(cluster.servers, paths)
