"""JAAS login files. They are full of passwords, so a message gives a line's number and never its text."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from zkpy.config.entry import ConfigError
from zkpy.config.model import Secret
from zkpy.config.sources import read_text

_TOKEN = re.compile(
    r"""(?P<blank> \s+ | //[^\n]* | /\*.*?\*/ )
      | (?P<word> [\w$.*-]+ )
      | "(?P<string> (?:[^"\\\n]|\\[^\n])*+ )"
      | (?P<mark> [{};=] )""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPES = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_FLAGS = ("required", "requisite", "sufficient", "optional")


class Module(NamedTuple):
    """One entry of a section."""

    class_name: str
    options: dict[str, Secret]
    place: str


def read_jaas(path: str, properties: Mapping[str, str]) -> dict[str, list[Module]]:
    """The sections by name, with `${property}` expanded. Raises ConfigError."""
    tokens = _Tokens(path, {"/": os.sep, "user.home": os.path.expanduser("~"), **properties})
    sections: dict[str, list[Module]] = {}
    while tokens.kind != "end":
        place = tokens.place
        name = tokens.take("a section's name", "word", "string")
        if name in sections:
            raise ConfigError(f"{place}: a second section of this name")
        sections[name] = []
        tokens.take("{", "{")
        while tokens.kind != "}":
            sections[name].append(_read_module(tokens))
        tokens.take("}", "}")
        tokens.take("; after the section", ";")
    return sections


def _read_module(tokens: "_Tokens") -> Module:
    place = tokens.place
    module = Module(tokens.take("a login module's class, or }", "word", "string"), {}, place)
    if tokens.take("a flag such as required", "word").lower() not in _FLAGS:
        raise ConfigError(f"{place}: the class must be followed by one of {', '.join(_FLAGS)}")
    while tokens.kind != ";":
        name = tokens.take("an option, or ; after the last one", "word", "string")
        tokens.take("= after an option's name", "=")
        module.options[name] = Secret(tokens.take_value())
    tokens.take(";", ";")
    return module


class _Tokens:
    """`kind` and `place` are those of the token that `take` will return."""

    def __init__(self, path: str, properties: Mapping[str, str]) -> None:
        self._path = path
        self._properties = properties
        self._text = read_text(path)
        self._offset = 0
        self._line = 1
        self.kind = self._value = ""
        self._advance()

    @property
    def place(self) -> str:
        return f"{self._path}:{self._line}"

    def take(self, what: str, *kinds: str) -> str:
        if self.kind not in kinds:
            raise ConfigError(f"{self.place}: expected {what}")
        value = self._value
        self._advance()
        return value

    def take_value(self) -> str:
        self._value = re.sub(r"\$\{([^{}]*)\}", self._expand, self._value)
        return self.take("a value", "word", "string")

    def _expand(self, reference: re.Match[str]) -> str:
        if reference[1] not in self._properties:
            raise ConfigError(f"{self.place}: no -D flag sets the property in ${{...}}")
        return self._properties[reference[1]]

    def _advance(self) -> None:
        while self._offset < len(self._text):
            match = _TOKEN.match(self._text, self._offset)
            if match is None:
                cause = "a quote or comment is not closed, or a value needs double quotes"
                raise ConfigError(f"{self.place}: {cause}")
            self._offset = match.end()
            self._line += match[0].count("\n")
            if (kind := match.lastgroup or "") != "blank":
                self.kind = match[0] if kind == "mark" else kind
                self._value = re.sub(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)", _unescape, match[kind])
                return
        self.kind = "end"


def _unescape(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 8)) if escape[1][0] in "01234567" else _ESCAPES.get(escape[1], escape[1])
