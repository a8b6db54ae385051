import pytest
from kazoo.client import KazooClient
from kazoo.retry import KazooRetry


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
