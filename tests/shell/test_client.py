import pytest

from tests.harness.waiting import wait_for
from zkpy.shell import requests
from zkpy.shell.client import Client, ConnectError, connect
from zkpy.wire import codes


def test_pipelined_replies_come_in_order(client):
    paths = [client.server_path(f"/{number}") for number in range(3000)]
    created = client.ask_all(requests.create(path, None) for path in paths)
    assert [reply.read_text() for reply in created] == paths


def test_a_failure_to_connect_names_the_cause(make_cluster):
    with pytest.raises(ConnectError, match="Connection refused"):
        connect(make_cluster(start=False).hosts, timeout_ms=500)
    with pytest.raises(ConnectError, match="is not host:port"):
        connect("127.0.0.1:port")


def test_watches_outlive_a_restart_of_the_server(make_cluster):
    server = make_cluster().servers[0]
    events = []
    with Client(server.hosts, on_event=events.append) as client:
        client.begin()
        assert client.ask(requests.exists("/a", watch=True)).code == codes.NO_NODE
        assert client.ask(requests.add_watch("/b", requests.Watch.PERSISTENT)).code == codes.OK
        server.stop()
        assert client.ask(requests.exists("/")).code == requests.CONNECTION_LOSS
        server.start()
        wait_for(lambda: client.ask(requests.exists("/")).code == codes.OK, "the session to return")
        client.create("/a")
        client.create("/b")
    assert [event.path or event.state for event in events] == [
        *("SyncConnected", "Disconnected", "SyncConnected", "/a", "/b", "Closed")
    ]
