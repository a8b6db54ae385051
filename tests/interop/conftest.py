import pytest

from tests.harness import apache


def pytest_runtest_setup():
    if reason := apache.unavailable():
        pytest.skip(reason)
