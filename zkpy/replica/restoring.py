"""Replacing the tree through the log, so that it happens on every replica or on none.

The new tree is uploaded as the chunks of a snapshot, a transaction each, and one more swaps it in. Until
then the upload is a part of the state that no client sees.
"""

import logging
from typing import TYPE_CHECKING, Final

from zkpy.replica.submissions import own_submission
from zkpy.state.tree import State
from zkpy.state.txns import ChunkUploaded, Failed, Restored, Txn, UploadDropped
from zkpy.state.writes import Restore, RestoreStep
from zkpy.wire import codes
from zkpy.zab.role import Role

if TYPE_CHECKING:
    from zkpy.replica.replica import Replica

log = logging.getLogger(__name__)

_CHUNKS_IN_FLIGHT: Final = 4
_REFUSED: Final = Failed(codes.BAD_ARGUMENTS)


class Uploads:
    """The leader's part: it lets one upload go on at a time, in order."""

    def __init__(self, state: State, patience_s: float, now_s: float) -> None:
        self._state = state
        self._patience_s = patience_s
        # As they will be once all that was prepared is applied.
        self._id = state.upload.id if state.upload else 0
        self._count = len(state.upload.chunks) if state.upload else 0
        self._moved_s = now_s

    def judge(self, request: Restore, short_of_space: bool, now_s: float) -> Txn:
        ours = request.id == self._id
        if request.step is RestoreStep.CHUNK:
            if (ours or not self._id) and request.index == self._count and not short_of_space:
                self._id, self._count, self._moved_s = request.id, self._count + 1, now_s
                return ChunkUploaded(request.id, request.chunk)
        elif ours:
            upload, count = self._state.upload, self._count
            self._id = self._count = 0
            applied = upload is not None and (upload.id, len(upload.chunks)) == (request.id, count)
            if request.step is RestoreStep.SWAP and upload and applied and upload.is_whole():
                return Restored()
            return UploadDropped()
        return _REFUSED

    def abandoned(self, now_s: float) -> Restore | None:
        if not self._id or now_s < self._moved_s + self._patience_s:
            return None
        log.warning("Dropping the upload of a restore, which has not moved for %g s", self._patience_s)
        self._moved_s = now_s
        return Restore(self._id, RestoreStep.DROP)


class Uploader:
    """One restore, on the server that was asked. Call `advance` as an event, until it has ended."""

    def __init__(self, replica: "Replica", chunks: list[bytes], epoch: int) -> None:
        """The swap comes in an epoch above `epoch`, which must be at least that of any zxid in the tree."""
        self._replica = replica
        self._chunks = chunks
        self._epoch = epoch
        self._id = replica.peer.random.getrandbits(62) + 1
        self._role: Role | None = None
        self._sent = self._applied = 0  # Steps: the chunks, and then the swap.
        self._swap_sent = False
        self._restore_before = replica.state.last_restore
        self._moved_s = replica.clock.monotonic_s()
        self.zxid: int | None = None  # Of the swap.
        self.failure: str | None = None
        self.in_doubt = False  # It has failed, but may have taken effect, or may yet.

    @property
    def ended(self) -> bool:
        return self.zxid is not None or self.failure is not None

    def advance(self) -> None:
        replica = self._replica
        peer, state, now_s = replica.peer, replica.state, replica.clock.monotonic_s()
        upload = state.upload
        applied = len(upload.chunks) if upload and upload.id == self._id else 0
        if applied > self._applied:
            self._applied, self._moved_s = applied, now_s
        if self.ended:
            return
        if state.last_restore[0] == self._id:
            self.zxid = state.last_restore[1]
        elif applied < self._applied:
            self.give_up("the leader has dropped the upload")
            self.in_doubt &= state.last_restore != self._restore_before
        elif upload and not applied:
            self.give_up("another restore is under way")
        elif now_s > self._moved_s + peer.init_limit_s:
            why = "is a disk full?" if peer.role.serving else "there is no quorum"
            self.give_up(f"it has not moved for {peer.init_limit_s:g} s (initLimit); {why}")
        elif peer.role.serving and peer.promise.accepted_epoch <= self._epoch:
            # Nobody can lead this server now but in a later epoch, so the leader steps down to open one.
            peer.save_promise(accepted_epoch=self._epoch + 1)
            peer.look("a restore needs zxids above all that went before")
        elif peer.role.serving:
            self._send_more()

    def give_up(self, reason: str) -> None:
        if not self.ended:
            self.failure, self.in_doubt = reason, self._swap_sent
            if self._sent:
                self._submit(Restore(self._id, RestoreStep.DROP))

    def _send_more(self) -> None:
        role, count = self._replica.peer.role, len(self._chunks)
        if role is not self._role:
            # It has applied all that this leader held when they met. Whatever else was sent is lost.
            self._role, self._sent = role, self._applied
        while self._sent < min(count, self._applied + _CHUNKS_IN_FLIGHT):
            self._submit(Restore(self._id, RestoreStep.CHUNK, self._sent, self._chunks[self._sent]))
            self._sent += 1
        if self._sent == self._applied == count:
            self._submit(Restore(self._id, RestoreStep.SWAP))
            self._sent, self._swap_sent = count + 1, True

    def _submit(self, request: Restore) -> None:
        self._replica.origin.unsent.append(own_submission(0, request, len(request.chunk)))
