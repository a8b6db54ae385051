import asyncio
import errno
import logging
import os
import socket
import threading
from contextlib import closing
from http.client import HTTPConnection

import pytest

import zkpy
from tests.harness import protocol
from tests.harness.certificates import Pki, TlsClient
from tests.harness.client import Client, Closed, four_letter_word
from tests.harness.protocol import NO_NODE, Op, create, exists, get_data
from tests.harness.waiting import wait_for
from zkpy.config.values import PROMETHEUS_PROVIDER


def test_a_restart_keeps_the_port_the_data_and_the_session(zookeeper):
    hosts = zookeeper.hosts
    with Client(zookeeper.address) as client:
        client.ok(create("/mine", flags=protocol.EPHEMERAL))
        zookeeper.stop()
    assert not zookeeper.running
    with pytest.raises(ConnectionRefusedError):
        Client(zookeeper.address)
    with socket.socket() as rival, pytest.raises(OSError, match="in use"):
        rival.bind(zookeeper.address)
    assert zookeeper.start().start().hosts == hosts
    with client.reattach(zookeeper.address) as again:
        assert again.session_id == client.session_id
        again.ok(exists("/mine"))


def test_closing_removes_temporary_data_and_is_final():
    with zkpy.Server() as server:
        assert any(server.data_dir.iterdir())
    assert not server.data_dir.exists()
    server.close()
    with pytest.raises(zkpy.ServerError, match="closed"):
        server.start()


def test_an_applications_server_is_durable_and_keeps_its_data(tmp_path):
    with zkpy.Server(data_dir=tmp_path / "data") as server, Client(server.address) as client:
        client.ok(create("/kept", b"1"))
        assert server._member.config.force_sync
        assert "whitelist" in four_letter_word(server.address, "conf")
    with zkpy.Server(server.port, tmp_path / "data") as again, Client(server.address) as client:
        assert again.hosts == server.hosts
        assert client.ok(get_data("/kept"))[0] == b"1"


def test_a_failed_start_names_its_cause_and_leaves_no_thread(tmp_path):
    with zkpy.Server(data_dir=tmp_path) as server:
        threads = threading.enumerate()
        with pytest.raises(zkpy.ServerError, match=f"cannot start: .*:{server.port} .*in use"):
            zkpy.Server(server.port).__enter__()
        with pytest.raises(zkpy.ServerError, match="in use by another server"):
            zkpy.Server(data_dir=tmp_path).__enter__()
        assert threading.enumerate() == threads
        with Client(server.address) as client:
            client.ok(create("/a"))
    next(tmp_path.glob("zkpy/log.*")).write_bytes(b"")
    with pytest.raises(zkpy.ServerError, match=r"cannot start: .*log\."):
        zkpy.Server(data_dir=tmp_path).__enter__()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"ticktime": 1}, "did you mean tickTime"),
        ({"tickTime": "soon"}, "not a whole number"),
        ({"jute.maxbuffer": "4M"}, "not a whole number"),
        ({"clientPort": 2181}, "give Server a port"),
        ({"server.1": "127.0.0.1:1:2"}, "no peers"),
        ({"peerType": "observer"}, "no peers"),
        ({"dataLogDir": "logs"}, "needs a Server with a data_dir"),
        ({"ssl.keyStore.password": None}, "not NoneType"),
        ({"4lw.commands.whitelist": ["ruok"]}, "not list"),
    ],
)
def test_a_bad_setting_is_an_error(settings, cause):
    with pytest.raises(ValueError, match=cause):
        zkpy.Server(settings=settings)


def test_the_environments_flags_are_not_read(monkeypatch):
    monkeypatch.setenv("JVMFLAGS", "-Dzookeeper.maxCnxns=1")
    with zkpy.Server() as server, Client(server.address), Client(server.address) as second:
        assert second.session_id


def test_a_failure_surfaces_in_the_next_call_and_at_the_close():
    with pytest.raises(zkpy.ServerError, match=r"has failed: .*Input/output"), zkpy.Server() as server:
        server._member.run.call(lambda core: core.fail(OSError(errno.EIO, os.strerror(errno.EIO))))
        wait_for(lambda: not server.running, "the server to end")
        with pytest.raises(zkpy.ServerError, match="has failed"):
            server.drop_connections()
    assert not server.data_dir.exists()


@pytest.mark.parametrize(
    "fault",
    [lambda: 1 / 0, lambda: logging.getLogger("zkpy.runtime").error("", exc_info=ZeroDivisionError())],
)
def test_an_error_that_the_server_outlives_surfaces_too(fault):
    with zkpy.Server(), pytest.raises(zkpy.ServerError) as raised, zkpy.Server() as server:
        server._member.run.call(lambda core: core.loop.call_soon(fault))
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def test_it_is_used_from_a_running_loop():
    async def ask(server):
        reader, writer = await asyncio.open_connection(*server.address)
        writer.write(b"ruok")
        answer = await reader.read()
        writer.close()
        return answer

    async def main():
        threads = threading.enumerate()
        with zkpy.Server() as one:
            async with zkpy.Server() as other:
                assert [await ask(one), await ask(other)] == [b"imok", b"imok"]
        entering = asyncio.create_task((cancelled := zkpy.Ensemble()).__aenter__())
        await asyncio.sleep(0)
        entering.cancel()
        await asyncio.wait([entering])
        assert not any(server.running for server in cancelled.servers)
        assert threading.enumerate() == threads

    asyncio.run(main())


def test_the_fixture_has_no_caps_and_sweeps_quickly(zookeeper):
    clients = [Client(zookeeper.address) for _ in range(70)]
    client = clients[-1]
    assert f"clientPort={zookeeper.port}" in four_letter_word(zookeeper.address, "conf")
    client.ok(create("/ttl", flags=protocol.TTL, op=Op.CREATE_TTL, ttl_ms=1))
    client.ok(create("/box", flags=protocol.CONTAINER, op=Op.CREATE_CONTAINER))
    client.ok(create("/box/a"))
    client.ok(protocol.delete("/box/a"))
    wait_for(lambda: client.ok(protocol.get_children("/")) == ["zookeeper"], "the sweep", timeout_s=20)
    for client in clients:
        client.disconnect()


def test_replies_larger_than_the_sockets_buffers_arrive(zookeeper):
    with Client(zookeeper.address) as client:
        client.ok(create("/large", data := os.urandom(1_000_000)))
        assert all(reply.value[0] == data for reply in client.pipeline([get_data("/large")] * 20))


def test_expiring_a_session_spares_the_others(zookeeper):
    with Client(zookeeper.address) as client, Client(zookeeper.address) as other:
        client.ok(create("/mine", flags=protocol.EPHEMERAL))
        zookeeper.expire_session(client.session_id)
        assert other.call(exists("/mine")).err == NO_NODE
        with pytest.raises(Closed):
            client.receive()
    with client.reattach(zookeeper.address) as again:
        assert again.session_id == 0
    with pytest.raises(zkpy.ServerError, match="no such session"):
        zookeeper.expire_session(client.session_id)
    with pytest.raises(TypeError, match="client_id"):
        zookeeper.expire_session((other.session_id, other.password))


def test_dropped_connections_keep_their_sessions(zookeeper):
    with Client(zookeeper.address) as client:
        zookeeper.drop_connections()
        with pytest.raises(Closed):
            client.call(protocol.PING)
    with client.reattach(zookeeper.address) as again:
        assert again.session_id == client.session_id


def test_only_the_reply_to_the_next_write_is_dropped(zookeeper):
    zookeeper.drop_next_reply()
    with Client(zookeeper.address) as leaving:
        leaving.ok(protocol.CLOSE_SESSION)
    with Client(zookeeper.address) as client, Client(zookeeper.address) as other:
        client.send(protocol.PING, protocol.sync("/"), exists("/"), create("/a"), exists("/a"))
        assert [client.reply().op for _ in range(3)] == [Op.PING, Op.SYNC, Op.EXISTS]
        with pytest.raises(Closed):
            client.reply()
        other.ok(protocol.delete("/a"))


def test_faults_work_over_tls(tmp_path):
    pki = Pki(tmp_path)
    peers = {key.replace("ssl.", "ssl.quorum."): value for key, value in pki.config.items()}
    settings = pki.config | peers | {"client.portUnification": True, "sslQuorum": True}
    with zkpy.Ensemble(settings=settings) as ensemble:
        ensemble.partition(old := ensemble.leader)
        assert ensemble.leader is not old
        address = (*ensemble.leader.address, pki.user())
        ensemble.drop_next_reply()
        with TlsClient(address) as client, pytest.raises(Closed):
            client.call(create("/a"))
        with TlsClient(address) as client:
            client.ok(exists("/a"))


def test_http_ports_are_off_unless_asked_for_and_then_free_and_lasting(zookeeper):
    assert (zookeeper.admin_address, zookeeper.metrics_address) == (None, None)
    settings = {"admin.enableServer": True, "metricsProvider.className": PROMETHEUS_PROVIDER}
    threads = threading.enumerate()
    with zkpy.Ensemble(settings=settings) as ensemble:
        pages = [(server.admin_address, "/commands/ruok") for server in ensemble.servers]
        pages += [(server.metrics_address, "/metrics") for server in ensemble.servers]
        ensemble.stop()
        ensemble.start()
        for address, path in pages:
            assert address[0] == "127.0.0.1"
            with closing(HTTPConnection(*address, timeout=30)) as http:
                http.request("GET", path)
                with http.getresponse() as response:
                    assert response.status == 200
    assert threading.enumerate() == threads
