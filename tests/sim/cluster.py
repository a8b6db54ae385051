"""An ensemble and its clients on simulated time, with the checks that end every run."""

from tests.sim import model
from tests.sim.client import SimClient
from tests.sim.disk import small_settings
from tests.sim.ledger import SPREAD, Ledger, is_corrupt
from tests.sim.network import CHANNELS, Network, both_ways
from tests.sim.server import SimServer
from tests.sim.timeline import Timeline, Violation
from zkpy.config.membership import Address, Member, Membership
from zkpy.config.model import Config
from zkpy.state.records import CONFIG_PATH
from zkpy.zab.machine import Bounds

PATIENCE_S = 60.0  # Several times the longest limit or retry in the core.
SMALL_BOUNDS = Bounds(
    window_bytes=2048,
    uncommitted_bytes=4096,
    unsynced_bytes=8192,
    cache_bytes=2048,
    message_bytes=600,
    chunks_in_flight=2,
    snapshot_after_bytes=4096,
)
SETTINGS = {
    "tick_time_ms": 1000,
    "init_limit": 8,
    "sync_limit": 5,
    "silence_limit_ms": 2000,
    "disk_stall_limit_ms": 3000,
    "max_session_timeout_ms": 600_000,
}


RECONFIG = {"reconfig_enabled": True, "standalone_enabled": False, "skip_acl": True}


def _line_of(server_id, observer, loopback):
    address = Address(f"{127 if loopback else 10}.0.0.{server_id}", 2888, 3888)
    return Member(server_id, (address,), observer, "0.0.0.0", 2181)


def membership_of(voters, observers=0, loopback=False):
    return Membership(tuple(_line_of(i, i > voters, loopback) for i in range(1, voters + observers + 1)))


class SimCluster:
    def __init__(
        self,
        voters=3,
        seed=0,
        *,
        observers=0,
        loopback=False,
        regroup=None,
        slow_readers=0.0,
        bounds=SMALL_BOUNDS,
        storage=None,
        ledger=Ledger,
        heartbeat_s=None,
        latency_s=0.001,
        disk_delay_s=0.002,
        **settings,
    ):
        """`heartbeat_s` overrides the core's own, since idle heartbeats are most of what a run costs.

        `regroup` makes a membership of the members. `slow_readers` is the share of sends that back up.
        """
        membership = membership_of(voters, observers, loopback)
        membership = regroup(membership.members) if regroup else membership
        self.slow_readers = slow_readers
        self.reconfigurable = settings.get("reconfig_enabled", False)
        self._loopback = loopback
        self.timeline = Timeline(seed)
        self.bounds = bounds
        self.storage_settings = storage or small_settings()
        self.heartbeat_s = heartbeat_s
        self.disk_delay_s = disk_delay_s
        self.servers = {}
        self.clients = []
        self.running = None  # The server whose code is running, for log lines.
        self.network = Network(self.timeline, self.servers, latency_s)
        self.ledger = ledger(self.timeline, self.servers, membership)
        self._settings = SETTINGS | settings
        for member in membership.members:
            self.add_server(member.id, membership)

    def add_server(self, server_id, membership):
        """Returns a server that has yet to be started."""
        config = Config(
            data_dir=self.storage_settings.data_dir,
            server_id=server_id,
            standalone=len(membership.members) == 1 and not self.reconfigurable,
            membership=membership,
            **self._settings,
        )
        self.servers[server_id] = server = SimServer(self, config)
        return server

    def line_of(self, server_id, observer=False):
        return _line_of(server_id, observer, self._loopback)

    def add_joiner(self, observer=False):
        """Its file lists the current members and itself. It has yet to be started."""
        line = self.line_of(max(self.servers) + 1, observer)
        return self.add_server(line.id, Membership((*self.ledger.membership.members, line)))

    def add_client(self, servers=None, timeout_s=30.0, accepts_read_only=False):
        self.clients.append(client := SimClient(self, timeout_s, servers, accepts_read_only))
        return client

    def client(self, *servers, timeout_s=30.0):
        """A connected client that uses only these servers, or any if none is given."""
        client = self.add_client(list(servers), timeout_s)
        self.run_until(lambda: client.connected)
        return client

    @property
    def leader(self):
        """The serving leader of the latest epoch, if there is one."""
        leaders = [server for server in self.servers.values() if server.leading and server.serving]
        return max(leaders, key=lambda server: server.peer.promise.accepted_epoch, default=None)

    @property
    def members(self):
        if not self.reconfigurable:
            return self.others()
        return [self.servers[member.id] for member in self.ledger.membership.members]

    def may_reconfigure(self):
        """Whether some request or logged change could still alter the membership."""
        if not self.reconfigurable:
            return False
        return any(
            type(call.op) is model.Reconfig for client in self.clients for call in client.calls
        ) or any(
            server.peer.roster.changing or server.replica.origin.pending_bytes or not server.serving
            if server.process
            else not server.scrapped
            for server in self.others()
        )

    def others(self, *servers):
        return [server for server in self.servers.values() if server not in servers]

    # Time.

    def run(self, duration_s):
        self.timeline.run(duration_s)

    def run_until(self, condition, within_s=PATIENCE_S):
        if not self.timeline.run(within_s, condition):
            raise Violation("progress", f"still waiting after {within_s:g} s; {self.describe()}")

    def run_until_leader(self, among=None, within_s=PATIENCE_S):
        among = among or self.servers.values()
        self.run_until(lambda: self.leader in among, within_s)
        return self.leader

    def settle(self):
        """Runs until every member that is up serves, and has applied and synced the whole history."""
        self.run_until(self._settled)

    def _settled(self):
        zxid = self.ledger.last_zxid
        for server in self.members:
            if server.process:
                peer = server.process.peer
                history = peer.log
                if not (peer.role.serving and history.committed == history.last_zxid == zxid):
                    return False
                if peer.log_lane.queue or peer.retiring or peer.full:
                    return False
            elif server.supervised:
                return False
        return self.leader is not None

    def describe(self):
        return "; ".join(
            f"{server}: {server.peer.role.phase.name.lower()}{', serving' if server.serving else ''}, "
            f"{server.peer.promise}, log {server.peer.log.committed:#x}..{server.peer.log.last_zxid:#x}, "
            f"voters {sorted(server.peer.voters)}"
            if server.process
            else f"{server}: down ({server.failure})"
            for server in self.servers.values()
        )

    # Faults of the whole.

    def start(self):
        for server in self.servers.values():
            server.start()

    def cut(self, these, those, channels=CHANNELS):
        self.network.block(both_ways([s.id for s in these], [s.id for s in those], channels))

    def isolate(self, *servers):
        self.cut(servers, self.others(*servers))

    def heal(self):
        """Ends every fault, and starts every server that is down."""
        self.network.heal()
        for server in self.servers.values():
            server.mend_disk()
            server.resume()
            server.start()

    # Checks.

    def verify(self):
        """Heals the cluster, and checks that it works, idles and agrees, also after a power cut."""
        self.heal()
        self.settle()
        self.check_progress()
        for client in self.clients:
            if client.socket and client.socket.dead:
                client.hang_up()  # Sooner than wait for its timeout.
        self.check_idle()
        self.check_replicas()
        for client in self.clients:
            client.vanish()
        for server in self.servers.values():
            server.crash()
        self.start()
        self.settle()
        self.check_replicas()

    def check_progress(self, servers=None):
        """A new client of these servers, or of any, gets a write through."""
        client, deadline_s = self.add_client(servers, timeout_s=15.0), self.timeline.now_s + PATIENCE_S
        while client.call(model.SetData("/", client.value())).err != 0:
            if self.timeline.now_s > deadline_s:
                raise Violation("progress", f"no write succeeds; {self.describe()}")
            self.run(0.5)

    def check_idle(self):
        """With no request in flight, all that counts requests and bytes must return to zero."""
        self.settle()
        if not self.timeline.run(PATIENCE_S, lambda: self._settled() and not self._leftovers()):
            raise Violation("accounting", f"{self._leftovers()}; {self.describe()}")

    def _leftovers(self):
        found = {"calls": sum(len(client.calls) for client in self.clients)}
        for server in self.members:
            replica = server.replica
            history, connections = replica.peer.log, replica.connections.all
            watched = sum(len(paths) for t in replica.state.watches.tables for paths in t.by_watcher.values())
            found |= {
                (server, "pending"): len(replica.origin.pending) + len(replica.origin.unsent),
                (server, "pending_bytes"): replica.origin.pending_bytes,
                (server, "outstanding"): replica.stats.outstanding,
                (server, "tail_bytes"): history.tail_bytes,
                (server, "unsynced_bytes"): history.unsynced_bytes,
                (server, "queued_bytes"): any(c.queued_bytes or c.queue or c.held for c in connections),
                (server, "watch count"): replica.state.watch_count - watched,
                (server, "watches of closed connections"): any(
                    watcher not in connections
                    for t in replica.state.watches.tables
                    for watcher in t.by_watcher
                ),
            }
        return {name: count for name, count in found.items() if count}

    def check_replicas(self):
        if not self.timeline.run(PATIENCE_S, lambda: self._settled() and self._alike()):
            raise Violation("equal replicas", f"the trees differ; {self.describe()}")
        for server in self.members:
            self.ledger.check_state(server, server.replica.state)
            if self.reconfigurable:
                self._check_membership(server)
            if is_corrupt(server.replica.state) and not self.ledger.coverage[SPREAD]:
                raise Violation("equal replicas", "the replicas have agreed on the corrupt state")

    def _check_membership(self, server):
        roster, membership = server.peer.roster, self.ledger.membership
        if roster.changing:
            raise Violation("no change left pending", f"{server} still has {roster.latest.lines()}")
        ours, first = (each.replica.state.znodes[CONFIG_PATH] for each in (server, self.members[0]))
        if roster.committed != membership or ours.data[4:].decode() != membership.text():
            raise Violation("one membership", f"{server} has {roster.committed} and shows {ours.data}")
        if ours.stat != first.stat:
            raise Violation("one membership", f"{server} shows another Stat for the config")

    def _alike(self):
        servers = self.members
        corrupt = {server.id for server in servers if is_corrupt(server.replica.state)}
        is_quorum = servers[0].peer.is_quorum
        if self.ledger.coverage[SPREAD] and not (
            is_quorum(corrupt) or is_quorum(self.servers.keys() - corrupt)
        ):
            servers = [server for server in servers if server.id not in corrupt]  # No vote can break a tie.
        first, *rest = (_contents(server.replica.state) for server in servers)
        return all(other == first for other in rest)


def _contents(state):
    znodes = {
        path: (znode.data, znode.stat, znode.acl.encoded, znode.kind)
        for path, znode in state.znodes.items()
        if path != CONFIG_PATH
    }
    return znodes, state.sessions, state.children, state.ephemerals, state.digest
