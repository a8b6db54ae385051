"""The pytest fixtures. Every pytest run loads this file, so the server is imported only on first use."""

from collections.abc import Iterator, Mapping

import pytest

import zkpy


@pytest.fixture
def zookeeper_settings() -> Mapping[str, object]:
    """zoo.cfg settings for `zookeeper` and `zookeeper_ensemble`. Override it, or parametrize it."""
    return {}


@pytest.fixture
def zookeeper(zookeeper_settings: Mapping[str, object]) -> "Iterator[zkpy.Server]":
    """A running ZooKeeper server with an empty tree. `.hosts` is its connect string."""
    with zkpy.Server(settings=zookeeper_settings) as server:
        yield server


@pytest.fixture
def zookeeper_ensemble(zookeeper_settings: Mapping[str, object]) -> "Iterator[zkpy.Ensemble]":
    """Three running ZooKeeper servers with a leader and an empty tree. `.hosts` is their connect string."""
    with zkpy.Ensemble(3, settings=zookeeper_settings) as ensemble:
        yield ensemble
