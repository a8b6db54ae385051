"""From zkCli's flags to an exit status: one command, a script on stdin, or a terminal."""

import io
import os
import sys
from collections.abc import Iterable, Mapping
from typing import TextIO

from zkpy.config.entry import ConfigError
from zkpy.shell.errors import EXIT_BAD_CONFIG, EXIT_FAILED, EXIT_INTERRUPTED, CommandError, FatalError
from zkpy.shell.output import Output
from zkpy.shell.security import read_security
from zkpy.shell.shell import Settings, Shell
from zkpy.shell.syntax import integer

_VALUE_FLAGS = ("-server", "-timeout", "-client-configuration")
_SWITCHES = ("-r", "-waitforconnection")


def main(arguments: Iterable[str], environ: Mapping[str, str]) -> int:
    out, err = Output(_as_utf8(sys.stdout, "replace")), Output(_as_utf8(sys.stderr, "replace"))
    shell = None
    try:
        flags, words = _read_flags(arguments)
        hosts = flags.get("-server", "localhost:2181")
        settings = _settings(flags, environ)
        err.lines(f"warning: {warning}" for warning in settings.security.warnings)
        out.line(f"Connecting to {hosts}")
        shell = Shell(hosts, settings, out, err)
        _run(shell, words)
        return shell.status
    except CommandError as error:
        err.line(str(error))
        return error.status
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        raise  # click ends quietly.
    except OSError as error:
        err.line(f"Error: cannot read commands or write output: {error.strerror}")
        sys.stdout = None  # Or Python would try again at exit, and change the status.
        return EXIT_FAILED
    finally:
        if shell:
            shell.leave()


def _run(shell: Shell, words: list[str]) -> None:
    if words:
        shell.connect()
        shell.run(words)
        return
    shell.out.line("Welcome to ZooKeeper!")
    stdin = _as_utf8(sys.stdin, "surrogateescape")
    if shell.out.is_terminal and stdin.isatty():
        from zkpy.shell.terminal import converse

        converse(shell)
        return
    shell.out.line("JLine support is disabled")
    shell.connect()
    for line in stdin:
        # Files that were joined with cat have a byte order mark each.
        shell.run_line(line.removeprefix("\ufeff").removesuffix("\n"))
        if shell.has_quit:
            break


def _read_flags(arguments: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """The flags, and the command that follows them."""
    flags = {}
    rest = iter(arguments)
    for word in rest:
        if word in _VALUE_FLAGS:
            if (value := next(rest, None)) is None:
                # zkCli goes on, and so would reach another server than was meant, or do without TLS.
                raise FatalError(f"Error: no argument found for option {word}", EXIT_BAD_CONFIG)
            flags[word] = value
        elif word in _SWITCHES:
            flags[word] = ""
        elif word.startswith("-"):
            known = ", ".join(_VALUE_FLAGS + _SWITCHES)
            raise FatalError(f"Error: {word.partition('=')[0]} is not one of {known}", EXIT_BAD_CONFIG)
        else:
            return flags, [os.fsencode(each).decode(errors="surrogateescape") for each in (word, *rest)]
    return flags, []


def _settings(flags: dict[str, str], environ: Mapping[str, str]) -> Settings:
    timeout_ms = integer(flags.get("-timeout", "30000"), 32)
    if timeout_ms is None or timeout_ms <= 0:
        raise FatalError("Error: -timeout takes a number of milliseconds")
    try:
        security = read_security(flags.get("-client-configuration"), environ)
    except ConfigError as error:
        raise FatalError(f"Error: {error}", EXIT_BAD_CONFIG) from None
    return Settings(timeout_ms, "-r" in flags, "-waitforconnection" in flags, security)


def _as_utf8(stream: TextIO | None, errors: str) -> TextIO:
    """Whatever the locale says, as that is what paths and data are stored in. None was closed."""
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(encoding="utf-8", errors=errors, newline=None)
    return stream or io.StringIO()
