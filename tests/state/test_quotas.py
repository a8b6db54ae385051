import pytest

from tests.state.harness import Client, Server, create, delete, get_data, set_data
from zkpy.wire import codes

STATS = "/zookeeper/quota/p/zookeeper_stats"
LIMITS = "/zookeeper/quota/p/zookeeper_limits"


def set_quota(client, path, limits=b"count=-1,bytes=-1=;byteHardLimit=10;countHardLimit=2"):
    folder = "/zookeeper/quota" + path
    for write in (
        create(folder),
        create(folder + "/zookeeper_limits", limits),
        create(folder + "/zookeeper_stats"),
    ):
        client.ok(write)


def test_usage_is_tracked_in_place(client):
    client.ok(create("/p", b"12"))
    set_quota(client, "/p")
    client.ok(get_data(STATS, True))
    for write, usage in (
        (create("/p/a", b"34", flags=1), b"count=2,bytes=4"),
        (set_data("/p", None), b"count=2,bytes=2"),
        (create("/pp"), b"count=2,bytes=2"),
        (delete("/p/a"), b"count=1,bytes=0"),
        (delete(LIMITS), b"count=1,bytes=0"),
        (create("/p/b"), b"count=1,bytes=0"),
    ):
        client.ok(write)
        assert client.data(STATS) == usage
    assert (client.stat(STATS).version, client.stat(STATS).data_length, client.events()) == (0, 15, [])


@pytest.mark.parametrize("enforce", [True, False])
def test_hard_limits(enforce):
    client = Client(Server(enforce_quota=enforce))
    set_quota(client, "/p")
    client.ok(create("/p", bytes(10)))
    client.ok(create("/p/a"))
    found = [client.code(write) for write in (create("/p/b"), set_data("/p/a", b"x", 9))]
    assert found == ([codes.QUOTA_EXCEEDED] * 2 if enforce else [codes.OK, codes.BAD_VERSION])


def test_only_the_nearest_quota_applies_and_a_soft_one_only_warns(client, caplog):
    set_quota(client, "/p")
    set_quota(client, "/p/q", b"count=1,bytes=-1")
    for path in ("/p", "/p/q", "/p/q/a", "/p/q/b"):
        client.ok(create(path))
    assert client.data(STATS) == b"count=1,bytes=0"
    assert caplog.messages == ["'/p/q' passes its soft quota of count=1"]


def test_usage_does_not_depend_on_the_local_config():
    digests = set()
    for text in (b"", b"version=0"):
        client = Client(Server(skip_acl=True))
        client.server.state.set_config(text, 0, in_ensemble=True)
        set_quota(client, "/zookeeper")
        client.ok(set_data("/zookeeper/config", b"x"))
        digests.add(client.server.state.digest)
    assert len(digests) == 1
