"""Kazoo's recipes, each caught half-way by a `kill -9`."""

import queue
import threading
from concurrent.futures import Future

import pytest
from kazoo.recipe.cache import TreeCache

from tests.harness.waiting import wait_for
from tests.system.faults import each_crash

pytestmark = each_crash


@pytest.fixture
def cluster(make_cluster):
    return make_cluster(3)


@pytest.fixture
def clients(cluster, connect):
    """Two clients: the first is on the leader, and the second is not."""
    leader, follower = cluster.leader(), cluster.followers()[0]
    pair = connect(leader), connect(follower)
    for client in pair:
        client.set_hosts(cluster.hosts)
    return pair


@pytest.fixture
def crash_now(cluster, clients, crash):
    def crash_now():
        sessions = [client.client_id for client in clients]
        crash(cluster)
        for client in clients:
            client.retry(client.sync, "/")
        assert [client.client_id for client in clients] == sessions

    return crash_now


def in_background(function, *arguments):
    """A daemon thread, so that a call that never returns fails its test and no more."""
    future = Future()

    def run():
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def children(client, path):
    client.sync(path)
    return client.get_children(path) if client.exists(path) else []


def test_lock(clients, crash_now):
    held, wanted = clients[0].Lock("/lock", "first"), clients[1].Lock("/lock", "second")
    assert held.acquire()
    waiter = in_background(wanted.acquire)
    wait_for(lambda: held.contenders() == ["first", "second"], "the second contender")
    crash_now()
    assert held.contenders() == ["first", "second"]
    assert not waiter.done()
    held.release()
    assert waiter.result(30)
    assert wanted.contenders() == ["second"]


def test_election(clients, crash_now):
    elected = queue.Queue()
    resign = threading.Event()

    def lead(name):
        elected.put(name)
        resign.wait(60)

    first, second = clients[0].Election("/vote", "first"), clients[1].Election("/vote", "second")
    terms = [in_background(first.run, lead, "first")]
    assert elected.get(timeout=30) == "first"
    terms.append(in_background(second.run, lead, "second"))
    wait_for(lambda: first.contenders() == ["first", "second"], "the second candidate")
    crash_now()
    assert first.contenders() == ["first", "second"]
    assert elected.empty()
    resign.set()
    assert elected.get(timeout=30) == "second"
    for term in terms:
        term.result(30)


def test_barrier(clients, crash_now):
    keeper, guest = (client.Barrier("/barrier") for client in clients)
    keeper.create()
    crash_now()
    assert not guest.wait(timeout=0)
    waiter = in_background(guest.wait, 30)
    assert keeper.remove()
    assert waiter.result(30)


def test_double_barrier(clients, crash_now):
    first, second = (client.DoubleBarrier("/gate", 2) for client in clients)
    for entered in [in_background(first.enter), in_background(second.enter)]:
        entered.result(30)
    assert first.participating and second.participating
    crash_now()
    assert set(children(clients[0], "/gate")) == {first.node_name, second.node_name, "ready"}
    for left in [in_background(first.leave), in_background(second.leave)]:
        left.result(30)
    assert set(children(clients[0], "/gate")) <= {"ready"}


def test_queue(clients, crash_now):
    producer, consumer = (client.Queue("/queue") for client in clients)
    items = [b"%d" % number for number in range(20)]
    for item in items[:10]:
        producer.put(item)
    clients[1].sync("/")
    taken = [consumer.get() for _ in range(5)]
    crash_now()
    for item in items[10:]:
        producer.put(item)
    clients[1].sync("/")
    assert taken + list(iter(consumer.get, None)) == items


def test_counter(clients, crash_now):
    def count_to_20(counter):
        for _ in range(20):
            counter += 1

    def race():
        for racer in [in_background(count_to_20, client.Counter("/counter")) for client in clients]:
            racer.result(60)

    race()
    crash_now()
    race()
    clients[0].sync("/")
    assert clients[0].Counter("/counter").value == 80


def test_party(clients, crash_now):
    host, guest = clients[0].Party("/party", "host"), clients[1].Party("/party", "guest")
    host.join()
    guest.join()
    crash_now()
    assert sorted(guest) == ["guest", "host"]
    clients[0].stop()
    wait_for(lambda: list(guest) == ["guest"], "the host to leave with its session")


def test_tree_cache(clients, crash_now):
    reader, writer = clients
    writer.create("/tree/kept/leaf", b"old", makepath=True)
    writer.create("/tree/doomed")
    cache = TreeCache(reader, "/tree")
    cache.start()

    def cached(leaf, names):
        node = cache.get_data("/tree/kept/leaf")
        return node and node.data == leaf and cache.get_children("/tree") == names

    wait_for(lambda: cached(b"old", {"kept", "doomed"}), "the cache to fill")
    crash_now()
    writer.set("/tree/kept/leaf", b"new")
    writer.delete("/tree/doomed")
    writer.create("/tree/added")
    wait_for(lambda: cached(b"new", {"kept", "added"}), "the cache to follow")
    cache.close()
