"""The sessions that one member serves, with what only it knows: their connections, watches and rates."""

import asyncio
from collections.abc import Callable
from itertools import islice

from zkpy.admin.inspector.pacing import Work, chunks, keep_least, paced
from zkpy.admin.inspector.questions import AskSessions, SessionDetail, SessionRow, SessionRows, Watch
from zkpy.admin.inspector.rates import Rates
from zkpy.admin.view import ServerView
from zkpy.state.records import Session
from zkpy.text import hex_id

PATHS_SHOWN = 200
_PATH_BYTES_MAX = 1000
_SCANS_AT_ONCE = 2
_MODES = ("data", "children", "persistent", "recursive")  # In the order of `Watches.tables`.


def short_path(path: bytes) -> str:
    return path[:_PATH_BYTES_MAX].decode(errors="ignore") + "…" * (len(path) > _PATH_BYTES_MAX)


def replicated_row(view: ServerView, session: Session) -> SessionRow:
    """What any member can tell. The password stays here."""
    state = view.replica.state
    local, ephemerals = session.id not in state.sessions, len(state.ephemerals.get(session.id, ()))
    return SessionRow(session.id, session.server_id, session.address, session.timeout_ms, local, ephemerals)


def first_rows(
    view: ServerView,
    question: AskSessions,
    wanted: Callable[[int], bool],
    row_of: Callable[[Session], SessionRow],
) -> Work[SessionRows]:
    """`wanted` takes the id of a session's server."""
    replica, match, matched = view.replica, question.match.lower(), 0
    least: list[tuple[tuple[int, int], SessionRow]] = []
    for chunk in chunks([*replica.state.sessions.values(), *replica.local_sessions.sessions.values()]):
        sessions = [each for each in chunk if wanted(each.server_id)]
        if match:
            sessions = [each for each in sessions if match in each.address or match in hex_id(each.id)]
        matched += len(sessions)
        ranked = [(row.rank(question.order), row) for row in map(row_of, sessions)]
        if question.after:
            ranked = [each for each in ranked if each[0] > question.after]
        keep_least(least, ranked, question.count)
        yield
    return SessionRows(matched, [row for _, row in least])


class ServedSessions:
    def __init__(self, view: ServerView) -> None:
        self._view = view
        self._turns = asyncio.Semaphore(_SCANS_AT_ONCE)
        self._rates = Rates(lambda: paced(self._received(), self._turns))

    def _received(self) -> Work[dict[int, int]]:
        received: dict[int, int] = {}
        for chunk in chunks(list(self._view.replica.connections.by_session.values())):
            received |= {connection.session_id: connection.received for connection in chunk}
            yield
        return received

    def _row(self, session: Session) -> SessionRow:
        view, replica = self._view, self._view.replica
        row, connection = replicated_row(view, session), replica.connections.by_session.get(session.id)
        row.connected = connection is not None
        if connection is not None:
            now_s = replica.clock.monotonic_s()
            row.port = connection.port
            row.connected_ms = int((now_s - connection.opened_s) * 1000)
            row.idle_ms = int((now_s - connection.heard_s) * 1000)
            row.watches = sum(len(t.by_watcher.get(connection, ())) for t in replica.state.watches.tables)
            row.requests_per_s = round(self._rates.per_s(session.id), 1)
        return row

    async def rows(self, question: AskSessions) -> SessionRows:
        await self._rates.refresh()
        own_id = self._view.config.server_id
        return await paced(first_rows(self._view, question, own_id.__eq__, self._row), self._turns)

    async def detail(self, session_id: int) -> SessionDetail:
        await self._rates.refresh()
        replica = self._view.replica
        session = replica.state.sessions.get(session_id) or replica.local_sessions.sessions.get(session_id)
        if session is None or session.server_id != replica.config.server_id:
            return SessionDetail()
        if (connection := replica.connections.by_session.get(session_id)) is None:
            return SessionDetail(self._row(session))
        watches = (
            Watch(mode, short_path(path))
            for mode, table in zip(_MODES, replica.state.watches.tables, strict=True)
            for path in table.by_watcher.get(connection, ())
        )
        return SessionDetail(self._row(session), list(islice(watches, PATHS_SHOWN)))
