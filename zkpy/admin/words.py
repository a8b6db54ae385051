"""Answering a four-letter word on a client port."""

import logging
from collections.abc import Iterator
from typing import cast

from zkpy.admin.call import Access, Call
from zkpy.admin.commands import WORDS, Text, is_whitelisted
from zkpy.admin.view import NOT_SERVING, ServerView

log = logging.getLogger(__name__)

# With no whitelist. They show no path, session, address or setting.
_BY_DEFAULT = ("ruok", "srvr", "isro", "mntr", "envi", "wait")
# Unlike the commands of these names, since probes must pass before there is a quorum.
_WITHOUT_QUORUM = ("ruok", "isro")


def request_bytes(word: str) -> int:
    return 12 if word == "stmk" else 4


def answer(view: ServerView, request: bytes, caller: str) -> str | Iterator[str]:
    word = request[:4].decode()
    command, whitelist = WORDS[word], view.config.four_letter_words
    listed = is_whitelisted(command, whitelist)
    always = word in ("srvr", "wait") or (word == "isro" and view.config.read_only_mode_enabled)
    if not (word in _BY_DEFAULT if whitelist is None else always or listed):
        log.info("Refusing the word %s from %s: it is not in 4lw.commands.whitelist", word, caller)
        return f"{word} is not executed because it is not in the whitelist.\n"
    if command.needs_quorum and not view.serving and word not in _WITHOUT_QUORUM:
        return NOT_SERVING if word == "hash" else f"{NOT_SERVING}\n"
    arguments = {"traceMask": str(int.from_bytes(request[4:12], signed=True))} if word == "stmk" else {}
    return cast(Text, command.text)(Call(view, Access.LOCAL if listed else Access.OPEN, arguments))
