"""Clusters of either kind, set up alike."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.harness.cluster import APACHE, Cluster

# Not the system's temporary folder: that may be in memory, where fsync is free.
BUILD = Path(__file__).resolve().parents[2] / "build" / "bench"
# All clients come from one address.
CONFIG = {"maxClientCnxns": 0}
# As Apache's zkServer.sh: this heap, and an end to the process when it is used up.
JVM_FLAGS = ("-Xmx1000m", "-XX:+ExitOnOutOfMemoryError")


@contextmanager
def scratch_folder():
    BUILD.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        yield Path(folder)


@contextmanager
def running(kind, size, config=None, **options):
    flags = JVM_FLAGS if kind == APACHE else ()
    with (
        scratch_folder() as folder,
        Cluster(folder, size, kind, config=CONFIG | (config or {}), flags=flags, **options) as cluster,
    ):
        yield cluster
