"""The commands that sum a server up. The layouts are ZooKeeper's: monitoring tools parse them by position."""

from collections.abc import Iterator

from zkpy.admin.call import Call, Fields, lines
from zkpy.admin.clients import client_lines
from zkpy.admin.monitor import figures
from zkpy.admin.view import ServerView
from zkpy.config.values import LONG_MAX, read_number
from zkpy.version import FULL_VERSION


def _heading(view: ServerView) -> str:
    read_only = "READ-ONLY mode; serving only read-only clients\n" if view.replica.read_only else ""
    return f"Zookeeper version: {FULL_VERSION}\n{read_only}"


def _counts(view: ServerView) -> str:
    replica = view.replica
    stats = replica.stats
    found = [
        "Latency min/avg/max: {}/{}/{}".format(*stats.latency_ms()),
        f"Received: {stats.received}",
        f"Sent: {stats.sent}",
        f"Connections: {len(replica.connections.all)}",
        f"Outstanding: {stats.outstanding}",
        f"Zxid: {replica.state.zxid:#x}",
        f"Mode: {view.mode}",
        f"Node count: {replica.state.znode_count}",
    ]
    if view.leader:
        found.append("Proposal sizes last/min/max: {}/{}/{}".format(*_proposal_sizes(view).values()))
    return lines(found)


def _proposal_sizes(view: ServerView) -> Fields:
    stats = view.replica.stats
    return {
        "last_buffer_size": stats.last_proposal_bytes,
        "min_buffer_size": stats.min_proposal_bytes,
        "max_buffer_size": stats.max_proposal_bytes,
    }


def srvr_text(call: Call) -> str:
    return _heading(call.view) + _counts(call.view)


def stat_text(call: Call) -> Iterator[str]:
    yield f"{_heading(call.view)}Clients:\n"
    yield from client_lines(call.view, detailed=False)
    yield _counts(call.view)


def srvr_fields(call: Call) -> Fields:
    view = call.view
    replica, stats = view.replica, view.replica.stats
    least, mean, greatest = stats.latency_ms()
    snapshot_bytes, log_bytes = view.sizes()
    return {
        "version": FULL_VERSION,
        "read_only": replica.read_only,
        "server_stats": {
            "packets_sent": stats.sent,
            "packets_received": stats.received,
            "fsync_threshold_exceed_count": view.slow_fsyncs,
            "server_state": view.mode,
            "outstanding_requests": stats.outstanding,
            "min_latency": least,
            "avg_latency": mean,
            "max_latency": greatest,
            "data_dir_size": snapshot_bytes,
            "log_dir_size": log_bytes,
            "last_processed_zxid": replica.state.zxid,
            "num_alive_client_connections": len(replica.connections.by_session),
            "uptime": view.uptime_ms,
            "auth_failed_count": stats.auth_failed,
        },
        **({"proposal_stats": _proposal_sizes(view)} if view.leader else {}),
        "node_count": replica.state.znode_count,
    }


def reset_server(call: Call) -> Fields:
    call.view.replica.stats.reset()
    return {}


def mntr_text(call: Call) -> str:
    return lines(f"zk_{name}\t{value}" for name, value in figures(call.view).items())


def isro_text(call: Call) -> str:
    return "null" if not call.view.serving else "ro" if call.view.replica.read_only else "rw"


def dirs_fields(call: Call) -> Fields:
    return dict(zip(("datadir_size", "logdir_size"), call.view.sizes(), strict=True))


def dirs_text(call: Call) -> str:
    return lines(f"{name}: {size}" for name, size in dirs_fields(call).items())


def hash_fields(call: Call) -> Fields:
    state = call.view.replica.state
    return {"digests": [{"zxid": state.zxid, "digest": state.digest}]}


def hash_text(call: Call) -> str:
    state = call.view.replica.state
    return f"{state.zxid:x}: {state.digest}\n"


def last_snapshot_fields(call: Call) -> Fields:
    zxid, time_ms = call.view.replica.peer.counters.last_snapshot or (-1, -1)
    return {"zxid": f"{zxid % 2**64:x}", "timestamp": time_ms // 1000}


def set_trace_mask(call: Call) -> Fields:
    given = call.arguments.get("traceMask")
    try:
        call.view.trace_mask = read_number(given or "", -LONG_MAX - 1, LONG_MAX)
    except ValueError:
        got = "" if given is None else f", got {given}"
        return {"error": f"setTraceMask requires long traceMask argument{got}"}
    return {"tracemask": call.view.trace_mask}
