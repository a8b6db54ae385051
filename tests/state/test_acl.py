import pytest

from tests.state.harness import (
    OPEN,
    Client,
    Server,
    acl_vector,
    buf,
    create,
    decode,
    delete,
    exists,
    get_acl,
    get_children,
    get_data,
    i32,
    multi,
    set_acl,
    set_data,
)
from zkpy.state.identities import IDENTITIES_MAX, Identity
from zkpy.wire import codes, opcodes

# printf 'super:test' | openssl sha1 -binary | base64
SUPER_DIGEST = "super:D/InIHSb7yEEbrWz8b9l71RjZJU="


@pytest.mark.parametrize(
    ("scheme", "valid", "invalid"),
    [
        ("world", ["anyone"], ["me", ""]),
        ("digest", ["u:h", ":h", "u:h:"], ["u", "u:", "u:h:x"]),
        (
            "ip",
            ["10.0.0.1", "10.0.0.1/8", "::1", "fe80::/10"],
            [
                "host",
                "10.0.0.1/33",
                "10.0.0.0/255.0.0.0",
                "::1%lo",
                "::ffff:1.2.3.4",
                "1.2.3.4/" + "9" * 5000,
            ],
        ),
        ("auth", [], ["", None]),
        ("sasl", [], ["me"]),
        ("x509", [], ["CN=me"]),
        ("super", [], [""]),
        (None, [], ["a"]),
    ],
)
def test_valid_ids(client, scheme, valid, invalid):
    found = [client.code(create("/", acl=[(31, scheme, name)], flags=2)) for name in valid + invalid]
    assert found == [codes.OK] * len(valid) + [codes.INVALID_ACL] * len(invalid)


def test_nulls(client):
    assert client.code(create("/a", acl=None)) == codes.INVALID_ACL
    assert client.code(create("/a", acl=[(1, "world", None)])) == codes.MARSHALLING_ERROR


@pytest.mark.parametrize(
    ("second", "code"),
    [
        ((1, "auth", None), codes.MARSHALLING_ERROR),
        ((1, None, "x"), codes.MARSHALLING_ERROR),
        ((2, "auth", None), codes.OK),
        ((2, None, "x"), codes.INVALID_ACL),
    ],
)
def test_a_null_cannot_be_compared_with_a_like_entry(client, second, code):
    client.login("ann:pw")
    assert client.code(create("/a", acl=[(1, "auth", ""), second])) == code


def test_auth_expands_after_duplicates_are_dropped(server, client):
    client.login("super:test")
    entry = (31, "digest", SUPER_DIGEST)
    client.ok(create("/a", acl=[entry, (31, "auth", None), entry, (1, "world", "anyone")]))
    assert client.ok(get_acl("/a"))[:-68] == acl_vector([entry, entry, (1, "world", "anyone")])
    assert Client(server).ok(get_acl("/a"))[:-68] == acl_vector(
        [(31, "digest", "super:x")] * 2 + [(1, "world", "anyone")]
    )


@pytest.mark.parametrize(
    ("name", "address", "allowed"),
    [
        ("10.1.0.0/16", "10.1.2.3", True),
        ("10.1.0.0/16", "10.2.2.3", False),
        ("10.1.2.3", "::ffff:10.1.2.3", True),
        ("0.0.0.0/0", "::1", False),
        ("::/0", "10.1.2.3", False),
        ("fe80::/10", "fe80::1%eth0", True),
    ],
)
def test_ip_matching(server, client, name, address, allowed):
    client.ok(create("/a", acl=[(1, "ip", name)]))
    assert (Client(server, address).code(get_data("/a")) == codes.OK) == allowed


@pytest.mark.parametrize(
    ("permission", "requests"),
    [
        (1, [exists("/a"), get_data("/a"), get_children("/a"), (opcodes.GET_ALL_CHILDREN_NUMBER, buf("/a"))]),
        (2, [set_data("/a")]),
        (4, [create("/a/c")]),
        (8, [delete("/a/b")]),
        (16, [set_acl("/a", OPEN)]),
        (17, [get_acl("/a")]),
    ],
)
def test_each_request_needs_its_permission(server, client, permission, requests):
    for write in (
        create("/a"),
        create("/a/b"),
        set_acl("/a", [(31 - permission, "world", "anyone"), (permission, "digest", SUPER_DIGEST)]),
    ):
        client.ok(write)
    client.login("super:wrong")
    assert {client.code(request) for request in requests} == {codes.NO_AUTH}
    client.login("super:test")
    assert {client.code(request) for request in requests} == {codes.OK}


def test_the_super_user_and_skip_acl_pass_every_check():
    for rules in ({"super_digest": SUPER_DIGEST}, {"skip_acl": True}):
        client = Client(Server(**rules))
        client.login("super:test")
        client.ok(set_acl("/zookeeper/config", OPEN))
        assert client.code(create("/a", acl=[])) == codes.INVALID_ACL


def test_sasl_entries():
    client = Client(Server(extra_schemes=frozenset({"sasl"})))
    client.ok(create("/a", acl=[(1, "sasl", "ann")]))
    for name, code in (("ann", 0), ("super", 0), ("bob", codes.NO_AUTH)):
        client.identities = (Identity("sasl", name),)
        assert client.code(get_data("/a")) == code


def test_logins(server):
    client = Client(server, "::1")
    assert [client.login("u:p", scheme) for scheme in ("digest", "digest", "ip", "world", "sasl")] == [
        True
    ] * 3 + [False] * 2
    assert client.ok((opcodes.WHO_AM_I, b"")) == i32(2) + buf("ip") + buf("0:0:0:0:0:0:0:1") + buf(
        "digest"
    ) + buf("u")
    assert not Client(Server(digest_enabled=False)).login("u:p")


def test_identities_are_bounded(client):
    assert not client.login("u" * 70_000)
    assert sum(client.login(f"u:{number}") for number in range(300)) == IDENTITIES_MAX - 1


def test_auth_expansion_is_bounded(server, client):
    client.login("u" * 5000)
    assert client.code(create("/a", acl=[(1, "auth", ""), (2, "auth", "")])) == codes.INVALID_ACL
    txn = server.commit(client.caller, decode(multi(*[create("/", acl=[(1, "auth", "")], flags=2)] * 1000)))
    assert txn.code == codes.INVALID_ACL
    assert txn.ops_before > 800


def test_acls_are_shared_and_then_forgotten(server, client):
    for path in ("/a", "/b"):
        client.ok(create(path, acl=[(31, "ip", "127.0.0.1")]))
    assert len(server.state.acls) == 3
    client.ok(delete("/a"))
    client.ok(set_acl("/b", OPEN))
    assert len(server.state.acls) == 2


def test_a_list_past_the_limit_is_refused(client):
    entries = [(1, "ip", f"10.0.{n >> 8}.{n & 255}") for n in range(2001)]
    assert client.code(create("/a", acl=entries)) == codes.INVALID_ACL
    client.ok(create("/a", acl=entries[1:]))
