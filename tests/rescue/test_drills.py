"""Disasters, with real processes and running clients."""

import os
import re
import shutil
import stat

from tests.harness import protocol as wire
from tests.harness.commands import zkpy
from tests.harness.waiting import wait_for
from tests.rescue.drill import Bystanders, create, names


def join_id(output):
    return re.search(r"--join (\w+)", output)[1]


def test_every_disk_is_lost_and_each_member_is_restored_from_one_backup(make_cluster, tmp_path):
    cluster, file = make_cluster(3), tmp_path / "backup"
    with Bystanders(cluster) as clients:
        create(cluster.leader(), "/before")
        assert "verified" in zkpy("backup", cluster.followers()[0].zoo_cfg, file)
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        create(cluster.leader(), "/after")
        cluster.leader().stop()  # An epoch that the backup does not know of.
        cluster.start()
        clients.see_latest()
        assert "stop it first" in zkpy("restore", cluster.servers[0].zoo_cfg, file, status=1)
        cluster.kill()
        for server in cluster.servers:
            shutil.rmtree(server.data_dir / "zkpy")
        first, second, third = cluster.servers
        ids = {join_id(zkpy("restore", first.zoo_cfg, file))}
        ids.add(join_id(zkpy("restore", third.zoo_cfg, file, "--epoch", 2_000_000_000)))
        ids.add(join_id(zkpy("restore", second.zoo_cfg, file, "--epoch", 1_000_000_000)))
        cluster.start()

        assert len(ids) == 3
        clients.check_expired()
        assert [names(server) for server in cluster.servers] == [["before"]] * 3
        assert "Turning away" not in cluster.logs()


def test_an_old_majority_neither_undoes_a_restore_nor_merges_with_it(make_cluster, tmp_path):
    cluster, file = make_cluster(3), tmp_path / "backup"
    restored, emptied, joined = cluster.servers
    create(restored, "/before")
    zkpy("backup", restored.zoo_cfg, file)
    create(restored, "/after")
    restored.stop()
    ensemble_id = join_id(zkpy("restore", restored.zoo_cfg, file))
    restored.start()
    for server in cluster.servers:
        wait_for(lambda server=server: f"--join {ensemble_id}" in server.log(), f"the refusal of {server}")
    wait_for(lambda: "another ensemble's: [2, 3]; restored" in restored.http("/readyz").text, "the reason")
    assert restored.mode() is None

    emptied.stop()
    joined.stop()
    shutil.rmtree(emptied.data_dir / "zkpy")
    assert "zkpy.replaced-" in zkpy("rebuild", joined.zoo_cfg, "--join", ensemble_id)
    cluster.start()
    assert [names(server) for server in cluster.servers] == [["before"]] * 3

    # The same file again, on one member: the ensemble that it once began is now the old one.
    create(restored, "/later")
    restored.stop()
    again = join_id(zkpy("restore", restored.zoo_cfg, file))
    restored.start()
    wait_for(lambda: f"--join {again}" in restored.log(), "the second refusal")
    assert restored.mode() is None


def test_an_ensemble_is_rebuilt_from_a_survivor_that_had_fallen_behind(make_cluster):
    cluster = make_cluster(3, config={"reconfigEnabled": "true"})
    with Bystanders(cluster) as clients:
        survivor = cluster.followers()[0]
        others = [server for server in cluster.servers if server is not survivor]
        create(survivor, "/kept")
        survivor.stop()
        create(cluster.leader(), "/lost")
        cluster.leader().stop()
        next(server for server in others if not server.running).start()
        clients.see_latest()
        cluster.kill()
        shutil.rmtree(others[0].data_dir / "zkpy")

        assert "confirm with --yes" in zkpy("rebuild", survivor.zoo_cfg, status=1)
        assert not list(survivor.data_dir.glob("zkpy.*"))
        ensemble_id = join_id(zkpy("rebuild", survivor.zoo_cfg, "--yes"))
        assert "nothing was changed" in zkpy("rebuild", survivor.zoo_cfg, "--join", ensemble_id)
        for server in others:
            zkpy("rebuild", server.zoo_cfg, "--join", ensemble_id)
        cluster.start()

        clients.check_expired()
        assert [names(server) for server in cluster.servers] == [["kept"]] * 3


def test_a_backup_holds_what_a_lagging_member_lacked_or_says_that_it_may_not(make_cluster, tmp_path):
    cluster, file = make_cluster(3), tmp_path / "out" / "backup"
    file.parent.mkdir()
    leader, (laggard, other) = cluster.leader(), cluster.followers()
    laggard.pause()
    zxid = create(leader, "/acknowledged")
    assert "cannot confirm" in zkpy("backup", laggard.zoo_cfg, file, "--timeout", 0, status=1)
    assert not os.listdir(file.parent)
    laggard.resume()
    assert int(re.search(r"zxid (\w+)", zkpy("backup", laggard.zoo_cfg, file))[1], 16) > zxid
    assert b"/acknowledged" in file.read_bytes()

    leader = cluster.leader()
    with leader.client() as client:
        for follower in cluster.followers():
            follower.pause()
        client.send(wire.create("/uncommitted"))
        (log,) = (leader.data_dir / "zkpy").glob("log.*")
        wait_for(lambda: b"/uncommitted" in log.read_bytes(), "the leader to log it")
        output = zkpy("backup", leader.zoo_cfg, file, "--timeout", 0, "--unconfirmed")
    assert "warning: it may lack acknowledged writes" in output
    assert b"/uncommitted" not in file.read_bytes() and b"/acknowledged" in file.read_bytes()
    other.kill()
    assert "this member is stopped" in zkpy("backup", other.zoo_cfg, file, status=1)


def test_a_standalone_server_is_restored_with_clients_running(make_cluster, tmp_path):
    cluster, file = make_cluster(config={"dataLogDir": tmp_path / "log"}), tmp_path / "backup"
    (server,) = cluster.servers
    with Bystanders(cluster) as clients:
        create(server, "/before")
        server.kill()
        zkpy("backup", server.zoo_cfg, file)
        cluster.start()
        create(server, "/after")
        clients.see_latest()
        server.stop()
        assert zkpy("restore", server.zoo_cfg, file).count("is kept in") == 2
        cluster.start()
        clients.check_expired()
        assert names(server) == ["before"]
