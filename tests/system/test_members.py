"""Observers, weights, several addresses, and an ensemble of one."""

from tests.harness import protocol
from tests.harness.waiting import wait_for
from tests.system.membership import start_with


def test_an_observer_serves_but_never_makes_a_quorum(make_cluster):
    servers = make_cluster(4, start=False).servers
    observer = servers[3]
    start_with(servers, servers, observers=[observer])
    assert observer.mode() == "observer"
    with observer.client() as client:
        client.ok(protocol.create("/seen"))
        servers[2].kill()
        client.ok(protocol.create("/still"))
    servers[1].kill()
    wait_for(lambda: (servers[0].mode(), observer.mode()) == (None, None), "the quorum to be lost")


def test_groups_need_a_majority_of_groups_not_of_servers(make_cluster):
    groups = {"group.1": "1", "group.2": "2", "group.3": "3:4:5"}
    cluster = make_cluster(5, config=groups)
    servers = cluster.servers
    for server in servers[2:]:
        server.kill()
    with cluster.leader().client() as client:
        client.ok(protocol.create("/by-two-of-five"))
    cluster.start()
    for server in servers[:2]:
        server.kill()
    wait_for(lambda: not any(server.mode() for server in servers), "three of five to stop serving")


def test_members_meet_at_whichever_of_their_addresses_works(make_cluster):
    cluster = make_cluster(3, start=False, config={"multiAddress.enabled": "true"})
    for server in cluster.servers:
        for other in cluster.servers:
            ports = f"{other.quorum_port}:{other.election_port}"
            # Each listens on its own line's addresses only, so the first that the others try is dead.
            dead = "" if other is server else f"127.0.0.2:{ports}|"
            server.config[f"server.{other.id}"] = f"{dead}127.0.0.1:{ports}"
    cluster.start()
    with cluster.followers()[0].client() as client:
        client.ok(protocol.create("/met"))


def test_one_voter_leads_when_standalone_is_off(make_cluster):
    servers = make_cluster(2, start=False, config={"standaloneEnabled": "false"}).servers
    start_with(servers, servers, observers=servers[1:])
    assert [server.mode() for server in servers] == ["leader", "observer"]
