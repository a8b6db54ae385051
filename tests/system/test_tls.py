"""Clients over TLS."""

import resource
import socket
import ssl
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import pytest
from cryptography.x509.oid import ExtendedKeyUsageOID
from kazoo.security import make_acl

from tests.harness import protocol
from tests.harness.certificates import PASSWORD, Holder, TlsClient, TlsConnection
from tests.harness.client import Connection
from tests.harness.waiting import wait_for
from tests.system.installation import FAILED, STARTED, STOPPED
from zkpy.runtime.tls_clients import SESSIONLESS_MAX
from zkpy.runtime.tls_layer import HANDSHAKE_BYTES_MAX
from zkpy.wire import codes

HOST = "127.0.0.1"
IP = ("ip", HOST)


@pytest.fixture
def port(ports):
    return ports.take()


@pytest.fixture
def start(make_cluster, pki, port):
    servers = []

    def start(config=None):
        secure = {"secureClientPort": port, "secureClientPortAddress": HOST}
        servers.extend(make_cluster(config=pki.config | secure | (config or {})).servers)
        return servers[-1]

    yield start
    for server in servers:
        assert server.running
        assert "Traceback" not in server.log()
        assert PASSWORD not in server.log()


def identities(port, context):
    with TlsClient((HOST, port, context)) as client:
        return list(client.ok(protocol.WHO_AM_I))


def test_kazoo_and_the_x509_scheme(start, connect, pki, port, tmp_path):
    server = start({"X509AuthenticationProvider.superUser": "CN=root"})
    pem = str(Holder("CN=alice,O=Example\\, Inc.", pki.authority).write_pem(tmp_path / "alice.pem"))
    secure = SimpleNamespace(hosts=f"{HOST}:{port}")
    alice = connect(secure, use_ssl=True, certfile=pem, keyfile=pem, ca=str(pki.trust_file))
    alice.create("/mine", b"1", [make_acl("auth", "", all=True)])
    assert alice.get_acls("/mine")[0] == [make_acl("x509", "CN=alice,O=Example\\, Inc.", all=True)]
    for subject, code in (("CN=bob", codes.NO_AUTH), ("CN=root", codes.OK)):
        with TlsClient((HOST, port, pki.user(subject))) as client:
            client.ok(protocol.auth("x509", ""))
            assert client.call(protocol.get_data("/mine")).err == code
    with server.client() as plain:
        assert plain.call(protocol.auth("x509", "CN=root")).err == codes.AUTH_FAILED


@pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])
def test_large_pipelines_words_and_half_closes(start, pki, port, version):
    start()
    context = pki.user()
    context.maximum_version = ssl.TLSVersion[version]
    data = bytes(range(256)) * 4000
    with TlsClient((HOST, port, context)) as client:
        client.pipeline([protocol.create("/a"), *[protocol.set_data("/a", data)] * 5])
        assert all(reply.value[0] == data for reply in client.pipeline([protocol.get_data("/a")] * 30))
        client.send(protocol.create("/b"))
        socket.socket.shutdown(client.socket, socket.SHUT_WR)
        assert client.reply().value == "/b"
        assert client.read_until_closed() == b""
    with TlsConnection((HOST, port, context)) as connection:
        connection.send_bytes(b"conf\n")
        assert f"secureClientPort={port}\n" in connection.read_until_closed().decode()


@pytest.mark.parametrize("mode", ["need", "want", "none"])
def test_client_auth(start, pki, port, mode):
    start({"ssl.clientAuth": mode})
    assert identities(port, pki.user()) == ([IP] if mode == "none" else [IP, ("x509", "CN=alice")])
    stranger, expired = Holder("CN=alice", Holder("CN=authority")), Holder("CN=alice", pki.authority, days=-1)
    for holder, admitted in ((None, mode != "need"), (stranger, mode == "none"), (expired, mode == "none")):
        if admitted:
            assert identities(port, pki.context(holder)) == [IP]
        else:
            with pytest.raises((ssl.SSLError, ConnectionError)):
                identities(port, pki.context(holder))


def test_unification_with_a_required_certificate(start, pki, port):
    required = {"enforce.auth.enabled": "true", "enforce.auth.schemes": "x509"}
    server = start({"client.portUnification": "true"} | required)
    assert identities(server.port, pki.user()) == [IP, ("x509", "CN=alice")]
    with server.client() as plain:
        assert plain.call(protocol.PING).err == codes.SESSION_CLOSED_REQUIRE_SASL_AUTH
    with Connection((HOST, port)) as plain:
        plain.send_frames(protocol.handshake())
        assert plain.read_until_closed() == b""
    assert "does not speak TLS" in server.log()


def test_versions_and_suites(start, pki, port):
    start({"ssl.ciphersuites": "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"})
    with TlsClient((HOST, port, pki.user())) as client:
        assert client.socket.cipher()[:2] == ("ECDHE-ECDSA-AES128-GCM-SHA256", "TLSv1.2")
    only_new, other_suite = pki.user(), pki.user()
    only_new.minimum_version = ssl.TLSVersion.TLSv1_3
    other_suite.set_ciphers("ECDHE-ECDSA-AES256-GCM-SHA384")
    for context in only_new, other_suite:
        with pytest.raises(ssl.SSLError, match="ALERT"):
            identities(port, context)


def test_certificates_are_reloaded_and_bad_ones_are_not(start, pki, port):
    server = start({"client.certReload": "true"})
    context = pki.user()

    def shown():
        with TlsConnection((HOST, port, context)) as connection:
            return connection.socket.getpeercert(binary_form=True)

    with TlsClient((HOST, port, context)) as old:
        pki.key_file.write_bytes(pki.key_file.read_bytes()[:100])
        wait_for(lambda: "Keeping the old certificates" in server.log(), "the bad store to be noticed")
        assert shown() == pki.server.der
        renewed = Holder("CN=renewed", pki.authority)
        renewed.write_pkcs12(pki.key_file)
        wait_for(lambda: shown() == renewed.der, "the new certificate")
        old.ok(protocol.PING)


def test_a_broken_stream_closes_only_its_connection(start, pki, port):
    server = start()
    with TlsClient((HOST, port, pki.user())) as client:
        socket.socket.sendall(client.socket, b"\x17\x03\x03\x00\x20" + bytes(32))
        wait_for(lambda: "its TLS stream broke" in server.log(), "the close")
    assert len(identities(port, pki.user())) == 2


def test_unfinished_handshakes_are_bounded(start, pki, port):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 4096) if most > 0 else 4096, most))
    server = start({"maxClientCnxns": 0, "client.portUnification": "true"})
    with Connection((HOST, port)) as endless:
        # A ClientHello that says it is 128 KiB long.
        record = b"\x16\x03\x01\x40\x00" + b"\x01\x02\x00\x00" * 4096
        endless.send_bytes(record * 6)
        assert endless.read_until_closed() == b""
    assert f"more than {HANDSHAKE_BYTES_MAX} bytes" in server.log()
    with ExitStack() as stack:
        served = stack.enter_context(TlsClient((HOST, port, pki.user())))
        undecided = stack.enter_context(Connection(server.address))
        crowd = [stack.enter_context(Connection((HOST, port))) for _ in range(SESSIONLESS_MAX + 20)]
        for connection in crowd:
            connection.send_bytes(b"\x16\x03")
        wait_for(lambda: server.log().count("TLS connections have no session") == 20, "20 evictions")
        served.ok(protocol.PING)

        def gets_in():
            with suppress(OSError):
                return identities(port, pki.user())

        wait_for(gets_in, "a client to take the place of a stalled handshake")
        assert "no session after" not in server.log()
        assert [each.read_until_closed() for each in (undecided, *crowd)] == [b""] * (len(crowd) + 1)
        assert "no session after" in server.log()


def test_the_script_on_a_server_with_no_plain_port(zk, pki, tmp_path):
    port = zk.address[1]
    zk.zoo_cfg.write_text(zk.zoo_cfg.read_text().replace("clientPort", "secureClientPort"))
    for key, value in pki.config.items():
        zk.configure(f"{key}={value}")
    found = f"Client port found: {port}. Client address: {HOST}. Client SSL: true.\n"
    assert zk("start") == STARTED
    assert zk("status") == (0, found + "Mode: standalone\n")
    assert zk("stop") == STOPPED

    Holder("CN=server", pki.authority, usage=ExtendedKeyUsageOID.SERVER_AUTH).write_pkcs12(pki.key_file)
    assert zk("start") == STARTED
    assert zk("status")[0] == 1
    assert "CLIENT_JVMFLAGS" in zk.errors
    pem = Holder("CN=operator", pki.authority).write_pem(tmp_path / "operator.pem")
    assert zk("status", CLIENT_JVMFLAGS=f"-Dzookeeper.ssl.keyStore.location={pem}")[0] == 0

    pki.key_file.write_text("damaged")
    assert "nothing was stopped" in zk("restart")[1]
    assert zk("stop") == STOPPED
    assert zk("start") == FAILED
    assert "not JKS, PKCS12 or PEM" in zk.errors
