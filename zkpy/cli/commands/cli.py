import os
import sys

import click


class _Verbatim(click.Command):
    """zkCli's flags are not click's kind, and a command's words may be anything, `--` and `-h` included."""

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        asks_for_help = arguments[:1] in (["-h"], ["--help"])
        return super().parse_args(context, arguments[:1] if asks_for_help else ["--", *arguments])


@click.command(cls=_Verbatim)
@click.argument("arguments", nargs=-1, metavar="[COMMAND [WORD]...]")
def cli(arguments: tuple[str, ...]) -> None:
    """A shell with zkCli's flags, commands and output.

    Runs COMMAND, or else reads commands from the terminal or stdin. The command `help` lists them.
    TLS and SASL settings also come from the -D flags in CLIENT_JVMFLAGS.

    \b
      -server HOST:PORT[,...][/CHROOT]  Default: localhost:2181.
      -timeout MS                       The session's. Default: 30000.
      -r                                Accept a read-only server.
      -client-configuration FILE        Properties for TLS and SASL.
      -waitforconnection                Keep trying until the timeout.
    """
    from zkpy.shell.main import main

    sys.exit(main(arguments, os.environ))
