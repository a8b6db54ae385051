import pytest

from tests.history.rig import Rig


@pytest.fixture
def make_rig(make_cluster):
    rigs = []

    def make(config=None, flags=(), size=1):
        # A short tick makes for short heartbeats, so the commit mark follows a write at once.
        config = {"tickTime": 100, "maxSessionTimeout": 60_000} | (config or {})
        flags = ["-Dzookeeper.extendedTypesEnabled=true", *flags]
        rigs.append(Rig(make_cluster(size, config=config, flags=flags)))
        return rigs[-1]

    yield make
    for rig in rigs:
        rig.client.disconnect()


@pytest.fixture
def rig(make_rig):
    return make_rig()
