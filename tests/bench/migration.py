"""How long a large tree takes to come in from Apache ZooKeeper's format, and to go out again."""

import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.apache import data
from tests.bench.usage import cpu_s
from tests.harness.cluster import Cluster
from zkpy.apache.snapshot import dump
from zkpy.state.records import PERSISTENT, Znode
from zkpy.state.rules import Rules
from zkpy.state.tree import State
from zkpy.wire.jute import pack_buffer
from zkpy.wire.stat import after_child_created, of_new_znode

LOGGED = 100_000  # The most that ZooKeeper's default snapCount leaves after a snapshot.
VALUE = bytes(100)


def measure(znode_count):
    """Znodes of 100 bytes, a thousand to a parent. The import is timed from launch until it serves."""
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(folder)
        (server,) = cluster.servers
        with ProcessPoolExecutor(1) as pool:  # So that this process stays small.
            pool.submit(_write_folder, server.data_dir / "version-2", znode_count).result()
        started_s = time.monotonic()
        with cluster:
            figures = {"import_s": time.monotonic() - started_s, "import_cpu_s": cpu_s([server])}
            if f"Node count: {znode_count + 5}\n" not in server.word("srvr"):
                raise AssertionError(f"not all {znode_count} znodes have come in:\n{server.word('srvr')}")
            server.stop()
        started_s, used_s = time.monotonic(), _children_cpu_s()
        command = [sys.executable, "-m", "zkpy", "export", "--in-place", server.zoo_cfg]
        subprocess.run(command, check=True, capture_output=True)
        return figures | {
            "export_s": time.monotonic() - started_s,
            "export_cpu_s": _children_cpu_s() - used_s,
        }


def _children_cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _write_folder(folder: Path, znode_count):
    state, records = State(Rules()), []
    in_snapshot = znode_count - min(LOGGED, znode_count // 10)
    for number in range(znode_count):
        group, place = divmod(number, 1000)
        parent, path = (f"/{group}", f"/{group}/znode-{number}") if place else ("/", f"/{group}")
        zxid = number + 1
        if number < in_snapshot:
            znode = Znode(
                pack_buffer(VALUE), of_new_znode(zxid, 0, 0, len(VALUE)), state.acls.open, PERSISTENT
            )
            parent_stat = after_child_created(state.znodes[parent.encode()].stat, zxid)
            state.create(path.encode(), znode, parent_stat, zxid)
            state.zxid = zxid
        else:
            records.append(data.create(zxid, path, place or group + 1, data=VALUE))
    folder.mkdir(parents=True)
    with (folder / f"snapshot.{state.zxid:x}").open("wb") as file:
        file.writelines(dump(state))
    (folder / f"log.{state.zxid + 1:x}").write_bytes(data.log_file(*records))
