"""The inspector's answers as lines for a terminal. `show` escapes them, whoever chose their words."""

import json
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator, Sequence

import click

from zkpy.cli.exits import warn
from zkpy.cli.inspector_client import Answer
from zkpy.text import host_and_port, iso_time, printable

MATCHES_MAX = 10_000  # The most that a server gives.
_PADDED_MAX = 60
_ENDINGS = {"closed": "closed by its client", "expired": "expired", "by_operator": "ended by an operator"}


def show(answer: Answer, as_json: bool, lines: Callable[[Answer], Iterable[str]]) -> None:
    if answer["obstacle"]:
        warn(f"this server's view may be out of date: {answer['obstacle']}")
    for member in answer.get("silent_members", ()):
        warn(f"server {member['id']} is silent, so its connections are unknown: {member['silent']}")
    click.echo(json.dumps(answer) if as_json else "\n".join(map(printable, lines(answer))))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.1f}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else printable(str(value))


def _table(heading: str, rows: Iterable[Sequence[object]], indent: str = "") -> Iterator[str]:
    cells = [[each.replace("_", " ") for each in heading.split()], *([*map(_cell, row)] for row in rows)]
    widths = [min(_PADDED_MAX, max(map(len, column))) for column in zip(*cells, strict=True)]
    for row in cells:
        yield indent + "  ".join(map(str.ljust, row, widths)).rstrip()


def _span(ms: float | None) -> str | None:
    if ms is None:
        return None
    seconds = int(ms / 1000)
    for unit_s, unit, part_s, part in ((86400, "d", 3600, "h"), (3600, "h", 60, "m"), (60, "m", 1, "s")):
        if seconds >= unit_s:
            return f"{seconds // unit_s}{unit}{seconds % unit_s // part_s:02}{part}"
    return f"{seconds}s"


def _size(count: float | None) -> str | None:
    if count is None:
        return None
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} B"


def _time(ms: int) -> str | None:
    return iso_time(ms, "seconds") if ms else None


def ensemble(answer: Answer) -> Iterator[str]:
    def row(member: Answer) -> list[object]:
        names = "zxid", "lag", "connections", "requests_per_s", "write_latency_ms", "fsync_ms"
        stored = None if member["silent"] else member["snapshot_bytes"] + member["log_bytes"]
        sizes = map(_size, (stored, member.get("disk_free_bytes")))
        return [str(member["id"]), member.get("role", "silent"), *map(member.get, names), *sizes]

    yield from _table(
        "ID ROLE ZXID LAG CLIENTS REQUESTS/S WRITE_MS FSYNC_MS STORED FREE", map(row, answer["members"])
    )
    for member in answer["members"]:
        if trouble := member["silent"] or member["obstacle"] or (member["disk_full"] and "its disk is full"):
            yield f"Server {member['id']}: {trouble}"
    if answer["elections"]:
        yield ""
        yield from _table(
            "ELECTION EPOCH LEADER TOOK_MS REASON",
            (
                (
                    _time(each["time_ms"]),
                    each["epoch"],
                    str(each["leader_id"]),
                    each["duration_ms"],
                    each["reason"],
                )
                for each in answer["elections"]
            ),
        )


def _znodes(rows: list[Answer]) -> Iterator[str]:
    return _table(
        "KIND CHILDREN BYTES PATH",
        ((row["kind"], row["children"], row["data_bytes"], row["path"]) for row in rows),
    )


def _data_lines(answer: Answer, form: str) -> Iterator[str]:
    if "data_base64" not in answer:
        yield "(hidden: it needs the token or a super user's login)"
        return
    data = b64decode(answer["data_base64"] or "")
    if form == "hex":
        yield from (f"{at:08x}  {data[at : at + 16].hex(' ')}" for at in range(0, len(data), 16))
    elif data:
        yield from data.decode(errors="backslashreplace").split("\n")
    if len(data) < answer["stat"]["data_length"]:
        yield f"(only the first {len(data):,} bytes)"


def tree(answer: Answer, form: str) -> Iterator[str]:
    stat = answer["stat"]
    kind = answer["kind"] + (f" {answer['ttl_ms']} ms" if answer["ttl_ms"] else "")
    if answer["owner_address"]:
        kind += f", of session {stat['ephemeral_owner']} at {answer['owner_address']}"
    yield f"path      {answer['path']}"
    yield f"kind      {kind}"
    yield f"created   {_cell(_time(stat['ctime']))}, zxid {stat['czxid']}"
    yield f"modified  {_cell(_time(stat['mtime']))}, zxid {stat['mzxid']}, version {stat['version']}"
    yield f"children  {stat['num_children']:,}, zxid {stat['pzxid']}, version {stat['cversion']}"
    entries = ",".join("{scheme}:{id}:{permissions}".format(**entry) for entry in answer["acl"])
    yield f"acl       {entries}, version {stat['aversion']}"
    yield f"data      {stat['data_length']:,} bytes"
    yield from (f"  {line}" for line in _data_lines(answer, form))
    if answer["children"]:
        yield ""
        yield from _znodes(answer["children"])
    if answer["next"] is not None:
        yield "There are more children: raise --limit, or narrow them with --prefix."


def matches(answer: Answer) -> Iterator[str]:
    yield from _znodes(answer["matches"]) if answer["matches"] else ["No znode matches."]
    if answer["more"]:
        remedy = "raise --limit" if len(answer["matches"]) < MATCHES_MAX else "give more text"
        yield f"There are more matches: {remedy}, or search below a deeper path."


def _contender(place: str, contender: Answer) -> Sequence[object]:
    if "held_ms_min" in contender:
        least, most = contender["held_ms_min"], contender["held_ms_max"]
        age = _span(least) if most - least < max(1000, most / 50) else f"{_span(least)} to {_span(most)}"
    else:
        age = _span(contender["asked_ms_ago"])
    place += f" ({contender['mode']})" if contender["mode"] else ""
    session = contender["session"] or "none: persistent"
    return place, age, session, contender["address"], contender.get("identifier") or None


def locks(answer: Answer) -> Iterator[str]:
    for index, lock in enumerate(answer["locks"]):
        yield from [""] * bool(index)
        yield f"{lock['path']}  ({lock['recipe']})"
        rows = [_contender("holds", each) for each in lock["holders"]]
        rows += [_contender("waits", each) for each in lock["queue"]]
        yield from _table("STATE FOR SESSION ADDRESS IDENTIFIER", rows, "  ")
        if (total := lock["holder_count"] + lock["queue_length"]) > len(rows):
            yield f"  {total - len(rows):,} more: raise --contenders"
    if not answer["locks"]:
        yield "No lock is held or awaited."
    if answer["next"] is not None:
        yield "There are more locks: raise --limit, or name a deeper path."


def _session_table(rows: list[Answer]) -> Iterator[str]:
    def cells(row: Answer) -> Sequence[object]:
        address = host_and_port(row["address"], row["port"]) if row["port"] else row["address"]
        state = {True: "connected", False: "disconnected", None: "unknown"}[row["connected"]]
        figures = row["ephemerals"], row["watches"], row["requests_per_s"], _span(row["timeout_ms"])
        return row["id"], address, str(row["server_id"]), state + ", local" * row["local"], *figures

    return _table("SESSION ADDRESS SERVER STATE EPHEMERALS WATCHES REQUESTS/S TIMEOUT", map(cells, rows))


def sessions(answer: Answer) -> Iterator[str]:
    yield from _session_table(answer["sessions"]) if answer["sessions"] else ["There is no such session."]
    if answer["next"] is not None:
        yield f"These are {len(answer['sessions']):,} of {answer['total']:,}: raise --limit, or use --match."


def session(answer: Answer) -> Iterator[str]:
    row = answer["session"]
    yield from _session_table([row])
    watches = [f"{each['path']}  ({each['mode']})" for each in answer["watches"]]
    for name, shown in (("ephemerals", answer["ephemerals"]), ("watches", watches)):
        if shown:
            yield f"{name.capitalize()}:"
            yield from (f"  {line}" for line in shown)
            if (row[name] or 0) > len(shown):
                yield f"  and {row[name] - len(shown):,} more"


def ended(answer: Answer) -> Iterable[str]:
    rows = [
        (_time(each["time_ms"]), each["id"], each["address"], _ENDINGS[each["why"]])
        for each in answer["ended"]
    ]
    return _table("TIME SESSION ADDRESS WHY", rows) if rows else ["This server has seen no session end."]


def end_session(answer: Answer) -> Iterator[str]:
    yield f"Session {answer['ended']} has ended. Ephemerals deleted: {answer['ephemerals']:,}."
