"""The shell at a terminal: line editing, completion, and events shown above the line being typed."""

from typing import TextIO, cast

from prompt_toolkit import PromptSession
from prompt_toolkit.patch_stdout import StdoutProxy

from zkpy.shell.completion import ShellCompleter
from zkpy.shell.errors import EXIT_INTERRUPTED, FatalError
from zkpy.shell.history import open_history
from zkpy.shell.shell import Shell
from zkpy.text import printable


def converse(shell: Shell) -> None:
    shell.out.line("Tab completes commands and paths; help lists the commands.")
    session: PromptSession[str] = PromptSession(
        lambda: printable(shell.prompt),
        history=open_history(shell.err),
        completer=ShellCompleter(shell),
        complete_while_typing=False,
        complete_in_thread=True,
    )
    shell.connect()
    while not shell.has_quit:
        try:
            text = _read(session, shell)
        except KeyboardInterrupt:
            continue
        except EOFError:
            text = "quit"
        try:
            for line in text.split("\n"):  # A paste may hold several.
                if not shell.has_quit:
                    shell.run_line(line)
        except KeyboardInterrupt:
            shell.status = EXIT_INTERRUPTED
            shell.err.line("\nInterrupted")
        except FatalError as error:
            shell.status = error.status
            shell.err.line(str(error))


def _read(session: PromptSession[str], shell: Shell) -> str:
    with StdoutProxy(sleep_between_writes=0.02) as proxy:
        above_the_prompt = cast(TextIO, proxy)
        with shell.out.diverted(above_the_prompt), shell.err.diverted(above_the_prompt):
            return session.prompt()
