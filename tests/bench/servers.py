"""Clusters of either kind, set up alike."""

import re
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from tests.harness.cluster import APACHE, Cluster

# Not the system's temporary folder: that may be in memory, where fsync is free.
BUILD = Path(__file__).resolve().parents[2] / "build" / "bench"
# All clients come from one address.
CONFIG = {"maxClientCnxns": 0}
# As Apache's zkServer.sh: this heap, and an end to the process when it is used up.
JVM_FLAGS = ("-Xmx1000m", "-XX:+ExitOnOutOfMemoryError")


@contextmanager
def unstarted(kind, size, **options):
    BUILD.mkdir(parents=True, exist_ok=True)
    flags = JVM_FLAGS if kind == APACHE else ()
    with (
        tempfile.TemporaryDirectory(dir=BUILD) as folder,
        closing(Cluster(folder, size, kind, config=CONFIG, flags=flags, **options)) as cluster,
    ):
        yield cluster


@contextmanager
def running(kind, size, **options):
    with unstarted(kind, size, **options) as cluster, cluster:
        yield cluster


def epoch(cluster):
    return int(re.search(r"^Zxid: (\S+)", cluster.leader().word("srvr"), re.MULTILINE)[1], 16) >> 32


def metric(server, name):
    """A number from `mntr`."""
    return float(re.search(rf"^zk_{name}\t(\S+)", server.word("mntr"), re.MULTILINE)[1])
