"""Events and plans as lines of text and as JSON. Whatever a client has chosen is escaped."""

import base64
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice

from zkpy.history.events import Cause, Event
from zkpy.history.moments import Reach
from zkpy.history.plan import WORKER, Change, Plan
from zkpy.state.acl import OPEN_ACL, Acl, stored_entries
from zkpy.state.records import KIND_NAMES, PERSISTENT
from zkpy.text import hex_id, iso_time, permission_letters, printable, printable_path
from zkpy.wire.jute import Reader

_PREVIEW_BYTES = 48

_iso_time = lru_cache(maxsize=1)(iso_time)


def _data_text(encoded: bytes) -> str:
    data = Reader(encoded).read_buffer()
    if data is None:
        return "null"
    text = repr(data[:_PREVIEW_BYTES].decode(errors="replace"))
    return text if len(data) <= _PREVIEW_BYTES else f"{text}... ({len(data):,} bytes)"


@lru_cache(maxsize=1024)
def _acl_entries(encoded: bytes) -> list[str]:
    """As zkCli takes them, less the password hashes."""
    return [
        f"{who.scheme}:{who.id}:{permission_letters(perms)}"
        for perms, who in stored_entries(Acl(encoded).masked())
    ]


def _acl_text(encoded: bytes) -> str:
    return printable(",".join(_acl_entries(encoded)))


def _creation_details(data: bytes, acl: bytes, kind: int) -> list[str]:
    details = [_data_text(data)]
    if kind != PERSISTENT:
        details.append(KIND_NAMES.get(kind) or f"ttl {kind} ms")
    if acl != OPEN_ACL:
        details.append(_acl_text(acl))
    return details


def _session_text(session_id: int) -> str | None:
    return hex_id(session_id) if session_id else None


def history_lines(path: bytes, events: Iterable[Event], committed: int) -> Iterator[str]:
    row = "{:29}  {:11}  {:17}  {:15}  {:6}  {}".format
    event = None
    for count, event in enumerate(events):
        if not count:
            yield row("TIME", "ZXID", "SESSION", "ADDRESS", "WHAT", "PATH")
        details = [printable_path(event.path)]
        if event.data is not None and event.acl is not None:
            details += _creation_details(event.data, event.acl, event.kind)
        elif event.data is not None:
            details.append(_data_text(event.data))
        elif event.acl is not None:
            details.append(_acl_text(event.acl))
        if event.cause is not Cause.REQUEST:
            details.append(f"({event.cause})")
        yield row(
            _iso_time(event.time_ms),
            hex(event.zxid),
            _session_text(event.session_id) or "-",
            printable(event.address or "-"),
            event.action,
            "  ".join(details if event.zxid <= committed else ["[unconfirmed]", *details]),
        )
    if event is None:
        yield f"The log has no write to {printable_path(path)}."
    elif event.zxid > committed:
        yield "[unconfirmed]: this server has logged the write, but does not know it to be committed."


def reach_lines(reach: Reach, folder: str) -> Iterator[str]:
    log = f"The log in {printable(folder)}"
    if reach.time_ms is None:
        yield f"{log} holds no transactions."
    else:
        start = f"{iso_time(reach.time_ms)} (zxid {reach.zxid:#x})"
        yield f"{log} goes back to {start}{', the very first transaction' if reach.is_whole else ''}."
    if not reach.is_whole:
        yield f"The oldest state that can be recovered is at zxid {reach.state_zxid:#x}."


def json_lines(path: bytes, reach: Reach, events: Iterable[Event], committed: int) -> Iterator[str]:
    """One document, an event to a line."""
    since = {
        "whole": reach.is_whole,
        "zxid": reach.zxid and hex(reach.zxid),
        "time": reach.time_ms and iso_time(reach.time_ms),
        "recoverable_zxid": hex(reach.state_zxid),
    }
    yield f'{{"path": {json.dumps(path.decode())}, "since": {json.dumps(since)}, "events": ['
    held = None
    for event in events:
        if held:
            yield held + ","
        held = json.dumps(_fields(event, committed))
    yield (held or "") + "]}"


def _fields(event: Event, committed: int) -> dict[str, object]:
    fields: dict[str, object] = {
        "time": _iso_time(event.time_ms),
        "zxid": hex(event.zxid),
        "session": _session_text(event.session_id),
        "address": event.address or None,
        "action": event.action,
        "path": event.path.decode(errors="replace"),
        "cause": event.cause,
        "committed": event.zxid <= committed,
    }
    if event.data is not None:
        data = Reader(event.data).read_buffer()
        try:
            fields["data"] = None if data is None else data.decode()
        except UnicodeDecodeError:
            fields["data_base64"] = base64.b64encode(event.data[4:]).decode()
    if event.acl is not None:
        fields["acl"] = _acl_entries(event.acl)
        if event.data is not None:
            fields["kind"] = KIND_NAMES.get(event.kind, "ttl")
            if event.kind > 0:
                fields["ttl_ms"] = event.kind
    return fields


def plan_lines(plan: Plan, count_max: int | None) -> Iterator[str]:
    """Each list is cut to `count_max` lines."""
    name = printable_path(plan.path)
    if plan.is_empty:
        yield f"There is nothing to change to put {name} back as it was at zxid {plan.zxid:#x}."
    else:
        yield f"To put {name} back as it was at zxid {plan.zxid:#x}:"
        counts = Counter(verb for change in plan.changes for verb in _verbs(change))
        changes = (_change_line(change, verb) for change in plan.changes for verb in _verbs(change))
        yield from cut(changes, counts.total(), count_max)
        yield from cut(
            (f"delete   {printable_path(path)}" for path, _ in plan.deletes), len(plan.deletes), count_max
        )
        counts["delete"] = len(plan.deletes)
        yield "In all: " + ", ".join(f"{count:,} {verb}" for verb, count in counts.items() if count) + "."
        yield "Versions, zxids and times cannot be brought back: these are new writes, and watches fire."
    for paths, heading in (
        (plan.lost_ephemerals, "Ephemerals cannot be brought back:"),
        (plan.blocked, "These cannot be brought back, as a live ephemeral is in the way:"),
        (plan.other_kind, "These are now of another kind, which they keep since they have children:"),
        (plan.kept, "These are newer, but stay since they are or hold live ephemerals:"),
        (
            plan.numbering,
            "These are newer, but stay since they are or hold parents that issued sequence numbers:",
        ),
        (plan.worked_on, f"An earlier recover was at work then, so these get an ACL with the user {WORKER}:"),
    ):
        if paths:
            yield heading
            yield from cut(map(printable_path, paths), len(paths), count_max)


def cut(lines: Iterable[str], count: int, count_max: int | None) -> Iterator[str]:
    for line in islice(lines, count_max):
        yield f"  {line}"
    if count_max is not None and count > count_max:
        yield f"  ... and {count - count_max:,} more"


def _verbs(change: Change) -> Iterator[str]:
    if change.creates:
        yield "replace" if change.now else "create"
    if change.sets_data:
        yield "set"
    if change.sets_acl:
        yield "setAcl"
    if change.counter:
        yield "counter"


def _change_line(change: Change, verb: str) -> str:
    then, now = change.then, change.now or change.then
    match verb:
        case "set":
            details = f"{_data_text(now.data)} -> {_data_text(then.data)}"
        case "setAcl":
            details = f"{_acl_text(now.acl.encoded)} -> {_acl_text(then.acl.encoded)}"
        case "counter":
            details = f"the next sequence number will be {change.counter:,} or more"
        case _:
            details = "  ".join(_creation_details(then.data, then.acl.encoded, then.kind))
    return f"{verb:7}  {printable_path(change.path)}  {details}"
