"""One random run: a seed chooses the ensemble, its sizes, the requests and the faults."""

from functools import partial
from random import Random

from tests.sim.admin import Admin, grouped
from tests.sim.cluster import RECONFIG, SimCluster
from tests.sim.disk import small_settings
from tests.sim.nemesis import Nemesis
from tests.sim.plots import Plots
from tests.sim.timeline import Violation
from tests.sim.workload import Workload
from zkpy.zab.machine import Bounds

# The last is the core's own tenth of the silence limit. Idle heartbeats cost too much to use it always.
_HEARTBEATS_S = (0.6,) * 9 + (0.2,)
_SHORT_TIMEOUT_S, _LONG_TIMEOUT_S = 7.5, 15.0


class Simulation:
    def __init__(self, seed):
        random = Random(f"shape {seed}")
        choice = random.choice
        self.cluster = SimCluster(
            choice((1, 2, 3, 3, 3, 3, 3, 3, 3, 3, 4, 5, 5)),
            seed,
            observers=int(random.random() < 0.12),
            loopback=random.random() < 0.2,
            bounds=Bounds(
                window_bytes=choice((300, 2048, 16384)),
                uncommitted_bytes=choice((600, 4096, 16384)),
                unsynced_bytes=choice((1024, 16384)),
                cache_bytes=choice((0, 1024, 8192)),
                message_bytes=choice((100, 600, 4096)),
                chunks_in_flight=choice((1, 2, 8)),
                snapshot_after_bytes=choice((512, 2048, 16384)),
                counter_max=choice((25, 1 << 20, 1 << 20, 1 << 20)),
            ),
            storage=small_settings(
                segment_bytes=choice((512, 2048, 8192)),
                log_budget_bytes=choice((0, 0, 8192)),
                snap_retain_count=choice((1, 1, 3)),
                reserve_bytes=choice((1024, 4096)),
            ),
            heartbeat_s=choice(_HEARTBEATS_S),
            latency_s=choice((0.0003, 0.001, 0.004)),
            disk_delay_s=choice((0.0003, 0.002, 0.008)),
            global_outstanding_limit=choice((3, 1000, 1000)),
            regroup=partial(grouped, random=random) if random.random() < 0.1 else None,
            slow_readers=choice((0, 0, 0, 0.2)),
            read_only_mode_enabled=(read_only := random.random() < 0.15),
            local_sessions_enabled=random.random() < 0.15,
            local_sessions_upgrading_enabled=True,
            **(RECONFIG if random.random() < 0.25 else {}),
        )
        self._timeline = self.cluster.timeline
        self._random = self._timeline.random
        self._workload = Workload(self.cluster)
        self._nemesis = Nemesis(self.cluster)
        self._admin = Admin(self.cluster)
        self._plots = Plots(self.cluster, self._nemesis, self._workload)
        self._read_only = read_only

    def run(self):
        """Raises at the first broken promise. Returns counts of what the run has been through."""
        cluster, random = self.cluster, self._random
        for server in cluster.others():
            server.supervised = True
            server.rewrites_config = random.random() < 0.7
        cluster.start()
        for timeout_s in (
            _SHORT_TIMEOUT_S,
            _LONG_TIMEOUT_S,
            random.choice((_SHORT_TIMEOUT_S, _LONG_TIMEOUT_S)),
        ):
            cluster.add_client(None, timeout_s, self._read_only and random.random() < 0.7)
        if random.random() < 0.9:  # Else the faults meet an ensemble that is still forming.
            cluster.run_until(lambda: all(client.connected for client in cluster.clients))
        if random.random() < 0.7:
            self._plots.run_one()
        for _ in range(random.randint(4, 14)):
            self._episode()
        self._nemesis.end()
        cluster.heal()
        if cluster.reconfigurable:
            self._admin.keep_rescuing()
        roll = random.random()
        if roll < 0.15:
            self._lose_leader_unnoticed()
        elif roll < 0.35:
            self._serve_with_a_crippled_minority()
        elif roll < 0.4:
            self._outwait_lost_sessions()
        cluster.verify()
        for server in cluster.others():
            server.kill()
        return cluster.ledger.coverage

    def _episode(self):
        """A fault in the thick of requests, and then more requests while it lasts."""
        random = self._random
        if self.cluster.reconfigurable:
            self._reconfigure()
        self._workload.bursts(random.choice((2, 3, 3, 10)), 0.01)
        self.cluster.run(0.012 * random.random())
        self._nemesis.strike()
        if random.random() < 0.5:
            self._nemesis.lie_in_wait()
        duration_s = random.choice((0.03, 0.3, 3, 6)) * (0.3 + random.random())
        self._workload.bursts(2, duration_s)
        self.cluster.run(duration_s)

    def _reconfigure(self):
        cluster, random = self.cluster, self._random
        if random.random() < 0.6:  # Else too few requests would find a leader.
            self._timeline.run(
                5, lambda: cluster.leader and any(client.connected for client in cluster.clients)
            )
        if random.random() < 0.15:
            self._plots.depose_amid_change(self._admin)
        else:
            self._admin.act()
            cluster.run(random.choice((0, 0, 0.05, 1.5)) * random.random())

    def _calm(self):
        """Waits until the last of the faults can have no more effect."""
        cluster = self.cluster
        for client in cluster.clients:
            if client.socket and client.socket.dead:
                client.hang_up()
        cluster.check_replicas()
        cluster.run(4)
        cluster.check_idle()
        cluster.check_replicas()

    def _lose_leader_unnoticed(self):
        cluster = self.cluster
        self._calm()
        leader = cluster.leader
        if not leader.peer.is_quorum({server.id for server in cluster.others(leader)}):
            return
        kept = {
            client: client.socket
            for client in cluster.clients
            if client.connected
            and client.timeout_s == _LONG_TIMEOUT_S
            and client.socket.server is not leader
            and client.socket.server in cluster.members
        }
        calls = [call for client in kept for call in client.send(*self._workload.ops(client))]
        cluster.run(0.01 * self._random.random())
        self._random.choice((leader.kill, leader.stop))()
        cluster.run_until_leader(cluster.others(leader))
        cluster.run_until(lambda: all(call.done for call in calls))
        for client, socket in kept.items():
            if client.socket is not socket:
                raise Violation("clients outlive the leader", f"a client of {socket.server} was cut off")
        cluster.ledger.coverage["connections kept over a leader's end"] += len(kept)

    def _serve_with_a_crippled_minority(self):
        cluster, random = self.cluster, self._random
        if cluster.reconfigurable:
            self._calm()  # Who is a minority must not change.
        cluster.check_replicas()
        healthy = cluster.members
        for victim in (cluster.leader, *random.sample(healthy, len(healthy)))[random.randrange(2) :]:
            if victim in healthy and victim.peer.is_quorum({server.id for server in healthy} - {victim.id}):
                healthy.remove(victim)
        for victim in cluster.others(*healthy):
            self._nemesis.cripple(victim)
        self._workload.bursts(8, 4)
        cluster.run(4)
        cluster.check_progress(healthy)

    def _outwait_lost_sessions(self):
        cluster = self.cluster
        next(client for client in cluster.clients if client.active).vanish()
        cluster.run_until(
            lambda: (
                cluster.ledger.sessions.keys()
                <= {client.session.id for client in cluster.clients if client.active and client.session}
            )
        )
