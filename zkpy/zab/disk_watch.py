"""Looking after the log's disk on each tick: whether it is stuck, has space again, or is idle."""

from typing import TYPE_CHECKING

from zkpy.zab.jobs import RegainSpace
from zkpy.zab.messages import Phase
from zkpy.zab.records import NO_ZXID

if TYPE_CHECKING:
    from zkpy.zab.peer import QuorumPeer

_SPACE_RETRY_S = 1.0
STALL_AT_LEAST_S = 5.0


class DiskWatch:
    def __init__(self, peer: "QuorumPeer") -> None:
        self._peer = peer
        self.resume_at_s = 0.0  # A stalled server stays out until then.
        self._jobs_finished = -1
        self._moved_s = self._space_retry_s = 0.0
        self._last_zxid = NO_ZXID

    def tick(self, now_s: float) -> None:
        peer = self._peer
        lane = peer.log_lane
        if not lane.queue or lane.finished != self._jobs_finished:
            self._jobs_finished, self._moved_s = lane.finished, now_s
        stuck = now_s > self._moved_s + peer.config.disk_stall_limit_ms / 1000
        if peer.role.phase is Phase.STALLED:
            if not stuck and now_s >= self.resume_at_s:
                peer.look("its disk may work again")
        elif stuck and not peer.is_quorum({peer.id}):  # Else nobody could take over.
            peer.stall(f"no write to its log has finished for {now_s - self._moved_s:.1f} s")
        if (peer.full or lane.held) and now_s >= self._space_retry_s:
            self._space_retry_s = now_s + _SPACE_RETRY_S
            if not peer.bulk_lane.queue:
                peer.snapshotter.purge()
            if not lane.held:
                lane.submit(RegainSpace())
            lane.held = False
        if peer.log.last_zxid == self._last_zxid:
            peer.log.seal()
        self._last_zxid = peer.log.last_zxid
