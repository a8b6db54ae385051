"""zkCleanup.sh and zkServer-initialize.sh, on the folders of real servers."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from tests.harness import protocol
from tests.harness.waiting import wait_for
from tests.system.trees import assert_kept, create_all, read_tree
from zkpy.apache.layout import kept_name
from zkpy.storage.folders import Folders
from zkpy.storage.osdisk import OsDisk
from zkpy.storage.segment import Segment

BIN = Path(__file__).resolve().parents[2] / "bin"
BY_CRON = {"snapCount": 5, "autopurge.purgeInterval": 0}


def run(script, server, *arguments):
    environ = {"PATH": os.environ["PATH"], "ZKPY_PYTHON": sys.executable, "ZOOCFGDIR": server.folder}
    return subprocess.run([BIN / script, *arguments], env=environ, capture_output=True, text=True)


def initialize(server, *arguments):
    return run("zkServer-initialize.sh", server, *arguments)


def snapshots(server):
    return sorted((server.data_dir / "zkpy").glob("snapshot.*"))


def write_until_snapshots(server, count, prefix):
    paths = []

    def enough():
        paths.extend(create_all(server, [f"/{prefix}{len(paths)}"]))
        return len(snapshots(server)) >= count

    wait_for(enough, f"{count} snapshots")
    return paths


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_cleanup_beside_a_busy_leader_loses_nothing_and_a_laggard_catches_up(make_cluster):
    cluster = make_cluster(3, config=BY_CRON)
    laggard, _ = cluster.followers()
    laggard.stop()
    leader = cluster.leader()
    paths = create_all(leader, ["/big"])
    with leader.client() as client:
        for _ in range(70):  # Past the size of one log file.
            client.ok(protocol.set_data("/big", bytes(1_000_000)))
        client.ok(protocol.set_data("/big", "/big"))
    paths += write_until_snapshots(leader, len(snapshots(leader)) + 4, "a")
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(run, "zkCleanup.sh", leader, "-n", "3") for _ in range(2)]
        while not all(each.done() for each in runs):
            paths += create_all(leader, [f"/b{len(paths)}"])
    assert [(each.result().returncode, each.result().stderr) for each in runs] == [(0, "")] * 2
    assert "/log.0.00000000\n" in "".join(each.result().stdout for each in runs)
    cluster.start()
    assert_kept(cluster.servers, paths)
    cluster.kill()
    cluster.start()
    assert_kept(cluster.servers, paths)
    assert "ERROR" not in leader.log()


def test_cleanup_counts_only_whole_snapshots(make_cluster):
    cluster = make_cluster(config=BY_CRON)
    server = cluster.leader()
    paths = write_until_snapshots(server, 6, "a")
    server.stop()
    held = snapshots(server)
    held[-1].write_bytes(held[-1].read_bytes()[:-1])
    assert run("zkCleanup.sh", server, "-n", "2").returncode == 1
    assert run("zkCleanup.sh", server, "-n", str(len(held))).stdout == ""
    done = run("zkCleanup.sh", server, server.data_dir, "-n", "3")
    assert (done.returncode, snapshots(server)) == (0, held[-4:])
    assert f"{held[-1]}: damaged" in done.stderr
    cluster.start()
    assert_kept([server], paths)


def test_a_server_that_purges_takes_cleanup_for_no_damage(make_cluster):
    server = make_cluster(config={"snapCount": 5, "autopurge.snapRetainCount": 5}).leader()
    write_until_snapshots(server, 5, "a")
    assert "Removing file" in run("zkCleanup.sh", server, "-n", "3").stdout
    assert "itself keeps only 5" in run("zkCleanup.sh", server, "-n", "9").stderr
    purged = server.log().count("purged")
    wait_for(
        lambda: create_all(server, [f"/{os.urandom(8).hex()}"]) and server.log().count("purged") > purged,
        "a purge",
    )
    assert "does not count" not in server.log()


@pytest.fixture
def unstarted(make_cluster, tmp_path):
    (server,) = make_cluster(start=False, config={"dataLogDir": tmp_path / "log"}).servers
    server.folder.mkdir(parents=True)
    server.zoo_cfg.write_text("".join(f"{key}={value}\n" for key, value in server.config.items()))
    return server


def test_initialize_makes_what_a_member_needs_once(unstarted):
    with unstarted.zoo_cfg.open("a") as file:
        file.write("datadir.autocreate=false\nserver.1=a:1:2\nserver.2=b:1:2\nserver.3=c:1:2\n")
    assert run("zkTool.sh", unstarted, "check").returncode == 2
    assert initialize(unstarted, "--myid=x").returncode == 2
    assert (
        initialize(unstarted, f"--configfile={unstarted.zoo_cfg}", "--myid=2").stdout == "Using myid of 2\n"
    )
    assert "serverId=2\n" in run("zkTool.sh", unstarted, "check").stdout
    assert (unstarted.data_dir / "initialize").exists()
    assert initialize(unstarted, "--myid", "3").returncode == 1
    assert (unstarted.data_dir / "myid").read_text() == "2\n"


def test_force_erases_a_stopped_server_only(unstarted):
    server = unstarted
    server.start()
    server.wait_until_serving()
    paths = create_all(server, ["/a"])
    done = initialize(server, "--force", "--myid=7")
    assert (done.returncode, (server.data_dir / "myid").read_text()) == (1, "1\n")
    assert "in use by another server" in done.stderr
    for arguments, kept in (([], paths), (["--force"], [])):
        server.stop()
        assert initialize(server, *arguments).returncode == (1 if kept else 0)
        server.start()
        server.wait_until_serving()
        assert list(read_tree(server)) == ["/", *kept]


@pytest.mark.parametrize("key", ["dataDir", "dataLogDir"])
@pytest.mark.parametrize("name", ["version-2", kept_name(0x1A)])
def test_apaches_folder_is_data(unstarted, tmp_path, key, name):
    parent = unstarted.config[key]
    for folder in (name, "version-2.backup"):
        (parent / folder).mkdir(parents=True)
        (parent / folder / "snapshot.0").write_text("data")
    if name != "version-2":
        (parent / "version-2").write_text("a note")
    before = contents(tmp_path)
    assert initialize(unstarted).returncode == 1
    assert contents(tmp_path) == before
    assert initialize(unstarted, "--force").returncode == 0
    assert [path.name for path in parent.glob("version-2*")] == ["version-2.backup"]


def test_force_spares_an_apache_server_that_may_be_running(unstarted):
    snapshot = unstarted.data_dir / "version-2" / "snapshot.0"
    snapshot.parent.mkdir(parents=True)
    snapshot.touch()
    with socket.create_server(unstarted.address):
        assert f"client port {unstarted.port} is in use" in initialize(unstarted, "--force").stderr
    (unstarted.data_dir / "zookeeper_server.pid").write_text(str(os.getpid()))
    assert f"process {os.getpid()} is running" in initialize(unstarted, "--force").stderr
    assert snapshot.exists()


def test_cleanup_keeps_the_log_that_a_roll_cut_short_has_not_replaced(make_cluster):
    cluster = make_cluster(config=BY_CRON)
    server = cluster.leader()
    paths = write_until_snapshots(server, 4, "a")
    server.stop()
    folders = Folders(OsDisk(), *[str(server.data_dir / "zkpy")] * 2)
    newest = Segment.load(folders, 0, 0)
    Path(folders.segment(0, 1)).write_bytes(replace(newest, number=1).header())
    assert "snapshot." in run("zkCleanup.sh", server, "-n", "3").stdout
    cluster.start()
    assert_kept([server], paths)
