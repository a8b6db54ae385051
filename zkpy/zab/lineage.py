"""The identity and the first epoch of an ensemble that a restore or a rebuild makes anew.

No backup knows the epochs that came after it, so the new one is read off the clock: it counts seconds, and
no ensemble keeps up an election a second. It heads the identity, which tells any two restores apart.
"""

from struct import Struct
from typing import Final, NamedTuple

from zkpy.zab.records import Promise, Standing

# Clients and Apache ZooKeeper take a zxid as signed. This leaves room for elections.
EPOCH_MAX: Final = 2**31 - 2**24
_ORIGIN_S: Final = 1_767_225_600  # The start of 2026, UTC.
_ID: Final = Struct(">IQ")  # Longer than the identity that a first leader draws.


class Lineage(NamedTuple):
    epoch: int
    digest: int  # Of the tree that it began with.

    @staticmethod
    def of(ensemble_id: bytes) -> "Lineage | None":
        return Lineage(*_ID.unpack(ensemble_id)) if len(ensemble_id) == _ID.size else None

    @property
    def ensemble_id(self) -> bytes:
        return _ID.pack(*self)


def epoch_at(wall_s: float) -> int:
    return int(wall_s) - _ORIGIN_S


def is_unfounded(promise: Promise, last_zxid: int) -> bool:
    """Whether it has been restored, or told to join, and has logged nothing since."""
    lineage = Lineage.of(promise.ensemble_id)
    return lineage is not None and promise.standing is Standing.EMPTY and last_zxid <= lineage.epoch << 32


def repeats(later_id: bytes, earlier_id: bytes) -> bool:
    """Whether the one is a later restore of the same tree as the other."""
    later, earlier = Lineage.of(later_id), Lineage.of(earlier_id)
    return bool(later and earlier and later.digest == earlier.digest and later.epoch > earlier.epoch)


def remedy(ours: bytes, theirs: bytes) -> str:
    """What to add to the refusal of a server that belongs to another ensemble."""
    restored = [each for each in (ours, theirs) if Lineage.of(each)]
    if not restored:
        return ""
    latest = max(restored)
    return (
        f". {'Ours' if latest == ours else 'Its'} was made by the later restore or rebuild, and the two are "
        f"never merged. To keep it, run `zkpy rebuild --join {latest.hex()}` on each member of the other"
    )
