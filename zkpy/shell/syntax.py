"""Words, options, numbers, paths and ACLs, read as zkCli reads them."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from zkpy.shell.errors import CommandError, FatalError
from zkpy.shell.requests import Acl
from zkpy.text import PERMISSIONS
from zkpy.wire.paths import is_valid

_WORD = re.compile(r""""([^"]*)"|'([^']*)'|([^"'\s]\S*)""", re.ASCII)
_NEGATIVE_NUMBER = re.compile(r"-(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_JAVA_PARSER = "org.apache.commons.cli."


class Arguments(NamedTuple):
    words: list[str]
    options: dict[str, str]  # "" for one that takes no value


def split(line: str) -> list[str]:
    """Quotes group only at a word's start, and there are no escapes."""
    return [match[match.lastindex or 0] for match in _WORD.finditer(line)]


def is_text(typed: str) -> bool:
    """Bytes that are not UTF-8 arrive as lone surrogates, from arguments, stdin and the terminal alike."""
    return not _SURROGATE.search(typed)


def parse(words: list[str], spec: str, exclusive: bool = False) -> Arguments:
    """`spec` is such as "s v:", where a colon means a value. Options may stand anywhere before `--`."""
    takes_value = {name.rstrip(":"): name.endswith(":") for name in spec.split()}
    arguments = Arguments([], {})
    rest = iter(words)
    for word in rest:
        if word == "--":
            arguments.words.extend(rest)
        elif word == "-" or not word.startswith("-"):
            arguments.words.append(word)
        else:
            for name, value in _options_in(word, takes_value):
                if exclusive and (earlier := next(iter(arguments.options), name)) != name:
                    raise parser_error(
                        "AlreadySelected",
                        f"The option '{name}' was specified but an option from this group"
                        f" has already been selected: '{earlier}'",
                    )
                if value is None:
                    value = _value_of(name, next(rest, "--"), takes_value)
                arguments.options.setdefault(name, value)
    return arguments


def parser_error(kind: str, message: str) -> CommandError:
    return CommandError(f"{_JAVA_PARSER}{kind}Exception: {message}")


def _options_in(word: str, takes_value: dict[str, bool]) -> Iterator[tuple[str, str | None]]:
    """A value of None is still to come."""
    unknown = parser_error("UnrecognizedOption", f"Unrecognized option: {word}")
    letters, equals, value = word[1:].partition("=")
    if equals:
        if len(letters) != 1 or not takes_value.get(letters):
            raise unknown
        yield letters, value
    elif letters in takes_value:
        yield letters, None if takes_value[letters] else ""
    else:
        for index, letter in enumerate(letters):
            if letter not in takes_value:
                raise unknown
            if takes_value[letter]:
                yield letter, letters[index + 1 :] or None
                return
            yield letter, ""


def _value_of(name: str, word: str, names: Collection[str]) -> str:
    is_option = word[:1] == "-" and (word[1:].partition("=")[0] in names or word[1:2] in names)
    if word == "--" or (is_option and not _NEGATIVE_NUMBER.fullmatch(word)):
        raise parser_error("MissingArgument", f"Missing argument for option: {name}")
    return word


def integer(text: str, bits: int, base: int = 10) -> int | None:
    """None for what Java's int or long would not take."""
    if re.fullmatch(r"[-+]?[0-9a-fA-F]{1,40}" if base == 16 else r"[-+]?[0-9]{1,40}", text):
        number = int(text, base)
        if -(2 ** (bits - 1)) <= number < 2 ** (bits - 1):
            return number
    return None


def version_in(options: dict[str, str]) -> int:
    if (version := integer(options.get("v", "-1"), 32)) is None:
        raise FatalError(f"The version is not a number: {options['v']}")
    return version


def check_path(path: str, error: type[CommandError] = CommandError) -> str:
    if is_valid(path.encode()):
        return path
    if not path:
        raise error("Path length must be > 0")
    if not path.startswith("/"):
        raise error("Path must start with / character")
    if path.endswith("/"):
        raise error("Path must not end with / character")
    index, reason = min(_faults(path))
    raise error(f'Invalid path string "{path}" caused by {reason} @{index}')


def _faults(path: str) -> Iterator[tuple[int, str]]:
    for pattern, reason in (
        ("//", "empty node name specified"),
        (r"/\.\.?(?=/|\Z)", "relative paths not allowed"),
    ):
        if match := re.search(pattern, path):
            yield match.end() - 1, reason
    for index, character in enumerate(path):
        if not is_valid(f"/a{character}a".encode()):
            yield index, "invalid character" if character != "\0" else "null character not allowed"
            return


def parse_acl(text: str, complain: Callable[[str], None]) -> list[Acl]:
    """A bad entry or letter is left out, with a complaint."""
    acl = []
    entries = text.rstrip(",")
    for entry in entries.split(",") if entries or not text else ():
        scheme, _, rest = entry.partition(":")
        name, colon, letters = rest.rpartition(":")
        if not colon:
            complain(f"{entry} does not have the form scheme:id:perm")
            continue
        for letter in letters:
            if letter not in PERMISSIONS:
                complain(f"Unknown perm type: {letter}")
        acl.append(Acl(sum(bit for letter, bit in PERMISSIONS.items() if letter in letters), scheme, name))
    return acl
