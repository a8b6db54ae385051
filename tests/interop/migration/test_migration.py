"""From live Apache ZooKeeper servers to zkpy and back, on one zoo.cfg and one set of folders."""

import re
import shlex
import shutil

import pytest

from tests.apache.data import read_tree
from tests.harness import apache, protocol
from tests.harness.apache import QUICK_JVM
from tests.harness.cluster import APACHE, ZKPY
from tests.harness.commands import export
from tests.harness.protocol import Op
from tests.harness.waiting import wait_for
from tests.interop.migration.load import TIMEOUT_MS, Load

CONFIG = {
    "tickTime": 500,
    "initLimit": 40,
    "syncLimit": 20,
    "maxSessionTimeout": TIMEOUT_MS,
    "snapCount": 200,
    "preAllocSize": 64,
    "extendedTypesEnabled": "true",
    "zkpy.apacheSessionPasswords": "true",
}
OLD_RELEASE = "org.apache.zookeeper:zookeeper:3.4.14"


@pytest.fixture
def apache_cluster(make_cluster):
    def make(size, **config):
        cluster = make_cluster(size, APACHE, start=False, config=CONFIG | config, flags=QUICK_JVM)
        for server, method in zip(cluster.servers, ("snappy", "gz", None), strict=False):
            server.config["snapshot.compression.method"] = method
        cluster.servers[0].config["dataLogDir"] = cluster.servers[0].folder / "logs"
        return cluster

    return make


def switch(server, kind):
    """Of a server that is down."""
    if kind == APACHE:
        result = export(server, "--in-place")
        assert result.returncode == 0, result.stderr
        assert "expired" not in result.stderr
    server.kind = kind
    server.start()


def switch_all(cluster, kind):
    cluster.kill()
    for server in cluster.servers:
        switch(server, kind)
    cluster.start()


def check_digests(cluster):
    for server in cluster.servers:
        assert not re.search("lacks the digest|differs from the quorum", server.log())


def check_export_digest(server):
    """ZooKeeper logs the digest in the snapshot that it starts from, and then the one that it computes."""
    stated, computed = re.findall(r"digest (?:value as|is) (\d+)", server.log())[-2:]
    assert stated == computed


def furnish(client, containers=True):
    """Znodes of every kind."""
    quota = "/zookeeper/quota/limited"
    for request in [
        protocol.create("/limited", b"abc"),
        protocol.create(quota),
        protocol.create(f"{quota}/zookeeper_limits", b"count=10,bytes=-1"),
        protocol.create(f"{quota}/zookeeper_stats", b"count=0,bytes=0"),
        *[protocol.create("/limited/n-", b"12345", protocol.SEQUENTIAL)] * 3,
        protocol.delete("/limited/n-0000000001"),
        protocol.create("/null", None, acl=[(17, "world", "anyone"), (31, "digest", "bob:hash")]),
        protocol.create("/mine", flags=protocol.EPHEMERAL),
    ]:
        client.ok(request)
    if containers:
        client.ok(protocol.create("/container", flags=protocol.CONTAINER, op=Op.CREATE_CONTAINER))
        client.ok(protocol.create("/ttl", flags=protocol.TTL, op=Op.CREATE_TTL, ttl_ms=10**9))


def test_standalone_there_back_and_there_again(apache_cluster):
    cluster = apache_cluster(1)
    cluster.start()
    (server,) = cluster.servers
    with Load(cluster) as load, server.client(timeout_ms=TIMEOUT_MS) as client:
        furnish(client)
        tree = read_tree(client, without="/load")
        load.progress()
        for kind in (ZKPY, APACHE, ZKPY):
            switch_all(cluster, kind)
            load.progress()
            check_digests(cluster)
            with client.reattach(server.address) as resumed:
                assert read_tree(resumed, without="/load") == tree
            if kind == ZKPY:
                # A session that zkpy opens must survive the way back too.
                opened = server.client(timeout_ms=TIMEOUT_MS)
                opened.disconnect()
            else:
                check_export_digest(server)
                with opened.reattach(server.address) as resumed:
                    assert resumed.session_id == opened.session_id
    load.check()

    server.stop()
    server.kind = APACHE
    server.start()
    assert server.process.wait(60) != 0, "a careless rollback must not serve"


def test_three_all_at_once(apache_cluster):
    cluster = apache_cluster(3, reconfigEnabled="true")
    cluster.start()
    with Load(cluster) as load:
        load.progress()
        for kind in (ZKPY, APACHE, ZKPY):
            switch_all(cluster, kind)
            load.progress()
            check_digests(cluster)
    load.check()


def test_three_one_at_a_time(apache_cluster):
    # A member that is killed as its snapshot overtakes its log would wait for the third.
    cluster = apache_cluster(3, snapCount=100_000)
    cluster.start()
    with Load(cluster) as load:
        load.progress()
        for kind in (ZKPY, APACHE, ZKPY):
            # The leader goes first, so that the old side elects and commits without it.
            for server in [cluster.leader(), *cluster.followers()]:
                server.kill()
                switch(server, kind)
                load.progress()
            cluster.start()
            check_digests(cluster)
    load.check()


@pytest.mark.parametrize(("old", "new"), [(APACHE, ZKPY), (ZKPY, APACHE)])
def test_a_proposal_that_never_committed_is_dropped_by_a_late_member(make_cluster, old, new):
    cluster = make_cluster(3, old, config=CONFIG, flags=QUICK_JVM)
    leader, followers = cluster.leader(), cluster.followers()
    with leader.client(timeout_ms=TIMEOUT_MS) as client:
        client.ok(protocol.create("/acknowledged"))
        for server in followers:
            server.pause()
        client.send(protocol.create("/proposed"))
        logs = leader.data_dir.glob
        wait_for(lambda: any(b"/proposed" in log.read_bytes() for log in logs("*/log.*")), "the proposal")
        cluster.kill()
    for server in followers:
        switch(server, new)
    cluster.leader()
    switch(leader, new)
    cluster.start()
    for server in cluster.servers:
        with server.client() as client:
            assert sorted(client.ok(protocol.get_children("/"))) == ["acknowledged", "zookeeper"]


def test_one_member_tries_zkpy_and_goes_back(apache_cluster):
    cluster = apache_cluster(3, snapCount=100_000)
    cluster.start()
    with Load(cluster) as load:
        load.progress()
        server = cluster.leader()
        server.kill()
        switch(server, ZKPY)
        wait_for(lambda: "No leader" in server.log(), "zkpy to miss its peers")
        load.progress()
        server.stop()
        switch(server, APACHE)
        cluster.start()
        load.progress()
    load.check()
    check_digests(cluster)


def test_an_export_to_another_folder(make_cluster, apache_cluster):
    source, target = make_cluster(config=CONFIG).servers[0], apache_cluster(3)
    with source.client(timeout_ms=TIMEOUT_MS) as client:
        furnish(client)
        tree = read_tree(client) | {"/zookeeper/config": None}
        assert export(source, source.folder / "out").returncode == 0
    for server in target.servers:
        shutil.copytree(source.folder / "out", server.data_dir)
    target.start()
    for server in target.servers:
        with client.reattach(server.address, last_zxid=client.last_zxid) as resumed:
            assert read_tree(resumed) | {"/zookeeper/config": None} == tree


@pytest.mark.parametrize("snap_count", [200, 100_000], ids=["with snapshots", "with logs alone"])
def test_release_3_4(make_cluster, snap_count):
    config = CONFIG | {"snapCount": snap_count, "snapshot.trust.empty": "true"}
    cluster = make_cluster(1, ZKPY, start=False, config=config)
    (server,) = cluster.servers
    # The prefix runs the old release on the same zoo.cfg, and drops zkpy's command.
    main = "org.apache.zookeeper.server.ZooKeeperServerMain"
    old = ["java", *QUICK_JVM, "-cp", apache.classpath(OLD_RELEASE), main, str(server.zoo_cfg)]
    server.prefix = ["sh", "-c", f"exec {shlex.join(old)}"]
    cluster.start()
    with Load(cluster) as load, server.client(timeout_ms=TIMEOUT_MS) as client:
        furnish(client, containers=False)
        with server.client() as brief:
            brief.ok(protocol.create("/brief", flags=protocol.EPHEMERAL))
            brief.ok(protocol.CLOSE_SESSION)
        tree = read_tree(client, without="/load")
        load.progress(30)
        assert "3.4.14" in server.word("srvr")
        server.kill()
        assert any(server.data_dir.glob("version-2/snapshot.*")) == (snap_count == 200)
        server.prefix = []
        cluster.start()
        load.progress()
        with client.reattach(server.address) as resumed:
            found = read_tree(resumed, without="/load")
    load.check()
    changed = {path for path in found if found[path] != tree.get(path)}
    assert (changed, found.keys() >= tree.keys()) == ({"/zookeeper", "/zookeeper/config"}, True)
