"""What `export`, `backup`, `restore` and `rebuild` share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from zkpy.cli.exits import fail
from zkpy.config.entry import ConfigError
from zkpy.errors import MalformedError
from zkpy.text import printable
from zkpy.zab.lineage import EPOCH_MAX

epoch_option = click.option(
    "--epoch",
    type=click.IntRange(1, EPOCH_MAX),
    help="Start at this epoch or above, and do not read one off the clock.",
)
yes_option = click.option("--yes", is_flag=True, help="Do not ask.")


@contextmanager
def errors_explained() -> Iterator[None]:
    from zkpy.apache.layout import MigrationError
    from zkpy.rescue.errors import RescueError
    from zkpy.storage.errors import StorageError

    try:
        yield
    except (RescueError, MigrationError, StorageError, MalformedError, ConfigError) as error:
        fail(error)
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}" if error.filename else error)


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        fail("nothing was changed; confirm with --yes")
    click.confirm(question, abort=True)


def show_kept(folders: list[str]) -> None:
    for folder in folders:
        click.echo(f"The data that was here is kept in {printable(folder)}.")
