"""Several faults in a row, timed to bring about what chance alone almost never would."""

import logging

from tests.sim import model
from tests.sim.network import one_way
from tests.sim.server import LOG
from zkpy.zab import messages

log = logging.getLogger(__name__)


class Plots:
    def __init__(self, cluster, nemesis, workload):
        self._cluster = cluster
        self._network = cluster.network
        self._timeline = cluster.timeline
        self._random = cluster.timeline.random
        self._nemesis = nemesis
        self._workload = workload

    def run_one(self):
        """Needs a calm cluster, and runs it until the plot is over."""
        cluster = self._cluster
        plot = self._random.choice(
            (self.depose, self.hunt_leaders, self.outrun, self.rejoin_under_load, self.forget, self.maroon)
        )
        if (leader := cluster.leader) and (others := cluster.others(leader)):
            log.info("Plot: %s", plot.__name__)
            cluster.ledger.coverage[f"fault: {plot.__name__}"] += 1
            self._workload.bursts(4, 0.01)
            cluster.run(self._random.choice((0.01, 0.05, 1.5)) * self._random.random())
            plot(leader, self._random.choice(others))

    def depose_amid_change(self, admin):
        """The leader logs a change that few or none of the others get."""
        cluster, random = self._cluster, self._random
        if leader := cluster.leader:
            others = cluster.others(leader)
            cluster.cut([leader], random.sample(others, max(0, len(others) - random.randrange(2))))
            admin.act(through=leader)
            cluster.run(0.05)
            self._unseat(leader)
            self._busy(2, 1, but=leader)
            admin.act()
            self._nemesis.later(self._network.heal)

    def _busy(self, bursts, duration_s, but=None):
        self._workload.bursts(bursts, duration_s, but)
        self._cluster.run(duration_s)

    def _unseat(self, leader):
        """The others know at once that the leader is gone. It does not."""
        self._cluster.isolate(leader)
        for other in self._cluster.others(leader):
            other.reset_link(leader)

    def depose(self, leader, _):
        self._unseat(leader)
        self._busy(8, self._random.choice((0.1, 1)), but=self._random.choice((leader, leader, None)))
        for client in self._cluster.clients:
            if client.connected:
                client.send(model.SYNC, model.GetChildren("/"))
        self._busy(6, 1)
        self._nemesis.later(self._network.heal)

    def hunt_leaders(self, leader, _):
        """Each leader is cut off before it has spread its log, so the logs fork again and again."""
        cluster, random = self._cluster, self._random
        for _ in range(random.randint(2, 5)):
            self._network.heal()
            self._unseat(leader)
            self._busy(3, 0.001)
            rivals = cluster.others(leader)
            if not self._timeline.run(3, lambda rivals=rivals: any(rival.leading for rival in rivals)):
                break
            if random.random() < 0.7:
                leader.kill()
                leader.start()
            leader = next(rival for rival in rivals if rival.leading)
            cluster.run(random.choice((0, 0, 0.02)) * random.random())
        self._nemesis.later(self._network.heal)

    def outrun(self, leader, follower):
        """A follower that still has its clients falls behind the oldest log."""
        routes = one_way([leader.id], [follower.id], [messages.DATA])
        self._network.block(routes)
        self._busy(25, 1.5)
        follower.reset_link(leader)
        self._network.unblock(routes)

    def rejoin_under_load(self, leader, follower):
        """A follower loses its link while its writes wait on the leader."""
        for server in self._cluster.others(follower):
            server.disk_delay_s[LOG] = self._timeline.spread(0.01, 0.2)
            self._nemesis.later(server.mend_disk)
        self._busy(15, 0.02)
        follower.reset_link(leader)

    def forget(self, leader, follower):
        """A server that helped to commit loses its data, and meets those that lag."""
        laggards = self._cluster.others(leader, follower)[-(len(leader.peer.voters) // 2) :]
        self._cluster.isolate(*laggards)
        self._busy(6, 0.05)
        self._random.choice((self._nemesis.wipe, self._nemesis.damage))(follower)
        self._network.heal()
        self._unseat(leader)
        follower.start()
        self._busy(3, 2)
        self._nemesis.later(self._network.heal)

    def maroon(self, *servers):
        """A server and its clients are cut off for longer than a session lasts, or die together."""
        cluster, random = self._cluster, self._random
        server = random.choice(servers)
        clients = [
            client for client in cluster.clients if client.connected and client.socket.server is server
        ]
        for client in clients:
            client.servers = [server]
        cluster.run(3 * random.random())
        if random.random() < 0.5:
            cluster.isolate(server)
        else:
            for client in clients:
                if client.connected:
                    client.send(model.PING)
            cluster.run(0.01)
            for client in clients:
                client.vanish()
                cluster.add_client(timeout_s=client.timeout_s)
            self._nemesis.crash(server)
        self._busy(3, 12, but=server)
        self._network.heal()
        for client in clients:
            client.servers = None
