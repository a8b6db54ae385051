"""What the tests of changing membership share."""

import base64
import hashlib
import threading

from kazoo.exceptions import NodeExistsError
from kazoo.protocol.states import KazooState

from tests.harness import protocol
from tests.harness.waiting import wait_for

_LOGIN = "super:secret"
RECONFIGURABLE = {
    "reconfigEnabled": "true",
    "standaloneEnabled": "false",
    "DigestAuthenticationProvider.superDigest": "super:"
    + base64.b64encode(hashlib.sha1(_LOGIN.encode()).digest()).decode(),
}


def line(server, role="participant"):
    return (
        f"server.{server.id}={server.host}:{server.quorum_port}:{server.election_port}:{role};{server.hosts}"
    )


def start_with(servers, members, observers=(), wait=True):
    """Starts `servers` with server lines for `members` alone."""
    lines = dict(line(m, "observer" if m in observers else "participant").split("=") for m in members)
    for server in servers:
        server.config = {key: value for key, value in server.config.items() if not key.startswith("server.")}
        server.config |= lines
        server.start()
    for server in servers if wait else ():
        server.wait_until_serving()


def as_super(server):
    client = server.client()
    client.ok(protocol.auth("digest", _LOGIN))
    return client


def config_of(server):
    with server.client() as client:
        client.ok(protocol.sync("/"))
        return client.ok(protocol.get_data("/zookeeper/config"))[0].decode()


def version_of(server):
    return int(config_of(server).rpartition("version=")[2], 16)


class Writers:
    """Sessions that each hold an ephemeral and create numbered znodes without a pause."""

    def __init__(self, connect, cluster, count=3):
        self.clients = [connect(cluster) for _ in range(count)]
        self.acknowledged = [0] * count
        self.states = []
        self._stopping = False
        self._threads = [threading.Thread(target=self._write, args=(n,), daemon=True) for n in range(count)]

    def __enter__(self):
        for number, client in enumerate(self.clients):
            client.add_listener(self.states.append)
            client.create(f"/alive-{number}", ephemeral=True)
            client.create(f"/written-{number}")
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *error):
        self._stopping = True
        for thread in self._threads:
            thread.join(30)

    def _write(self, number):
        client = self.clients[number]
        while not self._stopping:
            try:
                client.retry(client.create, f"/written-{number}/{self.acknowledged[number]}")
            except NodeExistsError:
                pass  # It came through before the connection was lost.
            finally:
                self.acknowledged[number] += 1

    def wait_for_more(self):
        before = list(self.acknowledged)
        wait_for(
            lambda: all(now > then + 20 for now, then in zip(self.acknowledged, before, strict=True)),
            "writes",
        )

    def check(self, servers):
        """No write is lost and no session has expired."""
        assert KazooState.LOST not in self.states
        for server in servers:
            with server.client() as client:
                client.ok(protocol.sync("/"))
                for number, count in enumerate(self.acknowledged):
                    assert client.ok(protocol.exists(f"/written-{number}")).num_children == count
                    client.ok(protocol.exists(f"/alive-{number}"))
