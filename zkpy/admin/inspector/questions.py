"""What members ask each other, and the answers. Fields go by name, so that releases can add to them."""

import asyncio
from collections.abc import Callable, Iterable
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct, msgpack

from zkpy.admin.peers import NoAnswerError
from zkpy.admin.view import ServerView
from zkpy.errors import MalformedError, decoder

T = TypeVar("T")

SESSIONS_MAX = 2000  # In one answer.
Order = Literal["id", "ephemerals", "watches", "rate"]


class AskHealth(Struct, tag=True):
    pass


class PastElection(Struct):
    time_ms: int
    reason: str
    duration_ms: float
    epoch: int
    leader_id: int


class Health(Struct):
    role: str
    obstacle: str | None
    version: str
    uptime_ms: int
    zxid: int
    znodes: int
    data_bytes: int
    sessions: int
    connections: int
    watches: int
    outstanding: int
    requests_per_s: float
    commits_per_s: float
    write_latency_ms: float | None  # None if there was no write to time.
    fsync_ms: float | None
    snapshot_bytes: int
    log_bytes: int
    disk_free_bytes: int | None
    disk_bytes: int | None
    disk_full: bool
    lags: dict[int, int]  # From a leader: how many committed transactions each member has yet to log.
    elections: list[PastElection]


class AskSessions(Struct, tag=True):
    """For those of the sessions that a member serves which come first in the order."""

    match: str
    order: Order
    after: tuple[int, int] | None  # A rank.
    count: Annotated[int, Meta(ge=1, le=SESSIONS_MAX + 1)]


class SessionRow(Struct, gc=False):
    id: int
    server_id: int
    address: str
    timeout_ms: int
    local: bool
    ephemerals: int
    # Only its own server knows the rest.
    connected: bool | None = None
    port: int | None = None
    connected_ms: int | None = None
    idle_ms: int | None = None
    watches: int | None = None
    requests_per_s: Annotated[float, Meta(ge=0, le=1e12)] | None = None

    def rank(self, order: Order) -> tuple[int, int]:
        """The greatest figure comes first."""
        match order:
            case "ephemerals":
                figure = self.ephemerals
            case "watches":
                figure = self.watches or 0
            case "rate":
                figure = round((self.requests_per_s or 0) * 10)
            case "id":
                figure = 0
        return -figure, self.id % 2**64


class SessionRows(Struct):
    matched: int
    rows: list[SessionRow]


class AskSession(Struct, tag=True):
    id: int


class Watch(Struct):
    mode: str
    path: str


class SessionDetail(Struct):
    row: SessionRow | None = None  # None unless the member serves it.
    watches: list[Watch] = []


class EndLocalSession(Struct, tag=True):
    """Answered with whether there was one. No transaction can end a session that one server knows alone."""

    id: int


Question = AskHealth | AskSessions | AskSession | EndLocalSession
decode_question: Callable[[bytes], Question] = decoder(Question)
_decoder_of: Callable[[Any], Callable[[bytes], Any]] = cache(decoder)


def member_ids(view: ServerView) -> list[int]:
    peer = view.replica.peer
    return sorted({peer.id, *peer.roster.contacts, *(view.peers.linked() if view.peers else ())})


async def ask(
    view: ServerView, server_ids: Iterable[int], question: Question, kind: type[T], limit_s: float
) -> tuple[dict[int, T], dict[int, str]]:
    """The answers, and why the other members gave none."""
    answers: dict[int, T] = {}
    silent: dict[int, str] = {}

    async def ask_one(server_id: int) -> None:
        try:
            if view.peers is None:
                raise NoAnswerError("this server is starting")
            payload = await view.peers.ask(server_id, msgpack.encode(question), limit_s)
            answers[server_id] = _decoder_of(kind)(payload)
        except NoAnswerError as error:
            silent[server_id] = str(error)
        except MalformedError:
            silent[server_id] = "its answer cannot be decoded"

    await asyncio.gather(*map(ask_one, server_ids))
    return dict(sorted(answers.items())), dict(sorted(silent.items()))
