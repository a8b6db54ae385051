"""sslQuorum."""

import socket
from contextlib import ExitStack

import pytest

from tests.harness.certificates import PASSWORD, Holder
from tests.harness.client import Connection
from tests.harness.waiting import wait_for
from tests.system.membership import start_with
from tests.system.peer_security import (
    assert_nothing_shown,
    assert_shut_out,
    assert_whole,
    restart,
    roll,
    wait_for_line,
)
from tests.system.trees import assert_kept, create_all
from zkpy.runtime.reception import STRANGERS_MAX

KEY_STORE = "ssl.quorum.keyStore.location"


@pytest.fixture
def stores(pki):
    return {key.replace("ssl.", "ssl.quorum."): value for key, value in pki.config.items()}


def certificate_at(pki, server, port):
    with (
        socket.create_connection((server.host, port), 10) as plain,
        pki.user().wrap_socket(plain, server_hostname=server.host) as secure,
    ):
        return secure.getpeercert(binary_form=True)


def test_it_is_switched_on_under_load(make_cluster, connect, pki, stores):
    cluster = make_cluster(3)
    steps = stores | {"portUnification": "true"}, {"sslQuorum": "true"}, {"portUnification": "false"}
    roll(connect, cluster, *steps)
    server = cluster.servers[0]
    for port in (server.quorum_port, server.election_port):
        assert certificate_at(pki, server, port) == pki.server.der
    assert_nothing_shown(cluster, PASSWORD)


def test_who_is_shut_out(make_cluster, pki, stores, tmp_path):
    cluster = make_cluster(3, config=stores | {"sslQuorum": "true"})
    first, middle, last = cluster.servers
    foreign = Holder("CN=server", Holder("CN=another authority")).write_pem(tmp_path / "foreign.pem")
    assert_shut_out(cluster, middle, {KEY_STORE: foreign}, "its TLS handshake failed")
    misnamed = Holder("CN=server", pki.authority, hosts=["elsewhere.test"]).write_pem(
        tmp_path / "misnamed.pem"
    )
    assert_shut_out(cluster, middle, {KEY_STORE: misnamed}, "its certificate does not name 127.0.0.1")

    restart(middle, dict.fromkeys([*stores, "sslQuorum"]))
    wait_for_line([first], "it does not speak TLS")
    wait_for_line([middle], "it speaks TLS, and this port does not")
    assert middle.mode() is None

    restart(middle, stores | {"sslQuorum": "true", KEY_STORE: misnamed})
    for server in (first, last):
        restart(server, {"ssl.quorum.hostnameVerification": "false"})
    assert_whole(cluster)


def test_an_unlisted_observer_needs_a_certificate_for_its_host(make_cluster, pki, stores, tmp_path):
    cluster = make_cluster(3, config=stores | {"sslQuorum": "true", "portUnification": "true"}, start=False)
    observer, *voters = cluster.servers
    start_with(voters, voters)
    paths = create_all(cluster.leader(), ["/before"])
    misnamed = Holder("CN=server", pki.authority, hosts=["elsewhere.test"]).write_pem(
        tmp_path / "misnamed.pem"
    )
    observer.config[KEY_STORE] = misnamed
    start_with([observer], cluster.servers, [observer], wait=False)
    wait_for_line(voters, "Turning away server 1 at 127.0.0.1: its certificate does not name")
    restart(observer, stores | {"sslQuorum": "false", "zkpy.peerSecret": "one that the voters lack"})
    wait_for_line(voters, "observer 1 is not listed")
    assert observer.mode() is None
    by_reverse_name = Holder("CN=server", pki.authority, hosts=[socket.gethostbyaddr(observer.host)[0]])
    file = by_reverse_name.write_pem(tmp_path / "reverse.pem")
    restart(observer, {"sslQuorum": "true", "zkpy.peerSecret": None, KEY_STORE: file})
    observer.wait_until_serving()
    assert_kept(cluster.servers, paths + create_all(observer, ["/through"]))


def test_certificates_are_reloaded_and_strangers_are_bounded(make_cluster, pki, stores):
    cluster = make_cluster(3, config=stores | {"sslQuorum": "true", "sslQuorumReloadCertFiles": "true"})
    server = cluster.servers[0]
    renewed = Holder("CN=renewed", pki.authority)
    renewed.write_pkcs12(pki.folder / "new.p12").replace(pki.key_file)
    with ExitStack() as stack:
        address = server.host, server.election_port
        strangers = [stack.enter_context(Connection(address)) for _ in range(STRANGERS_MAX + 8)]
        for stranger in strangers[8:]:
            stranger.send_bytes(b"\x16\x03\x01")
        assert all(stranger.read_until_closed() == b"" for stranger in strangers)
    assert "have yet to prove themselves" in server.log() and "has not shown in time" in server.log()
    wait_for(lambda: certificate_at(pki, server, server.quorum_port) == renewed.der, "the new certificate")
    restart(cluster.servers[2], {})
    assert_whole(cluster)
