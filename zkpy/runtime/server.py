"""One running server: it feeds events to the replica, and carries out the effects once per turn."""

import asyncio
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from random import SystemRandom
from typing import Any

from mypy_extensions import mypyc_attr

from zkpy.admin.view import ServerView
from zkpy.config.dynamic_file import record_membership
from zkpy.config.model import Config
from zkpy.config.plain_port import with_membership
from zkpy.replica.replica import Replica
from zkpy.runtime.admin_ports import AdminPorts
from zkpy.runtime.budget import Budget
from zkpy.runtime.client_ports import ClientPorts
from zkpy.runtime.failures import EXIT_BAD_DATA_DIR, StartError
from zkpy.runtime.links import Links
from zkpy.runtime.recovery import recover
from zkpy.runtime.worker import Worker
from zkpy.storage.errors import StorageError
from zkpy.storage.jobs import run_job
from zkpy.storage.osdisk import OsDisk
from zkpy.storage.settings import SEGMENT_BYTES, StorageSettings
from zkpy.storage.store import Storage
from zkpy.zab.jobs import Append, Job, Lane
from zkpy.zab.machine import Clock

log = logging.getLogger(__name__)

_HANDOVER_LIMIT_S = 1.0
_DISK_STOP_LIMIT_S = 5.0
_READS_PER_FLUSH = 100
_SYSTEM_CLOCK = Clock(time.monotonic, time.time)


def storage_settings(config: Config) -> StorageSettings:
    return StorageSettings(
        config.data_dir,
        config.data_log_dir,
        config.force_sync,
        config.snap_retain_count,
        config.purge,
        segment_bytes=min(config.log_size_limit_bytes or SEGMENT_BYTES, SEGMENT_BYTES),
    )


@mypyc_attr(allow_interpreted_subclasses=True)
class Server:
    """Make it on the loop that it is to run on."""

    def __init__(self, config: Config, clock: Clock = _SYSTEM_CLOCK, storage: Storage | None = None) -> None:
        self.config = config
        self.loop = asyncio.get_running_loop()
        self.replica = Replica(config, clock, SystemRandom())
        self._storage = storage or Storage(OsDisk(), storage_settings(config))
        self.budget = Budget(self)
        self.view = ServerView(
            config, self.replica, self.step, self._storage.sizes, self.budget.sockets, clock.monotonic_s()
        )
        self._admin_ports = AdminPorts(self.view)
        self._links = Links(self)
        self._log_worker = Worker("zkpy-log", self.fail)
        self._bulk_worker = Worker("zkpy-bulk", self.fail)
        peer = self.replica.peer
        self._lanes = [
            (lane, worker, partial(self._on_disk_done, lane))
            for lane, worker in ((peer.log_lane, self._log_worker), (peer.bulk_lane, self._bulk_worker))
        ]
        self._client_ports = ClientPorts(self)
        self._roster_revision = 0
        self._recorded_version = config.membership.version
        self._timer: asyncio.TimerHandle | None = None
        self._flush_due = False
        self._reads = 0
        self._halted = False
        self._failure: BaseException | None = None
        self._stop_asked = asyncio.Event()
        self._awaited: tuple[Callable[[], bool], asyncio.Event] | None = None

    async def run(self) -> None:
        """Serves until `stop` is called. Raises what stopped it otherwise."""
        try:
            await self._start()
            await self._stop_asked.wait()
            if self.replica.started and not self._halted:
                await self._retire()
        finally:
            await self._close()
        if self._failure:
            raise self._failure

    def stop(self) -> None:
        self._stop_asked.set()

    def fail(self, error: BaseException) -> None:
        """Nothing more is sent or written: the state may be half changed, or the disk unsure."""
        self._failure = self._failure or error
        self._halted = True
        for client in list(self.budget.sockets):
            client.abort()
        self.stop()

    async def _start(self) -> None:
        peer = self.replica.peer
        try:
            self._storage.lock()
        except StorageError as error:
            raise StartError(str(error), EXIT_BAD_DATA_DIR) from error
        # These first, since an answer on the client port is taken for a good start.
        await self._links.listen()
        await self._admin_ports.listen()
        await self._client_ports.listen()
        # On a thread, so that `ruok` is answered while a large tree loads.
        self._log_worker.submit(partial(recover, self.config, self._storage), peer, self._on_recovered)

    def _on_recovered(self, _: None) -> None:
        if self._stop_asked.is_set():
            return
        replica = self.replica
        self.view.load_ms.add(took_ms := (replica.clock.monotonic_s() - self.view.started_s) * 1000)
        log.info("Loaded %d znodes, at %#x, in %d ms", replica.state.znode_count, replica.state.zxid, took_ms)
        self.step(replica.start)
        self._links.start()
        self._tick()

    async def _retire(self) -> None:
        peer = self.replica.peer
        log.info("Stopping")
        self.step(peer.retire)
        await self._until(lambda: peer.retired, _HANDOVER_LIMIT_S)
        await self._links.stop()
        self.step(self.replica.stop)
        await self._until(lambda: not peer.log_lane.queue or peer.log_lane.held, _DISK_STOP_LIMIT_S)

    async def _until(self, condition: Callable[[], bool], limit_s: float) -> None:
        self._awaited = condition, (reached := asyncio.Event())
        self.flush_soon()
        with suppress(TimeoutError):
            await asyncio.wait_for(reached.wait(), limit_s)
        self._awaited = None

    async def _close(self) -> None:
        self._halted = True
        if self._timer:
            self._timer.cancel()
        self._client_ports.close()
        for client in list(self.budget.sockets):
            client.abort()
        await self._admin_ports.close()
        await self._links.stop()
        limit_s = _DISK_STOP_LIMIT_S if self.replica.started or self._failure else 0.1
        # A thread that is still writing keeps the folders locked until the process ends.
        if all([worker.stop(limit_s) for _, worker, _ in self._lanes]):  # noqa: C419
            self._storage.close()

    # The turn.

    def step(self, event: Callable[..., object], *arguments: Any) -> None:
        """Hands the core an event."""
        if self._halted:
            return
        try:
            event(*arguments)
        except Exception as error:
            self.fail(error)
        self.flush_soon()

    def flush_soon(self) -> None:
        if not self._flush_due:
            self._flush_due = True
            self.loop.call_soon(self._flush)

    def hurry(self) -> None:
        """Call for each read while writes are under way: libuv may make 49,000 reads in one turn."""
        self._reads += 1
        if self._reads >= _READS_PER_FLUSH:
            self._flush(new_turn=False)

    def _flush(self, new_turn: bool = True) -> None:
        self._reads = 0
        still_due = self._flush_due and not new_turn
        self._flush_due = True  # What comes of the next line is flushed here.
        self._log_worker.deliver()
        self._flush_due = still_due
        if self._halted:
            return
        replica = self.replica
        try:
            if replica.started:
                replica.flush(new_turn)
                peer = replica.peer
                # Peers and the disk first, so that they work while the replies are sent.
                if peer.outbox or peer.disconnects:
                    self._links.carry_out()
                if peer.roster.revision != self._roster_revision:
                    self._follow_roster()
                for lane, worker, then in self._lanes:
                    if lane.queue and (job := lane.take()) is not None:
                        worker.submit(self._run_job, job, then)
            connections = replica.connections
            while connections.ready:
                ready, connections.ready = connections.ready, {}
                for connection in ready:
                    connection.shell.carry_out()
            if replica.started and replica.has_work:
                self.flush_soon()
        except Exception as error:
            self.fail(error)
        if self._awaited and self._awaited[0]():
            self._awaited[1].set()

    def _follow_roster(self) -> None:
        roster = self.replica.peer.roster
        self._roster_revision = roster.revision
        self._links.on_roster_changed()
        own = roster.committed.member(self.config.server_id)
        # A server that is no member keeps its files, which say where it listens.
        if own and roster.committed.version > self._recorded_version:
            self._recorded_version = roster.committed.version
            config = self.config = with_membership(self.config, roster.committed)
            if own.client_port not in (None, config.client_port, config.secure_client_port):
                log.warning("Port %d stays closed: this server started with TLS only", own.client_port)
            self._client_ports.follow(config.client_address, config.client_port)
            if config.zoo_cfg:
                self._bulk_worker.submit(self._record_membership, config, lambda _: None)

    def _record_membership(self, config: Config) -> None:
        try:
            record_membership(config, os.environ)
        except (OSError, ValueError) as error:
            log.warning("The config files do not show the new membership, though the data has it: %s", error)

    def _run_job(self, job: Job) -> object:
        started_s = time.monotonic()
        result = run_job(self._storage, job)
        took_ms = (time.monotonic() - started_s) * 1000
        if type(job) is Append:
            self.view.new_fsyncs_ms.append(took_ms)
            if took_ms > (limit_ms := self.config.fsync_warning_ms):
                self.view.slow_fsyncs += 1
                log.warning(
                    "Syncing the log took %d ms, and fsync.warningthresholdms is %d", took_ms, limit_ms
                )
        return result

    def _on_disk_done(self, lane: Lane, result: object) -> None:
        self.step(self.replica.peer.on_disk_done, lane, result, self._storage.full)

    def _tick(self) -> None:
        self._timer = self.loop.call_later(self.replica.peer.heartbeat_s, self._tick)
        self.step(self.replica.tick)
        self.budget.tick()
        self.view.tick()
        self._links.tick()
