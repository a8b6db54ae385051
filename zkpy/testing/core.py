"""The shipping server, with what it needs inside a test: faults, and patience with debuggers."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from zkpy.config.model import Config
from zkpy.replica.origin import Origin, Pending
from zkpy.replica.replica import Replica
from zkpy.runtime.server import Server, storage_settings
from zkpy.state.txns import SessionClosed, Txn
from zkpy.storage.disk import Mode
from zkpy.storage.osdisk import OsDisk, OsFile
from zkpy.storage.settings import MB
from zkpy.storage.store import Storage
from zkpy.testing.pauses import RunningTime, debugger_holds_a_thread
from zkpy.zab.leader import Leader
from zkpy.zab.machine import Clock


class Position(NamedTuple):
    """A server's place in its ensemble."""

    epoch: int | None  # None unless it leads, or has caught up with a leader.
    synced: set[int]  # If it leads: its own id, and those of its followers.


class _UnsyncedFile(OsFile):
    def sync(self) -> None:
        pass


class _ScratchDisk(OsDisk):
    """For data that ends with the process. `forceSync=no` alone still syncs all but the log's records."""

    def open(self, path: str, mode: Mode) -> OsFile:
        return _UnsyncedFile(path, Mode.WRITE if mode is Mode.DURABLE else mode)

    def sync_folder(self, folder: str) -> None:
        pass


class _LossyOrigin(Origin):
    def __init__(self, replica: Replica, drops_reply: Callable[[], bool]) -> None:
        super().__init__(replica)
        self._drops_reply = drops_reply

    def answer(self, pending: Pending, txn: Txn | None, zxid: int) -> None:
        # Handshakes and syncs have a `finish`. Pings and reads never come here.
        is_write = pending.finish is None and not isinstance(txn, SessionClosed)
        if is_write and not pending.connection.closed and self._drops_reply():
            self._replica.connections.close(pending.connection)
        super().answer(pending, txn, zxid)


class Core(Server):
    """Everything here runs on the server's own loop."""

    def __init__(self, config: Config, throwaway: bool, drops_reply: Callable[[], bool]) -> None:
        self._time = RunningTime()
        scratch = None
        if throwaway and not config.force_sync:
            # Where the folder is in memory, a reserve is zeroed page by page.
            scratch = Storage(_ScratchDisk(), replace(storage_settings(config), reserve_bytes=MB))
        super().__init__(config, Clock(self._time.now_s, time.time), scratch)
        self._time.step_max_s = 2 * self.replica.peer.heartbeat_s
        self.replica.origin = _LossyOrigin(self.replica, drops_reply)

    async def spare_held_sessions(self) -> None:
        """A client that a debugger holds cannot ping, so every session counts as heard from meanwhile."""
        replica = self.replica
        looked_s = self._time.now_s()
        while True:
            await asyncio.sleep(replica.peer.heartbeat_s)
            now_s = self._time.now_s()
            held, self._time.was_paused = self._time.was_paused, False
            if not self.view.loaded:
                continue
            sessions = replica.state.sessions | replica.local_sessions.sessions
            # Reading the stacks of all threads is slow, so it is done no more often than needed.
            if any(now_s > looked_s + session.timeout_ms / 4000 for session in sessions.values()):
                looked_s, held = now_s, held or debugger_holds_a_thread()
            if held:
                replica.touched.update(sessions)

    def position(self) -> Position:
        peer = self.replica.peer
        if not (self.view.loaded and peer.role.serving):
            return Position(None, set())
        synced = peer.role.synced() if isinstance(peer.role, Leader) else set()
        return Position(peer.promise.accepted_epoch, synced)

    def knows_session(self, session_id: int) -> bool:
        """The tree of a server that has no leader may be out of date, so it does not count."""
        replica = self.replica
        return session_id in replica.local_sessions.sessions or (
            self.position().epoch is not None and session_id in replica.state.sessions
        )

    def end_session(self, session_id: int) -> None:
        if self.knows_session(session_id):
            self.step(self.replica.end_session, session_id)

    def drop_connections(self) -> None:
        for client in list(self.budget.sockets):
            client.abort()
