"""What servers say to each other.

A link between two servers has two ordered channels, which open and close together. Elections and
heartbeats travel on the control channel, so that they never queue behind data.
"""

from enum import IntEnum
from typing import ClassVar

from msgspec import Struct

from zkpy.config.membership import Member
from zkpy.zab.records import Batch, Promise

CONTROL, DATA = 0, 1


class Phase(IntEnum):
    LOOKING = 0
    ELECTING = 1  # Has asked for votes or given one, and awaits the result.
    FOLLOWING = 2
    LEADING = 3
    STALLED = 4  # Its disk does not answer, so it takes no part.


class _Control(Struct, frozen=True, array_like=True, gc=False):
    channel: ClassVar[int] = CONTROL


class _Data(Struct, frozen=True, array_like=True, gc=False):
    channel: ClassVar[int] = DATA


class Status(_Control, frozen=True, tag=1):
    """Sent to every peer on each heartbeat and change of phase. `LOOKING` is the pre-vote."""

    phase: Phase
    promise: Promise
    last_zxid: int
    boot_id: int
    eligible: bool  # Willing to lead.
    founder: bool  # May start a new ensemble without hearing from every voter.
    full: bool  # Its disk is on the reserve.
    reconfigurable: bool
    version: int  # Of the latest membership that it knows; 0 if that is only its config file's.
    voters: frozenset[int]
    committed_version: int = 0  # Of the latest membership that it knows to be committed.
    failed_terms: int = 0  # Terms that it has failed to begin, or to keep, since it last served.


class VoteRequest(_Control, frozen=True, tag=2):
    epoch: int
    last_zxid: int


class Vote(_Control, frozen=True, tag=3):
    status: Status  # Its accepted epoch is the one voted in.


class Ping(_Control, frozen=True, tag=4):
    epoch: int
    round: int
    leader_s: float
    contact_s: float  # On the follower's clock: when this leader was last known to have a quorum.


class Pong(_Control, frozen=True, tag=5):
    epoch: int
    round: int
    leader_s: float
    follower_s: float
    report: bytes


class Introduce(_Control, frozen=True, tag=6):
    """Tells a member that has missed a reconfig whom to link to, since its leader may be among them."""

    members: tuple[Member, ...]


class Join(_Data, frozen=True, tag=10):
    serial: int
    status: Status
    committed: int
    follower_s: float
    wants_snapshot: bool
    seed_digest: int | None = (
        None  # Of its committed state, while that is a seed which no leader has built on.
    )


class Welcome(_Data, frozen=True, tag=11):
    """Whatever came before this on the data channel answered an earlier `Join`."""

    serial: int


class Propose(_Data, frozen=True, tag=12):
    batches: list[Batch]
    committed: int


class Ack(_Data, frozen=True, tag=13):
    zxid: int


class SnapshotBegin(_Data, frozen=True, tag=14):
    zxid: int


class SnapshotChunk(_Data, frozen=True, tag=15):
    chunk: bytes


class SnapshotEnd(_Data, frozen=True, tag=16):
    pass


class ChunkAck(_Data, frozen=True, tag=17):
    pass


class UpToDate(_Data, frozen=True, tag=18):
    """The follower has been sent the commit of all that the leader held when they met."""

    contact_s: float


class Audit(_Data, frozen=True, tag=19):
    pass


class Digest(_Data, frozen=True, tag=20):
    zxid: int
    digest: int


class Diverged(_Data, frozen=True, tag=21):
    zxid: int


class Note(_Data, frozen=True, tag=22):
    """From one state machine to the other, between a leader and a follower that is up to date."""

    payload: bytes


Message = (
    Status
    | VoteRequest
    | Vote
    | Ping
    | Pong
    | Introduce
    | Join
    | Welcome
    | Propose
    | Ack
    | SnapshotBegin
    | SnapshotChunk
    | SnapshotEnd
    | ChunkAck
    | UpToDate
    | Audit
    | Digest
    | Diverged
    | Note
)
