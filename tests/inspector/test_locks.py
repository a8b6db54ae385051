"""Against kazoo's own recipes. Curator's are in tests/interop."""

import threading
import time

from tests.harness import protocol
from tests.harness.bulk import create_all
from tests.harness.waiting import wait_for
from tests.inspector.asking import ask, contend, hex_id, run_json
from zkpy.admin.timeline import Timeline


def lock_at(server, path):
    (lock,) = ask(server, "locks", path=path)["locks"]
    assert lock["path"] == path
    return lock


def line(server, path):
    lock = lock_at(server, path)
    return [[each["identifier"] for each in lock[part]] for part in ("holders", "queue")]


def test_a_lock_passes_on_when_its_holder_is_ended(server, connect):
    clients = [connect(server) for _ in "abc"]
    locks = [contend(server, client.Lock("/lock", name)) for client, name in zip(clients, "abc", strict=True)]
    assert line(server, "/lock") == [["a"], ["b", "c"]]
    (holder,) = lock_at(server, "/lock")["holders"]
    assert (holder["session"], holder["address"]) == (hex_id(clients[0]), "127.0.0.1")
    assert holder["held_ms_min"] == holder["held_ms_max"] == holder["asked_ms_ago"]
    assert run_json(server, "end-session", holder["session"])["ephemerals"] == 1
    wait_for(lambda: locks[1].is_acquired, "the next in line")
    assert line(server, "/lock") == [["b"], ["c"]]


def test_a_waiter_holds_from_when_its_predecessor_went(server, connect):
    first, second = (contend(server, connect(server).Lock("/aged", name)) for name in "ab")
    wait_for(lambda: lock_at(server, "/aged")["queue"][0]["asked_ms_ago"] > 1000, "a long wait")
    before_s = time.time()
    first.release()
    after_s = time.time()
    wait_for(lambda: second.is_acquired, "the waiter")

    def bounds_s():
        began_s = time.time()
        (holder,) = lock_at(server, "/aged")["holders"]
        assert began_s - holder["held_ms_max"] / 1000 <= after_s + 0.005
        assert time.time() - holder["held_ms_min"] / 1000 >= before_s - 0.005
        return holder

    holder = bounds_s()
    assert holder["held_ms_max"] < holder["asked_ms_ago"]
    wait_for(lambda: bounds_s()["held_ms_min"] > 0, "a lower bound")
    contend(server, first)  # That hides when the last one went.
    holder = bounds_s()
    assert holder["held_ms_min"] < holder["held_ms_max"] == holder["asked_ms_ago"]


def test_readers_hold_together(server, connect):
    client = connect(server)
    kinds = {"r": client.ReadLock, "w": client.WriteLock}
    locks = {name: contend(server, kinds[name[0]]("/rw", name)) for name in ("r1", "r2", "w1", "r3", "r4")}
    for holders, queue in (["r1", "r2"], ["w1", "r3", "r4"]), (["w1"], ["r3", "r4"]), (["r3", "r4"], []):
        wait_for(lambda held=holders: [n for n, lock in locks.items() if lock.is_acquired] == held, "kazoo")
        assert line(server, "/rw") == [holders, queue]
        assert lock_at(server, "/rw")["holders"][0]["mode"][0] == holders[0][0]
        for name in holders:
            locks[name].release()
    assert ask(server, "locks", path="/rw")["locks"] == []


def test_an_election(server, connect):
    leaders, done = [], threading.Event()
    for name in "ab":
        election = connect(server).Election("/election", name)
        contend(
            server, election, lambda e=election, n=name: e.run(lambda: (leaders.append(n), done.wait(30)))
        )
    wait_for(lambda: leaders, "a leader")
    assert line(server, "/election") == [leaders, ["b"]]
    done.set()


def test_a_semaphore(server, connect):
    client = connect(server)
    holders = [client.Semaphore("/pool", name, max_leases=2) for name in "ab"]
    assert all(each.acquire() for each in holders)
    # kazoo stores the repr of a waiter's identifier.
    third, _ = (contend(server, client.Semaphore("/pool", name, max_leases=2)) for name in "cd")
    assert (line(server, "/pool"), lock_at(server, "/pool")["recipe"]) == (
        [["a", "b"], ["b'c'", "b'd'"]],
        "kazoo Semaphore",
    )
    holders[0].release()
    wait_for(lambda: third.is_acquired, "a lease")
    assert line(server, "/pool") == [["b", "c"], ["b'd'"]]


def test_a_lock_that_outlives_its_session(server, connect):
    (lock := connect(server).Lock("/stuck", "a")).acquire(ephemeral=False)
    assert lock_at(server, "/stuck")["holders"][0]["session"] is None
    lock.release()


def test_lookalikes_are_left_out_and_many_locks_are_paged(server):
    sequential = protocol.EPHEMERAL | protocol.SEQUENTIAL
    with server.client() as client:
        paths = [f"/many/{number:04}" for number in range(1100)]
        create_all(client, ["/many", *paths, "/many/no", "/many/no/lock-0000000000"])
        create_all(client, ["/many/no/block-", "/many/no/lease-", "/many/no/member-"], flags=sequential)
        client.ok(protocol.create("/many/no/" + "a" * 32, flags=protocol.EPHEMERAL))
        create_all(client, [f"{path}/lock-" for path in paths + paths[:1] * 600], flags=sequential)
        locks = run_json(server, "locks", "/many", "--limit", 0)["locks"]
        client.ok(protocol.CLOSE_SESSION)
    assert [lock["path"] for lock in locks] == paths
    assert (locks[0]["queue_length"], len(locks[0]["queue"])) == (600, 20)


def test_the_timeline_stays_small_and_true():
    timeline, ticks = Timeline(), 100_000
    for tick in range(1, ticks):
        timeline.note(2 * tick, 100 * tick)
    assert len(timeline._marks) <= 2500
    for tick in range(2, ticks, 97):
        earliest_ms, latest_ms = timeline.bounds_ms(2 * tick - 1, 100 * ticks)
        assert earliest_ms <= 100 * tick - 50 <= latest_ms
        assert latest_ms - earliest_ms <= 100 + 100 * (ticks - tick) / 20
