import pytest

from tests.state.harness import (
    Client,
    acl_vector,
    add_watch,
    buf,
    create,
    delete,
    get_acl,
    get_children,
    get_data,
    i32,
    multi,
    multi_body,
    vector,
)
from zkpy.wire import codes, opcodes
from zkpy.wire.stat import Stat


def test_a_fresh_tree(server, client):
    assert client.ok(get_data("/")) == buf("") + Stat(cversion=-1, num_children=1).pack()
    assert (
        client.ok(get_children("/zookeeper", opcode=opcodes.GET_CHILDREN2))
        == vector(["config", "quota"]) + Stat(cversion=-2, num_children=2).pack()
    )
    assert (
        client.ok(get_acl("/zookeeper/config"))
        == acl_vector([(1, "world", "anyone")]) + Stat(aversion=-1).pack()
    )
    assert (server.state.znode_count, server.state.approximate_data_size) == (5, 44)
    assert client.call((opcodes.PING, b"")).xid == -2


def test_a_listing_follows_its_children(client):
    for write, names in (
        (create("/d"), []),
        (create("/d/a"), ["a"]),
        (create("/d/b"), ["a", "b"]),
        (delete("/d/a"), ["b"]),
        (delete("/d/b"), []),
        (create("/d/c"), ["c"]),
    ):
        client.ok(write)
        assert client.ok(get_children("/d")) == vector(names)


@pytest.mark.parametrize(
    ("prefix", "found"), [("/e1", 2), ("/e12", 1), ("e", 0), (None, 2), (" ", 2), (" / ", 2)]
)
def test_get_ephemerals_matches_a_plain_prefix(server, client, prefix, found):
    client.ok(multi(create("/e12", flags=1), create("/e1", flags=1)))
    Client(server).ok(create("/e13", flags=1))
    assert client.ok((opcodes.GET_EPHEMERALS, buf(prefix))) == vector(["/e12", "/e1"][:found])


def test_the_ops_of_a_multi_read_fail_alone(server, client):
    body = client.ok(multi(get_data("/a"), get_data("/", True), get_children("/"), opcode=opcodes.MULTI_READ))
    assert body == multi_body(
        (-1, -101, i32(-101)), (4, 0, client.ok(get_data("/"))), (8, 0, vector(["zookeeper"]))
    )
    assert server.state.watch_count == 0
    assert (
        client.code(multi(get_data("/"), delete("/a"), opcode=opcodes.MULTI_READ)) == codes.MARSHALLING_ERROR
    )


def test_a_multi_read_cannot_ask_for_gigabytes(client):
    client.ok(create("/a", bytes(1_000_000)))
    assert client.code(multi(*[get_data("/a")] * 5000, opcode=opcodes.MULTI_READ)) == codes.BAD_ARGUMENTS


def test_the_config_is_local(server, client):
    digest = server.state.digest
    client.ok(add_watch("/zookeeper/config", 0))
    for _ in range(2):
        server.state.set_config(b"version=0", 0, in_ensemble=True)
    assert (client.data("/zookeeper/config"), client.stat("/zookeeper/config").version) == (b"version=0", -1)
    assert (len(server.state.news), server.state.digest) == (1, digest)


def test_the_root_counts_as_a_descendant_of_the_empty_path(client):
    assert client.ok((opcodes.GET_ALL_CHILDREN_NUMBER, buf(""))) == i32(4)
