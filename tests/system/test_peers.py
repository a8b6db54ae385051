"""Who is let into an ensemble."""

import shutil
from contextlib import ExitStack

import pytest

from tests.harness import protocol
from tests.harness.client import Connection
from tests.harness.waiting import wait_for
from tests.system.trees import assert_kept, create_all, figure, read_tree
from zkpy.runtime.channel import PROTOCOL_VERSION, Challenge, Echo, Hello, frame
from zkpy.zab.messages import CONTROL, DATA, Join, Phase, Status
from zkpy.zab.records import NO_ZXID, Promise, Standing

LINK_ID = bytes(16)
USURPER = Status(
    Phase.LEADING, Promise(99, Standing.WHOLE), 99 << 32, 1, True, True, False, False, 0, frozenset()
)
SEQUELS = {
    "nothing": [],
    "a guessed nonce": [Echo(bytes(16)), USURPER],
    "an empty nonce": [Echo(b""), USURPER],
    "a challenge of its own": [Challenge(LINK_ID, bytes(16)), Echo(bytes(16)), USURPER],
    "a later epoch": [USURPER],
    "a request for all data": [Join(1, USURPER, NO_ZXID, 0.0, True)],
}


def claim(stack, target, server_id, sequel):
    connections = []
    for kind, port in ((CONTROL, target.election_port), (DATA, target.quorum_port)):
        connections.append(stack.enter_context(Connection((target.host, port))))
        connections[-1].send_bytes(frame([Hello(PROTOCOL_VERSION, server_id, target.id, LINK_ID, kind)]))
    for connection in connections:
        connection.send_bytes(frame(sequel))
    return connections


@pytest.mark.parametrize("member_is", ["up", "down"])
def test_a_claim_to_be_a_member_is_not_believed(make_cluster, member_is):
    cluster = make_cluster(3)
    member = cluster.followers()[0]
    targets = [server for server in cluster.servers if server is not member]
    if member_is == "down":
        member.stop()
    leader = cluster.leader()

    def disturbances():
        running = [server for server in cluster.servers if server.running]
        return [(figure(s, "looking_count"), s.log().count("has caught up")) for s in running]

    paths = create_all(leader, ["/secret"])
    before = disturbances()
    with leader.client() as client:
        for sequel in SEQUELS.values():
            with ExitStack() as stack:
                connections = [each for t in targets for each in claim(stack, t, member.id, sequel)]
                client.ok(protocol.set_data("/secret", "/secret"))
                assert [connection.read_until_closed() for connection in connections] == [b""] * 4
    assert disturbances() == before
    assert all("Turning away 127.0.0.1 from a peer port" in target.log() for target in targets)
    cluster.start()
    assert_kept(cluster.servers, paths)


def test_a_server_of_another_ensemble_is_turned_away(make_cluster):
    ours, theirs = make_cluster(3), make_cluster(3)
    # Theirs has the later epoch and the longer log, so it would win any election.
    theirs.leader().kill()
    create_all(theirs.leader(), [f"/theirs{number}" for number in range(9)])
    source = theirs.leader()
    theirs.stop()
    paths = create_all(ours.leader(), ["/ours"])
    leader, (stranger, follower) = ours.leader(), ours.followers()
    stranger.stop()
    shutil.rmtree(stranger.data_dir)
    shutil.copytree(source.data_dir, stranger.data_dir)
    elections = figure(leader, "looking_count")
    stranger.start()

    line = f"Turning away server {stranger.id}: its data belongs to ensemble"
    wait_for(lambda: line in leader.log() and line in follower.log(), "the members to say why")
    wait_for(lambda: "No leader" in stranger.log().partition("belongs to ensemble")[2], "it to say why")
    assert stranger.mode() is None and figure(leader, "looking_count") == elections
    paths += create_all(follower, ["/after"])
    assert set(read_tree(leader)) == {"/", *paths}
    assert any(b"/theirs8" in path.read_bytes() for path in stranger.data_dir.glob("zkpy/log.*"))

    stranger.stop()
    shutil.rmtree(stranger.data_dir)
    ours.start()
    assert_kept(ours.servers, paths)


@pytest.mark.parametrize("position", [0, 2])
def test_a_standalone_server_grows_into_an_ensemble(make_cluster, position):
    cluster = make_cluster(3, start=False)
    seed = cluster.servers[position]
    as_member = seed.config
    seed.config = {key: value for key, value in as_member.items() if not key.startswith("server.")}
    seed.start()
    seed.wait_until_serving()
    assert seed.mode() == "standalone"
    paths = create_all(seed, ["/a", "/a/b"])
    with seed.client() as client:
        client.ok(protocol.create("/held", "/held", protocol.EPHEMERAL))
    seed.stop()

    seed.config = as_member
    seed.start()
    wait_for(lambda: "waiting for servers" in seed.log(), "it to wait for the others")
    cluster.start()
    seed.kill()
    newcomer = cluster.leader()
    with client.reattach(newcomer.address) as again:
        assert again.session_id == client.session_id
    paths += create_all(newcomer, ["/after"])
    cluster.start()
    assert_kept(cluster.servers, [*paths, "/held"])
