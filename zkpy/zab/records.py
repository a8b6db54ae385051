"""What Zab keeps on disk."""

from enum import IntEnum

from msgspec import Struct

NO_ZXID = -1  # The position of an empty log.
NO_EPOCH = -1
COUNTER_MASK = 0xFFFFFFFF


def epoch_of(zxid: int) -> int:
    return zxid >> 32


class Batch(Struct, frozen=True, array_like=True, gc=False):
    """The unit of logging and replication: the same on every server, and never split.

    A leader's first batch has the counter 0 and holds the ensemble's identity. Having it in the log is
    what ZooKeeper records as `currentEpoch`, so the epoch cannot reach the disk ahead of the history.
    """

    previous: int  # The zxid of the batch before, so that a gap cannot go unseen.
    zxid: int  # The last zxid in this batch.
    payload: bytes

    @property
    def opens_epoch(self) -> bool:
        return not self.zxid & COUNTER_MASK


class Standing(IntEnum):
    """Whether a server's disk still holds all that the server has ever promised and acknowledged."""

    WHOLE = 0
    EMPTY = 1
    DAMAGED = 2


class Promise(Struct, frozen=True):
    """What a server must remember besides its log. The defaults describe an empty folder."""

    accepted_epoch: int = NO_EPOCH
    standing: Standing = Standing.EMPTY
    lost_zxid: int = NO_ZXID  # While damaged: the highest zxid that is known to have been synced.
    ensemble_id: bytes = b""
    # With reconfig off: the voters of the last leader that it served, and of each candidate backed since.
    electorates: frozenset[frozenset[int]] = frozenset()
    # Of the state that its folders were seeded with, as by an import. Other members' seeds may differ.
    seed_zxid: int = NO_ZXID
    # The last transaction in that state. It is lower if the state's last epoch had none.
    seed_logged_zxid: int = NO_ZXID
