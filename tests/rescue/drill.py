"""Writes before a rescue, and clients that are running meanwhile."""

from contextlib import suppress

from kazoo.client import KazooClient, KazooState
from kazoo.retry import KazooRetry

from tests.harness import protocol as wire
from tests.harness.waiting import wait_for


def create(server, *paths):
    with server.client() as client:
        for path in paths:
            client.ok(wire.create(path, path.encode()))
        return client.last_zxid


def names(server):
    with server.client() as client:
        client.ok(wire.sync("/"))
        return sorted(set(client.ok(wire.get_children("/"))) - {"zookeeper"})


class Bystanders:
    """kazoo, and a client that remembers its last zxid as Java's does. Each holds an ephemeral."""

    def __init__(self, cluster):
        self._cluster = cluster
        self._states = []
        retry = KazooRetry(max_tries=-1, delay=0.02, max_delay=0.1)
        self._kazoo = KazooClient(cluster.hosts, 30, connection_retry=retry)
        self._kazoo.add_listener(self._states.append)
        self._kazoo.start(30)
        self._kazoo.create("/kazoo", ephemeral=True)
        self._raw = cluster.leader().client()
        self._raw.ok(wire.create("/raw", flags=wire.EPHEMERAL))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._raw.disconnect()
        self._kazoo.stop()
        self._kazoo.close()

    def see_latest(self):
        def reattached():
            with suppress(OSError):
                return self._raw.reattach(self._cluster.leader().address)

        self._raw.disconnect()
        self._raw = wait_for(reattached, "the raw client to reconnect")
        self._raw.ok(wire.set_data("/raw", b""))
        wait_for(lambda: self._kazoo.connected, "kazoo to reconnect")
        self._kazoo.retry(self._kazoo.set, "/kazoo", b"")

    def check_expired(self):
        """The first attempt must be answered: a server that merely hung up would be tried for ever."""
        seen = self._raw.last_zxid
        for server in self._cluster.servers:
            with self._raw.reattach(server.address, last_zxid=seen) as again:
                assert (again.session_id, again.timeout_ms) == (0, 0)
        wait_for(lambda: KazooState.LOST in self._states and self._kazoo.connected, "kazoo's new session")
        assert self._kazoo.set("/", b"").mzxid > seen
