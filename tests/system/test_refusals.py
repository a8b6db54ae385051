"""What a client sees only as a closed socket costs nobody else anything, and the log explains it."""

import random
from contextlib import ExitStack, suppress

import pytest

from tests.harness import protocol
from tests.harness.client import Closed, Connection
from tests.harness.protocol import buffer, int32
from tests.harness.waiting import wait_for

FRAME_BYTES_MAX = 0xFFFFF
BAD_BYTES = {
    "unknown word": b"what",
    "HTTP": b"GET / HTTP/1.1\r\n\r\n",
    "negative length": int32(-7),
    "absurd length": int32(2**31 - 1),
    "empty frame": int32(0),
    "short frame": buffer(b"abc"),
    "noise": random.Random(1).randbytes(4096),
}


def assert_logged(server, *parts):
    def logged():
        return any(all(part in line for part in parts) for line in server.log().splitlines())

    wait_for(logged, f"a log line with all of {parts}", timeout_s=10)


def name_of(connection):
    return "{}:{}".format(*connection.local_address)


@pytest.mark.parametrize("after_handshake", [False, True])
def test_bad_bytes_close_that_connection_only(make_cluster, after_handshake):
    server = make_cluster().leader()
    with server.client() as bystander:
        for name, raw in BAD_BYTES.items():
            with server.client() if after_handshake else Connection(server.address) as culprit:
                culprit.send_bytes(raw)
                assert culprit.read_until_closed() == b"", name
            bystander.ok(protocol.create(f"/{name}"))
            if after_handshake:
                with culprit.reattach(server.address) as again:
                    assert again.session_id == culprit.session_id, name
    assert "Traceback" not in server.log()


def test_bad_bytes_on_the_peer_ports_leave_the_ensemble_as_it_was(make_cluster):
    cluster = make_cluster(3)
    with cluster.followers()[0].client() as client:
        epoch = client.call(protocol.create("/before")).zxid >> 32
        for server in cluster.servers:
            for port in (server.quorum_port, server.election_port):
                for raw in BAD_BYTES.values():
                    with suppress(ConnectionRefusedError), Connection((server.host, port)) as culprit:
                        culprit.send_bytes(raw)
        reply = client.call(protocol.create("/after"))
        assert (reply.err, reply.zxid >> 32) == (0, epoch)
    assert not any("Traceback" in server.log() for server in cluster.servers)


@pytest.mark.parametrize(("flags", "limit"), [([], FRAME_BYTES_MAX), (["-Djute.maxbuffer=5000"], 5000)])
def test_a_frame_too_large(make_cluster, flags, limit):
    server = make_cluster(flags=flags).leader()
    largest = limit - 8 - len(protocol.set_data("/", b"").body)
    with server.client() as client:
        assert client.ok(protocol.set_data("/", bytes(largest))).data_length == largest
        with pytest.raises(Closed):
            client.call(protocol.set_data("/", bytes(largest + 1)))
    assert_logged(server, name_of(client), str(limit + 1), "jute.maxbuffer")


def test_too_many_connections(make_cluster):
    server = make_cluster(config={"maxClientCnxns": 3}).leader()

    def admitted():
        with suppress(Closed):
            return stack.enter_context(server.client())

    with ExitStack() as stack:
        clients = [wait_for(admitted, "a free place") for _ in range(3)]
        with Connection(server.address) as extra:
            assert extra.read_until_closed() == b""
        assert_logged(server, "127.0.0.1", "3", "maxClientCnxns")
        clients.pop().disconnect()
        for client in [*clients, wait_for(admitted, "the freed place")]:
            client.ok(protocol.PING)


def test_a_zxid_from_the_future(make_cluster):
    server = make_cluster().leader()
    with server.client() as client, Connection(server.address) as traveller:
        now = client.call(protocol.PING).zxid
        traveller.send_frames(protocol.handshake(last_zxid=now + 0x1000))
        assert traveller.read_until_closed() == b""
    assert_logged(server, name_of(traveller), hex(now + 0x1000), hex(now))
