"""The subcommands. Each imports what only it needs when it runs, since start-up time counts."""

import logging
import os
import sys
from typing import NoReturn

import click

from zkpy.auth.credentials import load_credentials
from zkpy.auth.peers import load_peer_credentials
from zkpy.cli import pidfile
from zkpy.cli.logs import log_to_stderr
from zkpy.config.entry import ConfigError, printable
from zkpy.config.load import ARGUMENT_KEYS, Loaded, load_arguments, load_config
from zkpy.config.show import settings_in_force
from zkpy.runtime.failures import EXIT_BAD_CONFIG, EXIT_FAILED
from zkpy.version import FULL_VERSION, __version__

VERSION_TEXT = f"zkpy {__version__} (ZooKeeper {FULL_VERSION})"


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message=VERSION_TEXT)
def main() -> None:
    """A ZooKeeper server."""


@main.command()
@click.option("--pid-file", metavar="PATH", help="Keep the process id here, for zkServer.sh stop.")
@click.argument("arguments", nargs=-1, metavar="[ZOO_CFG | PORT DATA_DIR [TICK_TIME [MAX_CLIENT_CNXNS]]]")
def server(pid_file: str | None, arguments: tuple[str, ...]) -> None:
    """Run a server in the foreground.

    With no arguments it listens on 127.0.0.1:2181 and keeps its data in ~/.local/share/zkpy.
    It reads -D flags from SERVER_JVMFLAGS and JVMFLAGS, and logs to stderr.
    """
    if len(arguments) > len(ARGUMENT_KEYS):
        raise click.UsageError("too many arguments")
    config, warnings = _load(arguments)
    log_to_stderr(config.server_id)
    for warning in warnings:
        logging.getLogger("zkpy.config").warning("%s", warning)
    if pid_file:
        try:
            pidfile.claim(pid_file)
        except (pidfile.AlreadyRunning, OSError) as error:
            _fail(error, EXIT_FAILED)

    from zkpy.runtime.main import serve

    sys.exit(serve(config))


@main.command()
@click.argument("zoo_cfg")
def check(zoo_cfg: str) -> None:
    """Show the settings that a zoo.cfg puts in force.

    Starts nothing and changes nothing. Warnings go to stderr. Exits 2 if the server would refuse the file.
    """
    config, warnings = _load((zoo_cfg,))
    for warning in warnings:
        click.echo(f"warning: {warning}", err=True)
    click.echo("\n".join(settings_in_force(config)))


@main.command()
def version() -> None:
    """Show the version."""
    click.echo(VERSION_TEXT)


def _load(arguments: tuple[str, ...]) -> Loaded:
    try:
        if len(arguments) > 1:
            loaded = load_arguments(arguments, os.environ)
        else:
            loaded = load_config(arguments[0] if arguments else None, os.environ)
        load_credentials(*loaded)
        load_peer_credentials(*loaded)
        return loaded
    except ConfigError as error:
        _fail(error, EXIT_BAD_CONFIG)


def _fail(error: Exception, status: int) -> NoReturn:
    click.echo(f"error: {printable(str(error))}", err=True)
    sys.exit(status)
