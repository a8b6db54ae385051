"""Random requests over a few paths, so that clients collide, and many writes fail."""

from tests.harness import protocol as wire
from tests.sim import model

_PARENTS = ("/a", "/b")
_PATHS = ("/a", "/a", "/b", "/a/x", "/a/y", "/b/x")
_FLAGS = (wire.PERSISTENT, wire.PERSISTENT, wire.EPHEMERAL)
_PADDINGS = (0, 0, 0, 40, 400)


class Workload:
    def __init__(self, cluster):
        self._cluster = cluster
        self._random = cluster.timeline.random

    def bursts(self, count, within_s, but=None):
        """Spreads that many over the time ahead, from any client that is not on the server `but`."""
        for _ in range(count):
            self._cluster.timeline.after(within_s * self._random.random(), self._burst, but)

    def _burst(self, but):
        if clients := [c for c in self._cluster.clients if c.connected and c.socket.server is not but]:
            client = self._random.choice(clients)
            client.send(*self.ops(client), *[model.CloseSession()] * (self._random.random() < 0.02))

    def ops(self, client):
        return [op for _ in range(self._random.choice((1, 1, 2, 3, 5))) for op in self._ops(client)]

    def _ops(self, client):
        random = self._random
        roll = random.random()
        if roll < 0.5:
            return [self._write(client)]
        if roll < 0.6:
            checks = [model.Check(random.choice(_PATHS), self._version())] * (roll < 0.53)
            return [model.Multi([self._write(client), *checks, self._write(client)])]
        if roll < 0.63:
            return [model.WATCH_ALL]
        read = random.choice(model.READS)(random.choice(_PATHS), random.random() < 0.6)
        return [model.SYNC, read] if roll < 0.75 else [read]

    def _version(self):
        return self._random.choice((-1, -1, -1, 0, 1))

    def _write(self, client):
        random = self._random
        roll, path = random.random(), random.choice(_PATHS)
        if roll < 0.15:
            return model.Delete(path, self._version())
        value = client.value(random.choice(_PADDINGS))
        if roll < 0.45:
            return model.Create(path, value, wire.PERSISTENT if path in _PARENTS else random.choice(_FLAGS))
        if roll < 0.55:
            return model.Create(
                f"{random.choice(_PARENTS)}/n", value, wire.SEQUENTIAL | random.choice(_FLAGS)
            )
        return model.SetData(path, value, self._version())
