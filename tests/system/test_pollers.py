"""The words, read by the rules of Telegraf, Datadog and Solr, on every role and with awkward clients."""

import re
import socket
from contextlib import ExitStack

import pytest

from tests.harness import protocol
from tests.harness.client import Client
from tests.harness.cluster import Cluster
from tests.harness.waiting import wait_for

ODD_NAMES = ("/a b", "/a:b=c", '/{k="v"}', "/żółć", "/Mode: leader", "/a\u2028b")
ROLES = ("standalone", "leader", "follower", "observer")


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def telegraf(server):
    """One line that does not match fails the poll."""
    found = [re.match(r"zk_(\w[\w.-]*)\s+([\w.-]+)", line, re.ASCII) for line in lines(server, "mntr\n")]
    assert all(found)
    assert len({each[1] for each in found}) == len(found)
    return {each[1]: each[2] for each in found}


def datadog(server):
    """`stat` goes by position, and `mntr` less its first line is numbers but for the states."""
    assert server.word("ruok") == "imok"
    heading, _, *rest = lines(server, "stat")
    assert re.match(r"Zookeeper version: 3\.9\.5-", heading)
    clients, counts = rest[: rest.index("")], rest[rest.index("") + 1 :]
    latency, *numbers, zxid, mode, nodes = (value for _, value in (line.split(":") for line in counts[:8]))
    least, mean, greatest = map(float, latency.split("/"))
    _received, _sent, connections, outstanding = map(int, numbers)
    assert 0 <= least <= mean <= greatest
    assert (connections > 0, outstanding) == (True, 0)
    figures = dict(line.split("\t") for line in lines(server, "mntr")[1:])
    assert all(float(value) >= -1 for name, value in figures.items() if not name.endswith("_state"))
    return {"clients": clients, "zxid": int(zxid, 16), "mode": mode.strip(), "nodes": int(nodes)}


def solr(server):
    pairs = [line.split("\t") for line in lines(server, "mntr")]
    pairs += [line.split("=") for line in lines(server, "conf") if not line.startswith("membership:")]
    assert all(len(pair) == 2 and pair[1] for pair in pairs)
    return dict(pairs)


def lines(server, word):
    return server.word(word).splitlines()


@pytest.fixture(scope="module")
def roles(tmp_path_factory):
    """A server in each role. Each has a client, on IPv6 if there is any, that watches the odd znodes."""
    host = "::1" if has_ipv6() else "127.0.0.1"
    config = {"clientPortAddress": host, "maxSessionTimeout": 600_000, "admin.serverAddress": host}
    alone, ensemble = (Cluster(tmp_path_factory.mktemp("pollers"), size, config=config) for size in (1, 3))
    for server in ensemble.servers:
        server.config["server.3"] += ":observer"
    for server in (*alone.servers, *ensemble.servers):
        server.host = host
    with alone, ensemble, ExitStack() as stack:
        found = {server.mode(): server for server in (*alone.servers, *ensemble.servers)}
        for role in ROLES:
            client = stack.enter_context(Client(found[role].address, timeout_ms=600_000))
            client.ok(protocol.sync("/"))
            for path in ODD_NAMES:
                if role in ("standalone", "leader"):
                    client.ok(protocol.create(path, flags=protocol.EPHEMERAL))
                client.ok(protocol.get_data(path, watch=True))
        yield found


@pytest.mark.parametrize("role", ROLES)
def test_each_poller_reads_each_role(roles, role):
    server, nodes = roles[role], 5 + len(ODD_NAMES)
    figures, stat, settings = telegraf(server), datadog(server), solr(server)
    assert (figures["server_state"], stat["mode"], settings["zk_server_state"]) == (role, role, role)
    assert (int(figures["znode_count"]), stat["nodes"]) == (nodes, nodes)
    assert int(figures["watch_count"]) == len(ODD_NAMES)
    assert settings["clientPort"] == str(server.port)
    host = "[0:0:0:0:0:0:0:1]" if server.host == "::1" else server.host  # As Java prints it.
    assert {line.rpartition(":")[0] for line in stat["clients"]} == {f" /{host}"}
    assert f"\tip: /{host}:" in server.word("dump")
    assert server.command("cons")["connections"][0]["remote_socket_address"].startswith(f"{host}:")
    assert (figures["looking_count"] == "0") == (role == "standalone")
    if role != "standalone":
        assert server.command("zabstate")["client_address"] == f"{host}:{server.port}"


def test_solr_finds_as_many_followers_as_the_leader_counts(roles):
    leader = solr(roles["leader"])
    assert max(int(leader["zk_followers"]), int(leader["zk_synced_followers"])) == 2
    assert solr(roles["observer"])["peerType"] == "1"


@pytest.mark.parametrize("role", ROLES)
def test_reads_are_counted_apart_from_writes(roles, role):
    server = roles[role]
    with server.client() as client:
        before = telegraf(server)
        for request in [protocol.exists("/")] * 7 + [protocol.set_data("/", b"")] * 3:
            client.ok(request)
        after = telegraf(server)
        assert f"\nreadlatency_count {after['cnt_readlatency']}.0\n" in server.http("/metrics").text
    assert [int(after[name]) - int(before[name]) for name in ("cnt_readlatency", "cnt_updatelatency")] == [
        7,
        3,
    ]


def test_the_count_of_reads_is_left_out_where_it_could_fall(make_cluster):
    config = {"localSessionsEnabled": "true", "localSessionsUpgradingEnabled": "true"}
    assert "cnt_readlatency" not in telegraf(make_cluster(config=config).leader())


def test_a_read_only_member(make_cluster):
    cluster = make_cluster(2, config={"readonlymode.enabled": "true"})
    survivor, other = cluster.servers
    other.kill()
    wait_for(lambda: survivor.mode() == "read-only", "read-only mode")
    assert telegraf(survivor)["server_state"] == solr(survivor)["zk_server_state"] == "read-only"
    assert lines(survivor, "stat")[1] == "READ-ONLY mode; serving only read-only clients"


def test_system_properties_are_named_as_their_flags_are(roles):
    assert {"jute.maxbuffer", "zookeeper.skipACL"} <= roles["standalone"].command("sysp").keys()
