"""The commands about connections and sessions. Each lists from a capture, so it can be made in slices."""

from collections.abc import Iterable, Iterator

from zkpy.admin.call import Call, Fields, endpoint_text
from zkpy.admin.json_text import Pairs
from zkpy.admin.view import ServerView
from zkpy.admin.watches import path_text
from zkpy.replica.connection import CREATE_SESSION, Connection
from zkpy.replica.connections import HANDSHAKE_LIMIT_S
from zkpy.replica.stats import connection_latency_ms
from zkpy.state.decoding import DECODERS
from zkpy.text import hex_id, java_date, printable_path
from zkpy.wire import opcodes

_OPERATIONS = {
    opcode: name
    for name, each in {
        "SESS": [CREATE_SESSION],
        "PING": [opcodes.PING],
        "CLOS": [opcodes.CLOSE_SESSION],
        "CREA": [opcodes.CREATE, opcodes.CREATE2, opcodes.CREATE_CONTAINER, opcodes.CREATE_TTL],
        "DELE": [opcodes.DELETE],
        "EXIS": [opcodes.EXISTS],
        "GETD": [opcodes.GET_DATA],
        "SETD": [opcodes.SET_DATA],
        "GETA": [opcodes.GET_ACL],
        "SETA": [opcodes.SET_ACL],
        "GETC": [opcodes.GET_CHILDREN, opcodes.GET_CHILDREN2],
        "GETACN": [opcodes.GET_ALL_CHILDREN_NUMBER],
        "GETE": [opcodes.GET_EPHEMERALS],
        "SYNC": [opcodes.SYNC],
        "CHEC": [opcodes.CHECK],
        "MULT": [opcodes.MULTI],
        "MLTR": [opcodes.MULTI_READ],
        "RECO": [opcodes.RECONFIG],
        "SETW": [opcodes.SET_WATCHES, opcodes.SET_WATCHES2],
        "ADDW": [opcodes.ADD_WATCH],
        "CHKW": [opcodes.CHECK_WATCHES],
        "REMW": [opcodes.REMOVE_WATCHES],
        "ACLI": [opcodes.WHO_AM_I],
    }.items()
    for opcode in each
}
_TIMED = {*DECODERS, CREATE_SESSION, opcodes.SYNC, opcodes.RECONFIG}


def _brief(connection: Connection) -> Fields:
    return {
        "remote_socket_address": endpoint_text(connection.address, connection.port),
        "interest_ops": int(connection.held is None),
        "outstanding_requests": len(connection.queue),
        "packets_received": connection.received - connection.received_at_reset,
        "packets_sent": connection.sent,
    }


def _detail(view: ServerView, connection: Connection) -> Fields:
    opcode, xid, zxid, heard_s = connection.last
    least, mean, greatest = connection_latency_ms(connection)
    return {
        "session_id": connection.session_id,
        "last_operation": _OPERATIONS.get(opcode, "NA"),
        "established": view.wall_ms(connection.opened_s),
        "session_timeout": connection.timeout_ms,
        "last_cxid": xid,
        "last_zxid": zxid,
        "last_response_time": int(heard_s * 1000),
        "last_latency": int(connection.last_wait_ms) if opcode in _TIMED else 0,
        "min_latency": least,
        "avg_latency": int(mean),
        "max_latency": greatest,
    }


def _captured(view: ServerView) -> list[Connection]:
    view.fold()
    return list(view.replica.connections.all)


def client_lines(view: ServerView, detailed: bool) -> Iterator[str]:
    for connection in _captured(view):
        line = " /{}[{}](queued={},recved={},sent={}".format(*_brief(connection).values())
        if detailed and connection.session_id:
            detail = _detail(view, connection).values()
            shown = [hex_id(v) if n in (0, 4, 5) and isinstance(v, int) else v for n, v in enumerate(detail)]
            line += ",sid={},lop={},est={},to={},lcxid={},lzxid={},lresp={}".format(*shown)
            line += ",llat={},minlat={},avglat={},maxlat={}".format(*shown[7:])
        yield f"{line})\n"
    yield "\n"


def client_fields(view: ServerView, detailed: bool) -> Fields:
    def listed(secure: bool) -> Iterator[Fields]:
        for connection in [each for each in _captured(view) if each.secure == secure]:
            yield _brief(connection) | (_detail(view, connection) if detailed else {})

    return {"connections": listed(False), "secure_connections": listed(True)}


def reset_connections(call: Call) -> Fields:
    for connection in _captured(call.view):
        connection.reset_stats()
    return {}


def _buckets(view: ServerView, deadlines_s: Iterable[float]) -> dict[int, list[int]]:
    """The deadlines' indexes, by the tick that each falls in, in monotonic ms and in order."""
    tick_ms, buckets = view.config.tick_time_ms, dict[int, list[int]]()
    for index, deadline_s in enumerate(deadlines_s):
        buckets.setdefault((int(deadline_s * 1000) // tick_ms + 1) * tick_ms, []).append(index)
    return dict(sorted(buckets.items()))


def _expiries(view: ServerView) -> dict[int, list[int]]:
    """Session ids by bucket. Only the leader knows."""
    primary = view.replica.primary
    deadlines_s = primary.expiry.deadlines_s() if primary else {}
    ids = list(deadlines_s)
    return {at: [ids[n] for n in indexes] for at, indexes in _buckets(view, deadlines_s.values()).items()}


def _bucket_line(view: ServerView, at_ms: int, count: int) -> str:
    return f"{count} expire at {java_date(view.wall_ms(at_ms / 1000))}:\n"


def dump_text(call: Call) -> Iterator[str]:
    view = call.view
    state = view.replica.state
    yield "SessionTracker dump:\n"
    if view.replica.primary:
        expiries = _expiries(view)
        yield f"Session Sets ({len(expiries)})/({sum(map(len, expiries.values()))}):\n"
        for at_ms, ids in expiries.items():
            yield _bucket_line(view, at_ms, len(ids))
            yield from (f"\t{hex_id(session_id)}\n" for session_id in ids)
    else:
        sessions = list(state.sessions.values())
        yield f"Global Sessions({len(sessions)}):\n"
        yield from (f"{hex_id(session.id)}\t{session.timeout_ms}ms\n" for session in sessions)
    owners = list(state.ephemerals)
    yield f"ephemeral nodes dump:\nSessions with Ephemerals ({len(owners)}):\n"
    for owner in owners:
        yield f"{hex_id(owner)}:\n"
        yield from (f"\t{printable_path(path)}\n" for path in list(state.ephemerals.get(owner, ())))
    connections = _captured(view)
    buckets = _buckets(view, (c.heard_s + (c.timeout_ms / 1000 or HANDSHAKE_LIMIT_S) for c in connections))
    yield f"Connections dump:\nConnections Sets ({len(buckets)})/({len(connections)}):\n"
    for at_ms, indexes in buckets.items():
        yield _bucket_line(view, at_ms, len(indexes))
        for connection in map(connections.__getitem__, indexes):
            endpoint = endpoint_text(connection.address, connection.port)
            yield f"\tip: /{endpoint} sessionId: {hex_id(connection.session_id)}\n"


def dump_fields(call: Call) -> Fields:
    def expiries() -> Iterator[tuple[int, object]]:
        yield from _expiries(call.view).items()

    def ephemerals() -> Iterator[tuple[int, object]]:
        owned = call.view.replica.state.ephemerals
        for owner in list(owned):
            yield owner, map(path_text, list(owned[owner])) if owner in owned else None

    return {
        "expiry_time_to_session_ids": Pairs(expiries()),
        "session_id_to_ephemeral_paths": Pairs(ephemerals()),
    }
