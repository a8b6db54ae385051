import re
import socket

import pytest

from tests.harness import protocol
from tests.harness.client import Connection
from tests.harness.cluster import Cluster
from tests.harness.waiting import wait_for
from tests.system.trees import figure

VERSION = r"3\.9\.5-zkpy-[\w.]+, built on \d{4}-\d\d-\d\d \d\d:\d\d UTC"
NOT_SERVING = "This ZooKeeper instance is not currently serving requests\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("words")) as cluster:
        yield cluster.servers[0]


def fields(text, separator):
    return dict(line.split(separator, 1) for line in text.splitlines() if separator in line)


@pytest.mark.parametrize("sent", [b"ruok", b"ruok\n", b"ruok\r\n"])
def test_ruok_as_netcat_sends_it(server, sent):
    with Connection(server.address) as connection:
        connection.send_bytes(sent)
        connection.socket.shutdown(socket.SHUT_WR)
        assert connection.read_until_closed() == b"imok"


def test_isro(server):
    assert server.word("isro") == "rw"


def test_srvr_follows_the_tree(server):
    with server.client() as client:
        count_before = int(fields(server.word("srvr"), ": ")["Node count"])
        zxid = client.call(protocol.create("/srvr")).zxid
        layout = (
            rf"Zookeeper version: {VERSION}\nLatency min/avg/max: \d+/[\d.]+/\d+\nReceived: \d+\nSent: \d+\n"
            rf"Connections: \d+\nOutstanding: 0\nZxid: {zxid:#x}\nMode: standalone\n"
            rf"Node count: {count_before + 1}\n"
        )
        assert re.fullmatch(layout, server.word("srvr"))


def test_stat_lists_clients(server):
    with server.client() as client:
        line = rf"^ /127\.0\.0\.1:{client.local_address[1]}\[\d\]\(queued=0,recved=\d+,sent=\d+\)$"
        assert re.search(line, server.word("stat"), re.MULTILINE)


def test_mntr_counts_znodes_ephemerals_and_watches(make_cluster):
    server = make_cluster().leader()
    with server.client() as client:
        client.ok(protocol.create("/mine", flags=protocol.EPHEMERAL))
        client.ok(protocol.get_data("/mine", watch=True))
        text = server.word("mntr")
    assert re.fullmatch(rf"zk_version\t{VERSION}\n(zk_[\w.-]+\t[\w.-].*\n)+", text)
    expected = {"server_state": "standalone", "znode_count": "6", "ephemerals_count": "1", "watch_count": "1"}
    assert {name: fields(text, "\t")[f"zk_{name}"] for name in expected} == expected


def test_conf(server):
    expected = {"clientPort": str(server.port), "tickTime": "2000", "maxSessionTimeout": "40000"}
    assert fields(server.word("conf"), "=").items() >= expected.items()


def test_the_three_line_config_answers_what_probes_and_kazoo_need(make_cluster, connect):
    cluster = make_cluster(config={"4lw.commands.whitelist": None, "initLimit": None, "syncLimit": None})
    server = cluster.leader()
    assert server.word("ruok") == "imok"
    assert connect(cluster).server_version() == (3, 9, 5)
    assert list(fields(server.word("envi"), "=")) == ["zookeeper.version"]
    for word in ("stat", "conf"):
        assert server.word(word) == f"{word} is not executed because it is not in the whitelist.\n"


def test_words_in_an_ensemble_with_and_without_a_quorum(make_cluster):
    cluster = make_cluster(3)
    leader, followers = cluster.leader(), cluster.followers()
    assert [follower.mode() for follower in followers] == ["follower"] * 2
    assert fields(leader.word("mntr"), "\t")["zk_synced_followers"] == "2"
    assert fields(leader.word("conf"), "=")["serverId"] == str(leader.id)
    for follower in followers:
        follower.kill()
    wait_for(lambda: leader.word("srvr") == NOT_SERVING, "the leader to step down")
    assert (leader.word("ruok"), leader.word("isro")) == ("imok", "null")
    assert (
        leader.word("wait") == f"no leader: waiting for servers {[follower.id for follower in followers]}\n"
    )


def test_mntr_counts_bytes_reattaches_and_catch_ups(make_cluster):
    cluster = make_cluster(3)
    leader, follower = cluster.leader(), cluster.followers()[0]
    names = "bytes_received_count", "revalidate_count", "diff_count"
    with leader.client() as client:
        size, reattaches, diffs = (figure(leader, name) for name in names)
        client.ok(protocol.create("/large", bytes(5000)))
        leader.client(session_id=client.session_id, password=client.password).disconnect()
    follower.stop()
    follower.start()
    follower.wait_until_serving()
    assert 5000 < figure(leader, "bytes_received_count") - size < 5200
    assert (figure(leader, "revalidate_count"), figure(leader, "diff_count")) == (reattaches + 1, diffs + 1)
