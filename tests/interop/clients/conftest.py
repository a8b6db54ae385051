from contextlib import ExitStack

import pytest

from tests.interop.clients import servers
from tests.interop.clients.program import Program


@pytest.fixture
def ensemble(make_cluster):
    return make_cluster(3, **servers.OPTIONS)


@pytest.fixture
def launch(make_cluster):
    """Start a Program. Needing `make_cluster`, it is killed before the servers are."""
    with ExitStack() as stack:
        yield lambda *command: stack.enter_context(Program(*command))
