"""Curator's recipes, all caught half-way by one `kill -9` of the leader. java/Recipes.java has the checks."""

import pytest

from tests.harness.cluster import Cluster
from tests.interop.clients import servers, toolchains
from tests.interop.clients.program import Program

RECIPES = [
    "leaderSelector",
    "leaderLatch",
    "mutex",
    "semaphore",
    "cache",
    "persistentNode",
    "barrier",
    "doubleBarrier",
    "simpleQueue",
    "queue",
    "serviceDiscovery",
    "busyMutex",
]


@pytest.fixture(scope="module")
def interrupted(tmp_path_factory):
    java = toolchains.java(tmp_path_factory.mktemp("classes"), "Recipes.java", *toolchains.CURATOR)
    with Cluster(tmp_path_factory.mktemp("servers"), 3, **servers.OPTIONS) as ensemble:
        leader = ensemble.leader()
        hosts = [server.hosts for server in (leader, *ensemble.followers())]
        with Program(*java, "Recipes", ",".join(hosts), ",".join(reversed(hosts))) as program:
            for recipe in ("sessions", *RECIPES):
                assert program.ask(f"begin {recipe}") == "ok", program.report()
            leader.kill()
            assert program.ask("finish sessions") == "ok", program.report()
            yield program


@pytest.mark.parametrize("recipe", RECIPES)
def test_recipe_carries_on_after_a_leader_kill(interrupted, recipe):
    assert interrupted.ask(f"finish {recipe}") == "ok", interrupted.report()
