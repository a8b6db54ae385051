import itertools

import pytest
from kazoo.client import KazooClient
from kazoo.retry import KazooRetry

from tests.harness.certificates import Pki
from tests.harness.cluster import ZKPY, Cluster
from tests.harness.ports import Ports


@pytest.fixture
def make_cluster(request, tmp_path):
    """Make a Cluster, started unless `start=False`. Pytest shows its logs if the test fails."""
    numbers = itertools.count(1)

    def make(size=1, kind=ZKPY, *, start=True, **options):
        cluster = Cluster(tmp_path / f"cluster{next(numbers)}", size, kind, **options)
        request.addfinalizer(cluster.close)
        request.addfinalizer(lambda: print(cluster.logs()))
        if start:
            cluster.start()
        return cluster

    return make


@pytest.fixture
def connect(make_cluster):
    """Make a kazoo client that reconnects promptly. Needing `make_cluster`, it stops before the servers."""
    clients = []

    def retry():
        return KazooRetry(max_tries=-1, delay=0.02, max_delay=0.1, deadline=60)

    def connect(target, timeout_s=30, **options):
        client = KazooClient(
            target.hosts, timeout_s, connection_retry=retry(), command_retry=retry(), **options
        )
        clients.append(client)
        client.start(30)
        return client

    yield connect
    for client in clients:
        client.stop()
        client.close()


@pytest.fixture
def pki(tmp_path):
    return Pki(tmp_path)


@pytest.fixture
def ports():
    ports = Ports()
    yield ports
    ports.release()
