"""Partitions, elections and limits that have stopped other servers."""

from dataclasses import replace

import pytest

from tests.harness import protocol as wire
from tests.sim import model
from tests.sim.cluster import SMALL_BOUNDS
from tests.sim.network import both_ways, one_way
from tests.sim.stories import at_every_step, begin_create, ensemble, log_alone, write_until
from zkpy.zab.messages import CONTROL, DATA, Phase
from zkpy.zab.records import COUNTER_MASK

_CUTS = {
    "one link": lambda a, b: both_ways([a], [b]),
    "from the leader": lambda a, b: one_way([a], [b]),
    "to the leader": lambda a, b: one_way([b], [a]),
    "the data channel": lambda a, b: both_ways([a], [b], [DATA]),
    "the control channel": lambda a, b: both_ways([a], [b], [CONTROL]),
}


@pytest.mark.parametrize("cut", _CUTS)
def test_a_follower_cut_off_from_its_leader_lets_its_clients_go_and_unseats_nobody(cut):
    cluster, a, b, c = ensemble()
    stranded, writer, term = cluster.client(b), cluster.client(c), a.peer.role
    cluster.network.block(_CUTS[cut](a.id, b.id))
    cluster.run(15)

    assert not stranded.connected and not b.serving
    assert a.peer.role is term and writer.disconnects == 0
    writer.create("/t")
    cluster.verify()


def test_five_servers_that_meet_only_through_a_hub_elect_it_once():
    cluster, *spokes, hub = ensemble(5)
    cluster.cut(spokes, spokes)
    term = cluster.run_until_leader([hub]).peer.role
    cluster.run(15)
    for spoke in spokes:
        cluster.client(spoke).set("/")
    assert hub.peer.role is term
    cluster.verify()


def test_a_leader_whose_voter_changes_its_mind_gives_up_well_before_init_limit():
    cluster, c, a, b = ensemble(init_limit=60)
    log_alone(cluster, c, "/t")
    cluster.run_until(lambda: a.leading)
    assert not a.serving
    cluster.isolate(a)
    cluster.network.unblock(both_ways([b.id], [c.id]))

    cluster.run_until(lambda: not a.leading, within_s=5)
    assert cluster.run_until_leader([b, c]) is c
    cluster.verify()


def test_a_restarted_server_that_meets_mixed_epochs_joins_the_established_leader():
    cluster, a, b, c, d, e = ensemble(5)
    e.kill()
    a.kill()
    cluster.run_until_leader()
    a.start()
    cluster.settle()
    cluster.cut([d], [a, b, c])
    cluster.leader.process.step(cluster.leader.peer.look, "it is asked to")
    term = cluster.run_until_leader().peer.role
    assert len({server.promise.accepted_epoch for server in (b, d, e)}) == 3

    e.start()
    cluster.run_until(lambda: e.serving, within_s=1)
    assert cluster.leader.peer.role is term
    cluster.verify()


def test_zxids_and_sessions_carry_on_past_the_end_of_the_counter():
    cluster, *servers = ensemble(bounds=replace(SMALL_BOUNDS, counter_max=10))
    clients = [cluster.client(server) for server in servers]
    zxids = [clients[index % 3].set("/").zxid for index in range(35)]

    assert zxids == sorted(set(zxids)) and zxids[-1] >> 32 == 4
    assert max(zxid & COUNTER_MASK for zxid in zxids) == 10
    assert [client.disconnects for client in clients] == [0, 0, 0]
    cluster.verify()


def test_a_leader_may_die_at_any_step_of_running_out_of_zxids():
    def story(interrupt):
        cluster, a, b, _ = ensemble(bounds=replace(SMALL_BOUNDS, counter_max=10))
        client = cluster.client(b)
        writes = client.send(*[model.SetData("/", client.value()) for _ in range(9)])
        writes.append(begin_create(client, "/beyond"))
        interrupt(cluster, lambda: cluster.ledger.last_zxid >> 32 == 2)
        a.kill()
        client.create("/next")
        assert {call.err for call in writes} == {0} and client.disconnects == 0
        cluster.verify()

    at_every_step(story)


def test_whatever_is_accepted_can_be_replicated_and_reloaded():
    cluster, _, b, _ = ensemble(max_frame_bytes=1024)
    owner, client = cluster.client(b), cluster.client(b)
    for index in range(10):
        owner.create(f"/{index}{'x' * 500}", wire.EPHEMERAL)
    owner.write(model.CloseSession())
    assert client.call(model.Raw(wire.check("/"))).err == model.UNIMPLEMENTED
    client = cluster.client(b)

    def set_with_frame_of(size):
        value = client.value()
        op = model.SetData("/", value)
        return client.call(op._replace(data=value.ljust(size - 8 - len(op.request().body) + len(value))))

    assert set_with_frame_of(1024).err == 0
    too_large = set_with_frame_of(1025)
    assert too_large.err is None
    cluster.verify()
    assert not too_large.committed
    assert list(cluster.ledger.trees[cluster.ledger.last_zxid]) == ["/"]


@pytest.mark.parametrize("victim", [0, 1], ids=["leader", "follower"])
def test_a_replica_whose_state_goes_wrong_is_found_out_and_resyncs(victim):
    cluster, *servers = ensemble()
    client = cluster.client(servers[victim])
    servers[victim].corrupt_state()
    cluster.run_until(lambda: not client.connected, within_s=2)
    assert servers[victim].peer.counters.digest_mismatches == 1
    cluster.verify()
    assert cluster.ledger.coverage["snapshots installed"] == 1


def test_a_winner_that_nobody_can_join_lets_another_try():
    cluster, a, b, *rest = ensemble(5)
    cluster.network.block(one_way([server.id for server in rest], [b.id], [DATA]))
    a.kill()
    cluster.run_until_leader(rest, within_s=10)
    cluster.verify()


@pytest.mark.parametrize("seed", range(8))
def test_two_candidates_that_split_the_votes_do_not_do_so_for_ever(seed):
    cluster, best, second, third, fourth, last = ensemble(5, seed)
    cluster.isolate(best)
    # The next best placed cannot win, so the two after it both wait and then ask.
    cluster.cut([second], [fourth, last])
    cluster.run_until(
        lambda: any(server.leading and server.serving for server in (third, fourth, last)), within_s=5
    )
    cluster.verify()


def test_a_leader_that_reaches_too_few_disks_with_space_lets_another_try():
    cluster, leader, full, *others = ensemble(5)
    cluster.cut([leader], others[1:])
    full.fill_disk()
    client = cluster.client(leader)
    write_until(client, lambda: full.peer.full)
    cluster.check_progress(others)
    cluster.verify()


def test_a_candidate_whose_voter_has_left_asks_the_next_to_come_at_once():
    cluster, first, *_ = ensemble()
    first.stop()
    second = cluster.run_until_leader(cluster.others(first))
    (survivor,) = cluster.others(first, second)
    cluster.run_until(lambda: survivor.serving and not first.process)
    second.stop()
    cluster.run_until(lambda: survivor.peer.role.phase is Phase.ELECTING)
    second.kill()  # Before it has voted.
    first.start()
    cluster.run_until(lambda: first.id in survivor.peer.statuses)

    cluster.run_until_leader([survivor], within_s=0.1)
    cluster.verify()


def test_those_who_backed_a_candidate_are_free_once_it_has_given_up():
    cluster, leader, candidate, backer, leaver, latecomer = ensemble(5)
    latecomer.kill()
    leader.kill()
    cluster.run_until(lambda: candidate.peer.role.phase is Phase.ELECTING)
    leaver.kill()
    cluster.run_until(lambda: backer.peer.role.phase is Phase.ELECTING)
    latecomer.start()
    cluster.run_until(lambda: latecomer.id in candidate.peer.statuses)

    cluster.run_until_leader(within_s=0.1)
    cluster.verify()
