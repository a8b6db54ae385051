"""An operator who restores a tree through the log, as the AdminServer does."""

from io import BytesIO

from tests.sim.ledger import tree_of
from tests.sim.timeline import Violation
from zkpy.apache import snapshot as apache
from zkpy.replica.restoring import Uploader
from zkpy.state.snapshot import dump
from zkpy.zab.records import epoch_of

_POLL_S = 0.005


def backup_of(server):
    return b"".join(apache.dump(server.replica.state))


class Restore:
    """Goes on by itself, until it ends or its server does."""

    def __init__(self, server, backup, epoch=0):
        state = apache.read_snapshot(BytesIO(backup)).into_restored(server.replica.rules)
        self._process, self._cluster = server.process, server.cluster
        self._chunks = list(dump(state))
        self.tree = self._cluster.ledger.offers[tuple(self._chunks)] = tree_of(state)
        self._epoch = max(epoch, epoch_of(state.zxid))
        self.uploader = Uploader(server.replica, self._chunks, self._epoch)
        self._process.step(self._advance, _POLL_S)

    @property
    def ended(self):
        return self.uploader.ended or not self._process.alive

    def _advance(self, wait_s):
        self.uploader.advance()
        zxid = self.uploader.zxid
        if not self.uploader.ended:
            self._cluster.timeline.after(wait_s, self._process.step, self._advance, min(1.2 * wait_s, 0.5))
        elif zxid is not None and (
            zxid not in self._cluster.ledger.restores or epoch_of(zxid) <= self._epoch
        ):
            raise Violation("a restore is whole", f"{zxid:#x} is said to be one, above epoch {self._epoch}")
