"""The shell: its session, its history, and the way from a line to a command."""

import threading
from contextlib import suppress
from typing import NamedTuple

from zkpy.shell import ensemble, quotas, sessions, subtrees, znodes
from zkpy.shell.client import Client, ConnectError, Event
from zkpy.shell.command import Call
from zkpy.shell.errors import EXIT_UNKNOWN_COMMAND, CommandError, FatalError, KeeperError, bare
from zkpy.shell.output import Output
from zkpy.shell.requests import CONNECTION_LOSS
from zkpy.shell.security import Security
from zkpy.shell.syntax import Arguments, check_path, integer, is_text, parse, split
from zkpy.wire.codes import AUTH_FAILED

_ZKCLI_COMMANDS = (
    *znodes.COMMANDS,
    *subtrees.COMMANDS,
    *quotas.COMMANDS,
    *sessions.COMMANDS,
    *ensemble.COMMANDS,
)
COMMANDS = {command.name: command for command in (*_ZKCLI_COMMANDS, *subtrees.EXTRAS)}
# These work without a session.
_CONTROLS = {"connect": "host:port", "history": "", "printwatches": "on|off", "quit": "", "redo": "cmdno"}
USAGES = _CONTROLS | {name: command.usage for name, command in COMMANDS.items()}
_HISTORY_SHOWN = 11


class Settings(NamedTuple):
    timeout_ms: int
    read_only: bool
    wait_for_connection: bool
    security: Security


class Shell:
    def __init__(self, hosts: str, settings: Settings, out: Output, err: Output) -> None:
        self.hosts = hosts
        self.out, self.err = out, err
        self.status = 0
        self.has_quit = False
        self.history: list[str] = []
        self.prints_events = True
        self._settings = settings
        self._remembered: dict[str, str] = {}
        self._heard = threading.Event()
        self.client = self._new_client(hosts)

    @property
    def prompt(self) -> str:
        state = {"CONNECTED_RO": "CONNECTEDREADONLY", "EXPIRED_SESSION": "CLOSED"}.get(
            self.client.client_state
        )
        return f"[zk: {self.hosts}({state or self.client.client_state}) {len(self.history)}] "

    def connect(self) -> None:
        """Raises FatalError."""
        self._heard.clear()
        self.client.begin()
        if self._settings.wait_for_connection:
            try:
                self.client.wait_until_connected()
            except ConnectError:
                raise FatalError(bare(CONNECTION_LOSS, None)) from None
        else:
            # Not needed, but the first event then has a fixed place in the output.
            self._heard.wait(1)

    def leave(self) -> None:
        """zkCli's session lingers until it expires. That matters only to its ephemerals."""
        self.prints_events = False
        if not self.client.owns_ephemerals:
            self.client.end()

    def run_line(self, line: str) -> None:
        """Raises FatalError."""
        if line.strip():
            self.history.append(line)
            self.run(split(line))

    def run(self, words: list[str]) -> None:
        """Raises FatalError."""
        try:
            self._run(words)
        except FatalError:
            raise
        except CommandError as error:
            self.status = error.status
            self.err.line(str(error))
        else:
            self.status = self.status if self.has_quit else 0

    def show_usage(self) -> None:
        # A script that reads this expects zkCli's list.
        hidden = () if self.err.is_terminal else [command.name for command in subtrees.EXTRAS]
        self.err.line("ZooKeeper -server host:port -client-configuration properties-file cmd args")
        self.err.lines(f"\t{name} {USAGES[name]}" for name in sorted(USAGES) if name not in hidden)

    def _run(self, words: list[str]) -> None:
        if not all(map(is_text, words)):
            # zkCli would store U+FFFD in place of the bytes.
            place = f"Command {len(self.history)}" if self.history else "The command"
            raise FatalError(f"{place} is not UTF-8. Save scripts as UTF-8, and give binary data to set -b.")
        name, *rest = words or [""]
        if name not in USAGES:
            self.show_usage()
            if name == "help" and self.err.is_terminal:
                return
            raise CommandError(f"Command not found: Command not found {name}", EXIT_UNKNOWN_COMMAND)
        if name == "quit":
            self.client.end()
            self.has_quit = True
            return
        self._control(name, rest)
        if self.client.client_state == "AUTH_FAILED" and name in COMMANDS:
            # zkCli says this or "Not connected", by chance. A failed login must not pass for success.
            raise KeeperError(AUTH_FAILED, None)
        if self.client.ended:
            self.out.line("Not connected")
        elif command := COMMANDS.get(name):
            spec = command.options
            arguments = Arguments([], {}) if spec is None else parse(rest, spec, command.exclusive)
            if len(arguments.words) < command.words_min:
                raise command.misused()
            command.run(Call(command, *arguments, self.client, self.out, self.err, self._remembered))

    def _control(self, name: str, words: list[str]) -> None:
        if name == "history":
            lines = self.history or ["null"]  # A command among the arguments has no line.
            self.out.lines([f"{number} - {line}" for number, line in enumerate(lines)][-_HISTORY_SHOWN:])
        elif name == "redo" and words:
            self._redo(words[0])
        elif name == "printwatches" and words:
            self.prints_events = words[0] == "on"
        elif name == "printwatches":
            self.out.line(f"printwatches is {'on' if self.prints_events else 'off'}")
        elif name == "connect":
            hosts = words[0] if words else self.hosts
            client = self._new_client(hosts)
            self.client.end()
            self.client, self.hosts = client, hosts
            self.connect()

    def _redo(self, word: str) -> None:
        if (number := integer(word, 32)) is None:
            raise FatalError(f"redo takes a number from the history, not {word}")
        if not 0 <= number < len(self.history) - 1:
            raise CommandError("Command index out of range")
        words = split(self.history[number])
        if words[:1] == ["redo"]:
            raise CommandError("No redoing redos")
        self.history[-1] = self.history[number]
        self.run(words)

    def _new_client(self, hosts: str) -> Client:
        if not is_text(hosts):
            raise FatalError(f"{hosts} is not UTF-8")
        _, slash, chroot = hosts.partition("/")
        check_path(slash + chroot or "/", FatalError)
        timeout_ms, read_only, _, security = self._settings
        try:
            return Client(hosts, timeout_ms, read_only, security, self._on_event, self._on_trouble)
        except ValueError:
            raise FatalError(f"{hosts} is not host:port[,host:port][/chroot]") from None

    def _on_event(self, event: Event) -> None:
        if self.prints_events:
            state, kind, path, zxid = event
            text = f"WatchedEvent state:{state} type:{kind} path:{path or 'null'} zxid: {zxid}"
            with suppress(OSError):  # The main thread will meet it too.
                self.out.line(f"\nWATCHER::\n\n{text}")
        self._heard.set()

    def _on_trouble(self, cause: str) -> None:
        with suppress(OSError):
            self.err.line(f"warning: {cause}")
        self._heard.set()
