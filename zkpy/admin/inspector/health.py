"""A member's own figures. They are open to anybody, so none names a path, a session or an address."""

import asyncio
import shutil

from zkpy.admin.inspector.questions import Health, PastElection
from zkpy.admin.inspector.rates import Rates
from zkpy.admin.view import ServerView
from zkpy.version import __version__
from zkpy.zab.records import epoch_of

_ELECTIONS_SHOWN = 20
_DISK_PATIENCE_S = 0.1

_Space = tuple[int | None, int | None]


class HealthReport:
    def __init__(self, view: ServerView) -> None:
        self._view = view
        self._rates = Rates(self._counters)
        self._measuring: asyncio.Future[_Space] | None = None

    async def _counters(self) -> dict[str, float]:
        view = self._view
        view.fold()
        stats = view.replica.stats
        return {
            "requests": stats.received,
            "commits": view.replica.peer.counters.commits,
            "writes": stats.update_ms.count,
            "writes_ms": stats.update_ms.sum,
            "fsyncs": view.fsync_ms.count,
            "fsyncs_ms": view.fsync_ms.sum,
        }

    def _mean_ms(self, name: str) -> float | None:
        count = self._rates.per_s(name)
        return round(self._rates.per_s(f"{name}_ms") / count, 3) if count else None

    def _measure_space(self) -> _Space:
        config = self._view.config
        try:
            disks = [shutil.disk_usage(each) for each in (config.data_dir, config.data_log_dir) if each]
        except OSError:
            return None, None
        return min((disk.free, disk.total) for disk in disks)

    async def _space(self) -> _Space:
        """Of the disk with less room. A stuck disk holds one thread, and not the answer."""
        if self._measuring is None or self._measuring.done():
            self._measuring = asyncio.get_running_loop().run_in_executor(None, self._measure_space)
        measuring = self._measuring
        await asyncio.wait([measuring], timeout=_DISK_PATIENCE_S)
        return measuring.result() if measuring.done() else (None, None)

    def _lags(self) -> dict[int, int]:
        peer, leader = self._view.replica.peer, self._view.leader
        if leader is None:
            return {}
        committed = peer.log.committed
        return {peer.id: 0} | {
            learner.id: max(0, committed - learner.acked)
            for learner in leader.learners.values()
            if epoch_of(learner.acked) == epoch_of(committed)  # Zxids of two epochs do not tell how many.
        }

    async def make(self) -> Health:
        await self._rates.refresh()
        free_bytes, disk_bytes = await self._space()
        view = self._view
        replica = view.replica
        state, peer = replica.state, replica.peer
        snapshot_bytes, log_bytes = view.sizes()
        elections = [] if view.config.standalone else list(peer.elections.recent)[-_ELECTIONS_SHOWN:]
        return Health(
            role=view.mode if view.serving else peer.role.phase.name.lower(),
            obstacle=view.obstacle,
            version=__version__,
            uptime_ms=view.uptime_ms,
            zxid=state.zxid,
            znodes=len(state.znodes),
            data_bytes=state.approximate_data_size,
            sessions=len(state.sessions),
            connections=len(replica.connections.all),
            watches=state.watch_count,
            outstanding=replica.stats.outstanding,
            requests_per_s=round(self._rates.per_s("requests"), 1),
            commits_per_s=round(self._rates.per_s("commits"), 1),
            write_latency_ms=self._mean_ms("writes"),
            fsync_ms=self._mean_ms("fsyncs"),
            snapshot_bytes=snapshot_bytes,
            log_bytes=log_bytes,
            disk_free_bytes=free_bytes,
            disk_bytes=disk_bytes,
            disk_full=peer.full,
            lags=self._lags(),
            elections=[PastElection(**each._asdict()) for each in elections],
        )
