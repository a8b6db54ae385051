import itertools

import pytest

from tests.harness.cluster import Cluster
from zkpy.shell.client import connect

FLAGS = ["-Dzookeeper.extendedTypesEnabled=true"]
_numbers = itertools.count()


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("shell"), flags=FLAGS) as cluster:
        yield cluster.servers[0]


@pytest.fixture
def hosts(server):
    """A connect string whose chroot is this test's own."""
    chroot = f"/test{next(_numbers)}"
    with connect(server.hosts) as client:
        client.create(chroot)
    return server.hosts + chroot


@pytest.fixture
def client(hosts):
    with connect(hosts) as client:
        yield client
