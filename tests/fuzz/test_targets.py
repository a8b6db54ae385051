import importlib

import pytest

from tests.fuzz import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_passes_its_seeds_whole_and_cut(name):
    target = importlib.import_module(f"tests.fuzz.{name}")
    seeds = list(target.seeds())
    assert seeds
    for seed in seeds:
        for size in (len(seed), len(seed) - 1, len(seed) // 2):
            target.run(seed[:size])
    target.run(b"")
