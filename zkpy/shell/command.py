"""What a command is, and what it is handed."""

from collections.abc import Callable
from typing import NamedTuple

from zkpy.shell.client import Client
from zkpy.shell.errors import CommandError, checked
from zkpy.shell.output import Output, stat_lines
from zkpy.shell.requests import Reply, Request
from zkpy.shell.syntax import check_path


class Command(NamedTuple):
    name: str
    usage: str
    run: Callable[["Call"], None]
    options: str | None = ""  # as `syntax.parse` takes them; None to look at no word
    words_min: int = 1
    exclusive: bool = False  # one option at most
    details: str = ""  # shown under the usage

    def misused(self) -> CommandError:
        return CommandError(f"{self.name} {self.usage}{self.details}")


class Call(NamedTuple):
    command: Command
    words: list[str]
    options: dict[str, str]
    client: Client
    out: Output
    err: Output
    remembered: dict[str, str]  # from one command to the next

    @property
    def path(self) -> str:
        return self.words[0]

    def locate(self, path: str) -> str:
        """The server's name for a path that the user gave."""
        return self.client.server_path(check_path(path))

    def ask(self, request: Request, path: str | None = None) -> Reply:
        """A failure names `path`, or else the first word."""
        return checked(self.client.ask(request), self.path if path is None else path)

    def stat_if_wanted(self, reply: Reply) -> None:
        if "s" in self.options:
            self.out.lines(stat_lines(reply.read_stat()))
