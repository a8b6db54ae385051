"""What a caller on another machine gets from a server with the three-line config."""

import socket

import pytest

from tests.harness.cluster import http_request
from zkpy.admin.commands import COMMANDS, WORDS
from zkpy.state.identities import digest_id

DEFAULTS = dict.fromkeys(
    ("4lw.commands.whitelist", "clientPortAddress", "admin.serverAddress", "admin.serverPort")
)
OPEN = {
    "ruok",
    "wait",
    "is_read_only",
    "server_stats",
    "monitor",
    "environment",
    "watch_summary",
    "dirs",
    "last_snapshot",
}


@pytest.fixture
def serve(network, make_cluster):
    def serve(config=None):
        host = network.hosts[0]
        cluster = make_cluster(
            config=DEFAULTS | (config or {}), addresses=[host.host], prefixes=[host.prefix]
        )
        cluster.servers[0].admin_port = 8080
        return cluster.servers[0]

    return serve


def answered(server, **options):
    return {each.name for each in COMMANDS if server.http(f"/commands/{each.name}", **options).status == 200}


def test_only_health_and_counters_are_open(network, serve):
    server = serve({"DigestAuthenticationProvider.superDigest": digest_id("root:pw", "sha1")})
    words = {word for word in WORDS if "whitelist" not in server.word(word.ljust(12))}
    assert words == {"ruok", "srvr", "isro", "mntr", "envi", "wait"}
    assert [server.http(path).status for path in ("/livez", "/readyz", "/metrics")] == [200] * 3
    assert list(server.command("envi")) == ["zookeeper.version", "command", "error"]
    for headers in ({}, {"Host": "localhost"}, {"Authorization": "digest made:up"}):
        assert answered(server, headers=headers) == OPEN
    assert f"'/commands/dump' from {network.clients.host}: it needs 4lw" in server.log()
    everything = {command.name for command in COMMANDS}
    assert answered(server, trusted=True) == everything
    assert answered(server, headers={"Authorization": "digest root:pw"}) == everything
    with network.hosts[0].entered():
        assert http_request(("127.0.0.1", 8080), "/commands/dump").status == 200
        assert (
            http_request(("127.0.0.1", 8080), "/commands/dump", headers={"Host": "a.example"}).status == 403
        )


def test_the_whitelist_opens_what_it_lists(serve):
    server = serve({"4lw.commands.whitelist": "cons, lead"})
    assert answered(server) == OPEN | {"connections", "leader"}
    assert {word for word in WORDS if "whitelist" not in server.word(word.ljust(12))} == {
        "cons",
        "srvr",
        "wait",
    }


def test_the_admin_port_follows_the_client_address(network, serve):
    server = serve({"clientPortAddress": network.hosts[0].host})
    assert server.http("/livez").status == 200
    with network.hosts[0].entered(), pytest.raises(ConnectionRefusedError):
        http_request(("127.0.0.1", 8080), "/livez")


def test_an_admin_address_on_loopback_shuts_others_out(serve):
    with pytest.raises(ConnectionRefusedError):
        serve({"admin.serverAddress": "127.0.0.1"}).http("/livez")


def test_a_clash_on_the_default_port_is_a_warning_and_leaves_no_token(network, serve):
    with network.hosts[0].entered():
        squatter = socket.create_server(("", 8080))
    with squatter:
        server = serve()
    assert "WARNING Going on, though this server cannot listen for HTTP on *:8080" in server.log()
    assert not list(server.data_dir.glob("*.token"))
