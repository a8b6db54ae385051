import pytest

from tests.state.harness import Client, Server


@pytest.fixture
def server():
    return Server(extended_types_enabled=True, enforce_quota=True)


@pytest.fixture
def client(server):
    return Client(server)
