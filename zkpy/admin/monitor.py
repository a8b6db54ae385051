"""The figures behind `mntr` and /metrics, under ZooKeeper's names. None walks the tree or names a znode."""

import resource
from typing import NamedTuple

from zkpy.admin.view import ServerView
from zkpy.summary import Summary
from zkpy.version import FULL_VERSION
from zkpy.zab.leader import Leader

_PEER_STATES = {"leader": "leading", "follower": "following", "observer": "observing"}
_PERCENTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99, "p999": 0.999}
_DETAILED = ("updatelatency", "fsynctime")


class Measures(NamedTuple):
    gauges: dict[str, float]
    counters: dict[str, int]
    summaries: dict[str, Summary]


def measure(view: ServerView) -> Measures:
    gauges: dict[str, float] = {
        "uptime": view.uptime_ms,
        "ready": int(view.obstacle is None),
        "open_file_descriptor_count": view.open_descriptors(),
        "max_file_descriptor_count": resource.getrlimit(resource.RLIMIT_NOFILE)[0],
    }
    if not view.loaded:
        return Measures(gauges, {}, {})
    view.fold()
    replica, lookout = view.replica, view.lookout
    state, stats, peer = replica.state, replica.stats, replica.peer
    least, mean, greatest = stats.latency_ms()
    gauges |= {
        "avg_latency": mean,
        "max_latency": greatest,
        "min_latency": least,
        "packets_received": stats.received,
        "packets_sent": stats.sent,
        "num_alive_connections": len(replica.connections.all),
        "outstanding_requests": stats.outstanding,
        "znode_count": state.znode_count,
        "watch_count": state.watch_count,
        "ephemerals_count": state.ephemeral_count,
        "approximate_data_size": state.approximate_data_size,
        "global_sessions": len(state.sessions),
        "local_sessions": len(replica.local_sessions.sessions),
        "auth_failed_count": stats.auth_failed,
        "disk_full": int(peer.full),
        "jute_maxbuffer": view.config.max_frame_bytes,
    }
    if lookout.max_sequence is not None and lookout.max_listing_bytes is not None:
        gauges |= {"max_sequence_number": lookout.max_sequence, "max_listing_size": lookout.max_listing_bytes}
    counters = {
        "commit_count": peer.counters.commits,
        "proposal_count": stats.proposals,
        "looking_count": peer.counters.elections + (not view.config.standalone),  # With the first.
        "diff_count": peer.counters.diffs_sent,
        "snap_count": peer.counters.snapshots_sent,
        "digest_mismatches_count": peer.counters.digest_mismatches,
        "connection_request_count": stats.handshakes,
        "revalidate_count": stats.reattaches,
        "bytes_received_count": stats.received_bytes,
        "connection_rejected": stats.refused,
        "stale_sessions_expired": stats.sessions_expired,
        "sessionless_connections_expired": stats.sessionless_expired,
        "fsync_threshold_exceed_count": view.slow_fsyncs,
    }
    # Reads are not timed, so their summary has only its count. A session's upgrade would make that fall.
    if not view.config.local_sessions_upgrading_enabled:
        counters["readlatency_count"] = max(0, stats.received - stats.outstanding - stats.update_ms.count)
    replayed = Summary()
    replayed.add(peer.counters.replayed)
    summaries = {
        "updatelatency": stats.update_ms,
        "fsynctime": view.fsync_ms,
        "snapshottime": peer.counters.snapshot_ms,
        "dbinittime": view.load_ms,
        "startup_txns_loaded": replayed,
    }
    if not view.config.standalone:
        gauges["quorum_size"] = len(peer.voters)
        summaries["election_time"] = peer.elections.voting_ms
        summaries["follower_sync_time"] = peer.elections.catch_up_ms
    if view.leader and replica.primary:
        gauges |= _leader_gauges(view, view.leader) | {"pending_syncs": replica.primary.pending_syncs}
    return Measures(gauges, counters, summaries)


def synced_observers(view: ServerView, leader: Leader) -> list[int]:
    peer = view.replica.peer
    members = {i: peer.membership.member(i) for i in sorted(leader.synced() - {peer.id})}
    return [i for i, member in members.items() if (member.observer if member else i in peer.unlisted)]


def _leader_gauges(view: ServerView, leader: Leader) -> dict[str, float]:
    peer, stats = view.replica.peer, view.replica.stats
    synced, observers = leader.synced() - {peer.id}, synced_observers(view, leader)
    return {
        "leader_uptime": int((peer.clock.monotonic_s() - leader.started_s) * 1000),
        "learners": len(leader.learners),
        "followers": len(leader.learners),  # Its name before 3.6, which Solr still reads.
        "synced_followers": len(synced & peer.voters),
        "synced_non_voting_followers": len(synced.difference(peer.voters, observers)),
        "synced_observers": len(observers),
        "last_proposal_size": stats.last_proposal_bytes,
        "min_proposal_size": stats.min_proposal_bytes,
        "max_proposal_size": stats.max_proposal_bytes,
    }


def figures(view: ServerView) -> dict[str, object]:
    """Flat, as `mntr` has them. Only means have a fraction, since ZooKeeper's readers expect no other."""
    found: dict[str, object] = {"version": FULL_VERSION, "server_state": view.mode}
    if view.mode in _PEER_STATES:
        found["peer_state"] = f"{_PEER_STATES[view.mode]} - broadcast"
    gauges, counters, summaries = measure(view)
    found |= gauges
    found |= {name.replace("readlatency_count", "cnt_readlatency"): n for name, n in counters.items()}
    for name, summary in summaries.items():
        whole = {"min": summary.least, "max": summary.greatest, "cnt": summary.count, "sum": summary.sum}
        if name in _DETAILED:
            whole |= zip(_PERCENTILES, summary.quantiles(list(_PERCENTILES.values())), strict=False)
        found[f"avg_{name}"] = round(summary.mean, 4)
        found |= {f"{part}_{name}": round(value) for part, value in whole.items()}
    return found
