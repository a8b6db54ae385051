"""Clients of the surviving servers do not notice that a leader was lost. The raw client never reconnects."""

import itertools
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from kazoo.client import KazooState

from tests.harness import protocol
from tests.harness.cluster import Server
from tests.harness.waiting import wait_for
from tests.system.trees import common_tree

NODE_EXISTS, BAD_VERSION = -110, -103
DATA_CHANGED = 3
ROUNDS_IN_FLIGHT = 20


def one_round(home, number):
    """Requests with their errors. Any that is lost, repeated or moved changes an answer."""
    return [
        (protocol.set_data(home, str(number), number), 0),
        (protocol.set_data(home, "too early", number + 2), BAD_VERSION),
        (protocol.delete(f"{home}/{number}"), protocol.NO_NODE),
        (protocol.create(f"{home}/{number}"), 0),
        (protocol.create(f"{home}/{number}"), NODE_EXISTS),
        (protocol.sync("/"), 0),
        (protocol.get_data(home), 0),
    ]


def keep_pipeline_full(client, home, rounds, finished):
    """Counts in `rounds[home]`. Only a failed write's zxid tells whether it was applied twice."""
    zxids = []
    sent = 0
    for number in itertools.count():
        while sent < number + ROUNDS_IN_FLIGHT and not finished.is_set():
            client.send(*(request for request, _ in one_round(home, sent)))
            sent += 1
        if number == sent:
            return zxids
        replies = [client.reply() for _ in one_round(home, number)]
        assert [reply.err for reply in replies] == [err for _, err in one_round(home, number)]
        assert replies[-1].value[0] == str(number).encode()
        zxids += [reply.zxid for reply in replies[:5]]
        rounds[home] += 1


@pytest.mark.parametrize("lose", [Server.kill, Server.stop, Server.pause])
def test_pipelined_writes_take_effect_once_and_in_order(make_cluster, lose):
    cluster = make_cluster(3)
    leader, survivors = cluster.leader(), cluster.followers()
    rounds, finished = Counter(), Event()
    with survivors[0].client() as one, survivors[1].client() as two, ThreadPoolExecutor() as pool:
        clients = {"/one": one, "/two": two}
        one.ok(protocol.create("/watched"))
        for home, client in clients.items():
            client.ok(protocol.create(home))
            client.ok(protocol.get_data("/watched", watch=True))
        runs = [pool.submit(keep_pipeline_full, clients[home], home, rounds, finished) for home in clients]

        def await_progress():
            goals = {home: rounds[home] + 3 * ROUNDS_IN_FLIGHT for home in clients}
            wait_for(lambda: any(r.done() for r in runs) or rounds >= Counter(goals), "writes to go on")

        try:
            await_progress()
            lose(leader)
            await_progress()
        finally:
            finished.set()
        zxids = [run.result() for run in runs]
        assert all(each == sorted(each) for each in zxids)
        for _, in_epoch in itertools.groupby(sorted(zxids[0] + zxids[1]), lambda zxid: zxid >> 32):
            in_epoch = list(in_epoch)
            assert in_epoch == list(range(in_epoch[0], in_epoch[-1] + 1)), "a zxid answers no request"
        assert all(each[0] >> 32 < each[-1] >> 32 for each in zxids)

        one.ok(protocol.set_data("/watched", "changed"))
        for client in clients.values():
            client.ok(protocol.sync("/"))
            assert [(event.type, event.path) for event in client.events] == [(DATA_CHANGED, "/watched")]

    if leader.paused:
        leader.resume()
        wait_for(lambda: leader.mode() == "follower", "the old leader to follow")
    cluster.start()
    tree = common_tree(cluster.servers)
    for home in clients:
        assert tree[home][1].version == tree[home][1].num_children == rounds[home]


def test_a_rolling_restart_expires_no_session(make_cluster, connect):
    cluster = make_cluster(3)
    clients = [connect(cluster, timeout_s=4) for _ in range(6)]
    states = []
    for number, client in enumerate(clients):
        client.add_listener(states.append)
        client.create(f"/alive{number}", ephemeral=True)
    owners = [client.client_id[0] for client in clients]
    with cluster.leader().client(timeout_ms=4000) as abandoned:
        abandoned.ok(protocol.create("/abandoned", flags=protocol.EPHEMERAL))

    for server in [cluster.leader(), *cluster.followers()] * 2:
        server.stop()
        cluster.start()

    # Once this one has gone, any other session that was to expire has done so too.
    wait_for(lambda: not clients[0].retry(clients[0].exists, "/abandoned"), "a silent session to expire")
    assert KazooState.SUSPENDED in states and KazooState.LOST not in states
    tree = common_tree(cluster.servers)
    assert [tree[f"/alive{number}"][1].ephemeral_owner for number in range(6)] == owners
