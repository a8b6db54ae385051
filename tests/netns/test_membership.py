"""Changing the membership by editing zoo.cfg, as docs/membership.md says, and members on two networks."""

from contextlib import suppress
from functools import partial

import pytest

from tests.harness.waiting import wait_for
from tests.netns.network import Network, unavailable
from tests.system.membership import Writers, start_with

SESSION_TIMEOUT_S = 10
SECOND_SUBNET = "198.51.100"  # Reserved for examples, like the first.


@pytest.fixture
def five_hosts():
    if reason := unavailable():
        pytest.skip(reason)
    with Network(5) as network:
        yield network


def launch(servers, members):
    """Start them with the lines of `members`, and wait until they are up, though perhaps not serving."""

    def is_up(server):
        with suppress(OSError):
            return server.word("ruok") == "imok"

    start_with(servers, members, wait=False)
    for server in servers:
        wait_for(partial(is_up, server), f"{server} to listen")


def restart_in_turn(servers, members):
    for server in servers:
        server.stop()
        launch([server], members)


def wait_until_all_serve(servers, writers):
    for server in servers:
        server.wait_until_serving()
    writers.wait_for_more()


@pytest.mark.parametrize("leavers_stop", ["first", "last"])
def test_one_three_five_three_under_load(five_hosts, make_cluster, connect, leavers_stop):
    cluster = make_cluster(5, start=False, **five_hosts.places())
    servers = cluster.servers
    start_with(servers[:1], members=[])
    assert servers[0].mode() == "standalone"
    with Writers(partial(connect, timeout_s=SESSION_TIMEOUT_S), cluster) as writers:
        writers.wait_for_more()
        for size in (3, 5):
            old, new = servers[: size - 2], servers[size - 2 : size]
            launch(new, old + new)
            writers.wait_for_more()
            assert [server.mode() for server in new] == [None, None]
            restart_in_turn(old, old + new)
            wait_until_all_serve(old + new, writers)

        *stayers, other = cluster.followers()
        leavers = [cluster.leader(), other]
        if leavers_stop == "first":
            for server in leavers:
                server.stop()
            writers.wait_for_more()
        restart_in_turn(stayers, stayers)
        wait_until_all_serve(stayers, writers)
        if leavers_stop == "last":
            for server in leavers:
                server.stop()

        # Two are a quorum only if the leavers no longer count.
        lost = cluster.leader()
        lost.kill()
        writers.wait_for_more()
        start_with([lost], stayers)
    writers.check(stayers)


def test_two_of_the_three_that_stay_elect_nobody_while_the_old_five_go_on(five_hosts, make_cluster, connect):
    cluster = make_cluster(5, **five_hosts.places())
    first, second, third = stayers = cluster.followers()[:3]
    with Writers(partial(connect, timeout_s=SESSION_TIMEOUT_S), cluster) as writers:
        restart_in_turn([first], stayers)
        writers.wait_for_more()
        second.stop()
        # As if the third were slow to dial. It and the two leavers are still a quorum of five.
        five_hosts.partition([second], [third])
        before = len(second.log())
        launch([second], stayers)
        wait_for(lambda: second.mode() or "No leader" in second.log()[before:], "an election, or none")
        assert second.mode() is None
        writers.wait_for_more()
        five_hosts.heal()
        restart_in_turn([third], stayers)
        wait_until_all_serve(stayers, writers)
    writers.check(stayers)


def test_members_with_two_addresses_outlast_the_loss_of_either_network(network, make_cluster, connect):
    cluster = make_cluster(3, start=False, config={"multiAddress.enabled": "true"}, **network.places())
    for host, member in zip(network.hosts, cluster.servers, strict=True):
        second, ports = f"{SECOND_SUBNET}.{host.number}", f"{member.quorum_port}:{member.election_port}"
        host.ip(f"address add {second}/24 dev eth0")
        for server in cluster.servers:
            server.config[f"server.{member.id}"] = f"{member.host}:{ports}|{second}:{ports}"
    cluster.start()

    def cut_first():
        for server in cluster.servers:
            network.isolate(server)

    def cut_second():
        for host in network.hosts:
            host.nft(f"add rule ip partitions input ip saddr {SECOND_SUBNET}.0/24 drop")

    with Writers(partial(connect, timeout_s=SESSION_TIMEOUT_S), cluster) as writers:
        # A link may start on either network. The first cut leaves every link on the one that goes next.
        for cut in (cut_first, cut_second):
            network.heal()
            cut()
            writers.wait_for_more()
            for server in cluster.servers:
                client = connect(server)
                client.retry(client.create, "/through-", sequence=True)
    writers.check(cluster.servers)
