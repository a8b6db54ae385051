import re
import socket
import ssl
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.harness import protocol
from tests.harness.bulk import create_all
from tests.harness.certificates import Pki
from tests.harness.client import Connection
from tests.harness.cluster import Cluster, http_request
from tests.harness.waiting import wait_for
from zkpy.admin.commands import BY_NAME
from zkpy.admin.endpoint import find_admin
from zkpy.admin.view import NOT_SERVING
from zkpy.config.load import load_config
from zkpy.config.values import PROMETHEUS_PROVIDER
from zkpy.runtime.admin_ports import CALLERS_MAX
from zkpy.state.identities import digest_id

SUPER_DIGEST = digest_id("root:pw", "sha1")
PEER_SECRET = "a-secret-of-sixteen"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    config = {"DigestAuthenticationProvider.superDigest": SUPER_DIGEST, "zkpy.peerSecret": PEER_SECRET}
    with Cluster(tmp_path_factory.mktemp("admin"), config=config) as cluster:
        yield cluster.servers[0]


def test_every_command_answers_and_none_shows_a_secret(server):
    failures = {}
    for name, command in BY_NAME.items():
        response = server.http(f"/commands/{name}?traceMask=306")
        assert (response.status, response.json()["command"]) == (200, command.name)
        assert f'<a href="/commands/{command.name}">' in server.http("/commands").text
        assert not any(secret in response.text for secret in (SUPER_DIGEST[5:], PEER_SECRET, server.token))
        failures[command.name] = response.json()["error"]
    assert {name for name, error in failures.items() if error} == {"leader"}
    assert server.command("%3Cb%3E") == {"command": "<b>", "error": "Unknown command: <b>"}


def test_a_tool_finds_the_port_and_the_token(server):
    admin = find_admin(load_config(server.zoo_cfg, {}).config)
    assert ((admin.host, admin.port), admin.token) == (server.admin_address, server.token)


def test_a_connections_counts_and_their_reset(server):
    def counts():
        (line,) = [line for line in server.word("cons").splitlines() if f"{client.session_id:#x}" in line]
        return dict(re.findall(r"(\w+)=(\w+)", line))

    with server.client() as client:
        zxid = client.call(protocol.create("/cons")).zxid
        client.ok(protocol.get_data("/cons"))
        expected = {"recved": "3", "sent": "3", "lop": "GETD", "lcxid": "0x2", "lzxid": f"{zxid:#x}"}
        assert counts().items() >= expected.items()
        assert int(counts()["maxlat"]) > 0
        assert server.word("crst") == "Connection stats reset.\n"
        assert counts().items() >= {"recved": "0", "sent": "0", "maxlat": "0"}.items()
        assert server.word("srst") == "Server stats reset.\n"
        assert "Latency min/avg/max: 0/0.0/0\nReceived: 0\nSent: 0\n" in server.word("srvr")


def test_stmk_waits_for_its_mask(server):
    with Connection(server.address) as connection:
        connection.send_bytes(b"stmk\0\0")
        assert server.word("ruok") == "imok"
        connection.send_bytes(b"\0\0\0\0\1\0")
        assert connection.read_until_closed() == b"256"
    assert (server.word("gtmk"), server.command("gtmk")["tracemask"]) == ("256", 256)


def test_another_sites_page_cannot_change_the_server(server):
    before = server.word("gtmk")
    assert server.http("/commands/stmk?traceMask=1", headers={"Sec-Fetch-Site": "cross-site"}).status == 403
    assert server.word("gtmk") == before


def test_no_znodes_name_is_in_the_figures_or_breaks_a_listing(server):
    path = '/odd "name"\u2028{x}'
    with server.client() as client:
        client.ok(protocol.create(path, flags=protocol.EPHEMERAL))
        client.ok(protocol.get_data(path, watch=True))
        assert "odd" not in server.word("mntr") + server.http("/metrics").text
        assert server.word("wchp").splitlines() == ['/odd "name"\\u2028{x}', f"\t{client.session_id:#x}", ""]
        assert server.command("wchp")["path_to_session_ids"] == {path: [client.session_id]}


def test_long_listings_reach_a_caller_that_half_closes_and_reads_late(make_cluster):
    server = make_cluster().leader()
    paths = [f"/{number:0900}" for number in range(10_000)]
    with server.client() as client, Connection(server.address) as late:
        create_all(client, paths, flags=protocol.EPHEMERAL)
        for first in range(0, len(paths), 500):
            client.pipeline(protocol.exists(path, watch=True) for path in paths[first : first + 500])
        late.send_bytes(b"wchc\n")
        late.socket.shutdown(socket.SHUT_WR)
        for _ in range(6):  # Those that leave give their turns back.
            with Connection(server.address) as word, Connection(server.admin_address) as http:
                word.send_bytes(b"dump")
                http.send_bytes(b"GET /commands/wchp HTTP/1.0\r\n\r\n")
                assert word.socket.recv(1) and http.socket.recv(1)
        assert server.command("wchc")["session_id_to_watched_paths"] == {str(client.session_id): paths}
        assert server.word("wchs") == "1 connections watching 10000 paths\nTotal watches:10000\n"
        assert late.read_until_closed().decode().split() == [f"{client.session_id:#x}", *paths]
    assert "Traceback" not in server.log()


def test_a_crowd_of_idle_callers_holds_few_descriptors_and_fails_no_probe(server):
    with ExitStack() as stack:
        crowd = [stack.enter_context(Connection(server.admin_address)) for _ in range(CALLERS_MAX + 30)]
        assert server.http("/livez").status == 200
        assert [each.read_until_closed() for each in crowd[:30]] == [b""] * 30


def test_stalled_and_garbled_requests_are_dropped_with_one_line(make_cluster):
    server = make_cluster(config={"admin.idleTimeout": 2000}).leader()
    with Connection(server.admin_address) as stalled, Connection(server.admin_address) as garbled:
        garbled.send_bytes(b"GET / HTTP/1.1\r\nAuthorization : digest a:hunter2\r\n\r\n")
        assert b" 400 " in garbled.read_until_closed()
        stalled.send_bytes(b"GET /livez HT")
        assert stalled.read_until_closed() == b""
    assert "admin.idleTimeout" in server.log()
    assert not re.search("Traceback|hunter2", server.log())


def test_a_probe_by_netcat_is_answered(server):
    with Connection(server.admin_address) as connection:
        connection.send_bytes(b"GET /readyz HTTP/1.0\r\n\r\n")
        connection.socket.shutdown(socket.SHUT_WR)
        assert connection.read_until_closed().endswith(b"\r\n\r\nok\n")


def test_a_configured_port_that_is_taken_stops_the_start(make_cluster):
    (server,) = make_cluster(start=False).servers
    with socket.create_server(server.admin_address):
        server.start()
        assert server.process.wait(30) == 4
    assert "(admin.serverPort): " in server.log()


def test_the_metrics_port_has_nothing_else(make_cluster):
    config = {"metricsProvider.className": PROMETHEUS_PROVIDER, "metricsProvider.httpHost": "127.0.0.1"}
    server = make_cluster(config=config | {"metricsProvider.httpPort": 0}).leader()
    address = "127.0.0.1", int(re.search(r":(\d+) \(metricsProvider", server.log())[1])
    assert "\nznode_count 5.0\n" in http_request(address, "/metrics").text
    assert http_request(address, "/commands/conf").status == 404


def test_https_with_certificates(make_cluster, tmp_path):
    pki = Pki(tmp_path)
    config = {key.replace("ssl.", "ssl.quorum."): value for key, value in pki.config.items()}
    config |= {"admin.forceHttps": "true", "admin.needClientAuth": "true", "4lw.commands.whitelist": None}
    server = make_cluster(config=config | {"X509AuthenticationProvider.superUser": "CN=root"}).leader()
    for tls in (None, pki.context()):
        with pytest.raises((ConnectionError, ssl.SSLError)):
            server.http("/livez", tls=tls)
    headers = {"Host": "zk.example.com", "Authorization": "x509"}
    assert server.http("/commands/cons", tls=pki.user("CN=alice"), headers=headers).status == 403
    assert server.command("cons", tls=pki.user("CN=root"), headers=headers)["connections"] == []


def test_health_and_the_log_through_the_loss_of_a_leader_and_of_the_quorum(make_cluster):
    cluster = make_cluster(3)
    old = cluster.leader()
    assert [server.http("/readyz").status for server in cluster.servers] == [200] * 3
    old.kill()
    leader, (follower,) = cluster.leader(), cluster.followers()
    wait_for(lambda: follower.command("leader").get("leader_id") == leader.id, "the follower")
    line = rf"Following server {leader.id} in epoch \d+, at \w+, after \d+ ms \(.*leader {old.id}.*\)\n"
    assert re.search(line, follower.log())
    assert follower.command("mntr")["cnt_election_time"] >= 2
    follower.kill()
    wait_for(lambda: leader.http("/readyz").status == 503, "the leader to step down")
    assert leader.http("/readyz").text.startswith("no leader: waiting for servers")
    assert leader.http("/livez").status == 200
    assert leader.command("ruok")["error"] == leader.word("hash") == NOT_SERVING
    assert "leader_uptime" not in leader.http("/metrics").text


def test_a_restarted_server_warns_of_a_long_listing(make_cluster):
    cluster = make_cluster()
    server = cluster.leader()
    with server.client() as client:
        create_all(client, ["/wide", *(f"/wide/{number:096}" for number in range(300))])
    server.stop()
    server.config["jute.maxbuffer"] = 50_000
    cluster.start()
    wait_for(
        lambda: "Listing the 300 children of '/wide' takes about 30088 bytes" in server.log(), "a warning"
    )
    figures = server.command("mntr")
    assert (figures["max_listing_size"], figures["max_sequence_number"]) == (30088, 300)


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc")
def test_descriptors_are_counted_right_with_many_clients(make_cluster):
    server = make_cluster(config={"maxClientCnxns": 0}).leader()
    server.word("mntr")
    with ExitStack() as stack:
        for _ in range(600):
            stack.enter_context(Connection(server.address))
        reported = int(re.search(r"open_file_descriptor_count\t(\d+)", server.word("mntr"))[1])
        assert reported == pytest.approx(len(list(Path(f"/proc/{server.pid}/fd").iterdir())), abs=3)
