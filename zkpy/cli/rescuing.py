"""What `restore` and `rebuild` share."""

import click

from zkpy.text import printable
from zkpy.zab.lineage import EPOCH_MAX

epoch_option = click.option(
    "--epoch",
    type=click.IntRange(1, EPOCH_MAX),
    help="Start at this epoch or above, and do not read one off the clock.",
)


def show_kept(folders: list[str]) -> None:
    for folder in folders:
        click.echo(f"The data that was here is kept in {printable(folder)}.")
