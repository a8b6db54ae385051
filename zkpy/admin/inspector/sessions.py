"""Sessions across the ensemble: listing them, looking at one, and ending one."""

import asyncio
import re
from functools import partial
from itertools import islice
from typing import cast, get_args

from msgspec.structs import asdict, replace

from zkpy.admin.call import Call, Fields
from zkpy.admin.inspector import arguments
from zkpy.admin.inspector.arguments import RequestError
from zkpy.admin.inspector.pacing import keep_least, paced
from zkpy.admin.inspector.questions import (
    SESSIONS_MAX,
    AskSession,
    AskSessions,
    EndLocalSession,
    Order,
    SessionDetail,
    SessionRow,
    SessionRows,
    ask,
    member_ids,
)
from zkpy.admin.inspector.served import PATHS_SHOWN, first_rows, replicated_row, short_path
from zkpy.admin.view import ServerView
from zkpy.text import hex_id

_LIMIT_S = 3.0
_END_ATTEMPTS = 5
_POLLS_PER_ATTEMPT, _POLL_S = 100, 0.01


def _fields(row: SessionRow) -> Fields:
    return asdict(row) | {"id": hex_id(row.id)}


def _silences(silent: dict[int, str]) -> list[Fields]:
    return [{"id": server_id, "silent": reason} for server_id, reason in silent.items()]


def _question(call: Call, limit: int) -> AskSessions:
    if (order := call.arguments.get("sort", "id")) not in get_args(Order):
        raise RequestError(400, f"sort must be one of {', '.join(get_args(Order))}")
    after = None
    if cursor := call.arguments.get("after"):
        if not (found := re.fullmatch("([0-9]{1,15}):([0-9a-f]{1,16})", cursor)):
            raise RequestError(400, "after must be the `next` of an earlier answer")
        after = -int(found[1]), int(found[2], 16)
    return AskSessions(arguments.text(call, "match"), cast(Order, order), after, limit + 1)


async def listing(call: Call) -> Fields:
    view, limit = call.view, arguments.count(call, "limit", 100, SESSIONS_MAX)
    question = _question(call, limit)
    answers, silent = await ask(view, member_ids(view), question, SessionRows, _LIMIT_S)
    rest = first_rows(
        view, question, lambda server_id: server_id not in answers, partial(replicated_row, view)
    )
    parts = {None: await paced(rest, view.listings)} | answers
    least: list[tuple[tuple[int, int], int]] = []
    rows: dict[int, SessionRow] = {}
    for server_id, part in parts.items():
        # A session that is moving can be in two answers.
        new = {
            row.id: row
            for row in part.rows[: question.count]
            if row.id not in rows and (server_id is None or _may_tell(view, server_id, row))
        }
        rows |= new
        keep_least(least, [(row.rank(question.order), row.id) for row in new.values()], question.count)
        await asyncio.sleep(0)
    figure, last_id = least[limit - 1][0] if len(least) > limit else (0, None)
    return {
        "total": sum(part.matched for part in parts.values()),
        "sessions": (_fields(rows[session_id]) for _, session_id in least[:limit]),
        "next": None if last_id is None else f"{-figure}:{last_id:x}",
        "silent_members": _silences(silent),
    }


def _may_tell(view: ServerView, server_id: int, row: SessionRow) -> bool:
    """A member speaks for its own sessions, and an unlisted observer cannot claim another's."""
    known = view.replica.state.sessions.get(row.id)
    disputed = known is not None and known.server_id != server_id and server_id in view.replica.peer.unlisted
    return row.server_id == server_id and not disputed


async def endings(call: Call) -> Fields:
    return {
        "ended": [
            {"time_ms": each.time_ms, "id": hex_id(each.session_id), "address": each.address, "why": each.why}
            for each in reversed(call.view.replica.endings.recent)
        ]
    }


def _missing(view: ServerView, session_id: int, silent: dict[int, str]) -> RequestError:
    reason = f"there is no session {hex_id(session_id)}"
    for ending in view.replica.endings.recent:
        if ending.session_id == session_id:
            how = {
                "closed": "its client closed it",
                "expired": "it expired",
                "by_operator": "an operator ended it",
            }
            return RequestError(404, f"{reason} any more: {how[ending.why]}")
    if silent and view.config.local_sessions_enabled:
        reason += f", unless it is local to a server that did not answer: {list(silent)}"
    return RequestError(404, reason)


async def detail(call: Call) -> Fields:
    view, session_id = call.view, arguments.session_id(call)
    known = view.replica.state.sessions.get(session_id)
    ids = [known.server_id] if known else member_ids(view)
    answers, silent = await ask(view, ids, AskSession(session_id), SessionDetail, _LIMIT_S)
    state = view.replica.state
    known = state.sessions.get(session_id)
    found = SessionDetail(replicated_row(view, known) if known else None)
    for server_id, answer in answers.items():
        if answer.row and answer.row.id == session_id and _may_tell(view, server_id, answer.row):
            found = replace(answer, watches=answer.watches[:PATHS_SHOWN])
    if found.row is None:
        raise _missing(view, session_id, silent)
    return {
        "session": _fields(found.row),
        "ephemerals": [
            short_path(path) for path in islice(state.ephemerals.get(session_id, ()), PATHS_SHOWN)
        ],
        "watches": list(map(asdict, found.watches)),
        "silent_members": _silences(silent),
    }


async def end(call: Call) -> Fields:
    view, session_id = call.view, arguments.session_id(call)
    replica = view.replica
    if session_id not in replica.state.sessions:
        answers, silent = await ask(view, member_ids(view), EndLocalSession(session_id), bool, _LIMIT_S)
        if not any(answers.values()):
            raise _missing(view, session_id, silent)
        return {"ended": hex_id(session_id), "ephemerals": 0}
    if obstacle := view.obstacle:
        raise RequestError(503, f"this server cannot end a session now: {obstacle}")
    ephemerals = len(replica.state.ephemerals.get(session_id, ()))
    for _ in range(_END_ATTEMPTS):  # A change of leader can lose the request.
        if view.obstacle is None:
            view.step(replica.end_session, session_id)
        for _ in range(_POLLS_PER_ATTEMPT):
            await asyncio.sleep(_POLL_S)
            if session_id not in replica.state.sessions:
                return {"ended": hex_id(session_id), "ephemerals": ephemerals}
    raise RequestError(504, "no leader has confirmed the end of the session, though it may still come")
