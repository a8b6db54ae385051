"""The figures behind `mntr`, under ZooKeeper's names."""

import os
import resource

from zkpy.admin.view import ServerView
from zkpy.version import FULL_VERSION

_PEER_STATES = {"leader": "leading", "follower": "following", "observer": "observing"}


def figures(view: ServerView) -> dict[str, str | int | float]:
    replica = view.replica
    state, stats, peer = replica.state, replica.stats, replica.peer
    now_s = replica.clock.monotonic_s()
    least, mean, greatest = stats.latency_ms()
    found: dict[str, str | int | float] = {"version": FULL_VERSION, "server_state": view.mode}
    if view.mode in _PEER_STATES:
        found |= {"peer_state": f"{_PEER_STATES[view.mode]} - broadcast", "quorum_size": len(peer.voters)}
    found |= {
        "uptime": int((now_s - view.started_s) * 1000),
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
        "open_file_descriptor_count": len(os.listdir("/dev/fd")),
        "max_file_descriptor_count": resource.getrlimit(resource.RLIMIT_NOFILE)[0],
        "connection_rejected": stats.refused,
        "auth_failed_count": stats.auth_failed,
        "looking_count": peer.counters.elections,
        "snap_count": peer.counters.snapshots_sent,
        "cnt_snapshottime": peer.counters.snapshots_taken,
        "digest_mismatches_count": peer.counters.digest_mismatches,
        "disk_full": int(peer.full),
    }
    if leader := view.leader:
        synced = leader.synced() - {peer.id}
        found |= {
            "leader_uptime": int((now_s - leader.started_s) * 1000),
            "learners": len(leader.learners),
            "synced_followers": len(synced & peer.voters),
            "synced_observers": len(synced - peer.voters),
            "last_proposal_size": stats.last_proposal_bytes,
            "min_proposal_size": stats.min_proposal_bytes,
            "max_proposal_size": stats.max_proposal_bytes,
        }
    return found
