"""One member's answers about itself. It imports nothing heavy, as its own admin port may never be used."""

import logging

from msgspec import msgpack

from zkpy.admin.inspector.health import HealthReport
from zkpy.admin.inspector.questions import AskHealth, AskSession, AskSessions, decode_question
from zkpy.admin.inspector.served import ServedSessions
from zkpy.admin.view import ServerView
from zkpy.text import hex_id

log = logging.getLogger(__name__)


class Reporter:
    def __init__(self, view: ServerView) -> None:
        self._view = view
        self._health = HealthReport(view)
        self._sessions = ServedSessions(view)

    async def answer(self, payload: bytes) -> bytes:
        answer: object
        match question := decode_question(payload):
            case AskHealth():
                answer = await self._health.make()
            case AskSessions():
                answer = await self._sessions.rows(question)
            case AskSession():
                answer = await self._sessions.detail(question.id)
            case _:
                answer = self._end_local(question.id)
        return msgpack.encode(answer)

    def _end_local(self, session_id: int) -> bool:
        replica = self._view.replica
        if session := replica.local_sessions.sessions.get(session_id):
            log.info("An operator has ended local session %s of %s", hex_id(session_id), session.address)
            self._view.step(replica.end_session, session_id)
        return session is not None
