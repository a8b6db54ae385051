import pytest

from tests.netns.network import Network, unavailable


@pytest.fixture
def network():
    """Three hosts. Ask for it before `make_cluster`, so that it outlasts the servers."""
    if reason := unavailable():
        pytest.skip(reason)
    with Network(3) as network:
        yield network
