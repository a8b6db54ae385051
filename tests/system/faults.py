"""Crashes that an ensemble must come back from."""

import pytest


def kill_leader(cluster):
    cluster.leader().kill()
    cluster.leader()


def kill_all(cluster):
    cluster.kill()
    cluster.start()


each_crash = pytest.mark.parametrize("crash", [kill_leader, kill_all])
