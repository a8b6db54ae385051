import click

from zkpy.version import VERSION_TEXT


@click.command()
def version() -> None:
    """Show the version."""
    click.echo(VERSION_TEXT)
