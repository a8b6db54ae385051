"""ZooKeeper's folders for tests: a real sample, and logs made to order without zkpy's code."""

import base64
import json
import shutil
import struct
import zlib
from contextlib import closing
from pathlib import Path

from tests.harness import protocol
from tests.harness.protocol import buffer, int32
from tests.sim.cluster import membership_of
from zkpy.apache.importing import take_over
from zkpy.config.model import Config
from zkpy.replica.replay import replay
from zkpy.state.acl import stored_entries
from zkpy.storage.osdisk import OsDisk
from zkpy.storage.settings import StorageSettings
from zkpy.storage.store import Storage

SAMPLE = Path(__file__).parent / "sample"
_JSON = json.loads((SAMPLE / "expected.json").read_text())
LAST_ZXID = _JSON["lastZxid"]
SESSIONS = {session["id"]: session["timeoutMs"] for session in _JSON["sessions"]}
EXPECTED = {
    path: (
        None if node["data"] is None else base64.b64decode(node["data"]),
        [(entry["perms"], entry["scheme"], entry["id"]) for entry in node["acl"]],
        protocol.Stat(*node["stat"].values()),
    )
    for path, node in _JSON["nodes"].items()
}
OPEN_ACL = int32(1) + int32(31) + buffer("world") + buffer("anyone")


def view(state):
    """In the shape of EXPECTED."""
    return {
        path.decode(): (
            protocol.Reader(znode.data).buffer(),
            [(permissions, who.scheme, who.id) for permissions, who in stored_entries(znode.acl.encoded)],
            protocol.Reader(znode.stat).stat(),
        )
        for path, znode in state.znodes.items()
    }


def read_tree(client, without=None):
    """In the shape of EXPECTED, as a client sees it."""
    client.ok(protocol.sync("/"))
    tree, paths = {}, ["/"]
    while paths:
        level, paths = [path for path in paths if path != without], []
        for start in range(0, len(level), 200):
            some = level[start : start + 200]
            reads = (protocol.get_data, protocol.get_acl, protocol.get_children)
            replies = [client.pipeline(map(read, some)) for read in reads]
            for path, data, acl, children in zip(some, *replies, strict=True):
                tree[path] = data.value[0], acl.value[0], data.value[1]
                paths += [f"{path.rstrip('/')}/{name}" for name in children.value]
    return tree


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def record(zxid, kind, body=b"", session=1, digest=None):
    payload = struct.pack(">qiqqi", session, 0, zxid, 1000, kind) + body
    payload += b"" if digest is None else struct.pack(">iq", 2, digest)
    return struct.pack(">qi", zlib.adler32(payload), len(payload)) + payload + b"B"


def create(zxid, path, creates=-1, ephemeral=False, data=b"", **options):
    return record(
        zxid, 1, buffer(path) + buffer(data) + OPEN_ACL + bytes([ephemeral]) + int32(creates), **options
    )


def log_file(*records):
    return b"ZKLG" + struct.pack(">iq", 2, 0) + b"".join(records)


class Home:
    """One server's dataDir and dataLogDir, holding the sample."""

    def __init__(self, root, separate=False, member=False, **settings):
        self.root = root
        self.data = root / "data"
        self.logs = root / "logs" if separate else self.data
        self.snapshot_folder, self.log_folder = self.data / "version-2", self.logs / "version-2"
        for folder, kind in ((self.snapshot_folder, "snapshot"), (self.log_folder, "log")):
            folder.mkdir(parents=True, exist_ok=True)
            for path in (SAMPLE / "version-2").glob(f"{kind}.*"):
                shutil.copyfile(path, folder / path.name)
        if member:
            settings = {"standalone": False, "server_id": 1, "membership": membership_of(3)} | settings
        self.config = Config(data_dir=str(self.data), data_log_dir=str(self.logs), **settings)

    def path(self, name):
        return (self.log_folder if name.startswith("log.") else self.snapshot_folder) / name

    def remove(self, *names):
        for name in names:
            self.path(name).unlink()

    def add_log(self, zxid, *records):
        self.path(f"log.{zxid:x}").write_bytes(log_file(*records))

    def storage(self, disk=None):
        settings = StorageSettings(str(self.data), str(self.logs), reserve_bytes=4096, fill_bytes=1024)
        storage = Storage(disk or OsDisk(), settings)
        storage.lock()
        return closing(storage)

    def start(self, disk=None):
        """Does what a server's start does, and returns its state."""
        with self.storage(disk) as storage:
            take_over(disk or OsDisk(), self.config, storage)
            recovered = storage.recover(not self.config.standalone)
            self.promise = recovered.promise
            return replay(recovered.chunks, recovered.batches)
