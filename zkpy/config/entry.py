"""One `key=value` as the operator wrote it, with its place, so that every message can point at it."""

from typing import NamedTuple

from zkpy.text import printable


class ConfigError(ValueError):
    """A configuration that the server will not start on. The message is one line."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class Entry(NamedTuple):
    key: str
    value: str
    source: str = ""  # a file's path or a variable's name
    line: int = 0  # 0 outside a file

    @property
    def place(self) -> str:
        return f"{self.source}:{self.line}" if self.line else self.source

    def remark(self, cause: str) -> str:
        return printable(": ".join(part for part in (self.place, self.key[:100], cause) if part))

    def error(self, cause: str) -> ConfigError:
        return ConfigError(self.remark(cause))

    @property
    def has_trailing_comment(self) -> bool:
        return any(word.startswith("#") for word in self.value.split()[1:])

    def bad_value(self, cause: str) -> ConfigError:
        """As `error`, for a value that does not parse. The usual reason is a comment after it."""
        return self.error(f"{cause}; comments need a line of their own" if "#" in self.value else cause)
