"""Off loopback, an empty majority could be two wiped servers of an ensemble that has data."""

from tests.harness.waiting import wait_for
from tests.system.trees import assert_kept, create_all


def test_a_new_ensemble_waits_for_every_voter(network, make_cluster):
    cluster = make_cluster(3, start=False, **network.places())
    *early, late = cluster.servers
    for server in early:
        server.start()
    awaited = f"waiting for servers [{late.id}]"
    wait_for(lambda: all(awaited in server.log() for server in early), "the logs to say who is awaited")
    assert [server.mode() for server in early] == [None, None]
    cluster.start()
    assert_kept(cluster.servers, create_all(late, ["/a"]))


def test_markers_let_a_majority_found_it(network, make_cluster):
    cluster = make_cluster(3, start=False, **network.places())
    early = cluster.servers[:2]
    for server in early:
        server.data_dir.mkdir(parents=True)
        (server.data_dir / "initialize").touch()
        server.start()
    paths = create_all(cluster.leader(), ["/a"])
    assert not any((server.data_dir / "initialize").exists() for server in early)
    cluster.start()
    assert_kept(cluster.servers, paths)
