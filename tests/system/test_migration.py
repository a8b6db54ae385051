"""The sample of ZooKeeper's data under real servers and the `zkpy export` command."""

import shutil

import pytest

from tests.apache import data
from tests.harness import protocol
from tests.harness.commands import export
from zkpy.replica.passwords import apache_password

(SESSION,) = data.SESSIONS


def on_sample(make_cluster, size=1, **options):
    cluster = make_cluster(size, start=False, **options)
    for server in cluster.servers:
        shutil.copytree(data.SAMPLE / "version-2", server.data_dir / "version-2")
    return cluster


def check(server):
    resumed = {"session_id": SESSION, "password": apache_password(SESSION), "last_zxid": data.LAST_ZXID}
    with server.client(**resumed) as client:
        assert client.session_id == SESSION
        client.ok(protocol.auth("digest", "alice:sample-one"))
        config = {"/zookeeper/config": None}
        assert data.read_tree(client) | config == data.EXPECTED | config


def test_there_back_and_there_again(make_cluster, tmp_path):
    cluster = on_sample(make_cluster)
    (server,) = cluster.servers
    cluster.start()
    check(server)
    with server.client() as client:
        assert client.password != apache_password(client.session_id)
    online = export(server, tmp_path / "out")
    assert online.stdout.startswith("Exported 35 znodes and 2 sessions, at zxid 0x100000002")
    assert all(text in online.stderr for text in ("is running", "of 1 of these", "extendedTypesEnabled"))
    assert "stop it first" in export(server, "--in-place").stderr
    assert export(server).returncode == 2
    server.stop()
    assert export(server, "--in-place").returncode == 0
    cluster.start()
    check(server)


@pytest.mark.parametrize("absent", [["log.34"], ["log.34", "log.1d"]], ids=["behind", "behind its snapshot"])
def test_members_whose_logs_end_at_different_points(make_cluster, absent):
    cluster = on_sample(make_cluster, 3)
    first, second, third = (server.data_dir / "version-2" for server in cluster.servers)
    for name in absent:
        (first / name).unlink()
    if len(absent) == 1:
        (third / "log.44").write_bytes(data.log_file(data.create(0x44, "/never-committed")))
        for server in cluster.servers[:2]:
            server.start()
        cluster.leader()
    cluster.start()
    for server in cluster.servers:
        check(server)
    assert "highest zxid" in export(cluster.servers[0], second.parent / "out").stdout


@pytest.mark.parametrize("size", [1, 3])
def test_a_gap_stops_the_start(make_cluster, size):
    server = on_sample(make_cluster, size).servers[0]
    (server.data_dir / "version-2/log.1d").unlink()
    server.start()
    assert server.process.wait(30) == 3
    assert "version-2/log.34: goes on at 0x34" in server.log()
    assert "Traceback" not in server.log()
