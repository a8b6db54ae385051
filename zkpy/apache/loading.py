"""The state that a pair of `version-2` folders holds. Changes nothing, and refuses what may lack a write."""

import logging
from typing import NamedTuple

from zkpy.apache.compression import read_snapshot_file
from zkpy.apache.layout import ACCEPTED_EPOCH, CURRENT_EPOCH, MigrationError, numbered
from zkpy.apache.replay import Replay
from zkpy.apache.snapshot import Snapshot
from zkpy.apache.tree import Tree
from zkpy.apache.txn_log import TXN_HEADER, payloads
from zkpy.config.model import Config
from zkpy.errors import MalformedError
from zkpy.replica.rules import rules_of
from zkpy.state.tree import State
from zkpy.storage.disk import Disk
from zkpy.wire.jute import INT_MAX, MarshallingError
from zkpy.zab.records import COUNTER_MASK, NO_ZXID, epoch_of

log = logging.getLogger(__name__)


class Loaded(NamedTuple):
    # With every logged proposal, committed or not. Its zxid is at least the current epoch's first.
    state: State
    logged_zxid: int
    lost_zxid: int  # NO_ZXID, unless a snapshot has got further than the logs.
    accepted_epoch: int
    reconfig_zxid: int  # Of the last reconfig after the snapshot, or 0.


def load(disk: Disk, snapshot_folder: str, log_folder: str, config: Config) -> Loaded:
    """Raises MigrationError or OSError."""
    if snapshot_folder != log_folder:
        for _, path in numbered(disk, snapshot_folder, "log") + numbered(disk, log_folder, "snapshot"):
            raise MigrationError(f"{path}: lies in the wrong folder; check dataDir and dataLogDir")
    current_epoch, accepted_epoch = (
        _read_epoch(f"{snapshot_folder}/{name}") for name in (CURRENT_EPOCH, ACCEPTED_EPOCH)
    )
    history = _History(numbered(disk, snapshot_folder, "snapshot"))
    if not (history.source or config.trust_empty_snapshot):
        raise MigrationError(
            "; ".join(history.damaged.values())
            or f"{snapshot_folder}: has no snapshot for the logs. If ZooKeeper 3.4 wrote them and never took "
            "one, set snapshot.trust.empty=true"
        )
    history.follow(numbered(disk, log_folder, "log"))
    lost_zxid = history.check_end(log_folder, has_peers=len(config.membership.voters) > 1)
    try:
        state = history.tree.into_state(rules_of(config), history.zxid)
    except MalformedError as error:
        raise MigrationError(f"{history.source}: does not fit the logs, as {error}") from error
    state.zxid = max(history.zxid, current_epoch << 32)
    return Loaded(state, history.zxid, lost_zxid, accepted_epoch, history.replay.reconfig_zxid)


def _read_epoch(path: str) -> int:
    try:
        with open(path, "rb") as file:
            text = file.read(64).strip()
    except FileNotFoundError:
        return 0
    if not (text.isdigit() and int(text) < INT_MAX):
        raise MigrationError(f"{path}: holds {text!r}, which is no epoch")
    return int(text)


class _History:
    """Starts at the newest whole snapshot."""

    def __init__(self, snapshots: list[tuple[int, str]]) -> None:
        self.damaged: dict[int, str] = {}  # Newer snapshots, until the logs have made up for them.
        self.source = ""  # The file that gave the last transaction.
        self.zxid = 0
        snapshot = self._newest_whole(snapshots)
        self.tree = snapshot.tree
        self.replay = Replay(self.tree)
        self._snapshot_path = self.source
        self._sharp_zxid = max(self.tree.newest_zxid(), snapshot.digest_zxid or 0)  # It is fuzzy up to here.
        if snapshot.digest_zxid == self.zxid:
            self.replay.digest = snapshot.digest or None

    def _newest_whole(self, snapshots: list[tuple[int, str]]) -> Snapshot:
        for zxid, path in reversed(snapshots):
            try:
                snapshot = read_snapshot_file(path)
            except MalformedError as error:
                self.damaged[zxid] = f"{path}: {error}"
                log.warning("%s: %s", path, error)
            else:
                self.source, self.zxid = path, zxid
                self.damaged.pop(zxid, None)
                return snapshot
        tree = Tree()
        tree.add_built_ins()
        return Snapshot(tree, None, None, None)

    def follow(self, logs: list[tuple[int, str]]) -> None:
        first = max((index for index, (zxid, _) in enumerate(logs) if zxid <= self.zxid + 1), default=0)
        for _, path in logs[first:]:
            try:
                for payload in payloads(path):
                    zxid = TXN_HEADER.unpack_from(payload)[2]
                    if zxid > self.zxid:
                        self._take(path, zxid, payload)
            except MalformedError as error:
                raise MigrationError(f"{path}: {error}") from error

    def _take(self, path: str, zxid: int, payload: bytes) -> None:
        seam = False
        if zxid != self.zxid + 1:
            if epoch_of(zxid) == epoch_of(self.zxid) or zxid & COUNTER_MASK != 1:
                raise self._gap(path, zxid)
            # No number says where an epoch ends, so only the digests can show a file to be missing here.
            seam = path != self.source and self._agrees() is True
        try:
            self.replay.apply(payload)
        except (MalformedError, MarshallingError) as error:
            raise MalformedError(f"transaction {zxid:#x} cannot be read: {error}") from error
        if seam and self._agrees() is False:
            raise self._gap(path, zxid)
        self.source, self.zxid = path, zxid
        if self.damaged:
            self.damaged.pop(zxid, None)

    def _gap(self, path: str, zxid: int) -> MigrationError:
        before = f"{self.source} ends at {self.zxid:#x}" if self.source else "there is no snapshot"
        gap = f"{path}: goes on at {zxid:#x}, but {before}; the transactions between are missing"
        return MigrationError("; ".join([gap, *self.damaged.values()]))

    def _agrees(self) -> bool | None:
        """Whether the tree has the digest that ZooKeeper recorded, if that can be told."""
        if self.replay.digest is None or self.zxid < self._sharp_zxid:
            return None
        if self.tree.digest() == self.replay.digest:
            return True
        # ZooKeeper digests paths in the JVM's default charset.
        return False if all(map(bytes.isascii, self.tree.nodes)) else None

    def check_end(self, log_folder: str, has_peers: bool) -> int:
        """Returns the zxid that a snapshot shows to have been applied, if the logs end before it."""
        ahead = dict(self.damaged)
        if self.zxid < self._sharp_zxid:
            ahead[self._sharp_zxid] = f"{self._snapshot_path}: shows later changes"
        for zxid, fault in ahead.items():
            fault += f", and the logs in {log_folder} do not lead through {zxid:#x}"
            # A member applies what others have committed ahead of its own log, so a kill can leave this.
            if not has_peers or zxid < self.zxid:
                raise MigrationError(fault)
            log.warning("%s; this server will not count until it has caught up with the others", fault)
        if self._agrees() is False:
            log.warning(
                "%s: the tree lacks the digest recorded at %#x; ZooKeeper would serve it all the same",
                *(self.source, self.zxid),
            )
        return max(ahead, default=NO_ZXID)
