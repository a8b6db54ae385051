"""Real replicas with a clock that stands still and a disk that is always done."""

from random import Random

from zkpy.config.model import Config
from zkpy.replica.replica import Replica
from zkpy.zab.jobs import Append
from zkpy.zab.machine import Clock

# Cuts an input into pieces. Unlike a length in front, it survives the insertion and removal of bytes.
SEPARATOR = b"\xfe\xca\xfe"
STANDALONE = Config(data_dir="/data", extended_types_enabled=True, enforce_quota=True)


class Rig:
    def __init__(self, config=STANDALONE):
        self.now_s = 0.0
        clock = Clock(lambda: self.now_s, lambda: 1e9 + self.now_s)
        self.replica = Replica(config, clock, Random(config.server_id))
        self.peer = self.replica.peer
        self.logged = []

    def connect(self):
        """The connection's `shell` gathers the frames that it is sent."""
        return self.replica.connections.open("127.0.0.1", 1, [])

    def feed(self, connection, data):
        self.replica.requests.receive(connection, data)
        self.replica.connections.ready[connection] = None
        self.settle()

    def pass_time(self, seconds):
        self.now_s += seconds
        for _ in range(2):  # A tick that comes late judges nothing.
            self.replica.tick()
            self.settle()

    def settle(self):
        replica = self.replica
        busy = True
        while busy:
            replica.flush()
            ready, replica.connections.ready = replica.connections.ready, {}
            for connection in ready:
                connection.shell += connection.out
                replica.on_sent(connection, 0)
            busy = replica.has_work
            for lane in (self.peer.log_lane, self.peer.bulk_lane):
                while (job := lane.take()) is not None:
                    self.logged += job.batches if type(job) is Append else []
                    self.peer.on_disk_done(lane, None, False)
                    busy = True


def contents(state):
    """All that two equal states have in common, the indexes included."""
    znodes = {path: (z.data, z.stat, z.acl.encoded, z.kind) for path, z in state.znodes.items()}
    indexes = state.children, state.ephemerals, state.perishable, state.approximate_data_size
    return state.zxid, state.digest, znodes, state.sessions, indexes
