"""The shared secret, and the unlisted observers that it lets in."""

from tests.harness import protocol
from tests.harness.commands import zkpy
from tests.harness.waiting import wait_for
from tests.system.membership import RECONFIGURABLE, as_super, line, start_with
from tests.system.peer_security import (
    NEW_SECRET,
    SECRET,
    assert_kept_from,
    assert_nothing_shown,
    assert_shut_out,
    assert_whole,
    restart,
    roll,
    wait_for_line,
)
from tests.system.trees import assert_kept, create_all, figure


def test_it_is_switched_on_and_changed_under_load(make_cluster, connect, tmp_path):
    cluster = make_cluster(3)
    (file := tmp_path / "secret").write_bytes(f"\ufeff{NEW_SECRET} \r\n".encode())
    roll(
        connect,
        cluster,
        {"zkpy.peerSecret": SECRET, "zkpy.peerSecretRequired": "false"},
        {"zkpy.peerSecretRequired": None, "zkpy.secondPeerSecretFile": file},
        {"zkpy.peerSecret": NEW_SECRET, "zkpy.secondPeerSecretFile": None},
    )
    assert_nothing_shown(cluster, SECRET, NEW_SECRET)
    shown = zkpy("check", cluster.servers[0].zoo_cfg)
    assert "zkpy.peerSecret=(hidden)" in shown and NEW_SECRET not in shown


def test_a_member_without_it_is_shut_out_whichever_end_dials(make_cluster):
    cluster = make_cluster(3, config={"zkpy.peerSecret": SECRET})
    first, middle, last = cluster.servers
    assert_shut_out(cluster, middle, {"zkpy.peerSecret": None}, "it has no shared secret")
    wrong = {"zkpy.peerSecret": NEW_SECRET, "zkpy.peerSecretRequired": "false"}
    assert_shut_out(cluster, middle, wrong, "is a different one")
    assert_whole(cluster)
    assert first.log().count("it has no shared secret") == last.log().count("it has no shared secret") == 1
    assert_nothing_shown(cluster, SECRET, NEW_SECRET)


def test_an_unlisted_observer(make_cluster):
    cluster = make_cluster(5, config={"zkpy.peerSecret": SECRET, **RECONFIGURABLE}, start=False)
    observer, *voters, other = cluster.servers  # It has the lowest id, and dials all the same.
    start_with(voters, voters)
    leader = cluster.leader()
    paths = create_all(leader, ["/before"])
    elections = figure(leader, "looking_count")
    start_with([observer], [observer, *voters], [observer])
    assert observer.mode() == "observer"
    paths += create_all(observer, ["/through"])
    assert_kept([observer, *voters], paths)
    assert "peerType=1" in observer.word("conf")

    for other_id, secret, role, reason in (
        (5, None, [other], "it has no shared secret"),
        (5, SECRET, [], "not another member"),
        (1, SECRET, [other], "the id 1 is taken"),
        (257, SECRET, [other], "the low byte of server 1"),
    ):
        other.id, other.config["zkpy.peerSecret"] = other_id, secret
        start_with([other], [other, *voters], role, wait=False)
        wait_for_line([leader], reason)
        assert_kept_from(other, leader)
        other.kill()
    assert figure(leader, "looking_count") == elections

    with as_super(leader) as client:
        client.ok(protocol.reconfig(joining=line(observer)))
    wait_for(lambda: observer.mode() == "follower", "its promotion")
    assert "Dropping the link to server 1: it is an unlisted observer" in leader.log()


def test_an_unlisted_observer_makes_no_quorum_and_needs_a_secret_on_the_voters(make_cluster):
    cluster = make_cluster(3, config={"zkpy.peerSecret": SECRET}, start=False)
    *voters, observer = cluster.servers
    start_with(voters, voters)
    start_with([observer], cluster.servers, [observer])
    leader = cluster.leader()
    next(voter for voter in voters if voter is not leader).kill()
    wait_for(lambda: leader.mode() is None and observer.mode() is None, "both to stop serving")
    for server in cluster.servers:
        restart(server, {"zkpy.peerSecret": None})
    wait_for_line(voters, "observer 3 is not listed, so it needs a shared secret or sslQuorum")
    cluster.leader()
    assert observer.mode() is None


def test_a_listed_observer_with_a_low_id_keeps_one_link(make_cluster):
    cluster = make_cluster(3, config={"zkpy.peerSecret": SECRET}, start=False)
    observer, *voters = cluster.servers
    start_with(voters, cluster.servers, [observer])
    start_with([observer], cluster.servers, [observer])
    assert_whole(cluster)
    assert figure(observer, "looking_count") == 1  # Its start counts.
    assert not any("Turning away" in server.log() or "unlisted" in server.log() for server in cluster.servers)
