"""Clients that keep writing through a migration, each on one session, and remember what was acknowledged."""

import threading
from contextlib import suppress
from itertools import count, cycle

from tests.apache.data import read_tree
from tests.harness import protocol
from tests.harness.client import Client
from tests.harness.waiting import wait_for

TIMEOUT_MS = 120_000
OTHER_ACL = [(31, "world", "anyone"), (1, "ip", "10.0.0.0/8")]


class Writer(threading.Thread):
    def __init__(self, servers):
        super().__init__(daemon=True)
        self.servers = servers
        self.client = servers[0].client(timeout_ms=TIMEOUT_MS, timeout_s=10)
        self.home = f"/load/{self.client.session_id:x}"
        self.client.ok(protocol.create(self.home))
        self.client.ok(protocol.create(f"{self.home}/alive", flags=protocol.EPHEMERAL))
        self.acknowledged = []  # Path and data.
        self.expired = False
        self.stopping = threading.Event()

    def run(self):
        numbers, servers = count(), cycle(self.servers)
        while not self.stopping.wait(0.02) and not self.expired:
            try:
                self._round(next(numbers))
            except OSError:
                self._resume(servers)
        self.client.disconnect()

    def _round(self, number):
        value, scratch = b"%d" % number, f"{self.home}/scratch"
        self.client.send(
            protocol.create(f"{self.home}/kept-", value, protocol.SEQUENTIAL),
            protocol.multi([protocol.create(scratch), protocol.create(f"{scratch}/child", None)]),
            protocol.set_data(self.home, value),
            protocol.set_acl(scratch, OTHER_ACL),
            protocol.multi([protocol.create(f"{self.home}/never"), protocol.check("/absent")]),
            protocol.multi([protocol.delete(f"{scratch}/child"), protocol.delete(scratch)]),
        )
        if not (created := self.client.reply()).err:
            self.acknowledged.append((created.value, value))
        for _ in range(5):
            self.client.reply()

    def _resume(self, servers):
        old = self.client
        old.disconnect()
        while not self.stopping.wait(0.05):
            with suppress(OSError):
                self.client = old.reattach(next(servers).address, last_zxid=old.last_zxid, timeout_s=3)
                self.expired = not self.client.session_id
                return


class Load:
    def __init__(self, cluster):
        self.servers = servers = cluster.servers
        with servers[0].client() as client:
            client.ok(protocol.create("/load"))
            client.ok(protocol.CLOSE_SESSION)
        self.writers = [Writer(servers[i % len(servers) :] + servers[: i % len(servers)]) for i in range(3)]

    def __enter__(self):
        for writer in self.writers:
            writer.start()
        return self

    def __exit__(self, *error):
        for writer in self.writers:
            writer.stopping.set()
        for writer in self.writers:
            writer.join(30)

    def progress(self, rounds=15):
        """Waits until every writer has been acknowledged that many more times, on its first session."""
        goals = {writer: len(writer.acknowledged) + rounds for writer in self.writers}
        wait_for(lambda: all(w.expired or len(w.acknowledged) >= n for w, n in goals.items()), "writes", 60)
        assert not any(writer.expired for writer in self.writers)

    def check(self):
        """Once stopped: all servers hold one tree, with every acknowledged write and every ephemeral."""
        trees = []
        for server in self.servers:
            with Client(server.address) as client:
                trees.append(read_tree(client) | {"/zookeeper/config": None})
        tree = trees[0]
        assert all(other == tree for other in trees)
        for writer in self.writers:
            assert [(path, tree[path][0]) for path, _ in writer.acknowledged] == writer.acknowledged
            assert tree[f"{writer.home}/alive"][2].ephemeral_owner == int(writer.home[6:], 16)
            assert f"{writer.home}/never" not in tree
