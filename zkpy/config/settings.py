"""Judges each entry by the table of keys: no line that has no effect passes in silence."""

from typing import Any

from zkpy.config.entry import ConfigError, Entry
from zkpy.config.keys import BY_NAME, UNPREFIXED_FLAGS, Honoured, Idle, Refused, find_key, likely_spelling
from zkpy.config.member_lines import is_member_line
from zkpy.config.values import Misread

PREFIX = "zookeeper."


class Settings:
    """The honoured keys that were given, by name, and the membership lines. The file wins over flags."""

    def __init__(self, source: str, flags: list[Entry], entries: list[Entry], warnings: list[str]) -> None:
        self.source = source
        self.flags = flags
        self.values: dict[str, Any] = {}
        self.entries: dict[str, Entry] = {}
        self.member_lines: list[Entry] = []
        self._warnings = warnings
        self._misspelt: dict[str, Entry] = {}
        self._refused: list[tuple[Entry, str]] = []  # with the cause
        in_file = {entry.key: entry for entry in entries}
        for flag in flags:
            self._add_flag(flag, in_file)
        for entry in entries:
            self._add_line(entry)
        if self._refused:
            raise self._refusal()

    def missing(self, name: str, cause: str) -> ConfigError:
        """The error for a required key. Warnings are not shown beside it, so it names a likely typo."""
        if typo := self._misspelt.get(name):
            cause += f" (is {typo.key} at {typo.place} a misspelling?)"
        return Entry(name, "", self.source).error(cause)

    def _add_flag(self, flag: Entry, in_file: dict[str, Entry]) -> None:
        name = flag.key.removeprefix(PREFIX)
        key = find_key(name)
        if name == flag.key and not name.startswith(UNPREFIXED_FLAGS):
            if key:
                self._misplaced(flag, name, f"as a flag it is written -D{PREFIX}{name}")
        elif key is None and name.startswith("java."):
            pass  # one of the JVM's many own properties
        elif isinstance(key, Honoured) and key.file_only:
            self._misplaced(flag, name, f"{name} is read from zoo.cfg only")
        elif key and name in in_file:
            if in_file[name].value != flag.value:
                self._warnings.append(flag.remark(f"has no effect: {in_file[name].place} overrides it"))
        else:
            self._add(flag, name)

    def _add_line(self, entry: Entry) -> None:
        name = entry.key.removeprefix(PREFIX)
        if is_member_line(entry.key):
            self.member_lines.append(entry)
        elif name != entry.key and find_key(name):
            self._misplaced(entry, name, f"in a file it is written without '{PREFIX}'")
        else:
            self._add(entry, entry.key)

    def _misplaced(self, entry: Entry, name: str, advice: str) -> None:
        # ZooKeeper overlooks these. Acting on one could turn off fsync or ACLs on the day of a migration.
        key = find_key(name)
        if not isinstance(key, Honoured):
            self._add(entry, name)
        elif key.security:
            raise entry.error(f"a security setting that would have no effect: {advice}")
        else:
            self._warnings.append(entry.remark(f"has no effect: {advice}"))

    def _add(self, entry: Entry, name: str) -> None:
        key = find_key(name)
        # A refused prefix such as ssl.* also takes in the misspellings of the honoured keys under it.
        unknown = key is None or (isinstance(key, Refused) and name not in BY_NAME)
        advice = ""
        if unknown and (spelling := likely_spelling(name)):
            self._misspelt[spelling] = entry
            advice = f"; did you mean {spelling}?"
        if isinstance(key, Refused) and entry.value.lower() not in key.harmless:
            self._refused.append((entry, f"asks for {key.reason}, which zkpy does not have{advice}"))
        elif key is None or advice:
            self._warnings.append(entry.remark(f"unknown key, which has no effect{advice}"))
        elif isinstance(key, Honoured):
            self._honour(entry, name, key)
        elif isinstance(key, Idle) and entry.value.lower() not in key.harmless:
            self._warnings.append(entry.remark(f"has no effect: {key.reason}"))

    def _honour(self, entry: Entry, name: str, key: Honoured) -> None:
        doubts = []
        try:
            value = key.kind.read(entry.value)
        except Misread as misread:
            value = misread.value
            doubts.append(str(misread))
        except ValueError as error:
            raise entry.bad_value(str(error)) from None
        if entry.has_trailing_comment:
            doubts.append("the text from # on is part of the value; comments need a line of their own")
        if doubts:
            self._warnings.append(entry.remark("; ".join(doubts)))
        if value is not None:
            self.values[name] = value
            self.entries[name] = entry

    def _refusal(self) -> ConfigError:
        """One line for all of them, so that the operator sees the whole gap at once. It shows no value."""
        (first, cause), *rest = self._refused
        others = [
            f"{entry.key} ({f'line {entry.line}' if entry.line and first.line else entry.place})"
            for entry, _ in rest
        ]
        return first.error(f"{cause}; also refused: {', '.join(others)}" if others else cause)
