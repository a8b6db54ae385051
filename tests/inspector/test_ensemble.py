from contextlib import ExitStack

from tests.harness import protocol
from tests.harness.bystander import Bystander
from tests.harness.waiting import wait_for
from tests.inspector.asking import NO_WHITELIST, STRANGER, ask, hex_id, request, run, run_json
from tests.system.membership import start_with
from tests.system.peer_security import SECRET


def members(server, **options):
    return {member["id"]: member for member in ask(server, "ensemble", **options)["members"]}


def busiest(server):
    return ask(server, "sessions", sort="rate")["sessions"][0]


def test_members_and_sessions_through_a_pause_a_failover_and_no_quorum(make_cluster):
    cluster = make_cluster(3, config=NO_WHITELIST)
    leader, (asked, other) = cluster.leader(), cluster.followers()
    with ExitStack() as stack:
        clients = [stack.enter_context(server.client()) for server in (leader, asked, other, other)]
        for count, client in enumerate(clients):
            client.pipeline([protocol.exists(f"/{number}", True) for number in range(count)])
        far = clients[-1]
        far.ok(protocol.create("/mine", flags=protocol.EPHEMERAL))
        clients[1].ok(protocol.sync("/"))

        seen = members(asked)
        assert {i: (each["role"], each["silent"]) for i, each in seen.items()} == {
            server.id: ("leader" if server is leader else "follower", None) for server in cluster.servers
        }
        assert seen[other.id]["watches"] == 5 and seen[other.id]["disk_free_bytes"] > 0
        assert "address" in seen[1] and "address" not in members(asked, trusted=False, headers=STRANGER)[1]

        listed, after = [], ""
        while after is not None:
            page = ask(asked, "sessions", sort="watches", limit=1, after=after)
            listed, after = listed + page["sessions"], page["next"]
        assert [(each["id"], each["watches"], each["port"]) for each in listed] == [
            (hex_id(client), count, client.socket.getsockname()[1]) for count, client in enumerate(clients)
        ][::-1]
        assert ask(asked, "sessions", match=hex_id(far).upper())["total"] == 1
        detail = run_json(asked, "sessions", hex_id(far))
        assert (detail["ephemerals"], detail["watches"][2]) == (["/mine"], {"mode": "data", "path": "/2"})

        with Bystander([other], pause_s=0.005):
            wait_for(lambda: members(asked)[other.id]["write_latency_ms"], "a latency")
            wait_for(lambda: busiest(asked)["requests_per_s"] > 0, "a rate")
            assert busiest(asked)["id"] not in map(hex_id, clients)

        other.pause()
        clients[0].ok(protocol.create("/meanwhile"))
        assert members(asked)[other.id]["silent"]
        other.kill()
        answer = ask(asked, "sessions", sort="ephemerals")
        row = answer["sessions"][0]
        assert (row["id"], row["connected"], row["watches"], row["ephemerals"]) == (
            hex_id(far),
            None,
            None,
            1,
        )
        assert [each["id"] for each in answer["silent_members"]] == [other.id]
        assert "Ephemerals deleted: 1." in run(asked, "inspect", "end-session", hex_id(far))
        assert clients[0].call(protocol.exists("/mine")).err
        clients[0].ok(protocol.CLOSE_SESSION)
        clients[1].ok(protocol.sync("/"))
        ended = [(each["id"], each["why"]) for each in run_json(asked, "sessions", "--ended")["ended"]]
        assert ended == [(hex_id(clients[0]), "closed"), (hex_id(far), "by_operator")]
        assert "an operator ended it" in request(asked, "session", id=hex_id(far)).text

        cluster.start()
        wait_for(lambda: [each["lag"] for each in members(asked).values()] == [0, 0, 0], "no lag")
        leader.kill()
        winner = cluster.leader()
        latest = ask(winner, "ensemble")["elections"][0]
        assert (latest["leader_id"], latest["reason"]) == (
            winner.id,
            f"the link to leader {leader.id} is down",
        )
        other.kill()
        wait_for(lambda: ask(asked, "server")["obstacle"], "no quorum")
        assert members(asked)[asked.id]["role"] == "looking"
        assert request(asked, "end-session", "POST", id=hex_id(clients[1])).status == 503


def test_an_unlisted_observer_is_asked_but_cannot_ask_and_its_local_session_can_be_ended(make_cluster):
    cluster = make_cluster(3, config={"zkpy.peerSecret": SECRET, "localSessionsEnabled": "true"}, start=False)
    *voters, observer = cluster.servers
    start_with(voters, voters)
    start_with([observer], cluster.servers, [observer])
    leader = cluster.leader()
    row = members(leader)[observer.id]
    assert (row["role"], row["voter"]) == ("observer", False)
    assert "unlisted" in members(observer)[leader.id]["silent"]
    with observer.client() as client, leader.client() as spared:
        assert {each["id"] for each in ask(leader, "sessions")["sessions"] if each["local"]} == {
            hex_id(client),
            hex_id(spared),
        }
        assert request(observer, "end-session", "POST", id=hex_id(spared)).status == 404
        spared.ok(protocol.exists("/"))
        ask(leader, "end-session", "POST", id=hex_id(client))
        client.read_until_closed()
        assert ask(leader, "sessions")["total"] == 1


def test_a_paused_member_lags_by_the_writes_that_it_has_missed(make_cluster):
    cluster = make_cluster(3, config={"zkpy.silenceLimitMs": 30_000, "syncLimit": 30})
    leader, paused = cluster.leader(), cluster.followers()[0]
    with leader.client() as client:
        wait_for(lambda: members(leader)[paused.id]["lag"] == 0, "no lag")
        paused.pause()
        client.pipeline([protocol.set_data("/", b"")] * 7)
        member = members(leader)[paused.id]
    assert (member["lag"], member["silent"]) == (7, "it did not answer within 1.5 s")
