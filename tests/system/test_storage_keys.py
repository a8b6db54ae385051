"""Keys that say how data comes to be on disk."""

from tests.harness import protocol
from tests.harness.waiting import wait_for


def test_a_log_file_ends_at_its_size_limit(make_cluster):
    cluster = make_cluster(config={"txnLogSizeLimitInKb": 16})
    server = cluster.leader()
    with server.client() as client:
        for number in range(20):
            client.ok(protocol.create(f"/{number}", bytes(4096)))
    server.kill()
    *ended, _ = sorted(server.data_dir.glob("zkpy/log.*"), key=lambda path: path.stat().st_size)
    assert len(ended) >= 4
    assert (
        max(path.stat().st_size for path in ended) < 40 * 1024
    )  # The zeros written ahead are used up first.
    cluster.start()
    with server.client() as client:
        client.ok(protocol.exists("/19"))


def test_with_no_autocreate_only_a_marker_starts_an_ensemble(make_cluster):
    cluster = make_cluster(3, start=False, config={"db.autocreate": "false"})
    for server in cluster.servers:
        server.start()
    for server in cluster.servers:
        wait_for(lambda log=server.log: "No leader: every voter is in reach" in log(), "a vain election")
        assert "no initialize marker" in server.word("wait")
    first = cluster.servers[0]
    first.kill()
    (first.data_dir / "initialize").touch()
    cluster.start()
    cluster.kill()
    cluster.start()
