"""A machine with a disk, and the process on it: the shipping core in a shell that mirrors `zkpy.runtime`."""

import errno
import logging
from random import Random

from msgspec.structs import replace

from tests.sim.disk import SimCrash, SimDisk
from tests.sim.ledger import SPREAD, is_corrupt
from tests.sim.network import both_ways
from zkpy.replica.replica import Replica
from zkpy.state.records import QUOTA_PATH
from zkpy.storage.errors import DamageError, DiskFullError
from zkpy.storage.jobs import run_job
from zkpy.storage.store import Storage
from zkpy.zab import jobs
from zkpy.zab.machine import Clock
from zkpy.zab.messages import Phase
from zkpy.zab.records import NO_ZXID, Promise, Standing

log = logging.getLogger(__name__)

LOG, BULK = LANES = 0, 1
_HANDOVER_LIMIT_S = 1.0
_DISK_STOP_LIMIT_S = 5.0


class _Replica(Replica):
    """Shows the ledger what it applies and loads."""

    def __init__(self, server, *arguments):
        self._server = server
        self._ledger = server.cluster.ledger
        super().__init__(*arguments)

    def apply(self, batch):
        membership = self.peer.membership
        brings_it = membership.version == batch.zxid > 0
        self._ledger.on_applied(self._server, batch, membership if brings_it else None)
        super().apply(batch)

    def adopt(self, state):
        self._ledger.check_state(self._server, state)
        if is_corrupt(state) and not self._server.suspect:
            self._ledger.coverage[SPREAD] += 1
        super().adopt(state)

    def on_serving(self):
        self._ledger.coverage["resends"] += len(self.origin.pending) - len(self.origin.unsent)
        super().on_serving()


class SimServer:
    def __init__(self, cluster, config):
        random = cluster.timeline.random
        self.cluster = cluster
        self.config = config
        self.id = config.server_id
        self.disk = SimDisk(Random(random.getrandbits(32)))
        self.process = None
        self.failure = None  # What stopped the last process, if it stopped by itself.
        self.supervised = False  # Whether a process that stops by itself is started again.
        self.disk_delay_s = [cluster.disk_delay_s] * len(LANES)  # None while that lane hangs.
        self.wall_offset_s = 1.7e9 + random.random()
        self.promise = Promise()  # As its disk has it.
        self.last_synced = NO_ZXID
        self.tampered = False  # Its files have been harmed since the last start.
        self.disk_may_fail = False
        self.suspect = False  # Its state has been corrupted at some time.
        self.rewrites_config = True  # Else its config file is read-only.
        self.scrapped = False

    def __repr__(self):
        return f"server {self.id}"

    @property
    def replica(self):
        return self.process.replica

    @property
    def peer(self):
        return self.process.peer

    @property
    def answers(self):
        return self.process is not None and self.process.backlog is None and not self.process.stopping

    @property
    def serving(self):
        return self.process is not None and self.process.peer.role.serving

    @property
    def leading(self):
        return self.process is not None and self.process.peer.role.phase is Phase.LEADING

    @property
    def whole(self):
        return self.promise.standing is Standing.WHOLE and not self.tampered

    @property
    def knows_membership(self):
        """Whether its disk has the last membership as committed."""
        if not (self.serving and self.whole):
            return False
        sealed_zxid = self.peer.log._sealed or NO_ZXID
        return sealed_zxid >= self.cluster.ledger.membership.version and not self.peer.log_lane.queue

    def scrap(self):
        self.kill()
        self.scrapped, self.supervised = True, False

    def start(self):
        if self.process is None and not self.scrapped:
            log.info("Starting %s", self)
            self.failure = None
            self.process = Process(self)
            self.process.start()

    def kill(self):
        """The process ends at once. Its sockets close, and what it wrote stays in the cache."""
        if self.process:
            log.info("Killing %s", self)
            self.process.end(closing_sockets=True)
        self.disk.kill()

    def crash(self):
        """The power fails: nobody is told, and what was not synced is lost, kept or torn."""
        log.info("Crashing %s", self)
        if self.process:
            self.process.end(closing_sockets=False)
        self.disk.crash()

    def stop(self):
        """SIGTERM. The process ends some time later."""
        if self.process:
            log.info("Stopping %s", self)
            self.process.step(self.process.retire)

    def pause(self):
        if self.process and self.process.backlog is None:
            log.info("Pausing %s", self)
            self.process.backlog = []

    def resume(self):
        if self.process and self.process.backlog is not None:
            log.info("Resuming %s", self)
            self.process.resume()

    def reset_link(self, other):
        """Its end of the link breaks."""
        if self.answers and (end := self.process.links.get(other.id)):
            self.process.step(self.process.end_link, end)

    def wipe(self):
        log.info("Wiping %s", self)
        self.disk.wipe()
        self.tampered = True

    def corrupt_state(self):
        """As if it had applied some transaction wrongly, to a znode that no client reads."""
        state = self.replica.state
        state.replace_data(QUOTA_PATH, b"\0\0\0\1!", state.znodes[QUOTA_PATH].stat)
        self.suspect = True

    def files(self, prefix):
        """The paths of its logs, snapshots or manifests, oldest first."""
        return [path for path in self.disk.paths() if f"/{prefix}" in path]

    def hang_disk(self, lanes=LANES):
        for lane in lanes:
            self.disk_delay_s[lane] = None

    def fill_disk(self, spare_bytes=0):
        self.disk.capacity = self.disk.used_bytes() + spare_bytes
        self.cluster.ledger.disk_was_full = True

    def fail_next_sync(self):
        self.disk.sync_fails = self.disk_may_fail = True

    def mend_disk(self):
        self.disk.capacity = None
        self.disk.disarm()
        self.disk_delay_s = [self.cluster.disk_delay_s] * len(LANES)
        if self.process:
            self.process.resume_disk()

    def on_failure(self, error):
        """The process has met an error from its disk, which only a fault of ours can excuse."""
        if isinstance(error, SimCrash):
            self.crash()
        elif self._excuses(error):
            log.info("%s stops: %s", self, error)
            self.cluster.ledger.coverage["stops on a disk error"] += 1
            self.kill()
        else:
            raise error
        self.failure = error
        self.on_exit()

    def _excuses(self, error):
        if isinstance(error, OSError):
            # Mending a file that was cut short takes space.
            return self.disk_may_fail or (self.tampered and error.errno == errno.ENOSPC)
        if isinstance(error, DiskFullError):
            return self.disk.capacity is not None
        return isinstance(error, DamageError) and self.tampered

    def on_exit(self):
        if self.supervised:
            self.cluster.timeline.after(self.cluster.timeline.spread(0.05, 3), self.start)


class Process:
    def __init__(self, server):
        cluster = server.cluster
        self.id = server.id
        self.alive = True
        self.stopping = False
        self.backlog = None  # While it is paused: the events that wait for it.
        self.links = {}
        self._server = server
        self._cluster = cluster
        self._timeline = timeline = cluster.timeline
        self._chance = timeline.random.random
        boot_s = timeline.random.uniform(0, 1000)  # Monotonic clocks share no origin.
        clock = Clock(lambda: timeline.now_s + boot_s, lambda: timeline.now_s + server.wall_offset_s)
        random = Random(timeline.random.getrandbits(32))
        self.replica = _Replica(server, server.config, clock, random, cluster.bounds)
        self.peer = self.replica.peer
        self.peer.heartbeat_s = cluster.heartbeat_s or self.peer.heartbeat_s
        self.storage = Storage(server.disk, cluster.storage_settings)
        self._lanes = self.peer.log_lane, self.peer.bulk_lane
        self._jobs = [None] * len(LANES)  # Taken from each lane, and not yet run.
        self._hanging = []
        self._appended_at = None, 0  # The file and offset that the last append records as synced.
        self._flush_due = False
        self._awaited = None
        self._roster_revision = 0

    def start(self):
        server, peer, ledger = self._server, self.peer, self._cluster.ledger
        self._cluster.running = server
        try:
            self.storage.lock()
            promise, zxid, chunks, batches, committed = self.storage.recover(peer.voters != {peer.id})
            chunks, batches = list(chunks), list(batches)
        except (Exception, SimCrash) as error:
            server.on_failure(error)
            return
        ledger.on_recovered(server, promise, zxid, batches)
        server.tampered = False
        peer.recover(promise, zxid, chunks, batches, committed)
        self.step(self.replica.start)
        self.step(self._tick)
        if peer.founder and peer.promise.standing is Standing.EMPTY:
            peer.unproven = peer.roster.contacts.keys() - {self.id}
            self._timeline.after(self._cluster.network.latency_s, self.step, self._watch_for_members)
        self._cluster.network.redial()

    def end(self, closing_sockets):
        disk = self._server.disk
        self.alive, self._server.process = False, None
        for job in self._jobs:
            if job is not None and self._chance() < 0.7:
                disk.crash_at(int(self._timeline.spread(1, 12)))
                try:
                    run_job(self.storage, job)
                except (SimCrash, OSError, DiskFullError, DamageError):
                    self._cluster.ledger.coverage["jobs cut short"] += 1
                    break
        if closing_sockets:
            self._close_links()
            for connection in self.replica.connections.all:
                connection.shell.close_from_server()
        self._cluster.ledger.on_exit(self.peer)

    def retire(self):
        if not self.peer.retiring:
            self.peer.retire()
            self._await(lambda: self.peer.retired, _HANDOVER_LIMIT_S, self._stop)

    def _stop(self):
        lane = self.peer.log_lane
        self.stopping = True
        self._close_links()
        self.replica.stop()
        self._await(lambda: not lane.queue or lane.held, _DISK_STOP_LIMIT_S, self._exit)

    def _exit(self):
        self._server.kill()
        self._server.on_exit()

    def _await(self, condition, limit_s, then):
        self._awaited = awaited = condition, then
        self._timeline.after(limit_s, self.step, self._proceed, awaited)

    def _proceed(self, awaited):
        if awaited is self._awaited:
            self._awaited = None
            awaited[1]()

    def resume(self):
        backlog, self.backlog = self.backlog, None
        if self._chance() < 0.5:  # Timers may run before the sockets are read.
            backlog.sort(key=lambda entry: entry[0] != self._tick)
        for event, arguments in backlog:
            self.step(event, *arguments)
        self._cluster.network.redial()

    # The turn.

    def step(self, event, *arguments):
        if not self.alive:
            return
        if self.backlog is not None:
            self.backlog.append((event, arguments))
            return
        self._cluster.running = self._server
        event(*arguments)
        if self.alive and not self._flush_due:
            if self._chance() < 0.9:
                self._flush()
            else:
                self._flush_soon()  # So that several events share a turn.
        self._cluster.running = None

    def _flush_soon(self):
        self._flush_due = True
        self._timeline.after(self._cluster.network.latency_s * self._chance(), self.step, self._end_turn)

    def _end_turn(self):
        self._flush_due = False

    def _flush(self):
        replica, peer = self.replica, self.peer
        replica.flush()
        if peer.role.phase is Phase.LEADING:
            self._cluster.ledger.on_leading(peer)
        while peer.disconnects:
            if end := self.links.get(peer.disconnects.pop()):
                self.end_link(end)
        if peer.outbox:
            outbox, peer.outbox = peer.outbox, {}
            for server_id, messages in outbox.items():
                self.links[server_id].send(messages)
        if peer.roster.revision != self._roster_revision:
            self._follow_roster()
        connections = replica.connections
        while connections.ready:
            ready, connections.ready = connections.ready, {}
            for connection in ready:
                connection.shell.carry_out()
        for index, lane in enumerate(self._lanes):
            if lane.queue and (job := lane.take()) is not None:
                self._jobs[index] = job
                self._begin_job(index)
        if replica.has_work:
            self._flush_soon()
        if self._awaited and self._awaited[0]():
            self._timeline.after(0, self.step, self._proceed, self._awaited)

    def _tick(self):
        self._timeline.after(self.peer.heartbeat_s, self.step, self._tick)
        self.replica.tick()

    def _follow_roster(self):
        roster = self.peer.roster
        self._roster_revision = roster.revision
        self._cluster.ledger.on_roster_changed(self.peer)
        self._cluster.network.redial()
        if roster.committed.version and roster.committed.member(self.id) and self._server.rewrites_config:
            self._timeline.after(self._timeline.spread(0.0001, 1), self.step, self._record, roster.committed)

    def _record(self, membership):
        server = self._server
        if membership.version > server.config.membership.version:
            server.config = replace(server.config, membership=membership)

    # Links.

    def _watch_for_members(self):
        peer, cluster = self.peer, self._cluster
        if peer.promise.standing is Standing.EMPTY:
            peer.unproven = {
                i
                for i in peer.roster.contacts.keys() - self.links.keys() - {self.id}
                if cluster.servers[i].process
                and cluster.network.blocked.isdisjoint(both_ways([self.id], [i]))
            }
            self._timeline.after(0.25, self.step, self._watch_for_members)

    def open_link(self, end):
        if self.stopping:
            end.close()
            return
        if old := self.links.get(end.peer_id):
            old.close()
        self.links[end.peer_id] = end
        self.peer.link_up(end.peer_id)

    def end_link(self, end):
        end.close()
        if self.links.get(end.peer_id) is end:
            del self.links[end.peer_id]
            self.peer.link_down(end.peer_id)
        self._cluster.network.redial()

    def _close_links(self):
        for end in self.links.values():
            end.close()

    # The disk. Running a job and hearing of it are sometimes far apart, so that the lanes overlap.

    def _begin_job(self, index):
        delay_s = self._server.disk_delay_s[index]
        if delay_s is None:
            self._hanging.append(index)
        elif self._chance() < 0.15:
            self._timeline.after(0, self._run_job, index, delay_s * self._chance())
        else:
            self._timeline.after(delay_s * (0.2 + self._chance()), self._run_job, index, 0)

    def vouched_offset(self):
        """The newest log file, and how much of it the disk itself records as synced."""
        log, (path, offset) = self.storage._log, self._appended_at
        newest = log.segments()[-1].path
        return newest, max(log.manifest.synced_offset, offset if path == newest else 0)

    def resume_disk(self):
        hanging, self._hanging = self._hanging, []
        for index in hanging:
            self._begin_job(index)

    def _run_job(self, index, report_delay_s):
        if not self.alive:
            return
        server = self._cluster.running = self._server
        job, self._jobs[index] = self._jobs[index], None
        server.disk.now_ms = self.replica.clock.wall_ms()
        newest = self.storage._log.segments()[-1]
        path, end = newest.path, newest.end
        try:
            result = run_job(self.storage, job)
        except (Exception, SimCrash) as error:
            server.on_failure(error)
            return
        if result is jobs.NO_SPACE:
            self._cluster.ledger.coverage["jobs without space"] += 1
        else:
            self._cluster.ledger.on_stored(server, job, result)
            if type(job) is jobs.Append:
                self._appended_at = path, end
            elif type(job) in (jobs.Truncate, jobs.Install):
                self._appended_at = None, 0
        if report_delay_s:
            self._timeline.after(report_delay_s, self.step, self._report_job, index, result)
        else:
            self.step(self._report_job, index, result)

    def _report_job(self, index, result):
        self.peer.on_disk_done(self._lanes[index], result, self.storage.full)
