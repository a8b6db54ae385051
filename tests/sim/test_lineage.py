"""Members that an offline restore has filled, meeting each other and members that it has not."""

from contextlib import closing

from tests.sim.ledger import tree_of
from tests.sim.stories import at_every_step
from tests.sim.test_importers import importers, plant, run_of
from zkpy.state.records import PERSISTENT, Znode
from zkpy.state.rules import Rules
from zkpy.state.tree import State
from zkpy.storage.store import Storage
from zkpy.wire.jute import EMPTY
from zkpy.wire.stat import after_child_created, of_new_znode
from zkpy.zab.lineage import Lineage
from zkpy.zab.records import Promise


def restore(server, epoch, path=b"/restored"):
    state = State(Rules())
    znode = Znode(EMPTY, of_new_znode(1, 0, 0, 0), state.acls.open, PERSISTENT)
    state.create(path, znode, after_child_created(state.znodes[b"/"].stat, 1), 1)
    state.zxid = epoch << 32
    server.cluster.ledger.seed_zxids.add(state.zxid)
    with closing(Storage(server.disk, server.cluster.storage_settings)) as storage:
        storage.lock()
        storage.found(state, Promise(epoch, ensemble_id=Lineage(epoch, state.digest).ensemble_id))


def test_members_restored_one_by_one_become_one_ensemble_whenever_the_power_fails():
    def story(interrupt):
        cluster, *servers = importers()
        for server, epoch in zip(servers, (1001, 1002, 1000), strict=True):
            restore(server, epoch)
        cluster.start()
        interrupt(cluster, lambda: all(server.serving for server in servers))
        for server in servers:
            server.crash()
        cluster.verify()
        assert {Lineage.of(server.peer.promise.ensemble_id).epoch for server in servers} == {1002}
        assert "/restored" in tree_of(cluster.leader.replica.state)

    at_every_step(story)


def test_members_restored_from_different_files_elect_nobody():
    cluster, a, b, c = importers()
    restore(a, 1000)
    restore(b, 1001)
    restore(c, 1002, b"/other")
    cluster.start()
    cluster.run(30)
    assert cluster.leader is None
    assert "another ensemble's: [3]" in a.peer.role.obstacle()


def test_a_majority_that_has_just_imported_does_not_overwrite_a_restored_member():
    for seed in range(20):
        cluster, restored, *others = importers(seed=seed)
        restore(restored, 1000)
        for server in others:
            plant(server, run_of(1, 3))
        cluster.start()
        cluster.run(10)
        assert "/restored" in tree_of(restored.replica.state)
        assert not restored.serving or "/restored" in tree_of(cluster.leader.replica.state)


def test_members_that_were_all_told_to_join_do_not_serve_an_empty_tree():
    cluster, *servers = importers()
    for server in servers:
        with closing(Storage(server.disk, cluster.storage_settings)) as storage:
            storage.lock()
            storage.found(None, Promise(ensemble_id=Lineage(1000, 7).ensemble_id))
    cluster.start()
    cluster.run(30)
    assert cluster.leader is None
    assert "no voter holds the restored data" in servers[0].peer.role.obstacle()
