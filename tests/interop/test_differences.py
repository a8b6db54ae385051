"""Those entries of differences.py that the random workload stays clear of."""

import pytest

from tests.harness import protocol
from tests.harness.client import Closed
from tests.harness.cluster import APACHE, ZKPY
from tests.harness.protocol import Op, Request

both = pytest.mark.parametrize("kind", [ZKPY, APACHE])


def is_open(client):
    try:
        return not client.call(protocol.PING).err
    except Closed:
        return False


@both
def test_a_wrong_password_leaves_the_owner_connected(make_cluster, kind):
    server = make_cluster(1, kind).leader()
    with server.client() as owner, owner.reattach(server.address, password=bytes(16)) as stranger:
        assert stranger.session_id == 0
        assert is_open(owner) == (kind == ZKPY)


@both
def test_a_reattach_closes_the_old_connection_on_another_server(make_cluster, kind):
    first, second = make_cluster(3, kind).followers()
    with first.client() as old, old.reattach(second.address), first.client():
        assert is_open(old) == (kind == APACHE)


@pytest.mark.parametrize("op", [-10, 20])
def test_internal_opcodes_are_unknown(make_cluster, op):
    with make_cluster().leader().client() as client:
        reply = client.call(Request(op, protocol.buffer("/")))
        assert (reply.err, reply.zxid) == (-6, -1)
        assert not is_open(client)


@pytest.mark.parametrize(("last", "err"), [(protocol.auth("digest", "ann:pw"), 0), (Request(999), -6)])
def test_nothing_overtakes_a_write(make_cluster, last, err):
    with make_cluster().leader().client() as client:
        replies = client.pipeline([protocol.create("/a"), protocol.get_data("/a"), last])
        assert [reply.err for reply in replies] == [0, 0, err]


def test_a_pipelined_write_obeys_the_acl_set_just_before_it(make_cluster):
    with make_cluster().leader().client() as client:
        read_only = protocol.set_acl("/a", [(1, "world", "anyone")])
        replies = client.pipeline([protocol.create("/a"), read_only, protocol.set_data("/a", b"")])
        assert [reply.err for reply in replies] == [0, 0, -102]


def test_a_negative_ttl_on_an_ordinary_znode_is_refused(make_cluster):
    server = make_cluster(flags=["-Dzookeeper.extendedTypesEnabled=true"]).leader()
    with server.client() as client:
        assert client.call(protocol.create("/a", op=Op.CREATE_TTL, ttl_ms=-1)).err == -8
        assert client.call(protocol.exists("/a")).err == protocol.NO_NODE


@both
def test_a_multi_read_of_writes_is_refused_with_no_body(make_cluster, kind):
    with make_cluster(1, kind).leader().client() as client:
        reply = client.call(protocol.multi([protocol.delete("/a")], Op.MULTI_READ))
        assert (reply.err, reply.value) == (-5, None if kind == ZKPY else [])


def test_an_echoed_path_stays_utf8(make_cluster):
    with make_cluster().leader().client() as client:
        assert client.ok(protocol.sync("/😀")) == "/😀"
