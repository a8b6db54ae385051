"""Snapshots pass between zkpy and Apache ZooKeeper, over HTTP and as files."""

from tests.harness import protocol as wire
from tests.harness.apache import QUICK_JVM
from tests.harness.cluster import APACHE
from tests.harness.commands import zkpy

_FLAGS = ("-Dzookeeper.extendedTypesEnabled=true",)
_LOGIN = {"Authorization": "digest any:body"}  # Apache asks only for permission on the root.


def fill(server, top):
    with server.client() as client:
        client.ok(wire.create(top, None))
        client.ok(
            wire.create(f"{top}/é", bytes(range(256)), acl=((1, "world", "anyone"), (31, "ip", "10.0.0.0/8")))
        )
        client.ok(wire.create(f"{top}/container", flags=4, op=wire.Op.CREATE_CONTAINER))
        client.ok(wire.create(f"{top}/ttl", flags=5, op=wire.Op.CREATE_TTL, ttl_ms=10**9))
        client.ok(wire.create(f"{top}/n", flags=wire.SEQUENTIAL))
        client.ok(wire.delete(client.ok(wire.create(f"{top}/n", flags=wire.SEQUENTIAL))))
        client.ok(wire.set_data(f"{top}/ttl", b"again"))
    return tree(server)


def tree(server):
    found, unvisited = {}, ["/"]
    with server.client() as client:
        while unvisited:
            path = unvisited.pop()
            found[path] = client.ok(wire.get_data(path)), client.ok(wire.get_acl(path))
            children = set(client.ok(wire.get_children(path))) - {"zookeeper"}
            unvisited += [f"{path.rstrip('/')}/{name}" for name in children]
    return found


def test_each_restores_the_others_snapshot(make_cluster, tmp_path):
    config = {"admin.enableServer": "true"}
    quick = (*QUICK_JVM, "-Dfile.encoding=UTF-8")
    (theirs,) = make_cluster(1, APACHE, config=config, flags=(*_FLAGS, *quick)).servers
    (ours,) = make_cluster(flags=_FLAGS).servers
    their_tree, our_tree = fill(theirs, "/theirs"), fill(ours, "/ours")
    from_theirs = theirs.http("/commands/snapshot", headers=_LOGIN)
    from_ours = ours.http("/commands/snapshot", trusted=True)
    zkpy("backup", ours.zoo_cfg, backup := tmp_path / "backup")
    for taken in (from_theirs, from_ours):
        assert (taken.status, taken.headers["Content-Type"]) == (200, "application/octet-stream")
        assert int(taken.headers["snapshot_size"]) == len(taken.body)

    for answer, taken in (
        (ours.http("/commands/restore", "POST", trusted=True, body=from_theirs.body), from_theirs),
        (theirs.http("/commands/restore", "POST", headers=_LOGIN, body=from_ours.body), from_ours),
    ):
        zxid = int(taken.headers["last_zxid"], 16)
        assert answer.json() == {"last_zxid": zxid, "command": "restore", "error": None}
    assert (tree(ours), tree(theirs)) == (their_tree, our_tree)
    with ours.client() as client:
        assert client.ok(wire.create("/theirs/n", flags=wire.SEQUENTIAL)) == "/theirs/n0000000005"

    # Offline, and then back to Apache with the high epoch that a restore leaves.
    ours.stop()
    zkpy("restore", ours.zoo_cfg, backup)
    ours.start()
    ours.wait_until_serving()
    with ours.client() as client:
        client.ok(wire.sync("/"))
        seen = client.last_zxid
    ours.stop()
    theirs.kill()
    zkpy("export", ours.zoo_cfg, tmp_path / "back")
    theirs.config["dataDir"] = tmp_path / "back"
    theirs.start()
    theirs.wait_until_serving()
    assert tree(theirs) == our_tree
    with theirs.client(last_zxid=seen) as client:
        assert client.ok(wire.set_data("/ours", b"")).mzxid > seen > 2**32
