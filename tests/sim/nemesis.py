"""Random faults, each of which ends by itself after a random time.

They stay within the fault model: the voters that lack data are never a quorum, and bytes are damaged
only below an offset that is recorded as synced, since damage beyond it cannot be told from a torn write.
"""

import logging

from tests.sim.network import CHANNELS, both_ways, one_way
from tests.sim.restores import Restore, backup_of
from tests.sim.server import BULK, LANES, LOG
from zkpy.zab import messages

log = logging.getLogger(__name__)

# Steps of the protocol at which a fault may lie in wait. Timing alone would seldom hit them.
_AMBUSHES = (
    messages.VoteRequest,
    messages.Vote,
    messages.Join,
    messages.Welcome,
    messages.Propose,
    messages.Ack,
    messages.Note,
    messages.SnapshotBegin,
    messages.SnapshotEnd,
    messages.UpToDate,
)


class Nemesis:
    def __init__(self, cluster):
        self._cluster = cluster
        self._network = cluster.network
        self._timeline = cluster.timeline
        self._random = random = cluster.timeline.random
        self._ambushes = {}
        self._over = False
        self._network.watcher = self._on_message
        faults = [
            *[self.crash, self.kill, self.isolate] * 2,
            *(self.stop, self.power_cut, self.crash_mid_write, self.pause, self.jump_clock),
            *(self.damage, self.damage, self.wipe, self.corrupt),
            *(self.slow_disk, self.hang_disk, self.fill_disk, self.fail_sync),
            *(self.split, self.cut_link, self.cut_one_way, self.cut_channel, self.reset_link, self.delay),
            *(self.strand_client, self.lose_client, self.restore),
        ]
        # A few kinds for each run, since a pair of faults meets more often among few than among all.
        self._faults = random.sample(faults, random.choice((3, 5, 8, len(faults))))

    def strike(self, server=None):
        if self._over:
            return
        cluster, random = self._cluster, self._random
        server = server or (random.random() < 0.5 and cluster.leader) or random.choice(cluster.others())
        fault = random.choice(self._faults)
        log.info("Fault: %s, %s", fault.__name__, server)
        if fault(server) is not False:
            cluster.ledger.coverage[f"fault: {fault.__name__}"] += 1

    def lie_in_wait(self):
        self._ambushes[self._random.choice(_AMBUSHES)] = self._random.random() < 0.5

    def _on_message(self, sender, receiver, message):
        if type(message) in self._ambushes:
            server = self._cluster.servers[sender if self._ambushes.pop(type(message)) else receiver]
            self._timeline.after(self._random.choice((0, 0.003)) * self._random.random(), self.strike, server)

    def cripple(self, server):
        """After `end`: a fault of one server or its links, which lasts until the cluster is healed."""
        own = self.crash, self.pause, self.hang_disk, self.slow_disk, self.fill_disk
        links = self.isolate, self.cut_link, self.cut_one_way, self.cut_channel, self.delay
        fault = self._random.choice(own + links)
        log.info("Lasting fault: %s, %s", fault.__name__, server)
        fault(server)

    def end(self):
        self._over = True

    def later(self, action, *arguments):
        longest_s = self._random.choice((0.1, 4, 12))
        self._timeline.after(self._timeline.spread(longest_s / 8, longest_s), self._undo, action, arguments)

    def _undo(self, action, arguments):
        if not self._over:
            action(*arguments)

    # Processes.

    def crash(self, server):
        server.crash()
        self.later(self._restart, server)

    def kill(self, server):
        server.kill()
        self.later(self._restart, server)

    def _restart(self, server):
        if not server.process and self._random.random() < 0.1:
            server.disk.crash_at(self._random.randint(1, 30))  # While it recovers.
        server.start()

    def stop(self, server):
        server.stop()

    def power_cut(self, _):
        for server in self._cluster.others():
            self.crash(server)

    def crash_mid_write(self, server):
        server.disk.crash_at(self._random.randint(1, 12))

    def pause(self, server):
        server.pause()
        self.later(server.resume)

    def jump_clock(self, server):
        server.wall_offset_s += self._random.choice((-1, 1)) * self._timeline.spread(1, 1e6)

    # Data.

    def _may_lose_data(self, server):
        cluster = self._cluster
        if any(other.suspect for other in cluster.others()):
            return False
        hurt = {server.id, *(other.id for other in cluster.others() if not other.whole)}
        # A server that lags, or whose file is stale, may go by any membership that there has been.
        return not any(membership.is_quorum(hurt) for membership in cluster.ledger.proposed)

    def restore(self, server):
        if not (server.answers and server.serving) or any(other.suspect for other in self._cluster.others()):
            return False
        Restore(server, backup_of(server))
        self._timeline.after(self._timeline.spread(0.001, 0.1), self.strike)

    def wipe(self, server):
        if not self._may_lose_data(server):
            return False
        self.kill(server)
        server.wipe()

    def damage(self, server):
        if not (server.process and self._may_lose_data(server)):
            return False
        random, disk = self._random, server.disk
        newest, vouched = server.process.vouched_offset()
        older = set(server.files("log.")) - {newest}
        # Damage that nobody has noticed could be in all that a later reconfig leaves of the voters.
        if random.random() < 0.8 or self._cluster.reconfigurable:
            random.choice((self.kill, self.crash))(server)
        server.tampered = True
        for path in random.sample(disk.paths(), random.choice((1, 1, 3))):
            size = len(disk.content(path).rstrip(b"\0"))
            if "/log." in path and path not in older:
                size = min(size, vouched) if path == newest else 0
            if not size:
                continue
            offset, how = random.randrange(size), random.randrange(2 if server.process else 4)
            log.info("Damaging %s at %d (%s)", path, offset, ("flip", "zero", "shorten", "delete")[how])
            if how == 0:
                disk.flip(path, offset)
            elif how == 1:
                disk.zero(path, offset, min(512, size - offset))
            elif how == 2:
                disk.shorten(path, offset)
            else:
                disk.delete(path)

    def corrupt(self, server):
        cluster = self._cluster
        membership = cluster.ledger.membership
        if server not in cluster.members or cluster.may_reconfigure():
            return False
        if not membership.is_quorum(membership.voters - {server.id}):
            return False
        if not all(other.whole and other.serving and not other.suspect for other in cluster.members):
            return False
        server.corrupt_state()

    # Disks.

    def slow_disk(self, server):
        server.disk_delay_s[self._random.choice((LOG, LOG, BULK))] = self._timeline.spread(0.02, 2)
        self.later(server.mend_disk)

    def hang_disk(self, server):
        server.hang_disk(self._random.choice((LANES, [LOG], [BULK])))
        self.later(server.mend_disk)

    def fill_disk(self, server):
        for victim in [server] if self._over else self._random.choice(([server], self._cluster.others())):
            victim.fill_disk(self._random.choice((0, 0, 1000)))
            self._timeline.after(self._timeline.spread(2, 12), self._undo, victim.mend_disk, ())

    def fail_sync(self, server):
        server.fail_next_sync()

    # The network.

    def _block(self, routes):
        self._network.block(routes)
        self.later(self._network.unblock, routes)

    def _some_others(self, server):
        ids = [other.id for other in self._cluster.others(server)]
        return self._random.sample(ids, self._random.randint(min(1, len(ids)), len(ids)))

    def isolate(self, server):
        self._block(both_ways([server.id], self._cluster.servers))

    def split(self, server):
        far = self._some_others(server)
        self._block(both_ways([i for i in self._cluster.servers if i not in far], far))

    def cut_link(self, server):
        self._block(both_ways([server.id], self._some_others(server)[:1]))

    def _some_routes(self, server, channels):
        ends = [[server.id], self._some_others(server)]
        self._random.shuffle(ends)
        return one_way(*ends, channels)

    def cut_one_way(self, server):
        self._block(self._some_routes(server, CHANNELS))

    def cut_channel(self, server):
        self._block(self._some_routes(server, [self._random.choice(CHANNELS)]))

    def reset_link(self, server):
        if not (others := self._cluster.others(server)):
            return False
        server.reset_link(self._random.choice(others))

    def delay(self, server):
        routes = self._some_routes(server, self._random.sample(CHANNELS, self._random.randint(1, 2)))
        self._network.delays_s.update(dict.fromkeys(routes, self._timeline.spread(0.01, 3)))
        self.later(self._network.delays_s.clear)

    # Clients.

    def strand_client(self, _):
        client = self._random.choice(self._cluster.clients)
        if not client.socket:
            return False
        client.socket.severed = True
        if self._random.random() < 0.5:
            client.hang_up()

    def lose_client(self, _):
        client = self._random.choice([client for client in self._cluster.clients if client.active])
        client.vanish()
        self._cluster.add_client(None, client.timeout_s, client.accepts_read_only)
