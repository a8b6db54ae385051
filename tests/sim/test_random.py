"""A fixed set of random runs. `bin/soak` runs any number more, and `bin/soak --replay SEED` shows one."""

import logging
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.sim.simulation import Simulation

_SEEDS = range(300)
_RARE_PATHS = (
    "connections kept over a leader's end",
    "divergences caught",
    "expiries",
    "jobs cut short",
    "log reads for catch-up",
    "local sessions upgraded",
    "reconfigs finished by a later leader",
    "reconfigs from one voter to several",
    "reconfigs refused with -14",
    "reconfigs that unseat the leader",
    "reconfigs to groups",
    "repairs",
    "requests held for a slow reader",
    "resends",
    "restores",
    "snapshots installed",
    "stops on a disk error",
    "truncations",
    "uploads dropped",
    "writes refused for space",
    "writes refused in read-only mode",
)


@pytest.fixture
def no_logging():
    logging.disable()
    yield
    logging.disable(logging.NOTSET)


def test_random_runs_keep_every_promise_and_reach_the_rare_paths(no_logging):
    coverage = Counter()
    for seed in _SEEDS:
        try:
            coverage += Simulation(seed).run()
        except Exception as error:
            error.add_note(f"To see it: bin/soak --replay {seed}")
            raise
    assert [name for name in _RARE_PATHS if not coverage[name]] == []


@pytest.mark.parametrize("seed", [3, 11])
def test_a_seed_replays_exactly_whatever_the_hash_seed(seed):
    first, second = (
        subprocess.check_output(
            [sys.executable, "-m", "tests.sim.soak", "--replay", str(seed), "--messages"],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
        )
        for hash_seed in ("1", "2")
    )
    assert first == second
    assert first.count(b"\n") > 100
