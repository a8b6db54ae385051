import pytest

from tests.state.harness import (
    OPEN,
    Client,
    Server,
    buf,
    check,
    create,
    decode,
    delete,
    due,
    exists,
    get_data,
    i32,
    multi,
    multi_body,
    set_acl,
    set_data,
)
from zkpy.state.writes import (
    Caller,
    CloseSession,
    Reap,
)
from zkpy.wire import codes, opcodes
from zkpy.wire.jute import INT_MAX, INT_MIN, MarshallingError
from zkpy.wire.stat import Stat

READ_ONLY = [(1, "world", "anyone")]


def rewrite_stat(server, path, **fields):
    znode = server.state.znodes[path]
    server.state.replace_data(path, znode.data, Stat.unpack(znode.stat)._replace(**fields).pack())


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (None, [-5, -5, -8, -5, -5]),
        ("", [-8, -8, -8, 0, 0]),
        ("a", [-8, -8, -8, -101, -101]),
        ("/", [-110, -8, 0, 0, 0]),
        ("/a/", [-101, -101, -8, -101, -101]),
        ("//a", [-8, -101, -8, -101, -101]),
        ("/a\0", [-8, -8, -8, -101, -8]),
    ],
)
def test_odd_paths(client, path, expected):
    assert [client.code(op(path)) for op in (create, delete, set_data, get_data, exists)] == expected


@pytest.mark.parametrize(
    ("write", "code"),
    [
        (create("/locked/child"), codes.NO_AUTH),
        (delete("/locked/missing"), codes.NO_AUTH),
        (create("/missing/a", acl=[]), codes.INVALID_ACL),
        (create("/missing/\x01"), codes.NO_NODE),
        (create("/ephemeral/a"), codes.NO_CHILDREN_FOR_EPHEMERALS),
        (create("/a", flags=7), codes.BAD_ARGUMENTS),
        (create("/a", flags=5), codes.BAD_ARGUMENTS),
        (create("/a", flags=0, ttl_ms=1), codes.BAD_ARGUMENTS),
        (create("/a", flags=5, ttl_ms=0), codes.BAD_ARGUMENTS),
        (create("/a", flags=5, ttl_ms=2**40), codes.BAD_ARGUMENTS),
        (create("/a", flags=5, ttl_ms=2**40 - 1), codes.OK),
        (delete("/locked", 3), codes.BAD_VERSION),
        (delete("/locked"), codes.NOT_EMPTY),
        (delete("/zookeeper/quota"), codes.BAD_ARGUMENTS),
        (set_data("/ephemeral", version=-2), codes.BAD_VERSION),
        (set_data("/zookeeper/config"), codes.NO_AUTH),
        (set_acl("/missing", []), codes.INVALID_ACL),
        (set_acl("/locked", OPEN, 9), codes.NO_AUTH),
        (set_acl("/ephemeral", OPEN, 9), codes.BAD_VERSION),
    ],
)
def test_order_of_checks(client, write, code):
    for setup in (
        create("/locked"),
        create("/locked/child"),
        set_acl("/locked", READ_ONLY),
        create("/ephemeral", flags=1),
    ):
        client.ok(setup)
    assert client.code(write) == code


def test_ttl_znodes_are_off_by_default():
    assert Client(Server()).code(create("/a", flags=5, ttl_ms=1)) == codes.UNIMPLEMENTED


def test_stat_follows_each_change(server, client):
    assert (
        client.ok(create("/a", None, opcode=opcodes.CREATE2))
        == buf("/a") + Stat(2, 2, 1000, 1000, pzxid=2).pack()
    )
    assert client.ok(get_data("/a"))[:-68] == buf(None)
    server.time_ms = 2000
    for write in (
        set_data("/a", b"xyz", 0),
        create("/a/b"),
        create("/a/c", flags=1),
        delete("/a/b"),
        set_acl("/a", OPEN, 0),
    ):
        client.ok(write)
    assert client.stat("/a") == Stat(2, 3, 1000, 2000, 1, 3, 1, 0, 3, 1, 6)
    assert client.stat("/a/c").ephemeral_owner == client.session_id


def test_sequence_numbers_count_creates_alone(client):
    for write in (create("/s"), create("/s/a"), create("/s/b"), delete("/s/a")):
        client.ok(write)
    assert client.code(create("/s/b")) == codes.NODE_EXISTS
    assert client.ok(create("/s/", flags=2)) == buf("/s/0000000002")
    assert client.ok(create("/", flags=3)) == buf("/0000000001")


def test_versions_wrap(server, client):
    rewrite_stat(server, b"/", version=INT_MAX, aversion=INT_MAX)
    assert Stat.unpack(client.ok(set_data("/"))).version == INT_MIN
    assert Stat.unpack(client.ok(set_acl("/", OPEN))).aversion == INT_MIN


def test_a_spent_counter_never_repeats_a_sequence_number(server, client):
    client.ok(create("/s"))
    rewrite_stat(server, b"/s", cversion=2 * (INT_MAX - 1) - 2**32)
    assert client.ok(create("/s/", flags=2)) == buf("/s/2147483646")
    for write in (create("/s/plain"), delete("/s/plain"), delete("/s/2147483646")):
        client.ok(write)
        assert client.code(create("/s/", flags=2)) == codes.BAD_ARGUMENTS


def test_each_op_of_a_multi_sees_those_before_it(client):
    body = client.ok(
        multi(create("/a"), set_data("/a", b"x", 0), check("/a", 1), create("/b", flags=4), delete("/a", 1))
    )
    assert body == multi_body(
        (1, 0, buf("/a")),
        (5, 0, Stat(2, 2, 1000, 1000, 1, data_length=1, pzxid=2).pack()),
        (13, 0, b""),
        (15, 0, buf("/b") + Stat(2, 2, 1000, 1000, pzxid=2).pack()),
        (2, 0, b""),
    )
    assert client.ok(multi()) == multi_body()


def test_a_failed_multi_changes_nothing(server, client):
    digest = server.state.digest
    body = client.ok(multi(create("/a"), delete("/missing"), create("/b")))
    assert body == multi_body(*[(-1, code, i32(code)) for code in (0, -101, -2)])
    assert server.state.digest == digest


@pytest.mark.parametrize(
    "op",
    [set_acl("/", OPEN), get_data("/"), create("/a", flags=9), create("/a", flags=5), create(None), (1, b"")],
)
def test_a_malformed_multi_fails_whole(client, op):
    assert client.call(multi(create("/b"), op)) == (7, 2, codes.MARSHALLING_ERROR, b"")
    assert client.code(exists("/b")) == codes.NO_NODE


@pytest.mark.parametrize("op", [create(None), delete(None), set_data(None), check(None)])
def test_a_null_path_spoils_a_multi_even_after_a_failed_op(client, op):
    assert client.call(multi(delete("/missing"), op)) == (7, 2, codes.MARSHALLING_ERROR, b"")


def test_a_multi_with_a_null_acl_is_refused_without_a_zxid():
    with pytest.raises(MarshallingError):
        decode(multi(delete(None), create("/a", acl=None)))


def test_the_ttl_opcode_in_a_multi_follows_its_flags(client):
    assert client.ok(multi(create("/a", ttl_ms=5))) == multi_body((1, 0, buf("/a")))
    assert client.ok(multi(create("/b", flags=5, ttl_ms=0))) == multi_body((-1, -8, i32(-8)))


def test_which_writes_a_full_disk_takes():
    assert all(
        write.frees_space
        for write in (
            decode(delete("/a")),
            decode(multi(check("/a"), delete("/a"))),
            Reap(b"/a"),
            CloseSession(),
        )
    )
    assert not any(decode(write).frees_space for write in (set_data("/a"), multi(delete("/a"), create("/a"))))


def test_reaping(server, client):
    for write in (
        create("/unused", opcode=opcodes.CREATE_CONTAINER),
        create("/used", opcode=opcodes.CREATE_CONTAINER),
        create("/used/a"),
        delete("/used/a"),
        create("/plain", flags=4),
        create("/plain/a"),
        delete("/plain/a"),
        create("/ttl", flags=5, ttl_ms=50),
    ):
        client.ok(write)
    assert client.stat("/used").ephemeral_owner == client.stat("/ttl").ephemeral_owner == 0
    assert due(server.state, 1050) == [b"/used"]
    assert due(server.state, 1051) == [b"/used", b"/ttl"]

    server.time_ms = 1051
    client.ok(set_data("/ttl"))
    for path in (b"/ttl", b"/used", b"/plain"):
        server.commit(Caller(0, 0, ()), Reap(path))
    assert [client.code(exists(path)) for path in ("/ttl", "/used", "/plain")] == [0, codes.NO_NODE, 0]


def test_an_unused_container_goes_only_if_asked():
    client = Client(Server(container_max_never_used_ms=10))
    client.ok(create("/a", opcode=opcodes.CREATE_CONTAINER))
    assert [due(client.server.state, time_ms) for time_ms in (1010, 1011)] == [[], [b"/a"]]
