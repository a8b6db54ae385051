"""Questions between members, for the inspector. They travel on the links, and Zab never sees them."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Set
from importlib import import_module
from itertools import count
from typing import TYPE_CHECKING, Final

from msgspec import Struct

from zkpy.admin.peers import NoAnswerError
from zkpy.admin.view import ServerView
from zkpy.errors import MalformedError
from zkpy.runtime.link import Link
from zkpy.zab.messages import DATA

if TYPE_CHECKING:
    from zkpy.runtime.links import Links

log = logging.getLogger(__name__)

QUESTION_BYTES_MAX: Final = 4096
ANSWER_BYTES_MAX: Final = 1 << 20
ANSWERS_AT_ONCE: Final = 8  # For each member that asks.
_ANSWER_LIMIT_S: Final = 10.0
_BACKLOG_BYTES_MAX: Final = 4 << 20  # A link with more than this unsent is not burdened further.


class Inquiry(Struct, frozen=True, array_like=True, gc=False):
    serial: int
    payload: bytes


class Question(Inquiry, frozen=True, tag=100):
    pass


class Answer(Inquiry, frozen=True, tag=101):
    refusal: str = ""


class Inquiries:
    def __init__(self, links: "Links") -> None:
        self._links = links
        self._view: ServerView | None = None
        self._reporter: Callable[[bytes], Awaitable[bytes]] | None = None
        self._serials = count()
        self._awaited: dict[tuple[Link, int], asyncio.Future[Answer]] = {}
        self._under_way: dict[tuple[int, bytes], asyncio.Future[Answer]] = {}
        self._answering: Counter[int] = Counter()

    def serve(self, view: ServerView) -> None:
        self._view, view.peers = view, self

    def linked(self) -> Set[int]:
        return self._links.up.keys()

    async def ask(self, server_id: int, question: bytes, limit_s: float) -> bytes:
        # Callers share a question that is under way, so a crowd of them costs the links no more than one.
        if (shared := self._under_way.get((server_id, question))) is None:
            shared = self._under_way[server_id, question] = self._links.loop.create_future()
            self._links.spawn(self._settle(server_id, question, limit_s))
        answer = await asyncio.shield(shared)
        if answer.refusal:
            raise NoAnswerError(answer.refusal[:200])
        return answer.payload

    async def _settle(self, server_id: int, question: bytes, limit_s: float) -> None:
        answer = _refusal(0, f"it did not answer within {limit_s:g} s")
        try:
            async with asyncio.timeout(limit_s):
                answer = await self._put(server_id, Question(next(self._serials), question))
        except TimeoutError:
            pass
        finally:
            self._under_way.pop((server_id, question)).set_result(answer)

    async def _put(self, server_id: int, question: Question) -> Answer:
        if self._view and server_id == self._view.replica.peer.id:
            return await self._answer(question)
        if (link := self._links.up.get(server_id)) is None:
            return _refusal(0, "there is no link to it")
        if not _send(link, question):
            return _refusal(0, "the link to it is backed up")
        answered: asyncio.Future[Answer] = self._links.loop.create_future()
        self._awaited[link, question.serial] = answered
        try:
            return await answered
        finally:
            del self._awaited[link, question.serial]

    def receive(self, link: Link, message: Inquiry) -> None:
        if isinstance(message, Answer):
            if (answered := self._awaited.get((link, message.serial))) and not answered.done():
                answered.set_result(_bounded(message))
        elif link.unlisted:
            _send(link, _refusal(message.serial, "it takes no questions from an unlisted observer"))
        elif len(message.payload) > QUESTION_BYTES_MAX:
            _send(link, _refusal(message.serial, "the question is too long"))
        elif self._answering[link.server_id] >= ANSWERS_AT_ONCE:
            _send(link, _refusal(message.serial, "it is busy with other questions"))
        else:
            self._answering[link.server_id] += 1
            self._links.spawn(self._reply(link, message))

    async def _reply(self, link: Link, question: Inquiry) -> None:
        try:
            async with asyncio.timeout(_ANSWER_LIMIT_S):
                _send(link, await self._answer(question))
        except TimeoutError:
            pass  # The asker has given up.
        finally:
            self._answering[link.server_id] -= 1

    async def _answer(self, question: Inquiry) -> Answer:
        if self._view is None or not self._view.loaded:
            return _refusal(question.serial, "it is loading its data")
        try:
            if self._reporter is None:
                module = await asyncio.to_thread(import_module, "zkpy.admin.inspector.reporter")
                self._reporter = self._reporter or module.Reporter(self._view).answer
            return _bounded(Answer(question.serial, await self._reporter(question.payload)))
        except MalformedError:
            return _refusal(question.serial, "it does not know the question")
        except Exception:
            # A failed task stops the server, and looking at a server must never do that.
            log.exception("The inspector has failed to answer")
            return _refusal(question.serial, "it has failed to answer; see its log")


def _refusal(serial: int, reason: str) -> Answer:
    return Answer(serial, b"", reason)


def _bounded(answer: Answer) -> Answer:
    return (
        answer
        if len(answer.payload) <= ANSWER_BYTES_MAX
        else _refusal(answer.serial, "its answer is too long")
    )


def _send(link: Link, message: Inquiry) -> bool:
    channel = link.channels[DATA]
    if channel.closed or channel.transport.get_write_buffer_size() > _BACKLOG_BYTES_MAX:
        return False
    channel.send(message)
    return True
