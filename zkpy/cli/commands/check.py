import click

from zkpy.cli.exits import warn
from zkpy.cli.loading import load_as_server
from zkpy.config.show import settings_in_force


@click.command()
@click.argument("zoo_cfg", required=False)
def check(zoo_cfg: str | None) -> None:
    """Show the settings that a zoo.cfg puts in force.

    Starts nothing and changes nothing. Warnings go to stderr. Exits 2 if the server would refuse the file.
    With no file it shows the settings of a plain `zkpy server`.
    """
    config, warnings = load_as_server(() if zoo_cfg is None else (zoo_cfg,))
    for warning in warnings:
        warn(warning)
    click.echo("\n".join(settings_in_force(config)))
