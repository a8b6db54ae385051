from contextlib import closing
from itertools import count

import pytest

from tests.sim.disk import SimCrash
from tests.storage.model import Server
from zkpy.replica.replay import replay
from zkpy.state.rules import Rules
from zkpy.state.tree import State
from zkpy.storage.errors import DiskFullError
from zkpy.storage.store import Storage
from zkpy.zab.records import NO_ZXID, Promise, Standing


def seed(server, zxid):
    state = State(Rules())
    state.zxid = zxid
    with closing(Storage(server.disk, server.settings)) as storage:
        storage.lock()
        storage.seed(state, accepted_epoch=4, logged_zxid=2)


@pytest.mark.parametrize("old_zxid", [NO_ZXID, 9])
@pytest.mark.parametrize("luck", range(4))
def test_a_power_cut_at_every_step_leaves_the_old_or_the_new(old_zxid, luck):
    outcomes = set()
    for steps in count(1):
        server, finished = Server(100 * luck + steps), False
        if old_zxid != NO_ZXID:
            seed(server, old_zxid)
        server.disk.crash_at(steps)
        try:
            seed(server, 5)
            finished = True
        except SimCrash:
            pass
        server.disk.crash()
        found = server.open()
        outcomes.add(zxid := found.snapshot_zxid)
        if zxid == NO_ZXID:
            assert found.promise == Promise()
        else:
            assert found.promise == Promise(4, Standing.WHOLE, seed_zxid=zxid, seed_logged_zxid=2)
            assert replay(found.chunks, found.batches).zxid == zxid
        assert server.storage.is_blank() == (zxid == NO_ZXID)
        if finished:
            break
    assert (zxid, outcomes) == (5, {old_zxid, 5})


def test_a_full_disk_keeps_the_old():
    server = Server()
    seed(server, 9)
    server.disk.capacity = server.disk.used_bytes() + 100
    with pytest.raises(DiskFullError):
        seed(server, 5)
    server.disk.capacity = None
    assert server.open().snapshot_zxid == 9
