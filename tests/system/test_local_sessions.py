"""Local sessions, and the read-only mode that is built on them."""

import pytest

from tests.harness import protocol
from tests.harness.client import Closed
from tests.harness.waiting import wait_for

NO_NODE, NOT_READ_ONLY, EPHEMERAL_ON_LOCAL_SESSION = -101, -119, -120
LOCAL = {"localSessionsEnabled": "true"}


def test_a_local_session_takes_no_zxid_and_lives_on_one_server(make_cluster):
    cluster = make_cluster(3, config=LOCAL)
    here, there = cluster.followers()
    with here.client() as client:
        zxid = client.call(protocol.create("/kept")).zxid
        with here.client() as other:
            other.ok(protocol.CLOSE_SESSION)
        replies = client.pipeline(
            [protocol.create("/a"), protocol.create("/e", flags=protocol.EPHEMERAL), protocol.create("/b")]
        )
        assert [reply.err for reply in replies] == [0, EPHEMERAL_ON_LOCAL_SESSION, 0]
        assert replies[2].zxid == zxid + 2
        with (
            client.reattach(there.address) as elsewhere,
            client.reattach(here.address, password=bytes(16)) as wrong,
        ):
            assert (elsewhere.session_id, wrong.session_id) == (0, 0)
        client.ok(protocol.PING)
        with client.reattach(here.address) as again:
            assert again.session_id == client.session_id
            assert client.read_until_closed() == b""


def test_a_local_session_expires(make_cluster):
    server = make_cluster(3, config=LOCAL | {"minSessionTimeout": 1500}).followers()[0]
    with server.client(timeout_ms=1500) as client:
        assert client.read_until_closed() == b""
        wait_for(lambda: "zk_local_sessions\t0" in server.word("mntr"), "the session to expire")
        with client.reattach(server.address) as again:
            assert again.session_id == 0


def test_an_ephemeral_upgrades_the_session(make_cluster):
    cluster = make_cluster(3, config=LOCAL | {"localSessionsUpgradingEnabled": "true"})
    here, there = cluster.followers()
    with here.client() as client:
        requests = [
            protocol.create("/a"),
            protocol.create("/a/e", flags=protocol.EPHEMERAL),
            protocol.exists("/a/e"),
        ]
        assert client.pipeline(requests)[2].value.ephemeral_owner == client.session_id
        with client.reattach(there.address) as moved:
            moved.ok(protocol.CLOSE_SESSION)
    with there.client() as observer:
        assert observer.call(protocol.exists("/a/e")).err == NO_NODE


def test_read_only_mode_begins_without_a_quorum_and_ends_with_one(make_cluster):
    cluster = make_cluster(
        3, flags=["-Dreadonlymode.enabled=true"], config={"4lw.commands.whitelist": "ruok"}
    )
    survivor, *others = cluster.servers
    with survivor.client() as before:
        before.ok(protocol.create("/known", b"value"))
        for server in others:
            server.kill()
        assert before.read_until_closed() == b""
    assert (survivor.word("isro"), survivor.mode()) == ("ro", "read-only")
    with pytest.raises(Closed):
        survivor.client(read_only=False)
    with pytest.raises(Closed):
        before.reattach(survivor.address, read_only=True)
    with survivor.client(read_only=True) as reader:
        assert reader.read_only
        assert reader.ok(protocol.get_data("/known"))[0] == b"value"
        refused = [
            protocol.create("/new"),
            protocol.multi([]),
            protocol.sync("/"),
            protocol.reconfig(leaving="2"),
        ]
        assert {reply.err for reply in reader.pipeline(refused)} == {NOT_READ_ONLY}
        cluster.start()
        assert reader.read_until_closed() == b""
    with before.reattach(survivor.address, read_only=True) as again:
        assert (again.session_id, again.read_only, survivor.word("isro")) == (before.session_id, False, "rw")
