"""One use of a command, by a word or over HTTP."""

from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

from zkpy.admin.view import ServerView
from zkpy.config.membership import host_text

Fields = dict[str, object]


class Access(IntEnum):
    OPEN = 0  # Health and counters.
    LOCAL = 1  # Paths, sessions and settings: the whitelist, or a caller on loopback.
    TRUSTED = 2  # Data, and changes to data or sessions: a super user's login or the token, even on loopback.


class Call(NamedTuple):
    view: ServerView
    access: Access  # What the caller has.
    arguments: Mapping[str, str]


def lines(texts: Iterable[str]) -> str:
    return "".join(f"{text}\n" for text in texts)


def endpoint_text(host: str, port: int) -> str:
    """As Java prints a socket address."""
    return f"{host_text(host)}:{port}"
