"""What Tab offers: commands, their options, and the paths of znodes."""

import re
from collections.abc import Iterable, Iterator

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from zkpy.shell import requests
from zkpy.shell.shell import COMMANDS, USAGES, Shell
from zkpy.shell.syntax import is_text, split
from zkpy.wire.paths import is_valid

_OFFERS_MAX = 1000
# The finished words, then the one being typed, which may have opened a quote.
_LINE = re.compile(r"""\s*+((?:(?:"[^"]*+"|'[^']*+'|[^"'\s]\S*+)\s++)*+)(["']?)(.*)""", re.DOTALL)


class ShellCompleter(Completer):
    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def get_completions(self, document: Document, _: CompleteEvent) -> Iterable[Completion]:
        if not is_text(document.text):
            return ()
        match = _LINE.match(document.text_before_cursor)
        finished, quote, word = match.groups() if match else ("", "", "")
        words = split(finished)
        if not words:
            return _starting(word, sorted(USAGES))
        if words[0] not in COMMANDS or words[0] == "addauth":  # A secret must not go to the server as a path.
            return ()
        if word.startswith("-"):
            return _starting(
                word, [f"-{name.rstrip(':')}" for name in (COMMANDS[words[0]].options or "").split()]
            )
        return self._paths(quote, word)

    def _paths(self, quote: str, word: str) -> Iterator[Completion]:
        client = self._shell.client
        parent, _, start = word.rpartition("/")
        if word[:1] not in ("", "/") or not is_valid((parent or "/").encode()) or not client.connected:
            return
        reply = client.ask(requests.get_children(client.server_path(parent or "/")))
        if reply.code:
            return
        names = sorted(name for name in reply.read_texts() if name.startswith(start) and name.isprintable())
        if len(names) > _OFFERS_MAX:
            # With the last one in the list, Tab still fills in only what all of them share.
            names[_OFFERS_MAX - 1 : -1] = []
        for name in names:
            path = f"{parent}/{name}"
            if quote or " " in path:
                mark = quote or ("'" if '"' in path else '"')
                path = f"{mark}{path}{mark}"
            yield Completion(path, -len(quote + word), display=name)


def _starting(word: str, choices: Iterable[str]) -> list[Completion]:
    return [Completion(choice, -len(word)) for choice in choices if choice.startswith(word)]
