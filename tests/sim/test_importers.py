"""Members that start from what ZooKeeper left them, at different times and with different histories."""

from contextlib import closing
from random import Random

import pytest

from tests.sim.cluster import SimCluster
from tests.sim.ledger import Ledger, tree_of
from tests.sim.stories import at_every_step
from zkpy.state.records import PERSISTENT, Znode
from zkpy.state.rules import Rules
from zkpy.state.tree import State
from zkpy.storage.store import Storage
from zkpy.wire.jute import EMPTY
from zkpy.wire.stat import after_child_created, of_new_znode
from zkpy.zab.records import NO_ZXID


def z(epoch, counter):
    return epoch << 32 | counter


def run_of(epoch, count):
    return [z(epoch, counter) for counter in range(1, count + 1)]


class SeededLedger(Ledger):
    """The one history starts with whichever seed is first built on."""

    def on_leading(self, peer):
        if self.last_zxid != NO_ZXID:
            super().on_leading(peer)

    def on_applied(self, server, batch, membership):
        if self.last_zxid == NO_ZXID:
            self.last_zxid = batch.previous
            self._tree = self.trees[batch.previous] = tree_of(server.replica.state)
        if batch.opens_epoch:
            self.check_state(server, server.replica.state, seeds_too=True)
        super().on_applied(server, batch, membership)

    def check_state(self, server, state, seeds_too=False):
        if seeds_too or state.zxid not in self.seed_zxids:
            super().check_state(server, state)


def importers(voters=3, seed=0):
    cluster = SimCluster(voters, seed, ledger=SeededLedger)
    cluster.ledger.seed_zxids = set()
    return cluster, *cluster.servers.values()


def plant(server, zxids, current_epoch=0, accepted_epoch=0, prefix="w"):
    """Each zxid has created a znode."""
    state = State(Rules())
    for zxid in zxids:
        znode = Znode(EMPTY, of_new_znode(zxid, 0, 0, 0), state.acls.open, PERSISTENT)
        parent_stat = after_child_created(state.znodes[b"/"].stat, zxid)
        state.create(f"/{prefix}{zxid:x}".encode(), znode, parent_stat, zxid)
    state.zxid = max(zxids[-1], z(current_epoch, 0))
    server.cluster.ledger.seed_zxids.add(state.zxid)
    with closing(Storage(server.disk, server.cluster.storage_settings)) as storage:
        storage.lock()
        storage.seed(state, accepted_epoch, zxids[-1])


def verify(cluster):
    """Returns the zxids whose znodes have survived."""
    cluster.verify()
    assert not cluster.ledger.coverage["divergences caught"]
    return [int(path[2:], 16) for path in cluster.leader.replica.state.znodes if path.startswith(b"/w")]


def test_equal_importers_need_no_snapshot():
    cluster, *servers = importers()
    for server in servers:
        plant(server, run_of(1, 5))
    cluster.start()
    cluster.run_until(lambda: sum(server.serving for server in servers) > 1)
    assert not any(len(server.files("snapshot.2")) for server in servers if server.serving)
    assert verify(cluster) == run_of(1, 5)


def test_importers_that_differ_at_one_zxid_take_the_leaders_state():
    cluster, *servers = importers()
    for server, prefix in zip(servers, "uvw", strict=True):
        plant(server, run_of(1, 5), prefix=prefix)
    verify(cluster)
    assert cluster.ledger.coverage["snapshots installed"] == 2


def test_a_later_epoch_beats_a_longer_log():
    cluster, synced, down, deposed = importers()
    plant(deposed, run_of(1, 9))
    for server in (synced, down):
        plant(server, run_of(1, 5), current_epoch=2)
    synced.start()
    deposed.start()
    assert cluster.run_until_leader() is synced
    assert verify(cluster) == run_of(1, 5)


def test_an_epoch_that_reached_the_disk_ahead_of_its_history_does_not_lead():
    cluster, whole, down, hasty = importers()
    for server, count in ((whole, 9), (down, 9), (hasty, 2)):
        plant(server, run_of(1, count), current_epoch=2)
    whole.start()
    hasty.start()
    cluster.run_until_leader()
    assert verify(cluster) == run_of(1, 9)


def test_a_late_importer_drops_its_proposals_for_what_the_quorum_has_written():
    cluster, first, second, late = importers()
    plant(first, run_of(1, 2))
    plant(second, run_of(1, 5) + run_of(2, 3))
    plant(late, run_of(1, 5) + run_of(2, 7), accepted_epoch=6)
    first.start()
    second.start()
    cluster.client().create("/since")
    assert verify(cluster) == run_of(1, 5) + run_of(2, 3)
    assert b"/since" in late.replica.state.znodes


def test_an_empty_member_does_not_make_a_quorum_for_a_stale_importer():
    cluster, stale, empty, late = importers()
    plant(stale, run_of(1, 2))
    plant(late, run_of(1, 5))
    stale.start()
    empty.start()
    cluster.run(20)
    assert cluster.leader is None
    assert verify(cluster) == run_of(1, 5)


def test_imported_data_never_replaces_an_ensembles():
    cluster, *servers = importers()
    for server in servers:
        plant(server, run_of(1, 5))
    cluster.start()
    cluster.client().create("/since")
    cluster.settle()
    old_leader, (stranger, other) = cluster.leader, cluster.others(cluster.leader)
    old_leader.kill()
    stranger.kill()
    plant(stranger, run_of(50, 3), prefix="x")
    stranger.start()
    cluster.run(20)
    assert "imported data may not replace" in other.peer.role.obstacle()
    assert verify(cluster) == run_of(1, 5)
    assert b"/since" in stranger.replica.state.znodes


@pytest.mark.parametrize("victim", [0, 1])
def test_a_power_cut_at_every_step_of_the_first_election(victim):
    def story(interrupt):
        cluster, *servers = importers()
        for server, count, prefix in zip(servers, (2, 5, 5), "wwx", strict=True):
            plant(server, run_of(1, count), prefix=prefix)
        servers[0].start()
        servers[1].start()
        interrupt(cluster, lambda: servers[0].serving)
        servers[victim].crash()
        servers[2].start()
        cluster.run_until_leader()
        verify(cluster)

    at_every_step(story)


@pytest.mark.parametrize("seed", range(40))
def test_members_that_switch_at_random_times(seed):
    random = Random(seed)
    cluster, *servers = importers(random.choice((3, 5)), seed)
    quorum = len(servers) // 2 + 1
    logs, epochs = {server: [z(1, 1)] for server in servers}, dict.fromkeys(servers, 1)
    acknowledged, on_apache = [], list(servers)
    for epoch in range(2, 100):
        if len(on_apache) >= quorum:
            voters = random.sample(on_apache, random.randint(quorum, len(on_apache)))
            history = logs[max(voters, key=lambda voter: (epochs[voter], logs[voter][-1]))]
            proposals = run_of(epoch, random.randrange(5))
            counts = [random.randint(0, len(proposals)) for _ in voters]
            for voter, count in zip(voters, counts, strict=True):
                logs[voter], epochs[voter] = history + proposals[:count], epoch
            acknowledged = history + proposals[: sorted(counts)[-quorum]]
        if on_apache and random.random() < 0.6:
            server = on_apache.pop(random.randrange(len(on_apache)))
            plant(server, logs[server], epochs[server], epochs[server] + random.choice((0, 0, 1)))
            server.start()
            cluster.run(random.choice((0, 0.005, 0.02, 3)))
            if random.random() < 0.5:
                victim = random.choice(cluster.others(*on_apache))
                victim.crash()
                cluster.timeline.after(random.uniform(0, 4), victim.start)
    assert verify(cluster)[: len(acknowledged)] == acknowledged
