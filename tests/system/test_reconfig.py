"""Changing the membership of running servers."""

import pytest

from tests.harness import protocol
from tests.harness.client import Closed
from tests.harness.waiting import wait_for
from tests.system.membership import (
    RECONFIGURABLE,
    Writers,
    as_super,
    config_of,
    line,
    start_with,
    version_of,
)

NEW_CONFIG_NO_QUORUM, BAD_ARGUMENTS, NO_AUTH, BAD_VERSION, DISABLED = -13, -8, -102, -103, -123


@pytest.fixture
def spares(make_cluster):
    """Five servers, none started."""
    return make_cluster(5, start=False, config=RECONFIGURABLE)


def reconfig(server, joining=(), leaving=(), **options):
    with as_super(server) as admin:
        lines, ids = ",".join(map(line, joining)), ",".join(str(leaver.id) for leaver in leaving)
        return admin.call(protocol.reconfig(lines, ids, **options))


def test_one_grows_to_three_and_five_and_loses_its_leader_under_load(spares, connect):
    servers = spares.servers
    start_with(servers[:1], servers[:1])
    with Writers(connect, spares) as writers:
        for size in (3, 5):
            joiners = servers[size - 2 : size]
            start_with(joiners, servers[:size], wait=False)
            assert reconfig(servers[0], joiners).err == 0
            writers.wait_for_more()
        leader = spares.leader()
        others = [server for server in servers if server is not leader]
        assert reconfig(others[0], leaving=[leader]).err == 0
        wait_for(lambda: leader.mode() == "follower", "the removed leader to follow")
        writers.wait_for_more()
        leader.kill()
        writers.wait_for_more()
    writers.check(others)
    assert {config_of(server) for server in others} == {config_of(others[0])}
    assert config_of(others[0]).splitlines()[:-1] == [line(server) for server in others]


def test_a_watch_fires_before_the_reply_and_the_version_is_the_zxid(spares):
    first = spares.servers[:3]
    start_with(first, first)
    assert version_of(first[0]) == 0x100000000
    with as_super(first[0]) as admin:
        admin.ok(protocol.get_data("/zookeeper/config", watch=True))
        reply = admin.call(protocol.reconfig(leaving="99"))
        assert [event.zxid for event in admin.events] == [reply.zxid]
    assert reply.value[1].mzxid == reply.zxid == version_of(first[0])


def test_refusals_in_zookeepers_order(spares):
    servers = spares.servers
    start_with(servers[:3], servers[:3])
    before = config_of(servers[0])
    with servers[0].client() as anybody:
        assert anybody.call(protocol.reconfig("server.9=nonsense", from_config=5)).err == BAD_VERSION
        assert anybody.call(protocol.reconfig("server.9=nonsense")).err == BAD_ARGUMENTS
        assert anybody.call(protocol.reconfig("server.9=127.0.0.1:1:2")).err == BAD_ARGUMENTS
        assert anybody.call(protocol.reconfig(leaving="1,2,3")).err == BAD_ARGUMENTS
        assert anybody.call(protocol.reconfig(line(servers[3]), "1,2")).err == NEW_CONFIG_NO_QUORUM
        assert anybody.call(protocol.reconfig(leaving="3")).err == NO_AUTH
    assert reconfig(servers[0], servers[3:], servers[:2]).err == NEW_CONFIG_NO_QUORUM
    assert config_of(servers[0]) == before


def test_it_is_off_by_default(make_cluster):
    with make_cluster().leader().client() as client:
        assert client.call(protocol.reconfig(leaving="1")).err == DISABLED


def test_an_unauthorised_request_sends_a_joiner_nothing(spares):
    servers = spares.servers
    start_with(servers[:1], servers[:1])
    start_with(servers[1:3], servers[:3], wait=False)
    with servers[0].client() as anybody:
        assert anybody.call(protocol.reconfig(",".join(map(line, servers[1:3])))).err == NEW_CONFIG_NO_QUORUM
    # Nor do the two joiners, an empty majority on loopback, found an ensemble of their own.
    for joiner in servers[1:3]:
        wait_for(lambda joiner=joiner: "waiting for servers [1]" in joiner.log(), "a joiner to wait")
        assert joiner.mode() is None


def test_the_config_files_follow_and_start_the_same_ensemble(spares):
    servers = spares.servers[:4]
    start_with(servers[:3], servers[:3])
    start_with(servers[3:], servers, wait=False)
    assert reconfig(servers[0], servers[3:], servers[:1]).err == 0
    version = version_of(servers[1])
    servers[0].kill()
    for server in servers[1:]:
        dynamic = server.folder / f"zoo.cfg.dynamic.{version:x}"
        wait_for(lambda s=server, d=dynamic: str(d) in s.zoo_cfg.read_text(), "zoo.cfg to be rewritten")
        assert dynamic.read_text().splitlines() == [line(member) for member in servers[1:]]
        assert "server.1=" in (server.folder / "zoo.cfg.bak").read_text()
        server.kill()
    # One starts from its stale file, as after a crash or on a read-only folder.
    servers[1].start()
    for server in servers[2:]:
        server.config = dict(text.split("=", 1) for text in server.zoo_cfg.read_text().splitlines() if text)
        server.start()
    for server in servers[1:]:
        server.wait_until_serving()
        assert version_of(server) == version


def test_a_member_that_slept_through_a_change_finds_its_new_leader(spares):
    servers = spares.servers
    start_with(servers[:3], servers[:3])
    servers[0].kill()
    start_with(servers[3:], servers, wait=False)
    wait_for(spares.leader().mode, "a leader")
    assert reconfig(servers[1], servers[3:]).err == 0
    while spares.leader().id < 4:
        old = spares.leader()
        old.stop()
        old.start()
        old.wait_until_serving()
    start_with(servers[:1], servers[:3])
    assert version_of(servers[0]) == version_of(servers[4])


def test_roles_and_ports_change_in_place(spares):
    first, moved = spares.servers[:3], spares.servers[3]
    start_with(first, first)
    member = spares.followers()[0]
    old_address = member.address
    member.port, member.quorum_port, member.election_port = moved.port, moved.quorum_port, moved.election_port
    with as_super(spares.leader()) as admin:
        admin.ok(protocol.reconfig(line(member, "observer")))
    wait_for(lambda: member.mode() == "observer", "the observer on its new port")
    with pytest.raises((ConnectionRefusedError, Closed)):
        type(admin)(old_address)
    old_leader = spares.leader()
    old_leader.stop()
    old_leader.start()
    for server in first:
        server.wait_until_serving()
    with member.client() as client:
        client.ok(protocol.create("/through-the-observer"))


def test_a_bulk_change_brings_groups(spares):
    first = spares.servers[:3]
    start_with(first, first)
    members = [*map(line, first), "group.1=1:2:3", "weight.1=3"]
    with as_super(first[0]) as admin:
        admin.ok(protocol.reconfig(new_members=",".join(members)))
        assert admin.call(protocol.reconfig(leaving="3")).err == BAD_ARGUMENTS
        first[1].kill()
        first[2].kill()
        admin.ok(protocol.create("/by-the-heavy-server-alone"))
