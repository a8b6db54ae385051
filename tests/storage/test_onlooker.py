"""Reading a server's folders from outside, while it works."""

import pytest

from tests.storage.model import Server, chunks_of
from zkpy.storage.errors import DamageError, StorageError
from zkpy.storage.onlooker import Onlooker
from zkpy.zab.records import NO_ZXID


def started(seed=0, **settings):
    server = Server(seed, **settings)
    server.start()
    return server


def look(server):
    return Onlooker(server.disk, "/data", "/logs")


def seen(onlooker):
    chunks, batches = onlooker.state_at(onlooker.last_zxid)
    return list(chunks), list(batches), list(onlooker.batches(onlooker.first_zxid, onlooker.last_zxid))


def shows(onlooker, state):
    """Whether it shows that state, or one that led up to it by appends."""
    chunks, recent, everything = seen(onlooker)
    base = onlooker.base(onlooker.last_zxid)
    zxid = base.zxid if base else NO_ZXID
    state = state.until(onlooker.last_zxid)
    return (
        chunks == (chunks_of(zxid) if base else [])
        and zxid in (state.base, *state.snapshots)
        and (recent, everything) == (state.after(zxid), state.after(onlooker.first_zxid))
        and onlooker.committed <= state.committed
    )


@pytest.mark.parametrize("seed", range(20))
def test_a_look_changes_nothing_and_outlasts_whatever_the_server_does_next(seed):
    server = started(seed)
    for _ in range(15):
        image, state = server.image(), server.state
        with look(server) as onlooker:
            assert server.image() == image
            for _ in range(6):
                server.random_step()
            assert (onlooker.last_zxid, onlooker.committed) == (state.last, state.committed)
            assert shows(onlooker, state)


@pytest.mark.parametrize("seed", range(300))
def test_the_server_may_act_between_any_two_reads(seed):
    server = started(seed)
    for _ in range(12):
        server.random_step()
    states = [server.state]

    def act(_):
        for _ in range(4):
            server.random_step()
            states.append(server.state)

    server.disk.run_at(1 + seed % 30, act)
    with look(server) as onlooker:
        server.disk.run_at(-1, None)
        assert onlooker.last_zxid >= min(state.last for state in states)
        assert any(shows(onlooker, state) for state in states)


def test_a_look_may_come_between_any_two_writes():
    for seed in range(300):
        server = started(seed)
        for _ in range(10):
            server.random_step()
        onlookers, states = [], [server.state]
        server.disk.run_at(1 + seed % 15, lambda _, s=server, o=onlookers: o.append(look(s)))
        while not onlookers:
            server.random_step()
            states.append(server.state)
        assert any(shows(onlookers[0], state) for state in states), seed


def test_batches_stop_with_the_one_that_holds_the_zxid():
    server = started()
    server.append(3)
    server.append(3, commit=False)
    with look(server) as onlooker:
        for count, batch in enumerate(server.state.batches, 1):
            for zxid in (batch.zxid - 1, batch.zxid):
                assert tuple(onlooker.batches(NO_ZXID, zxid)) == server.state.batches[:count]


def test_a_torn_tail_is_no_damage_but_a_synced_record_is():
    server = started()
    for _ in range(3):
        server.append(size=100)
    (path,) = server.files("log.")
    end = len(server.disk.content(path).rstrip(b"\0"))
    server.disk.flip(path, end - 10)
    assert look(server).last_zxid == server.state.batches[1].zxid
    server.disk.flip(path, end - 10)
    server.disk.flip(path, end - 200)
    with pytest.raises(DamageError, match=path):
        look(server)


@pytest.mark.parametrize("number", [0, 1, 2])
@pytest.mark.parametrize("offset", [30, 70, 900, None])
def test_damage_is_refused_by_name(number, offset):
    server = started()
    for _ in range(9):
        server.append(size=700)
    server.seal()
    path = server.files("log.")[number]
    if offset is None:
        server.disk.delete(path)
    else:
        server.disk.flip(path, offset)
    with pytest.raises(DamageError, match=path):
        seen(look(server))


def test_an_older_snapshot_stands_in_for_a_damaged_one():
    server = started()
    for _ in range(4):
        server.append(3, size=700)
        server.snapshot()
    server.purge()
    *older, newest = server.files("snapshot.")
    server.disk.flip(newest, 60)
    assert look(server).base(server.state.last).path == older[-1]
    for path in older:
        server.disk.flip(path, 60)
    with pytest.raises(DamageError, match=newest):
        look(server).base(server.state.last)


def test_an_empty_folder_is_named():
    with pytest.raises(StorageError, match="/data/zkpy: no zkpy server"):
        look(Server())
