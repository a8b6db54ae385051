"""The simulator's checks can fail: each of these breaks the core, and a random run must notice."""

import pytest

from tests.sim.simulation import Simulation
from tests.sim.timeline import Violation
from zkpy.state.watches import Watches
from zkpy.zab.leader import Leader
from zkpy.zab.log import Log
from zkpy.zab.roster import Roster

_BREAKS = {
    "synced by a quorum": (Log, "append", lambda append: lambda log, batch: _vouch(append, log, batch)),
    "no lost watch": (Watches, "fire", lambda _: lambda *_: None),
    "equal replicas": (Leader, "_audit", lambda _: lambda _: None),
    "one change at a time": (Roster, "changing", lambda _: False),
    "a cut undoes its change": (Roster, "on_cut", lambda _: lambda *_: None),
}


def _vouch(append, log, batch):
    append(log, batch)
    log.durable = batch.zxid


@pytest.mark.parametrize("check", _BREAKS)
def test_a_broken_core_is_caught(check, monkeypatch):
    owner, name, spoil = _BREAKS[check]
    monkeypatch.setattr(owner, name, spoil(getattr(owner, name)))
    for seed in range(200):
        try:
            Simulation(seed).run()
        except Violation as violation:
            if violation.check == check:
                return
    pytest.fail(f"no seed failed the check {check!r}")
