"""The AdminServer's `snapshot` and `restore`."""

import json

from tests.harness import protocol as wire
from tests.harness.commands import zkpy
from tests.rescue.drill import Bystanders, create, names


def restore(server, body, name="restore"):
    return server.http(f"/commands/{name}", "POST", trusted=True, body=body)


def test_a_restore_on_one_member_reaches_all_and_the_tools_follow_it(make_cluster, tmp_path):
    cluster = make_cluster(3)
    leader, (asked, absent) = cluster.leader(), cluster.followers()
    with Bystanders(cluster) as clients, leader.client() as client:
        create(leader, "/before")
        client.pipeline(wire.create(f"/before/{n}", bytes(200_000)) for n in range(20))  # Many chunks.
        taken = leader.http("/commands/snapshot", trusted=True)
        assert taken.headers["Content-Type"] == "application/octet-stream"
        assert int(taken.headers["snapshot_size"]) == len(taken.body)
        assert int(taken.headers["last_zxid"], 16) == client.last_zxid
        after_zxid = create(leader, "/after")
        config = client.ok(wire.get_data("/zookeeper/config"))
        clients.see_latest()
        absent.kill()

        answer = restore(asked, taken.body)
        assert answer.json() == {
            "last_zxid": int(taken.headers["last_zxid"], 16),
            "command": "restore",
            "error": None,
        }
        cluster.start()
        clients.check_expired()
    assert [names(server) for server in cluster.servers] == [["before"]] * 3
    with asked.client() as client:
        assert client.ok(wire.get_data("/zookeeper/config")) == config
        assert client.ok(wire.get_data("/before/19"))[0] == bytes(200_000)

    events = json.loads(zkpy("history", "/raw", "--json", "--config", asked.zoo_cfg))["events"]
    assert [event["action"] for event in events] == ["create", "set", "restore"]
    zkpy("recover", "/after", "--at", hex(after_zxid), "--yes", "--config", asked.zoo_cfg)
    cluster.kill()
    zkpy("export", asked.zoo_cfg, tmp_path / "out")
    exported = next((tmp_path / "out").rglob("snapshot.*")).read_bytes()
    assert b"/before/19" in exported and b"/raw" not in exported
    cluster.start()
    assert [names(server) for server in cluster.servers] == [["after", "before"]] * 3


def test_statuses(make_cluster):
    (server,) = make_cluster().servers
    assert server.http("/commands/snapshot").status == server.http("/commands/rest", "POST").status == 401
    assert server.http("/commands/snap", headers={"Authorization": "digest any:body"}).status == 403
    kept = server.http("/commands/snap?streaming=false", trusted=True)
    body = (server.data_dir / "zkpy-admin.snapshot").read_bytes()
    assert kept.json() == {"command": "snapshot", "error": None}
    assert (kept.headers["last_zxid"], int(kept.headers["snapshot_size"])) == ("0x0", len(body))
    assert server.http("/commands/snapshot", trusted=True).status == 429

    zxid = create(server, "/a")
    assert restore(server, None).status == 400
    cut = restore(server, body[:-60])
    assert cut.status == 500 and "nothing was restored: the snapshot is cut short" in cut.json()["error"]
    assert f"Zxid: {zxid:#x}" in server.word("srvr")
    assert restore(server, body, "rest").status == 200
    assert names(server) == []
    assert restore(server, body).status == 429


def test_both_can_be_switched_off(make_cluster):
    config = {"admin.snapshot.enabled": "false", "admin.restore.enabled": "false"}
    (server,) = make_cluster(config=config).servers
    assert server.http("/commands/snapshot", trusted=True).status == restore(server, b"x").status == 503
