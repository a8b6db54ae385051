"""The group of subcommands. Only the one that runs is imported, since start-up time counts."""

import pkgutil
from importlib import import_module

import click

from zkpy.cli import commands
from zkpy.version import VERSION_TEXT


class _Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name not in self.list_commands(context):
            return None
        command: click.Command = getattr(import_module(f"{commands.__name__}.{name}"), name)
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION_TEXT, message=VERSION_TEXT)
def main() -> None:
    """A ZooKeeper server.

    To try it, run `zkpy server`, and then `zkpy cli` in another terminal.

    In the help of a command, ZOO_CFG is the path of a server's zoo.cfg. A command exits with status 1 if it
    fails, and with 2 for bad arguments or, unless its help says otherwise, a bad config.
    """
