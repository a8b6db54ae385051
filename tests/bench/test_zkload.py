"""The load generator does what its options say, leaves nothing behind, and notices wrong replies."""

import shutil

import pytest

from tests.bench import servers, zkload
from tests.harness import protocol
from tests.harness.cluster import ZKPY

NO_AUTH = -102

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="zkload needs a C compiler")


@pytest.fixture(scope="module")
def cluster():
    with servers.running(ZKPY, 1) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with cluster.servers[0].client() as client:
        yield client
        client.ok(protocol.CLOSE_SESSION)


@pytest.mark.parametrize("op", ["create", "create -e", "delete"])
def test_counted_loads_leave_only_their_keys(cluster, client, op):
    assert zkload.run(cluster, f"-o {op} -k 70 -c 4 -d 200 -n 1234")["ops"] == 1234
    assert client.ok(protocol.get_all_children_number("/load-70-100")) == 70


@pytest.mark.parametrize("load", ["-i 50 -c 3", "-r -c 3 -d 4 -w 100", "-o fanout -c 9", "-o connect -c 9"])
def test_no_session_or_watch_outlives_a_load(cluster, load):
    assert zkload.run(cluster, load, seconds=0.2)["ops"] > 0
    assert [servers.metric(cluster.servers[0], name) for name in ("global_sessions", "watch_count")] == [0, 0]


def test_keys_are_grouped_deep_and_guarded_as_asked(cluster, client):
    zkload.run(cluster, "-k 25 -g 10 -l 2 -a -c 2 -w 50 -n 100")
    assert (
        client.call(protocol.get_data("/load-25-100-10-2-1/level-1/level-2/00000002/key-00000024")).err
        == NO_AUTH
    )


def test_a_value_of_the_wrong_size_fails_the_load(cluster, client):
    zkload.run(cluster, "-k 1 -c 1 -n 1")
    client.ok(protocol.set_data("/load-1-100/key-00000000", b"short"))
    with pytest.raises(zkload.LoadFailed, match="wrong size"):
        zkload.run(cluster, "-k 1 -c 1 -n 1")


def test_an_error_fails_the_load(cluster, client):
    zkload.run(cluster, "-k 2 -c 1 -n 1")
    client.ok(protocol.delete("/load-2-100/key-00000000"))
    with pytest.raises(zkload.LoadFailed, match=str(protocol.NO_NODE)):
        zkload.run(cluster, "-k 2 -c 1 -n 100")
