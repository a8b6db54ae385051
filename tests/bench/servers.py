"""Clusters of either kind, set up alike."""

import re
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tests.harness import protocol
from tests.harness.certificates import Holder, Pki
from tests.harness.client import four_letter_word
from tests.harness.cluster import APACHE, Cluster
from tests.harness.ports import Ports

# Not the system's temporary folder: that may be in memory, where fsync is free.
BUILD = Path(__file__).resolve().parents[2] / "build" / "bench"
# All clients come from one address.
CONFIG = {"maxClientCnxns": 0}
# As Apache's zkServer.sh: this heap, and an end to the process when it is used up.
JVM_FLAGS = ("-Xmx1000m", "-XX:+ExitOnOutOfMemoryError")
# Apache speaks TLS only through Netty.
NETTY = {"serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory"}


class Build(NamedTuple):
    """What is measured: Apache, this zkpy, or the zkpy installed for another interpreter."""

    label: str
    kind: str
    python: str | None = None


@contextmanager
def unstarted(kind, size, *, python=None, config=None, tls=False, **options):
    BUILD.mkdir(parents=True, exist_ok=True)
    flags = JVM_FLAGS if kind == APACHE else ()
    if python:
        # In place of the command's first word. -E keeps PYTHONPATH from bringing this source tree back.
        options["prefixes"] = [("sh", "-c", 'shift; exec "$0" -E "$@"', python)] * size
    with (
        tempfile.TemporaryDirectory(dir=BUILD) as folder,
        closing(
            Cluster(folder, size, kind, config=CONFIG | (config or {}), flags=flags, **options)
        ) as cluster,
    ):
        ports = Ports()
        try:
            if tls:
                _secure(cluster, Pki(Path(folder)), ports)
            yield cluster
        finally:
            ports.release()


def _secure(cluster, pki, ports):
    Holder("CN=client", pki.authority).write_pem(client_pem(cluster))
    for server in cluster.servers:
        port = {"secureClientPort": ports.take(), "secureClientPortAddress": server.host}
        server.config |= pki.config | NETTY | port


def client_pem(cluster):
    return cluster.servers[0].folder.parent / "client.pem"


@contextmanager
def running(kind, size, **options):
    with unstarted(kind, size, **options) as cluster, cluster:
        yield cluster


def epoch(cluster):
    return int(re.search(r"^Zxid: (\S+)", cluster.leader().word("srvr"), re.MULTILINE)[1], 16) >> 32


def metric(server, name):
    """A number from `mntr`."""
    return float(re.search(rf"^zk_{name}\t(\S+)", server.word("mntr"), re.MULTILINE)[1])


def in_order(cluster):
    """The leader last, so that a lone connection goes to a follower, whoever has won the election."""
    return [*cluster.followers(), cluster.leader()]


def seconds_to_serve(members, at_most_s=600):
    """Launches them, and times until each has opened a session and answered a read."""
    for server in members:
        server.start()
    started_s = time.monotonic()
    for server in members:
        while not _serves(server):
            if not server.running or time.monotonic() > started_s + at_most_s:
                raise AssertionError(f"{server} does not serve:\n{server.log_tail()}")
            time.sleep(0.005)
        with server.client(timeout_s=at_most_s) as client:
            client.ok(protocol.exists("/"))
            served_s = time.monotonic()
            client.ok(protocol.CLOSE_SESSION)
    return served_s - started_s


def _serves(server):
    # A short wait, as Apache may never answer a connection that it accepted while starting.
    with suppress(OSError):
        return "Mode: " in four_letter_word(server.address, "srvr", timeout_s=0.02)
